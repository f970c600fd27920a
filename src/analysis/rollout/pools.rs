//! How each node will be upgraded.
//!
//! This is the one place where a pool's settings are merged. The user's word comes first, then the
//! cluster's own objects, then the cloud's program, and last the platform's defaults.

use super::pool_sources;
use crate::{
    analysis::context::Context,
    k8s::{
        labels::Labels,
        node::Node,
        placement::{Placement, Taint},
    },
    knowledge::{
        platform_table::Strategy,
        pool_managers::{PassedOverPods, PoolManager},
        pool_settings::{DrainLimit, Evictions, NodeCount, PoolSettings},
    },
    snapshot::{node_tools::NodeTools, view::View},
};

/// Where a setting came from. A source is named as [`PoolSettings::source`] has it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum SettingOrigin<'a> {
    User,
    Cluster(&'a str),
    Cloud(&'a str),
    /// The platform's default, from which the real pool may differ.
    Default,
}

#[derive(Clone, Copy, Debug)]
pub struct Setting<'a, T> {
    pub value: T,
    pub origin: SettingOrigin<'a>,
}

/// How the pool of one node is rolled. [`PoolSettings`] explains the fields.
#[derive(Clone, Debug)]
pub struct RollPolicy<'a> {
    pub pool: &'a str,
    pub manager: &'static PoolManager,
    pub strategy: Setting<'a, Strategy>,
    pub surge: Setting<'a, NodeCount>,
    pub unavailable: Setting<'a, NodeCount>,
    pub batch: Option<NodeCount>,
    pub cordons_first: bool,
    pub drain_limit: Setting<'a, DrainLimit>,
    pub pause_seconds: u32,
    pub soak_seconds: u32,
    evictions: Option<&'a Evictions>,
    pub labels: Option<&'a Labels>,
    pub taints: Option<&'a [Taint]>,
    pub zones: Option<&'a [String]>,
    pub max_nodes: Option<u32>,
    pub autoscaler_groups: &'a [String],
}

/// What a drain does with a pod that is not a DaemonSet's.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PodTreatment {
    /// Its budget is asked first.
    Evicted,
    Deleted,
    /// It runs on, and ends only if its machine does.
    PassedOver,
}

/// Which pods a pool's drains evict.
#[derive(Clone, Copy, Debug)]
pub struct EvictionRules<'a> {
    passed_over: Option<&'static PassedOverPods>,
    evictions: Option<&'a Evictions>,
}

impl EvictionRules<'_> {
    pub fn treatment(self, labels: &Labels, placement: &Placement) -> PodTreatment {
        if self.passed_over.is_some_and(|pods| pods.include(labels, placement)) {
            return PodTreatment::PassedOver;
        }
        match self.evictions {
            Some(Evictions::None) => PodTreatment::Deleted,
            Some(Evictions::Only(pods)) if !pods.matches(labels) => PodTreatment::PassedOver,
            Some(Evictions::Only(_)) | None => PodTreatment::Evicted,
        }
    }
}

impl<'a, T> Setting<'a, T> {
    fn by_default(value: T) -> Self {
        Self { value, origin: SettingOrigin::Default }
    }

    fn set(&mut self, value: Option<T>, origin: SettingOrigin<'a>) {
        if let Some(value) = value {
            *self = Self { value, origin };
        }
    }

    pub fn is_default(&self) -> bool {
        self.origin == SettingOrigin::Default
    }
}

impl<'a> RollPolicy<'a> {
    pub fn of(context: &Context<'a>, name: &str, node: &'a Node) -> Self {
        let view = &context.view;
        let manager = manager_of(view, node);
        let mut policy = Self::by_default(manager, node);
        if manager.spares_only_node && view.nodes().nth(1).is_none() {
            policy.strategy.value = Strategy::None;
        }
        if let Some(settings) = pool_sources::in_cloud(view, node) {
            policy.apply(settings, SettingOrigin::Cloud(&settings.source));
        }
        if let Some(settings) = pool_sources::in_cluster(view, name, node) {
            policy.apply(settings, SettingOrigin::Cluster(&settings.source));
        }
        if let Some(settings) = manager.exception_for(node) {
            policy.apply(settings, SettingOrigin::Default);
        }
        // With no machine to upgrade, it stays undrained whatever the user says of the other pools.
        if !manager.is_serverless {
            for settings in context.config.rollout.settings_for(policy.pool) {
                policy.apply(settings, SettingOrigin::User);
            }
        }
        policy
    }

    /// `None` if there is no such node.
    pub fn of_node_named(context: &Context<'a>, name: &str) -> Option<Self> {
        Some(Self::of(context, name, context.view.node(name)?))
    }

