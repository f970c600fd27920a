//! A scenario that is ready to be rolled.

use std::collections::HashMap;

use super::scenario::{NodeId, OnDrain, Protection, Replicas, Scenario};
use crate::{
    analysis::rollout::scheduler::{
        Scheduler,
        inputs::{Access, HostId, ShapeId},
        layout::Layout,
        work::{OutOfWork, Work},
    },
    knowledge::platform_table::Strategy,
};

pub struct RollModel<'s, 'a> {
    pub scenario: &'s Scenario<'a>,
    pub scheduler: Scheduler<'a>,
    /// By shape.
    pub roles: Vec<ShapeRole>,
    /// By node: its own host, and that of its replacement if it gets one.
    pub hosts: Vec<(HostId, Option<HostId>)>,
    /// By host: the node that it is, or is a copy of.
    pub origins: Vec<NodeId>,
    /// By budget: how many of its healthy pods may be missing.
    pub room: Vec<i32>,
    pub start: Layout,
}

#[derive(Clone, Copy)]
pub struct ShapeRole {
    pub group: usize,
    pub budget: Option<usize>,
    /// A replacement is taken to become ready.
    pub is_ready: bool,
    pub replacement: ShapeId,
}

impl<'s, 'a> RollModel<'s, 'a> {
    pub fn new(scenario: &'s Scenario<'a>, work: &Work) -> Result<Self, OutOfWork> {
        work.spend(4 * (scenario.nodes.len() + scenario.pod_count()))?;
        // A copy comes right after its node, so that a search soon finds a host that is present.
        let (mut all_hosts, mut origins, mut hosts) = (Vec::new(), Vec::new(), Vec::new());
        let mut with_copies = Vec::new();
        for (node, (host, pool)) in scenario.nodes.iter().enumerate() {
            let (own, is_replaced) = (all_hosts.len(), pool.strategy == Strategy::Replace);
            let copies =
                usize::from(is_replaced) + scenario.spares.iter().filter(|&&it| it == node).count();
            all_hosts.push(host.clone());
            all_hosts.extend((0..copies).map(|number| host.copy(number)));
            origins.resize(all_hosts.len(), node);
            hosts.push((own, is_replaced.then_some(own + 1)));
            with_copies.push(own..all_hosts.len());
        }
        let (mut shapes, mut roles, mut pods) = (Vec::new(), Vec::new(), Vec::new());
        let (mut budgets, mut room) = (HashMap::new(), Vec::new());
        for (position, group) in scenario.groups.iter().enumerate() {
            let budget = match group.protection {
                Protection::Budget { id, room: own, .. } => {
                    Some(*budgets.entry(id).or_insert_with(|| {
                        room.push(own);
                        room.len() - 1
                    }))
                }
                Protection::None | Protection::Shut => None,
            };
            let replacement = shapes.len();
            let mut add = |shape, is_ready| {
                shapes.push(Clone::clone(shape));
                roles.push(ShapeRole { group: position, budget, is_ready, replacement });
                shapes.len() - 1
            };
            group.replacement.as_ref().map(|shape| add(shape, true));
            let ready = add(&group.running, true);
            let unready =
                if group.pods.iter().all(|pod| pod.1) { ready } else { add(&group.running, false) };
            pods.push([unready, ready]);
        }
        let scheduler = Scheduler::new(all_hosts, shapes, work)?;
        let mut start = scheduler.empty_layout();
        for (own, &(_, replacement)) in with_copies.iter().zip(&hosts) {
            for copy in own.clone().skip(1) {
                start.access[copy] =
                    if Some(copy) == replacement { Access::Absent } else { Access::Open };
            }
        }
        for (group, shapes) in scenario.groups.iter().zip(pods) {
            for &(node, is_ready) in &group.pods {
                let count = if group.on_drain == OnDrain::Stays { usize::MAX } else { 1 };
                for host in with_copies[node].clone().take(count) {
                    scheduler.add(&mut start, shapes[usize::from(is_ready)], host);
                }
            }
        }
        Ok(Self { scenario, scheduler, roles, hosts, origins, room, start })
    }

    pub fn group(&self, shape: ShapeId) -> &'s Replicas<'a> {
        &self.scenario.groups[self.roles[shape].group]
    }

    pub fn is_evicted(&self, shape: ShapeId) -> bool {
        self.group(shape).on_drain != OnDrain::Stays
    }

    /// Whether it could run on none of the nodes that are left in the end, were they empty.
    pub fn is_homeless(&self, shape: ShapeId) -> bool {
        let is_removed = |&host: &HostId| {
            matches!(self.hosts[self.origins[host]],
            (own, Some(_)) if own == host)
        };
        self.scheduler.eligible[shape].iter().all(is_removed)
    }
}
