//! Which nodes could change places without any filter noticing.

use std::hash::{DefaultHasher, Hash, Hasher};

use super::{
    model::RollModel,
    scenario::{NodeId, PoolNode},
};
use crate::analysis::rollout::scheduler::{
    Scheduler,
    inputs::ShapeId,
    tables::{HostListId, TopologyId},
};

/// The lists of hosts and the topology keys by which some shapes tell nodes apart.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Distinctions {
    pub lists: Vec<HostListId>,
    pub topologies: Vec<TopologyId>,
}

/// Equal for two nodes that are alike, the pods that a drain evicts aside.
pub type Likeness = u64;

impl Distinctions {
    pub fn of(scheduler: &Scheduler<'_, '_>, shapes: impl Iterator<Item = ShapeId>) -> Self {
        let mut lists = Vec::new();
        let mut topologies = Vec::new();
        for shape in shapes {
            lists.extend(scheduler.surroundings(shape));
            topologies.extend(scheduler.topologies(shape));
        }
        lists.sort_unstable();
        lists.dedup();
        topologies.sort_unstable();
        topologies.dedup();
        Self { lists, topologies }
    }

    pub fn likeness(&self, model: &RollModel<'_, '_>, node: NodeId) -> Likeness {
        let tables = &model.scheduler.tables;
        let hosts = &model.node_hosts[node];
        let original = hosts.original();
        let host = &model.scheduler.hosts[original];

        let mut hasher = DefaultHasher::new();
        let PoolNode { pool, extra, .. } = &model.scenario.nodes[node];
        (pool.id, extra).hash(&mut hasher);
        (&*host.node.allocatable, host.csi).hash(&mut hasher);
        model.access_at_start(original).hash(&mut hasher);
        for &shape in &model.pods_at_start[original] {
            if !model.group(shape).is_evicted() {
                shape.hash(&mut hasher);
            }
        }
        for host in hosts.all.clone() {
            for &list in &self.lists {
                tables.has_host(list, host).hash(&mut hasher);
            }
        }
        for &topology in &self.topologies {
            let topology = tables.topology(topology);
            // A new node can lack the key, or have another value.
            for domain in &topology.domains[hosts.all.clone()] {
                // Where each node is its own domain, no domain differs from another.
                if topology.is_per_host {
                    domain.is_some().hash(&mut hasher);
                } else {
                    domain.hash(&mut hasher);
                }
            }
        }
        hasher.finish()
    }
}