    fn by_default(manager: &'static PoolManager, node: &'a Node) -> Self {
        let surges = manager.strategy == Strategy::Replace && manager.surges_for(node);
        let mut policy = Self {
            pool: manager.pool_of(node),
            manager,
            strategy: Setting::by_default(manager.strategy),
            surge: Setting::by_default(NodeCount::Nodes(surges.into())),
            unavailable: Setting::by_default(NodeCount::Nodes(0)),
            batch: None,
            cordons_first: false,
            drain_limit: Setting::by_default(DrainLimit::Never),
            pause_seconds: 0,
            soak_seconds: 0,
            evictions: None,
            labels: None,
            taints: None,
            zones: None,
            max_nodes: None,
            autoscaler_groups: &[],
        };
        policy.apply(&manager.defaults, SettingOrigin::Default);
        policy
    }

    /// Takes what `settings` has over what was known before.
    fn apply(&mut self, settings: &'a PoolSettings, origin: SettingOrigin<'a>) {
        if let Some(strategy) = settings.strategy
            && strategy != self.strategy.value
        {
            self.forget_pace(strategy);
        }
        self.pool = settings.pool.as_deref().unwrap_or(self.pool);
        self.strategy.set(settings.strategy, origin);
        self.surge.set(settings.surge, origin);
        self.unavailable.set(settings.unavailable, origin);
        self.batch = settings.batch.or(self.batch);
        self.cordons_first = settings.cordons_first.unwrap_or(self.cordons_first);
        self.drain_limit.set(settings.drain_limit, origin);
        self.pause_seconds = settings.pause_seconds.unwrap_or(self.pause_seconds);
        self.soak_seconds = settings.soak_seconds.unwrap_or(self.soak_seconds);
        self.evictions = settings.evictions.as_ref().or(self.evictions);
        self.labels = settings.labels.as_ref().or(self.labels);
        self.taints = settings.taints.as_deref().or(self.taints);
        self.zones = settings.zones.as_deref().or(self.zones);
        self.max_nodes = settings.max_nodes.or(self.max_nodes);
        if !settings.autoscaler_groups.is_empty() {
            self.autoscaler_groups = &settings.autoscaler_groups;
        }
    }

    /// What a platform says of its own way to roll does not hold for another strategy.
    fn forget_pace(&mut self, strategy: Strategy) {
        if self.surge.origin != SettingOrigin::User {
            self.surge =
                Setting::by_default(NodeCount::Nodes((strategy == Strategy::Replace).into()));
        }
        if self.unavailable.origin != SettingOrigin::User {
            self.unavailable = Setting::by_default(NodeCount::Nodes(0));
        }
        self.batch = None;
        self.cordons_first = false;
        self.pause_seconds = 0;
        self.soak_seconds = 0;
        self.evictions = None;
    }

    /// Whether the pool is rolled with its platform's strategy, and so in that platform's manner.
    pub fn follows_manager(&self) -> bool {
        self.strategy.value == self.manager.strategy
    }

    pub fn drains(&self) -> bool {
        self.strategy.value != Strategy::None
    }

    pub fn replaces_nodes(&self) -> bool {
        self.strategy.value == Strategy::Replace
    }

    /// A whole second pool joins, and the old nodes stay until the last of them is drained.
    pub fn is_blue_green(&self) -> bool {
        self.replaces_nodes() && self.cordons_first && self.surge.value == NodeCount::Percent(100)
    }

    /// Whether a node comes back under its name, with a new disk and a new Node object.
    pub fn reimages(&self) -> bool {
        self.manager.reimages && self.follows_manager() && !self.is_blue_green()
    }

    pub fn eviction_rules(&self) -> EvictionRules<'a> {
        let passed_over = if self.follows_manager() { &self.manager.passes_over } else { &None };
        EvictionRules { passed_over: passed_over.as_ref(), evictions: self.evictions }
    }
}

/// An installer that builds on kubeadm shows only in kubeadm's settings.
fn manager_of(view: &View<'_>, node: &Node) -> &'static PoolManager {
    let manager = PoolManager::of(node);
    if !manager.is_unknown() {
        return manager;
    }
    let kubeadm = view.consult::<NodeTools>().and_then(|tools| tools.kubeadm.as_ref());
    let installer =
        kubeadm.and_then(|kubeadm| PoolManager::by_certificates_dir(&kubeadm.certificates_dir));
    installer.unwrap_or(manager)
}

/// False only if the user or the cluster shows that no pod has to move for the upgrade.
pub fn drains_nodes(context: &Context<'_>) -> bool {
    if !context.is_audit() {
        return true;
    }
    let is_stated_not_to = context.config.rollout.strategy() == Some(Strategy::None);
    let mut nodes = context.view.nodes().peekable();
    if nodes.peek().is_none() {
        return !is_stated_not_to;
    }
    nodes.any(|(id, node)| {
        let policy = RollPolicy::of(context, &id.name, node);
        // A serverless pod gets the new release only by being made again.
        policy.drains() || (policy.manager.is_serverless && !is_stated_not_to)
    })
}
