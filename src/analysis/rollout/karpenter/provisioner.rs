//! Karpenter as an autoscaler: whether it could add a node for a pod that fits nowhere.

use std::collections::BTreeSet;

use super::launch::may_launch_for;
use crate::{
    analysis::rollout::node_pools::NodePool,
    k8s::placement::Placement,
    knowledge::pool_managers::PoolManager,
    snapshot::{karpenter::KarpenterState, view::View},
};

pub struct Provisioner<'a> {
    is_installed: bool,
    /// `None` if its NodePools were not read.
    state: Option<&'a KarpenterState>,
}

impl<'a> Provisioner<'a> {
    /// `runs` says whether some pod's image has these words in it.
    pub fn of(view: &View<'a>, pools: &[NodePool<'_>], runs: impl Fn(&str) -> bool) -> Self {
        Self {
            is_installed: pools.iter().any(is_karpenters) || runs("/karpenter/controller"),
            state: view.consult(),
        }
    }

    /// Karpenter picks each node's size, zone and labels to suit the pod, within its NodePools.
    pub fn may_add_a_node_for(
        &self,
        pod: &Placement,
        worth_growing: &BTreeSet<&NodePool<'_>>,
    ) -> bool {
        let rules_it_out = |manager: &PoolManager| match manager.pool_label() {
            Some(label) if manager.adds_nodes => pod.shuns_label(label),
            Some(label) => pod.needs_label(label),
            None => false,
        };
        let is_ruled_out = PoolManager::all().iter().any(rules_it_out);
        match self.state {
            Some(state) => !is_ruled_out && may_launch_for(state, pod),
            None => {
                worth_growing.iter().copied().any(is_karpenters)
                    || (self.is_installed && !is_ruled_out)
            }
        }
    }
}

fn is_karpenters(pool: &NodePool<'_>) -> bool {
    pool.policy.manager.adds_nodes
}
