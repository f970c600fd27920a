//! Whether an autoscaler could add a node for a pod that fits nowhere.
//!
//! An autoscaler adds nodes only to its own groups, and only while those may grow. A group that has
//! nodes is judged by them. One that has none could have any labels, so it counts for every pod
//! that does not ask for another pool by name.

use std::collections::BTreeSet;

use jiff::SignedDuration;

use super::{
    karpenter::provisioner::Provisioner,
    node_pools::{NodePool, NodePools},
};
use crate::{
    k8s::placement::Placement,
    knowledge::pool_managers::PoolManager,
    snapshot::{
        node_tools::{AutoscalerGroup, NodeTools},
        view::View,
    },
};

/// A status that is older than this was left by an autoscaler that no longer runs.
const STALE_STATUS: SignedDuration = SignedDuration::from_hours(1);
/// The Cluster Autoscaler adds no node for a pod of a lower priority. See
/// `--expendable-pods-priority-cutoff` in
/// <https://github.com/kubernetes/autoscaler/blob/master/cluster-autoscaler/FAQ.md>.
const LOWEST_PRIORITY: i32 = -10;

pub struct Autoscalers<'a> {
    karpenter: Provisioner<'a>,
    cluster_autoscaler: ClusterAutoscaler<'a>,
    /// Those that have nodes.
    pools: &'a [NodePool<'a>],
}

enum ClusterAutoscaler<'a> {
    Absent,
    /// It runs, and has left no status that upgate can read.
    WithUnknownGroups,
    WithGroups(&'a [AutoscalerGroup]),
}

impl<'a> Autoscalers<'a> {
    pub fn of(view: &View<'a>, pools: &'a NodePools<'a>) -> Self {
        let runs = |image: &str| {
            let mut containers = view.pod_sets().iter().flat_map(|set| &set.template.containers);
            containers.any(|container| container.image.contains(image))
        };
        let is_current =
            |tools: &&NodeTools| !view.is_older(tools.autoscaler_seen_at, STALE_STATUS);
        let cluster_autoscaler = match view.observed::<NodeTools>().filter(is_current) {
            Some(NodeTools { autoscaler_groups: Some(groups), .. }) => {
                ClusterAutoscaler::WithGroups(groups)
            }
            Some(NodeTools { has_autoscaler: true, .. }) => ClusterAutoscaler::WithUnknownGroups,
            _ if runs("/cluster-autoscaler") => ClusterAutoscaler::WithUnknownGroups,
            _ => ClusterAutoscaler::Absent,
        };
        let pools = &pools.all[..];
        Self { karpenter: Provisioner::of(view, pools, runs), cluster_autoscaler, pools }
    }

    /// `worth_growing` are the pools in which one more node would take the pod.
    pub fn may_add_a_node_for(
        &self,
        pod: &Placement,
        priority: i32,
        worth_growing: &BTreeSet<&NodePool<'_>>,
    ) -> bool {
        self.karpenter.may_add_a_node_for(pod, worth_growing)
            || (priority >= LOWEST_PRIORITY && self.cluster_autoscaler_may_add(pod, worth_growing))
    }

    fn cluster_autoscaler_may_add(
        &self,
        pod: &Placement,
        worth_growing: &BTreeSet<&NodePool<'_>>,
    ) -> bool {
        let pool_labels = PoolManager::all().iter().filter_map(PoolManager::pool_label);
        let needed_labels = pool_labels.filter(|label| pod.needs_label(label));
        let named_pools = Vec::from_iter(needed_labels.flat_map(|label| pod.values_named(label)));
        let has_nodes = |name: &str| self.pools.iter().any(|pool| pool.policy.pool == name);
        let accepts_a_new_pool =
            named_pools.is_empty() || !named_pools.iter().all(|name| has_nodes(name));

        let may_take_it = |group: &AutoscalerGroup| {
            if self.pools.iter().any(|pool| is_named_in(pool, group)) {
                worth_growing.iter().any(|pool| is_named_in(pool, group))
            } else if group.size == 0 {
                accepts_a_new_pool || named_pools.iter().any(|pool| group.name.contains(pool))
            } else if self.pools.iter().any(|pool| seems_part_of(pool, group)) {
                worth_growing.iter().any(|pool| seems_part_of(pool, group))
            } else {
                worth_growing.iter().any(|pool| pool.policy.autoscaler_groups.is_empty())
            }
        };
        match self.cluster_autoscaler {
            ClusterAutoscaler::Absent => false,
            ClusterAutoscaler::WithUnknownGroups => {
                accepts_a_new_pool || worth_growing.iter().copied().any(is_under_its_maximum)
            }
            ClusterAutoscaler::WithGroups(groups) => groups.iter().any(|group| {
                group.size < group.max_size && !group.is_backed_off && may_take_it(group)
            }),
        }
    }
}

/// Whether the pool's own settings name the group, and the group has nodes to be judged by. On
/// GKE both names are URLs, which differ in their beginnings.
fn is_named_in(pool: &NodePool<'_>, group: &AutoscalerGroup) -> bool {
    let is_it = |name: &String| name.rsplit('/').next() == group.name.rsplit('/').next();
    group.size > 0 && pool.policy.autoscaler_groups.iter().any(is_it)
}

/// A group's name is not its pool's, but on the large clouds it has the pool's name in it.
fn seems_part_of(pool: &NodePool<'_>, group: &AutoscalerGroup) -> bool {
    group.name.contains(pool.policy.pool)
}

fn is_under_its_maximum(pool: &NodePool<'_>) -> bool {
    pool.policy.max_nodes.is_none_or(|most| pool.nodes.len() < most as usize)
}
