//! A roll under way, and the steps that take it further.

use super::{
    model::{ByBudget, RollModel},
    scenario::{NodeId, OnDrain, Protection},
};
use crate::analysis::rollout::{
    node_pools::{NodePool, PoolId},
    pools::PodTreatment,
    scheduler::{
        inputs::{Access, HostId, ShapeId},
        layout::Layout,
    },
};

#[derive(Clone)]
pub struct RollState {
    pub layout: Layout,
    /// By node.
    pub is_done: Vec<bool>,
    /// The pools that need something done before their first drain, and have not had it.
    pub unprepared: Vec<PoolId>,
    pub draining: Vec<NodeId>,
    /// The pods that the drains have yet to evict.
    pub leaving: Vec<MovingPod>,
    /// The replacements that have no node yet.
    pub waiting: Vec<MovingPod>,
    /// How many more of its healthy pods may go.
    pub budget_room: ByBudget<i32>,
}

#[derive(Clone, Copy)]
pub struct MovingPod {
    pub shape: ShapeId,
    /// The node that it, or the pod that it replaces, is evicted from.
    pub from: NodeId,
}

/// What the end of a batch has changed.
#[derive(Default)]
pub struct Finished {
    pub opened: Vec<HostId>,
    /// The pods that were still on a machine when it was removed.
    pub ended: Vec<ShapeId>,
}

impl RollState {
    pub fn new(model: &RollModel<'_, '_>) -> Self {
        let nodes = &model.scenario.nodes;
        let is_done = nodes.iter().map(|node| !node.pool.policy.drains());
        let unprepared = model.nodes_of_pool.iter().filter(|(_, members)| {
            let pool = nodes[members[0]].pool;
            pool.cordons_first() || !pool.extras.is_empty()
        });
        Self {
            layout: model.starting_layout(),
            is_done: is_done.collect(),
            unprepared: unprepared.map(|(&pool, _)| pool).collect(),
            draining: Vec::new(),
            leaving: Vec::new(),
            waiting: Vec::new(),
            budget_room: model.budget_room.clone(),
        }
    }

    /// Does what the platform does before the pool's first drain, with this choice of extra nodes.
    /// Returns the hosts that have joined.
    pub fn prepare(
        &mut self,
        model: &RollModel<'_, '_>,
        pool: &NodePool<'_>,
        choice: usize,
    ) -> Vec<HostId> {
        self.unprepared.retain(|&other| other != pool.id);
        let mut joined = Vec::new();
        for &node in &model.nodes_of_pool[&pool.id] {
            let hosts = &model.node_hosts[node];
            match model.scenario.nodes[node].extra {
                Some(choices) if choices.include(choice) => joined.push(hosts.original()),
                Some(_) => self.is_done[node] = true,
                None if pool.cordons_first() => {
                    // A node that the user adds to the pool beforehand is an old node too.
                    for host in hosts.all.clone().filter(|&host| Some(host) != hosts.replacement) {
                        model.scheduler.set_access(&mut self.layout, host, Access::Cordoned);
                    }
                    if pool.policy.is_blue_green() {
                        joined.extend(hosts.all.clone().skip(1));
                    }
                }
                None => {}
            }
        }
        self.open(model, &joined);
        joined
    }

    fn open(&mut self, model: &RollModel<'_, '_>, hosts: &[HostId]) {
        for &host in hosts {
            model.scheduler.set_access(&mut self.layout, host, Access::Open);
        }
    }

    /// Whether all the nodes that the pool had before the roll are done.
    pub fn are_old_nodes_done(&self, model: &RollModel<'_, '_>, pool: PoolId) -> bool {
        let mut nodes = model.nodes_of_pool[&pool].iter();
        nodes.all(|&node| self.is_done[node] || model.scenario.nodes[node].extra.is_some())
    }

    /// The pods on a node, other than those that every node has.
    pub fn evictable(&self, model: &RollModel<'_, '_>, node: NodeId) -> Vec<MovingPod> {
        let shapes = self.layout.pods[model.node_hosts[node].original()].iter().copied();
        let evicted = shapes.filter(|&shape| model.group(shape).is_evicted());
        evicted.map(|shape| MovingPod { shape, from: node }).collect()
    }

    /// Lets the node's replacement join, should it get one. Returns that host.
    pub fn surge(&mut self, model: &RollModel<'_, '_>, node: NodeId) -> Option<HostId> {
        let replacement = model.node_hosts[node].replacement?;
        model.scheduler.set_access(&mut self.layout, replacement, Access::Open);
        Some(replacement)
    }

