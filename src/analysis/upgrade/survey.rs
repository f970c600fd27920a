//! Where each component and each node stands in an upgrade.

use std::collections::{HashMap, HashSet};

use jiff::Timestamp;

use super::{
    clock::Clock,
    goal::{Goal, Lag, server_version},
};
use crate::{
    analysis::{
        context::{Context, Moment},
        releases::components::{components, platforms_api_servers},
        rollout::pools::RollPolicy,
        status_question::{DEFAULT_STALL_AFTER, StatusQuestion, StatusScope},
    },
    k8s::{
        component::{API_SERVER, KUBE_PROXY},
        identity::ObjectRef,
        node::Node,
        pod::{Phase, Pod, PodSet},
        version::KubeVersion,
    },
    snapshot::{platform::PlatformState, view::View},
};

/// A node that is exempt from this rule may stay down without holding up the upgrade.
pub const STALL_RULE: &str = "upgrade-stalled";

pub struct Survey<'a> {
    /// `None` in an audit.
    pub question: Option<&'a StatusQuestion<'a>>,
    pub(super) clock: Clock,
    pub goal: Option<KubeVersion>,
    /// What the platform's own object says while it upgrades the cluster.
    pub platform_says: Option<&'a str>,
    pub components: Vec<SurveyedComponent>,
    pub nodes: Vec<SurveyedNode<'a>>,
}

/// One instance of one of Kubernetes' own components.
pub struct SurveyedComponent {
    pub name: &'static str,
    pub lag: Option<Lag>,
    pub is_ready: bool,
}

pub struct SurveyedNode<'a> {
    pub id: &'a ObjectRef,
    pub node: &'a Node,
    pub lag: Option<Lag>,
    pub standing: Standing,
    /// The pods that its drain has yet to remove. Empty unless it is cordoned.
    pub pods_left: Vec<PodToDrain<'a>>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Standing {
    InService,
    /// Ready, and being drained or waiting to be uncordoned.
    Cordoned,
    /// Drained, and its kubelet has stopped reporting. It may be rebooting, or gone for good.
    SwitchedOff,
    /// Not Ready in any other way.
    Down,
    /// It needs no upgrade, and was cordoned so long ago that it is out for other work.
    LeftCordoned,
    /// Switched off, and a newer node has taken its place.
    Replaced,
    /// Not Ready, but it is exempt, or was down before the upgrade too.
    Excused,
}

#[derive(Clone, Copy)]
pub struct PodToDrain<'a> {
    /// The position of `set` among the snapshot's sets.
    pub set_index: usize,
    pub set: &'a PodSet,
    pub pod: &'a Pod,
}

impl SurveyedNode<'_> {
    /// False for a node that will never be upgraded, and that nothing waits for.
    pub fn takes_part(&self) -> bool {
        !matches!(self.standing, Standing::Replaced | Standing::Excused)
    }

    /// When it was cordoned, or else when it went down.
    pub fn out_since(&self) -> Option<Timestamp> {
        self.node.tainted_at().or(self.node.down_since())
    }
}

impl<'a> Survey<'a> {
    pub fn of(context: &Context<'a>) -> Self {
        let view = &context.view;
        let question = match context.moment {
            Moment::Status(question) => Some(question),
            _ => None,
        };
        // Patch numbers differ for months in many clusters, which an audit must not take for an
        // upgrade. Whoever runs `status` is looking at one.
        let goal = match question {
            Some(question) => Goal::with_patches(view, question.target.as_ref()),
            None => Goal::of_release(view),
        };
        let stall_after = question.map_or(DEFAULT_STALL_AFTER, |question| question.stall_after);
        let mut survey = Self {
            question,
            clock: Clock { now: view.audited_at(), stall_after },
            goal: goal.release,
            platform_says: platform_says(view),
            components: Vec::new(),
            nodes: Vec::new(),
        };
        survey.add_nodes(context, &goal);
        survey.mark_replaced_nodes();
        survey.add_components(view, &goal);
        survey
    }

    /// Whether versions differ, or the platform says that it is upgrading.
    pub fn is_under_way(&self) -> bool {
        self.platform_says.is_some() || self.lags().next().is_some()
    }

    /// Each component or kubelet that is short of the goal, by its name.
    pub fn lags(&self) -> impl Iterator<Item = (&'static str, &Lag)> {
        let components = self.components.iter();
        let components =
            components.filter_map(|component| Some((component.name, component.lag.as_ref()?)));
        let nodes = self.nodes.iter().filter(|node| node.takes_part());
        components.chain(nodes.filter_map(|node| Some(("kubelet", node.lag.as_ref()?))))
    }

    /// Whether an upgrade is known to have work to do on this node.
    pub fn awaits_upgrade(&self, node: &SurveyedNode<'_>) -> bool {
        node.lag.is_some() || self.platform_says.is_some()
    }

    /// Once versions agree, a comparison with the saved cluster reports the nodes that are down.
    pub fn leaves_down_nodes_to_comparison(&self) -> bool {
        self.question.is_some_and(|question| question.before.is_some()) && !self.is_under_way()
    }

