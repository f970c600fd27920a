//! The part of a cluster that decides one workload's roll.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::{
    model::RollModel,
    scenario::{OnDrain, Scenario},
};
use crate::{
    analysis::rollout::scheduler::{
        inputs::ShapeId,
        work::{OutOfWork, Work},
    },
    k8s::identity::ObjectRef,
};

#[derive(Clone, Copy, PartialEq)]
pub enum Rivals {
    /// Without the pods that can only stand in its way. What fails even so, fails.
    LeftOut,
    /// With all that can take a node from it, directly or in turn.
    Included,
}

pub struct Scopes<'m, 'a> {
    model: &'m RollModel<'m, 'a>,
    /// By workload and by budget.
    shapes: HashMap<&'a ObjectRef, Vec<ShapeId>>,
}

impl<'m, 'a> Scopes<'m, 'a> {
    pub fn new(model: &'m RollModel<'m, 'a>) -> Self {
        let mut shapes: HashMap<_, Vec<_>> = HashMap::new();
        for shape in 0..model.roles.len() {
            let group = model.group(shape);
            for id in group.workload.into_iter().chain(group.protection.budget()) {
                shapes.entry(id).or_default().push(shape);
            }
        }
        Self { model, shapes }
    }

    pub fn of(
        &self,
        workload: &'a ObjectRef,
        rivals: Rivals,
        work: &Work,
    ) -> Result<Scenario<'a>, OutOfWork> {
        let RollModel { scenario, scheduler, origins, hosts, start, .. } = self.model;
        let mut next = self.shapes[workload].clone();
        let own = self.model.group(next[0]);
        let (mut shapes, mut ids, mut lists) = (HashSet::new(), HashSet::new(), HashSet::new());
        let (mut nodes, mut groups) = (BTreeSet::new(), BTreeSet::new());
        while let Some(shape) = next.pop() {
            work.spend(1)?;
            if !shapes.insert(shape) {
                continue;
            }
            let group = self.model.group(shape);
            groups.insert(self.model.roles[shape].group);
            let mut reached = Vec::from_iter(group.pods.iter().map(|&(node, _)| node));
            if group.on_drain != OnDrain::Stays {
                for id in group
                    .workload
                    .into_iter()
                    .chain(group.protection.budget())
                    .filter(|&id| ids.insert(id))
                {
                    next.extend(&self.shapes[id]);
                }
                next.extend(scheduler.helpers(shape));
                let unseen =
                    scheduler.surroundings(shape).filter(|list| lists.insert(list.as_ptr()));
                reached.extend(unseen.flatten().map(|&host| origins[host]));
            }
            work.spend(reached.len())?;
            for node in reached {
                if nodes.insert(node) && rivals == Rivals::Included {
                    next.extend(
                        start.pods[hosts[node].0].iter().filter(|&&it| self.model.is_evicted(it)),
                    );
                }
            }
        }
        work.spend(scenario.groups.len())?;
        for (position, group) in scenario.groups.iter().enumerate() {
            let may_yield =
                rivals == Rivals::LeftOut && own.preempts && group.priority < own.priority;
            if group.on_drain == OnDrain::Stays && !may_yield {
                work.spend(group.pods.len())?;
                groups.insert(position);
            }
        }
        Ok(scenario.part(&nodes, groups.into_iter()))
    }
}
