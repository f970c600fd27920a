//! Tries every order of nodes and every choice of the scheduler, for one way through the roll.

use std::{
    collections::HashSet,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash},
};

use super::{
    model::RollModel,
    scenario::{NodeId, Replicas},
    scope::Rivals,
    state::{Move, RollState},
};
use crate::analysis::rollout::scheduler::{
    inputs::{HostId, ShapeId},
    work::{OutOfWork, Work},
};

#[derive(Clone, Copy)]
enum Step {
    Cordon(NodeId),
    Evict(usize),
    Place(usize, HostId),
    Finish,
}

struct Search<'s, 'a> {
    model: &'s RollModel<'s, 'a>,
    work: &'s Work,
    rivals: Rivals,
    likeness: Vec<u64>,
    /// The shapes that can help another by staying a while, as a terminating pod does.
    helpers: HashSet<ShapeId>,
}

fn hash(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}

/// The same for any order.
fn hash_of_all(values: impl Iterator<Item = impl Hash>) -> u64 {
    values.map(hash).fold(0, u64::wrapping_add)
}

/// Whether some roll, one node at a time, ends with every pod back that `must_return`.
pub fn can_finish(
    model: &RollModel<'_, '_>,
    rivals: Rivals,
    must_return: impl Fn(&Replicas<'_>) -> bool,
    work: &Work,
) -> Result<bool, OutOfWork> {
    let helpers = (0..model.roles.len()).flat_map(|shape| model.scheduler.helpers(shape)).collect();
    let search = Search { model, work, rivals, likeness: model.scheduler.likeness(work)?, helpers };
    let size = model.origins.len()
        + model.roles.len()
        + model.start.pods.iter().map(Vec::len).sum::<usize>();
    let (mut seen, mut path, mut deepest) = (HashSet::new(), Vec::new(), 0);
    let mut now = RollState::new(model);
    loop {
        work.spend(size)?;
        search.pass_empty_nodes(&mut now);
        if now.is_done.iter().all(|&it| it)
            && !now.waiting.iter().any(|it| must_return(model.group(it.shape)))
        {
            return Ok(true);
        }
        if seen.insert(search.key(&now)) {
            path.push((search.steps(&now)?, now));
            if path.len() > deepest {
                deepest = path.len();
                work.keep(size)?;
            }
        }
        now = loop {
            let Some((steps, from)) = path.last_mut() else { return Ok(false) };
            match steps.pop() {
                Some(step) => break search.take(step, from.clone()),
                None => path.pop(),
            };
        };
    }
}

impl Search<'_, '_> {
    /// The last is tried first.
    fn steps(&self, now: &RollState) -> Result<Vec<Step>, OutOfWork> {
        let (model, scheduler) = (self.model, &self.model.scheduler);
        let (mut placements, mut tried) = (Vec::new(), HashSet::<ShapeId>::new());
        for (position, pod) in
            now.waiting.iter().enumerate().filter(|(_, pod)| tried.insert(pod.shape))
        {
            let attempt = scheduler.attempt(&now.layout, pod.shape, self.work)?;
            let mut alike = HashSet::new();
            self.work.spend(scheduler.eligible[pod.shape].len())?;
            let hosts =
                scheduler.eligible[pod.shape].iter().copied().filter(|&host| attempt.fits(host));
            let mut hosts = Vec::from_iter(hosts.filter(|&host| {
                let node = model.origins[host];
                alike.insert((self.node_key(now, node), host - model.hosts[node].0))
            }));
            // On a node that is done, a pod need not move again.
            hosts.sort_by_key(|&host| {
                now.is_done[model.origins[host]] || scheduler.hosts[host].is_copy()
            });
            placements.extend(hosts.into_iter().map(|host| Step::Place(position, host)));
        }
        let mut steps = Vec::new();
        // A pod that fits is placed long before the next node's turn, unless a rival that was left
        // out has the room.
        if placements.is_empty() || self.rivals == Rivals::LeftOut {
            if now.draining.is_empty() {
                let mut alike = HashSet::new();
                let left = (0..now.is_done.len()).filter(|&node| !now.is_done[node]);
                steps.extend(
                    left.filter(|&node| alike.insert(self.node_key(now, node))).map(Step::Cordon),
                );
            } else if now.leaving.is_empty() {
                steps.push(Step::Finish);
            }
        }
        tried.clear();
        let evictable = (now.leaving.iter().enumerate())
            .filter(|(_, pod)| now.may_evict(model, pod.shape) && tried.insert(pod.shape));
        steps.extend(evictable.map(|(position, _)| Step::Evict(position)).chain(placements));
        Ok(steps)
    }

    fn take(&self, step: Step, mut now: RollState) -> RollState {
        let model = self.model;
        match step {
            Step::Cordon(node) => {
                now.cordon(model, node, model.scenario.nodes[node].1.surge > 0);
                let goes_at_once = |pod: &Move| {
                    model.roles[pod.shape].budget.is_none() && !self.helpers.contains(&pod.shape)
                };
                while let Some(at) = now.leaving.iter().position(goes_at_once) {
                    now.evict(model, at);
                }
            }
            Step::Evict(position) => now.evict(model, position),
            Step::Place(position, host) => now.place(model, position, host),
            Step::Finish => now.finish(model),
        }
        now
    }

    /// To have a node behind one that has no pod to lose can only help.
    fn pass_empty_nodes(&self, now: &mut RollState) {
        if !now.draining.is_empty() || !now.waiting.is_empty() {
            return;
        }
        for (node, &(host, _)) in self.model.hosts.iter().enumerate() {
            if !now.is_done[node]
                && !now.layout.pods[host].iter().any(|&it| self.model.is_evicted(it))
            {
                now.cordon(self.model, node, true);
                now.finish(self.model);
            }
        }
    }

    /// The same for two nodes that can change places.
    fn node_key(&self, now: &RollState, node: NodeId) -> u64 {
        let (model, pool) = (self.model, self.model.scenario.nodes[node].1);
        let hosts = (model.hosts[node].0..model.origins.len())
            .take_while(|&host| model.origins[host] == node);
        let states = hosts.enumerate().map(|(nth, host)| {
            (
                nth,
                self.likeness[host],
                now.layout.access[host],
                hash_of_all(now.layout.pods[host].iter()),
            )
        });
        hash((
            pool.strategy,
            pool.surge,
            now.is_done[node],
            now.draining.contains(&node),
            hash_of_all(states),
        ))
    }

    fn key(&self, now: &RollState) -> u64 {
        let nodes = hash_of_all((0..now.is_done.len()).map(|node| self.node_key(now, node)));
        let [leaving, waiting] =
            [&now.leaving, &now.waiting].map(|it| hash_of_all(it.iter().map(|pod| pod.shape)));
        hash((nodes, leaving, waiting))
    }
}
