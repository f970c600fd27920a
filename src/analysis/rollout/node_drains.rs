//! What the drain of each node does, for the analyses that look at every pod.

use std::collections::HashMap;

use super::pools::{EvictionRules, PodTreatment, RollPolicy, SettingOrigin};
use crate::{
    analysis::context::Context,
    k8s::pod::{Pod, PodSet},
    knowledge::{
        pool_managers::PoolManager,
        pool_settings::{AtDrainLimit, DrainLimit},
    },
};

/// Whether something that holds up a node's drain stops the upgrade. The gravest comes last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum DrainKind {
    NotDrained,
    /// The pool's owner has set a limit in the cluster, past which the pods are deleted.
    EndsAtChosenLimit,
    MayStall,
}

#[derive(Clone, Copy, Debug)]
pub struct NodeDrain<'a> {
    pub manager: &'static PoolManager,
    pub limit: DrainLimit,
    pub kind: DrainKind,
    evicts_daemons: bool,
    rules: EvictionRules<'a>,
}

impl<'a> NodeDrain<'a> {
    pub fn under(policy: &RollPolicy<'a>) -> Self {
        let limit = policy.drain_limit;
        let deletes_pods =
            matches!(limit.value, DrainLimit::After { then: AtDrainLimit::DeletesPods, .. });
        let kind = if !policy.drains() {
            DrainKind::NotDrained
        } else if deletes_pods && matches!(limit.origin, SettingOrigin::Cluster(_)) {
            DrainKind::EndsAtChosenLimit
        } else {
            DrainKind::MayStall
        };
        Self {
            manager: policy.manager,
            limit: limit.value,
            kind,
            evicts_daemons: policy.manager.evicts_daemons && policy.follows_manager(),
            rules: policy.eviction_rules(),
        }
    }

    pub fn treatment(&self, set: &PodSet) -> PodTreatment {
        self.rules.treatment(&set.labels, &set.template.placement)
    }
}

/// By a node's name. The default knows no node, and takes every pod to be evicted.
#[derive(Default)]
pub struct NodeDrains<'a>(HashMap<&'a str, NodeDrain<'a>>);

impl<'a> NodeDrains<'a> {
    pub fn of(context: &Context<'a>) -> Self {
        let drains = context.view.nodes().map(|(id, node)| {
            (&*id.name, NodeDrain::under(&RollPolicy::of(context, &id.name, node)))
        });
        Self(drains.collect())
    }

    /// Whether any node's drain has one.
    pub fn has_a_limit(&self) -> bool {
        self.0.values().any(|drain| drain.limit != DrainLimit::Never)
    }

    /// `None` if the pod has no node, or its node is gone.
    pub fn meeting(&self, pod: &Pod) -> Option<&NodeDrain<'a>> {
        self.0.get(pod.node()?)
    }

    /// Whether a drain of its node would ask the pod's budget.
    pub fn evicts(&self, set: &PodSet, pod: &Pod) -> bool {
        let Some(drain) = self.meeting(pod) else { return !set.stays_on_node() };
        let is_met = !set.stays_on_node() || (drain.evicts_daemons && !set.is_static);
        is_met && drain.treatment(set) == PodTreatment::Evicted
    }
}
