//! The MachineConfigPools that OpenShift will not update.
//!
//! See `node_controller.go` in
//! <https://github.com/openshift/machine-config-operator/tree/main/pkg/controller/node>.

use crate::{
    k8s::{identity::ObjectRef, node::Node, openshift::MachineConfigPool, wire::Condition},
    snapshot::{
        openshift::{ConfiguredPool, OpenShiftState},
        view::View,
    },
};

pub struct StoppedPool<'a> {
    pub pool: &'a MachineConfigPool,
    pub stop: PoolStop<'a>,
    pub nodes: Vec<&'a ObjectRef>,
}

pub enum PoolStop<'a> {
    Paused,
    Degraded(&'a Condition),
    /// These nodes are cordoned or not Ready, and use up its `maxUnavailable`.
    NoneMayGo(Vec<&'a ObjectRef>),
}

/// A pool without nodes holds none back.
pub fn stopped_pools<'a>(view: &View<'a>, state: &'a OpenShiftState) -> Vec<StoppedPool<'a>> {
    let mut stopped = Vec::new();
    for configured in &state.pools {
        let pool = &configured.pool;
        let is_member =
            |node: &Node| state.pool_of(node).is_some_and(|found| found.pool.id == pool.id);
        let members = Vec::from_iter(view.nodes().filter(|(_, node)| is_member(node)));
        if members.is_empty() {
            continue;
        }
        let stops = [
            pool.is_paused.then_some(PoolStop::Paused),
            pool.degraded.as_ref().map(PoolStop::Degraded),
            none_may_go(configured, &members),
        ];
        for stop in stops.into_iter().flatten() {
            let nodes = members.iter().map(|(id, _)| *id).collect();
            stopped.push(StoppedPool { pool, stop, nodes });
        }
    }
    stopped
}

fn none_may_go<'a>(
    configured: &ConfiguredPool,
    members: &[(&'a ObjectRef, &Node)],
) -> Option<PoolStop<'a>> {
    // During an update, those are the nodes whose turn it is.
    if configured.pool.is_updating || configured.pool.degraded.is_some() {
        return None;
    }
    let out = members.iter().filter(|(_, node)| node.is_cordoned || !node.is_ready);
    let out = Vec::from_iter(out.map(|(id, _)| *id));
    (out.len() >= configured.nodes_at_once(members.len())).then_some(PoolStop::NoneMayGo(out))
}
