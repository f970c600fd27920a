//! Tries orders of nodes and choices of the scheduler, depth first, for one way through the roll.
//!
//! It drains one node at a time, which is the gentlest that a pool can be rolled. It also mixes
//! pools and zones as it likes, and tries each choice of extra nodes. So where it finds no way, no
//! platform's own order has one. Of nodes that are alike it tries only one, and it visits no state
//! twice.

use std::{
    collections::HashSet,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash},
};

use super::{
    likeness::{Distinctions, Likeness},
    model::RollModel,
    scenario::{NodeId, ReplicaGroup, Scenario},
    state::{MovingPod, RollState},
};
use crate::analysis::rollout::scheduler::{
    attempt::Attempt,
    inputs::{HostId, ShapeId},
    work::{OutOfWork, Work},
};

/// The allowance of each search.
const STEPS: usize = 3_000_000;

#[derive(Clone, Copy, PartialEq)]
pub enum SearchOutcome {
    FoundAWay,
    NoWay,
    /// It found no way within its allowance.
    Unfinished,
}

#[derive(Clone, Copy)]
enum Step {
    /// The pool of this node, with this choice of extra nodes.
    Prepare(NodeId, usize),
    Cordon(NodeId),
    /// The pod at this position among those that are leaving.
    Evict(usize),
    /// The pod at this position among those that are waiting.
    Place(usize, HostId),
    Finish,
}

/// A state on the way to the present one.
struct Fork {
    state: RollState,
    /// The last is tried first.
    untried: Vec<Step>,
}

struct Search<'s, 'a> {
    model: &'s RollModel<'s, 'a>,
    work: Work,
    /// By node.
    likeness: Vec<Likeness>,
    /// The shapes that can help another by staying a while, as a terminating pod does.
    helpers: HashSet<ShapeId>,
    /// By node: whether being done with it takes away no place that a pod could use.
    costs_nothing: Vec<bool>,
}

/// Whether a scenario is so large that a search could not even walk through one roll.
pub fn is_out_of_reach(scenario: &Scenario<'_>) -> bool {
    let size = scenario.nodes.len() + scenario.pod_count();
    size * size > STEPS
}

