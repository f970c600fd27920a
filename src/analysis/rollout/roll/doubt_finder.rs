//! Decides which doubt, if any, could apply to a stuck pod.

use super::{doubt::RollDoubt, proof::Evidence, stuck_pod::StuckPod};
use crate::{
    analysis::rollout::{
        autoscalers::Autoscalers,
        new_nodes::LabelLoss,
        node_pools::{NodePool, NodePools},
    },
    k8s::identity::Kind,
    knowledge::platform_table::Strategy,
    snapshot::view::View,
};

/// What holds for the whole cluster.
pub struct DoubtFinder<'a> {
    autoscalers: Autoscalers<'a>,
    has_unread_node: bool,
}

impl<'a> DoubtFinder<'a> {
    pub fn new(view: &View<'a>, pools: &'a NodePools<'a>) -> Self {
        Self {
            autoscalers: Autoscalers::of(view, pools),
            has_unread_node: view.all(&Kind::NODE).any(|node| node.unreadable.is_some()),
        }
    }

    /// The first doubt that could apply to this pod. Without one, its failure is an error.
    pub fn about(&self, pod: &StuckPod<'a>, evidence: &Evidence) -> Option<RollDoubt> {
        let pool = pod.node.pool;
        if pod.doubt.is_some() {
            pod.doubt
        } else if may_keep_its_label(pod) {
            Some(RollDoubt::LabelMayStay)
        } else if !pod.needs_an_existing_node
            && self.autoscalers.may_add_a_node_for(
                &pod.shape.placement,
                pod.priority,
                &pod.pools_worth_growing,
            )
        {
            Some(RollDoubt::Autoscaler)
        } else if pod.may_preempt && !evidence.is_independent_of_rivals() {
            Some(RollDoubt::Preemption)
        } else if matches!(evidence, Evidence::Chance) {
            Some(RollDoubt::Chance)
        } else if may_surge_more(pool) && pod.pools_worth_growing.contains(pool) {
            Some(RollDoubt::Surge)
        } else if self.has_unread_node {
            Some(RollDoubt::UnreadNode)
        } else {
            None
        }
    }
}

fn may_keep_its_label(pod: &StuckPod<'_>) -> bool {
    pod.lost_label.as_ref().is_some_and(|lost| match lost.loss {
        // A pod that lists several images may have the next one among them.
        LabelLoss::NamesImage => pod.shape.placement.values_named(&lost.key).count() > 1,
        loss => !loss.is_certain(),
    })
}

/// Whether the pool may have more new nodes at once, or other ones, than the search has tried.
fn may_surge_more(pool: &NodePool<'_>) -> bool {
    let policy = &pool.policy;
    match policy.strategy.value {
        Strategy::InPlace | Strategy::None => pool.pace.surge > 0,
        Strategy::Replace if policy.surge.is_default() && policy.strategy.is_default() => true,
        // The search takes one node at a time, and so has only that node's replacement.
        Strategy::Replace if pool.surges_for_each_batch() => pool.pace.surge > 1,
        Strategy::Replace => pool.pace.surge > 0 && pool.has_an_unused_zone(),
    }
}
