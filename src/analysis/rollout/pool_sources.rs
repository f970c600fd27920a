//! Where a pool's settings are found. Each reader keeps them in a fact of its own, and has one line
//! here.

use crate::{
    k8s::node::Node,
    knowledge::pool_settings::PoolSettings,
    snapshot::{
        cloud::CloudState, karpenter::KarpenterState, openshift::OpenShiftState, view::View,
    },
};

/// What the cluster's own objects say of the pool that this node is in.
pub fn in_cluster<'a>(view: &View<'a>, name: &str, node: &Node) -> Option<&'a PoolSettings> {
    let of_karpenter = || view.consult::<KarpenterState>()?.settings_of(name, node);
    let of_openshift = || Some(&view.consult::<OpenShiftState>()?.pool_of(node)?.settings);
    of_karpenter().or_else(of_openshift)
}

/// What the cloud's program says of it.
pub fn in_cloud<'a>(view: &View<'a>, node: &Node) -> Option<&'a PoolSettings> {
    Some(&view.consult::<CloudState>()?.pool_of(node)?.settings)
}