/// Looks for a roll that ends with every pod back that `must_return`.
pub fn search(
    model: &RollModel<'_, '_>,
    must_return: impl Fn(&ReplicaGroup<'_>) -> bool,
) -> SearchOutcome {
    if is_out_of_reach(model.scenario) {
        return SearchOutcome::Unfinished;
    }
    match Search::new(model).run(must_return) {
        Ok(outcome) => outcome,
        Err(OutOfWork) => SearchOutcome::Unfinished,
    }
}

fn hash(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}

/// The same for any order of the values.
fn hash_of_all(values: impl Iterator<Item = impl Hash>) -> u64 {
    values.map(hash).fold(0, u64::wrapping_add)
}

fn costs_nothing(model: &RollModel<'_, '_>, distinctions: &Distinctions, id: NodeId) -> bool {
    let node = &model.scenario.nodes[id];
    let hosts = &model.node_hosts[id];
    let Some(replacement) = hosts.replacement else { return node.extra.is_none() };
    let tables = &model.scheduler.tables;
    let keeps_its_place =
        |&list| !tables.has_host(list, hosts.original()) || tables.has_host(list, replacement);
    node.pool.cordons_first() || distinctions.lists.iter().all(keeps_its_place)
}

impl<'s, 'a> Search<'s, 'a> {
    fn new(model: &'s RollModel<'s, 'a>) -> Self {
        let scheduler = &model.scheduler;
        let shapes = model.roles.indices();
        let distinctions = Distinctions::of(scheduler, shapes.clone());
        let helping = shapes.flat_map(|shape| scheduler.helping_tallies(shape));
        Self {
            model,
            work: Work::new(STEPS),
            likeness: (0..model.node_hosts.len())
                .map(|node| distinctions.likeness(model, node))
                .collect(),
            costs_nothing: (0..model.node_hosts.len())
                .map(|node| costs_nothing(model, &distinctions, node))
                .collect(),
            helpers: helping.flat_map(|tally| scheduler.tables.shapes_in(tally)).copied().collect(),
        }
    }

    fn run(
        &self,
        must_return: impl Fn(&ReplicaGroup<'_>) -> bool,
    ) -> Result<SearchOutcome, OutOfWork> {
        let model = self.model;
        let state_size = model.node_of_host.len()
            + model.scheduler.tables.tallies.count()
            + model.scenario.pod_count();
        let mut visited = HashSet::new();
        let mut path: Vec<Fork> = Vec::new();
        let mut longest_path = 0;
        let mut state = RollState::new(model);
        loop {
            self.work.spend(state_size)?;
            self.pass_empty_nodes(&mut state);
            let lacks_a_pod = state.waiting.iter().any(|pod| must_return(model.group(pod.shape)));
            if !lacks_a_pod && !state.is_done.contains(&false) {
                return Ok(SearchOutcome::FoundAWay);
            }
            if visited.insert(self.key(&state)) {
                path.push(Fork { untried: self.steps(&state)?, state });
                if path.len() > longest_path {
                    longest_path = path.len();
                    self.work.keep(state_size)?;
                }
            }
            // Go back to the latest fork that has a step left.
            state = loop {
                let Some(fork) = path.last_mut() else { return Ok(SearchOutcome::NoWay) };
                match fork.untried.pop() {
                    Some(step) => break self.take(step, fork.state.clone()),
                    None => path.pop(),
                };
            };
        }
    }

    /// The last is tried first.
    fn steps(&self, state: &RollState) -> Result<Vec<Step>, OutOfWork> {
        let placements = self.placements(state)?;
        let mut steps = Vec::new();
        // The scheduler places a pod that fits long before the next node's turn.
        if placements.is_empty() {
            if state.draining.is_empty() {
                steps.extend(self.preparations(state));
                let mut keys_seen = HashSet::new();
                let left = (0..state.is_done.len()).filter(|&node| self.may_cordon(state, node));
                steps.extend(
                    left.filter(|&node| keys_seen.insert(self.node_key(state, node)))
                        .map(Step::Cordon),
                );
            } else if state.leaving.is_empty() {
                steps.push(Step::Finish);
            }
        }
        let mut shapes_seen = HashSet::new();
        for (position, pod) in state.leaving.iter().enumerate() {
            let may_go = state.may_evict(self.model, *pod) || pod.is_forced_out(self.model);
            if may_go && shapes_seen.insert(pod.shape) {
                steps.push(Step::Evict(position));
            }
        }
        steps.extend(placements);
        Ok(steps)
    }

    fn preparations(&self, state: &RollState) -> Vec<Step> {
        let mut steps = Vec::new();
        for pool in &state.unprepared {
            let node = self.model.nodes_of_pool[pool][0];
            let choices = 0..self.model.scenario.nodes[node].pool.choices_of_extras;
            steps.extend(choices.map(|choice| Step::Prepare(node, choice)));
        }
        steps
    }

    fn may_cordon(&self, state: &RollState, id: NodeId) -> bool {
        let node = &self.model.scenario.nodes[id];
        !state.is_done[id]
            && !state.unprepared.contains(&node.pool.id)
            && (node.extra.is_none() || state.are_old_nodes_done(self.model, node.pool.id))
    }

    fn placements(&self, state: &RollState) -> Result<Vec<Step>, OutOfWork> {
        let RollModel { scheduler, node_of_host, node_hosts, .. } = self.model;
        let mut placements = Vec::new();
        let mut shapes_seen = HashSet::new();
        for (position, pod) in state.waiting.iter().enumerate() {
            if !shapes_seen.insert(pod.shape) {
                continue;
            }
            let attempt = Attempt::new(scheduler, &state.layout, pod.shape);
            let mut hosts = scheduler.eligible(pod.shape).to_vec();
            self.work.spend(hosts.len())?;
            let mut keys_seen = HashSet::new();
            hosts.retain(|&host| {
                let node = node_of_host[host];
                let which_copy = host - node_hosts[node].original();
                attempt.fits(host) && keys_seen.insert((self.node_key(state, node), which_copy))
            });
            // On a node that is done, a pod need not move again, so those are tried first.
            hosts.sort_by_key(|&host| {
                let is_new = scheduler.hosts[host].is_copy();
                let is_done = state.is_done[node_of_host[host]];
                ((is_done || is_new) && self.model.is_lasting(host), is_new)
            });
            placements.extend(hosts.into_iter().map(|host| Step::Place(position, host)));
        }
        Ok(placements)
    }

    fn take(&self, step: Step, mut state: RollState) -> RollState {
        let model = self.model;
        match step {
            Step::Prepare(node, choice) => {
                state.prepare(model, model.scenario.nodes[node].pool, choice);
            }
            Step::Cordon(node) => {
                if model.scenario.nodes[node].pool.surges_for_each_batch() {
                    state.surge(model, node);
                }
                state.cordon(model, node);
                let goes_at_once = |pod: &MovingPod| {
                    model.roles[pod.shape].budget.is_none() && !self.helpers.contains(&pod.shape)
                };
                while let Some(position) = state.leaving.iter().position(goes_at_once) {
                    state.evict(model, position);
                }
            }
            Step::Evict(position) => state.evict(model, position),
            Step::Place(position, host) => state.place(model, position, host),
            Step::Finish => drop(state.finish(model)),
        }
        state
    }

    /// It can only help to be done with a node while it has no pod to lose.
    fn pass_empty_nodes(&self, state: &mut RollState) {
        if !state.draining.is_empty() || !state.waiting.is_empty() {
            return;
        }
        for node in 0..state.is_done.len() {
            if self.costs_nothing[node]
                && self.may_cordon(state, node)
                && state.evictable(self.model, node).is_empty()
            {
                state.cordon(self.model, node);
                state.finish(self.model);
            }
        }
    }

    /// The same for two nodes that could change places in this state.
    fn node_key(&self, state: &RollState, node: NodeId) -> u64 {
        let layout = &state.layout;
        let hosts = self.model.node_hosts[node].all.clone();
        let contents = hosts.fold(0, |so_far, host| {
            hash((so_far, layout.access[host], hash_of_all(layout.pods[host].iter())))
        });
        hash((self.likeness[node], state.is_done[node], state.draining.contains(&node), contents))
    }

    /// The same for two states that differ only in which of some like nodes is which.
    fn key(&self, state: &RollState) -> u64 {
        let shapes = |pods: &[MovingPod]| hash_of_all(pods.iter().map(|pod| pod.shape));
        let nodes = hash_of_all((0..state.is_done.len()).map(|node| self.node_key(state, node)));
        hash((nodes, &state.unprepared, shapes(&state.leaving), shapes(&state.waiting)))
    }
}
