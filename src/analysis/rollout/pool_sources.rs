//! Where a pool's settings are found. Each reader keeps them in a fact of its own, and has one line
//! here.

use crate::{
    k8s::node::Node,
    knowledge::pool_settings::PoolSettings,
    snapshot::{cloud::CloudState, view::View},
};

/// What the cluster's own objects say of the pool that this node is in.
pub fn in_cluster<'a>(_view: &View<'a>, _name: &str, _node: &Node) -> Option<&'a PoolSettings> {
    None
}

/// What the cloud's program says of it.
pub fn in_cloud<'a>(view: &View<'a>, node: &Node) -> Option<&'a PoolSettings> {
    Some(&view.consult::<CloudState>()?.pool_of(node)?.settings)
}
