//! A roll under way, and the steps that take it further.

use super::{
    model::RollModel,
    scenario::{NodeId, OnDrain, Protection},
};
use crate::{
    analysis::rollout::scheduler::{
        inputs::{Access, HostId, ShapeId},
        layout::Layout,
    },
    knowledge::platform_table::Strategy,
};

#[derive(Clone)]
pub struct RollState {
    pub layout: Layout,
    /// By node.
    pub is_done: Vec<bool>,
    pub draining: Vec<NodeId>,
    /// The pods that the drains have yet to evict.
    pub leaving: Vec<Move>,
    /// The replacements that have no node yet.
    pub waiting: Vec<Move>,
    /// By budget.
    pub room: Vec<i32>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Move {
    pub shape: ShapeId,
    pub from: NodeId,
}

impl RollState {
    pub fn new(model: &RollModel<'_, '_>) -> Self {
        let is_done = model.scenario.nodes.iter().map(|(_, pool)| pool.strategy == Strategy::None);
        Self {
            layout: model.start.clone(),
            is_done: is_done.collect(),
            draining: Vec::new(),
            leaving: Vec::new(),
            waiting: Vec::new(),
            room: model.room.clone(),
        }
    }

    fn evictable(&self, model: &RollModel<'_, '_>, from: NodeId) -> Vec<Move> {
        let shapes = self.layout.pods[model.hosts[from].0].iter().copied();
        shapes.filter(|&shape| model.is_evicted(shape)).map(|shape| Move { shape, from }).collect()
    }

    /// `surges` if the node's replacement, should it get one, joins first.
    pub fn cordon(&mut self, model: &RollModel<'_, '_>, node: NodeId, surges: bool) {
        let (host, replacement) = model.hosts[node];
        self.layout.access[host] = Access::Cordoned;
        if let Some(replacement) = replacement.filter(|_| surges) {
            self.layout.access[replacement] = Access::Open;
        }
        self.draining.push(node);
        self.leaving.extend(self.evictable(model, node));
    }

    /// As the eviction API decides.
    pub fn may_evict(&self, model: &RollModel<'_, '_>, shape: ShapeId) -> bool {
        let role = model.roles[shape];
        let always = matches!(
            model.group(shape).protection,
            Protection::Budget { always_evicts_unready: true, .. }
        );
        role.budget.is_none_or(|budget| match role.is_ready {
            true => self.room[budget] > 0,
            false => always || self.room[budget] >= 0,
        })
    }

    /// Evicts the pod at this position in `leaving`.
    pub fn evict(&mut self, model: &RollModel<'_, '_>, position: usize) {
        let pod = self.leaving.swap_remove(position);
        self.delete(model, pod);
    }

    fn delete(&mut self, model: &RollModel<'_, '_>, Move { shape, from }: Move) {
        let role = model.roles[shape];
        model.scheduler.remove(&mut self.layout, shape, model.hosts[from].0);
        if let Some(budget) = role.budget.filter(|_| role.is_ready) {
            self.room[budget] -= 1;
        }
        if model.group(shape).on_drain != OnDrain::Leaves {
            self.waiting.push(Move { shape: role.replacement, from });
        }
    }

    /// Starts the pod at this position in `waiting`.
    pub fn place(&mut self, model: &RollModel<'_, '_>, position: usize, host: HostId) {
        let shape = self.waiting.swap_remove(position).shape;
        model.scheduler.add(&mut self.layout, shape, host);
        if let Some(budget) = model.roles[shape].budget {
            self.room[budget] += 1;
        }
    }

    /// Uncordons the drained nodes, or removes them.
    pub fn finish(&mut self, model: &RollModel<'_, '_>) {
        for node in std::mem::take(&mut self.draining) {
            let (host, replacement) = model.hosts[node];
            self.is_done[node] = true;
            self.layout.access[replacement.unwrap_or(host)] = Access::Open;
            if replacement.is_some() {
                self.layout.access[host] = Access::Absent;
                // These tolerate the cordon, and came during the drain.
                self.evictable(model, node).into_iter().for_each(|pod| self.delete(model, pod));
            }
        }
    }
}