    /// The nodes that are down and not expected back. Their pods stay in the API, unready and
    /// with their old version.
    pub fn nodes_gone(&self) -> HashSet<&'a str> {
        let gone = self.nodes.iter().filter(|surveyed| match surveyed.standing {
            Standing::Replaced | Standing::Excused => true,
            Standing::LeftCordoned => !surveyed.node.is_ready,
            _ => false,
        });
        gone.map(|surveyed| &*surveyed.id.name).collect()
    }

    /// `None` unless only a part of the cluster is being upgraded.
    fn named_pools(&self) -> Option<&'a [String]> {
        match &self.question?.scope {
            StatusScope::Everything => None,
            StatusScope::ControlPlaneAnd(pools) => Some(pools),
        }
    }

    fn add_nodes(&mut self, context: &Context<'a>, goal: &Goal<'_>) {
        let mut pods_left = pods_to_drain(&context.view);
        for (id, node) in context.view.nodes() {
            let pool = || RollPolicy::of(context, &id.name, node).pool;
            if self.named_pools().is_some_and(|pools| !pools.iter().any(|name| name == pool())) {
                continue;
            }
            let mut surveyed = SurveyedNode {
                id,
                node,
                lag: goal.lag_of_node(node),
                standing: Standing::InService,
                pods_left: pods_left.remove(&*id.name).unwrap_or_default(),
            };
            surveyed.standing = if node.is_ready {
                self.standing_of_ready(&surveyed)
            } else {
                self.standing_of_unready(context, &surveyed)
            };
            self.nodes.push(surveyed);
        }
    }

    fn standing_of_ready(&self, surveyed: &SurveyedNode<'_>) -> Standing {
        if !surveyed.node.is_being_drained() {
            return Standing::InService;
        }
        let longest_cordon = if surveyed.pods_left.is_empty() {
            self.clock.reboot_time()
        } else {
            self.clock.plain_drain_time()
        };
        let is_old = self.clock.is_older(surveyed.node.tainted_at(), longest_cordon);
        if is_old && !self.awaits_upgrade(surveyed) {
            Standing::LeftCordoned
        } else {
            Standing::Cordoned
        }
    }

    fn standing_of_unready(&self, context: &Context<'_>, surveyed: &SurveyedNode<'_>) -> Standing {
        let SurveyedNode { id, node, pods_left, .. } = surveyed;
        let before = self.question.and_then(|question| question.before);
        let saved_node = before.and_then(|before| before.get(id)?.body::<Node>());
        if saved_node.is_some_and(|saved| !saved.is_ready) || context.is_exempt(STALL_RULE, id) {
            return Standing::Excused;
        }
        if !(node.is_being_drained() && node.is_silent() && pods_left.is_empty()) {
            return Standing::Down;
        }
        let is_expected_back = self.awaits_upgrade(surveyed)
            || self.question.is_some_and(|question| question.has_seen_upgrade)
            || !self.clock.is_older(node.down_since(), self.clock.unseen_work_time());
        if is_expected_back { Standing::SwitchedOff } else { Standing::LeftCordoned }
    }

    /// Some tools delete the machine and leave its Node. Each upgraded node that joined around the
    /// time of such a node's cordon, or later, stands in for one of them.
    fn mark_replaced_nodes(&mut self) {
        let upgraded = self.nodes.iter().filter(|surveyed| surveyed.lag.is_none());
        let serving = upgraded.filter(|surveyed| !surveyed.node.is_being_drained());
        let mut joined_at = Vec::from_iter(serving.filter_map(|surveyed| surveyed.node.created_at));
        joined_at.sort();
        let mut joined_at = joined_at.into_iter();

        let nodes = self.nodes.iter_mut();
        let mut switched_off =
            Vec::from_iter(nodes.filter(|surveyed| surveyed.standing == Standing::SwitchedOff));
        switched_off.sort_by_key(|surveyed| surveyed.out_since());
        for surveyed in switched_off {
            let Some(cordoned_at) = surveyed.out_since() else { continue };
            let is_successor = |joined_at: Timestamp| {
                Some(joined_at) > surveyed.node.created_at
                    && cordoned_at.duration_since(joined_at) < self.clock.plain_drain_time()
            };
            if joined_at.any(is_successor) {
                surveyed.standing = Standing::Replaced;
            }
        }
    }

    fn add_components(&mut self, view: &View<'_>, goal: &Goal<'_>) {
        let gone = self.nodes_gone();
        for component in components(view) {
            let may_lag = component.name == KUBE_PROXY && self.named_pools().is_some();
            if !may_lag && component.node.is_none_or(|node| !gone.contains(node)) {
                self.components.push(SurveyedComponent {
                    name: component.name,
                    lag: goal.lag_of_component(component.version),
                    is_ready: component.is_ready,
                });
            }
        }
        // For the others, only the version of the one that has just answered is known.
        let lag = goal.lag_of_component(server_version(view));
        for pod in platforms_api_servers(view) {
            let lag = lag.clone();
            self.components.push(SurveyedComponent { name: API_SERVER, lag, is_ready: pod.ready });
        }
        // A hosted API server is no pod.
        if self.components.iter().all(|component| component.name != API_SERVER) {
            self.components.push(SurveyedComponent { name: API_SERVER, lag, is_ready: true });
        }
    }
}

pub(super) fn platform_says<'a>(view: &View<'a>) -> Option<&'a str> {
    view.consult::<PlatformState>()?.progressing.as_deref()
}

/// By the name of each cordoned node.
fn pods_to_drain<'a>(view: &View<'a>) -> HashMap<&'a str, Vec<PodToDrain<'a>>> {
    let cordoned = view.nodes().filter(|(_, node)| node.is_being_drained());
    let mut by_node = HashMap::from_iter(cordoned.map(|(id, _)| (&*id.name, Vec::new())));
    if by_node.is_empty() {
        return by_node;
    }
    for (set_index, set) in view.pod_sets().iter().enumerate() {
        if set.stays_on_node() {
            continue;
        }
        for pod in &set.pods {
            // A finished pod goes at once, unless a finalizer keeps it.
            let takes_time = pod.phase != Phase::Finished || pod.is_terminating();
            if takes_time && let Some(pods) = pod.node().and_then(|name| by_node.get_mut(name)) {
                pods.push(PodToDrain { set_index, set, pod });
            }
        }
    }
    by_node
}