    pub fn cordon(&mut self, model: &RollModel<'_, '_>, node: NodeId) {
        let host = model.node_hosts[node].original();
        model.scheduler.set_access(&mut self.layout, host, Access::Cordoned);
        self.draining.push(node);
        let pods = self.evictable(model, node).into_iter();
        self.leaving.extend(
            pods.filter(|pod| model.treatment(pod.shape, node) != PodTreatment::PassedOver),
        );
    }

    /// As the eviction API decides:
    /// <https://github.com/kubernetes/kubernetes/blob/v1.34.1/pkg/registry/core/pod/storage/eviction.go>
    pub fn may_evict(
        &self,
        model: &RollModel<'_, '_>,
        MovingPod { shape, from }: MovingPod,
    ) -> bool {
        let role = model.roles[shape];
        let Some(budget) = role.budget else { return true };
        if model.treatment(shape, from) == PodTreatment::Deleted {
            return true;
        }
        if role.is_ready {
            return self.budget_room[budget] > 0;
        }
        // An unready pod takes no room, but by default it may go only while the budget is met.
        let protection = model.group(shape).protection;
        self.budget_room[budget] >= 0
            || matches!(protection, Protection::Budget { always_evicts_unready: true, .. })
    }

    /// Evicts the pod at this position in `leaving`, whose place the last one takes.
    pub fn evict(&mut self, model: &RollModel<'_, '_>, position: usize) {
        let pod = self.leaving.swap_remove(position);
        self.delete(model, pod);
    }

    fn delete(&mut self, model: &RollModel<'_, '_>, MovingPod { shape, from }: MovingPod) {
        let role = model.roles[shape];
        model.scheduler.remove(&mut self.layout, shape, model.node_hosts[from].original());
        if let Some(budget) = role.budget
            && role.is_ready
        {
            self.budget_room[budget] -= 1;
        }
        if model.group(shape).on_drain != OnDrain::Leaves {
            self.waiting.push(MovingPod { shape: role.replacement, from });
        }
    }

    /// Starts the pod at this position in `waiting`, whose place the last one takes.
    pub fn place(&mut self, model: &RollModel<'_, '_>, position: usize, host: HostId) {
        let shape = self.waiting.swap_remove(position).shape;
        model.scheduler.add(&mut self.layout, shape, host);
        if let Some(budget) = model.roles[shape].budget {
            self.budget_room[budget] += 1;
        }
    }

    /// Uncordons the drained nodes, or replaces them, or removes them if they were extra.
    pub fn finish(&mut self, model: &RollModel<'_, '_>) -> Finished {
        let mut finished = Finished::default();
        for id in std::mem::take(&mut self.draining) {
            self.is_done[id] = true;
            let node = &model.scenario.nodes[id];
            let hosts = &model.node_hosts[id];
            if node.pool.policy.is_blue_green() {
                // The old nodes stay, and count for a spread, until the last of them is drained.
                if self.are_old_nodes_done(model, node.pool.id) {
                    for &old in &model.nodes_of_pool[&node.pool.id] {
                        self.remove(model, old, &mut finished);
                    }
                }
            } else if node.extra.is_some() {
                self.remove(model, id, &mut finished);
            } else if node.is_replaced() {
                self.remove(model, id, &mut finished);
                finished.opened.extend(hosts.all.clone().skip(1).rev());
            } else {
                finished.opened.push(hosts.original());
            }
        }
        self.open(model, &finished.opened);
        finished
    }

    fn remove(&mut self, model: &RollModel<'_, '_>, node: NodeId, finished: &mut Finished) {
        let host = model.node_hosts[node].original();
        model.scheduler.set_access(&mut self.layout, host, Access::Absent);
        // The drain has passed these over, or they tolerate the cordon and came during it.
        for pod in self.evictable(model, node) {
            self.delete(model, pod);
            finished.ended.push(pod.shape);
        }
    }
}

impl MovingPod {
    /// Whether the platform removes its node in the end, even if its budget holds it.
    pub fn is_forced_out(self, model: &RollModel<'_, '_>) -> bool {
        let node = &model.scenario.nodes[self.from];
        node.extra.is_some() && node.pool.policy.manager.forces_extra_nodes_out
    }
}
