//! Where a pool's settings are found. Each reader keeps them in a fact of its own, and has one line
//! here.

use crate::{
    k8s::node::Node,
    knowledge::{platform_table::Strategy, pool_settings::PoolSettings},
    snapshot::{
        cloud::CloudState, karpenter::KarpenterState, node_tools::NodeTools,
        openshift::OpenShiftState, view::View,
    },
};

/// What the cluster's own objects say of the pool that this node is in.
pub fn in_cluster<'a>(view: &View<'a>, name: &str, node: &Node) -> Option<&'a PoolSettings> {
    let of_karpenter = || view.consult::<KarpenterState>()?.settings_of(name, node);
    let of_openshift = || Some(&view.consult::<OpenShiftState>()?.pool_of(node)?.settings);
    of_karpenter()
        .or_else(of_openshift)
        .or_else(|| in_plans(view, node))
        .or_else(|| in_cluster_api(view, node))
}

/// Of several Plans that select a node, one that drains it counts.
fn in_plans<'a>(view: &View<'a>, node: &Node) -> Option<&'a PoolSettings> {
    let plans = view.consult::<NodeTools>()?.plans.iter();
    let selecting = plans.filter(|plan| plan.nodes.matches(&node.labels));
    let settings = selecting.map(|plan| &plan.settings);
    settings.max_by_key(|settings| settings.strategy != Some(Strategy::None))
}

fn in_cluster_api<'a>(view: &View<'a>, node: &Node) -> Option<&'a PoolSettings> {
    view.consult::<NodeTools>()?.machine_pools.get(node.machine_owner.as_deref()?)
}

/// What the cloud's program says of it.
pub fn in_cloud<'a>(view: &View<'a>, node: &Node) -> Option<&'a PoolSettings> {
    Some(&view.consult::<CloudState>()?.pool_of(node)?.settings)
}
