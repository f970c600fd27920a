//! One whole roll, with the order of nodes and the scheduler's choices left to a seeded chance.

use std::collections::{BTreeMap, HashSet};

use fastrand::Rng;
use oxc_index::index_vec;

use super::{
    model::{BudgetId, ByWorkload, RollModel, WorkloadId},
    scenario::NodeId,
    shortlist::Shortlists,
    state::{Finished, MovingPod, RollState},
};
use crate::{
    analysis::rollout::{
        node_pools::{NodePool, PoolId},
        scheduler::{
            attempt::Attempt,
            inputs::{HostId, ShapeId},
        },
    },
    knowledge::pool_managers::PoolManager,
};

/// How many hosts that fit are compared for one pod.
const MOST_COMPARED: usize = 6;
/// Once a host fits, no more than this many are looked at for a better one.
const MOST_LOOKED_AT: usize = 48;
/// After a scan of this many hosts for one pod, it pays to remember which have room.
const LONG_SCAN: usize = 512;
/// A pod that has stayed pending while this many batches of nodes were rolled counts as lost.
const MOST_BATCHES_WAITED: usize = 64;

/// A replacement that fits on no node, at the moment when that does harm.
pub struct Setback<'p> {
    pub pod: MovingPod,
    /// The node whose drain it stalls. Without one, the roll ends without the pod.
    pub stalled_node: Option<NodeId>,
    pub state: &'p RollState,
}

/// One batch of nodes that has been rolled.
pub struct PlayedBatch<'p> {
    pub pool: PoolId,
    /// The number of its stage within the pool.
    pub stage: usize,
    pub nodes: &'p [NodeId],
    /// The pods that its drains had to remove.
    pub leaving: &'p [MovingPod],
    /// The replacements that had no node when those drains were over.
    pub waiting: &'p [MovingPod],
    /// The pods that were still on a machine when it was removed.
    pub ended: &'p [ShapeId],
}

/// How a play picks among the hosts that fit. The real scheduler's scores depend on its profile
/// and on pods' preferences, which upgate does not read, so the plays take turns at these.
#[derive(Clone, Copy)]
struct Scoring {
    /// What each pod of the same workload on a host adds to its score. Emptiness adds up to 1.
    per_sibling: f64,
    /// The most that chance adds.
    noise: f64,
}

const SCORINGS: [Scoring; 4] = [
    // The default profile favours empty nodes, and those with few pods of the same workload.
    Scoring { per_sibling: -0.3, noise: 1.0 },
    Scoring { per_sibling: -0.3, noise: 0.1 },
    // A pod with spread constraints of its own does not get the default, soft ones.
    Scoring { per_sibling: 0.0, noise: 0.3 },
    // Other pods' affinity can draw a workload together.
    Scoring { per_sibling: 1.0, noise: 1.0 },
];

struct Play<'p, 'a> {
    model: &'p RollModel<'p, 'a>,
    on_setback: &'p mut dyn FnMut(Setback<'_>),
    on_batch: Option<&'p mut dyn FnMut(PlayedBatch<'_>)>,
    rng: Rng,
    scoring: Scoring,
    state: RollState,
    shortlists: Shortlists,
    /// By node, the number of the batch in which it was drained.
    batch_of_node: Vec<usize>,
    ready_pods: ByWorkload<usize>,
    /// The workloads that have been without a ready pod.
    gone_down: HashSet<WorkloadId>,
    /// By budget, one of its replacements that is no longer tried.
    lost: BTreeMap<BudgetId, MovingPod>,
}

/// Plays the roll that has this number. Returns the workloads that were without a ready pod at some
/// point.
pub fn play(
    model: &RollModel<'_, '_>,
    number: usize,
    on_setback: &mut dyn FnMut(Setback<'_>),
) -> HashSet<WorkloadId> {
    let mut play = Play::new(model, number, on_setback);
    let mut pools = Vec::from_iter(model.nodes_of_pool.keys().copied());
    play.rng.shuffle(&mut pools);
    play.roll_pools(&pools);
    play.gone_down
}

/// The same with the pools in a given order, for the sake of its batches.
pub fn play_in_order(
    model: &RollModel<'_, '_>,
    number: usize,
    pools: &[PoolId],
    on_batch: &mut dyn FnMut(PlayedBatch<'_>),
) {
    let on_setback = &mut |_: Setback<'_>| {};
    let mut play = Play::new(model, number, on_setback);
    play.on_batch = Some(on_batch);
    play.roll_pools(pools);
}

/// Those of the plays that place pods as the scheduler's default profile does.
pub fn numbers_with_default_scoring() -> impl Iterator<Item = usize> {
    (0..).filter(|number| SCORINGS[number % SCORINGS.len()].per_sibling <= 0.0)
}

impl<'p, 'a> Play<'p, 'a> {
    fn new(
        model: &'p RollModel<'p, 'a>,
        number: usize,
        on_setback: &'p mut dyn FnMut(Setback<'_>),
    ) -> Self {
        let mut ready_pods = index_vec![0; model.workloads.len()];
        for &shape in model.pods_at_start.iter().flatten() {
            let role = model.roles[shape];
            if let Some(workload) = role.workload {
                ready_pods[workload] += usize::from(role.is_ready);
            }
        }
        Self {
            model,
            on_setback,
            on_batch: None,
            rng: Rng::with_seed(number as u64),
            scoring: SCORINGS[number % SCORINGS.len()],
            state: RollState::new(model),
            shortlists: Shortlists::default(),
            batch_of_node: vec![0; model.node_hosts.len()],
            ready_pods,
            gone_down: HashSet::new(),
            lost: BTreeMap::new(),
        }
    }

    fn roll_pools(&mut self, pools: &[PoolId]) {
        let model = self.model;
        let mut batch_number = 0;
        for nodes in pools.iter().filter_map(|pool| model.nodes_of_pool.get(pool)) {
            let pool = model.scenario.nodes[nodes[0]].pool;
            self.prepare(pool);
            for (stage_number, stage) in self.stages(pool, nodes).iter().enumerate() {
                for batch in stage.chunks(pool.pace.at_once) {
                    self.roll_batch(pool, batch, batch_number, stage_number);
                    batch_number += 1;
                }
            }
        }
        self.give_up_on(|_| true);
    }

    fn prepare(&mut self, pool: &NodePool<'_>) {
        if !self.state.unprepared.contains(&pool.id) {
            return;
        }
        let choice = self.rng.usize(..pool.choices_of_extras);
        let mut joined = self.state.prepare(self.model, pool, choice);
        // The host that is opened last becomes the scheduler's favourite.
        self.rng.shuffle(&mut joined);
        joined.into_iter().for_each(|host| self.shortlists.note_opened(host));
        while self.schedule() {}
    }

    /// The pool's nodes in the order of their drains. No batch has nodes of two stages.
    fn stages(&mut self, pool: &NodePool<'_>, nodes: &[NodeId]) -> Vec<Vec<NodeId>> {
        let mut left = Vec::from_iter(nodes.iter().copied().filter(|&id| !self.state.is_done[id]));
        self.rng.shuffle(&mut left);
        let mut by_zone: BTreeMap<Option<&str>, Vec<NodeId>> = BTreeMap::new();
        let mut extras = Vec::new();
        for id in left {
            let node = &self.model.scenario.nodes[id];
            if node.extra.is_some() {
                extras.push(id);
            } else {
                let zone = if pool.goes_zone_by_zone() { node.host.node.zone() } else { None };
                by_zone.entry(zone).or_default().push(id);
            }
        }
        let mut stages = Vec::from_iter(by_zone.into_values());
        self.rng.shuffle(&mut stages);
        stages.push(extras);
        stages
    }

    fn roll_batch(&mut self, pool: &NodePool<'_>, batch: &[NodeId], number: usize, stage: usize) {
        let model = self.model;
        let surge = if pool.surges_for_each_batch() { pool.pace.surge } else { 0 };
        for &node in batch.iter().take(surge) {
            if let Some(replacement) = self.state.surge(model, node) {
                self.shortlists.note_opened(replacement);
            }
        }
        for &node in batch {
            self.batch_of_node[node] = number;
            self.state.cordon(model, node);
        }
        let leaving = if self.on_batch.is_some() { self.state.leaving.clone() } else { Vec::new() };
        self.drain();
        let Finished { opened, ended } = self.state.finish(model);
        if let Some(on_batch) = &mut self.on_batch {
            on_batch(PlayedBatch {
                pool: pool.id,
                stage,
                nodes: batch,
                leaving: &leaving,
                waiting: &self.state.waiting,
                ended: &ended,
            });
        }
        opened.into_iter().for_each(|host| self.shortlists.note_opened(host));
        ended.into_iter().for_each(|shape| self.note_gone(shape));
        while self.schedule() {}

        let batch_of_node = std::mem::take(&mut self.batch_of_node);
        self.give_up_on(|pod| {
            model.has_no_lasting_host(pod.shape)
                || number - batch_of_node[pod.from] >= MOST_BATCHES_WAITED
        });
        self.batch_of_node = batch_of_node;
    }

    /// Reports the waiting pods that are `hopeless` as lost, and tries them no more.
    fn give_up_on(&mut self, is_hopeless: impl Fn(&MovingPod) -> bool) {
        let model = self.model;
        let mut lost = Vec::from_iter(self.state.waiting.extract_if(.., |pod| is_hopeless(pod)));
        // Of a StatefulSet's pods the first is the cause, and the others only wait their turn.
        lost.sort_by_key(|pod| model.group(pod.shape).turn);
        for pod in lost {
            (self.on_setback)(Setback { pod, stalled_node: None, state: &self.state });
            if let Some(budget) = model.roles[pod.shape].budget {
                self.lost.entry(budget).or_insert(pod);
            }
        }
    }

    fn drain(&mut self) {
        while let Some(&held) = self.state.leaving.first() {
            let has_evicted = self.evict(RollState::may_evict);
            let has_placed = self.schedule();
            if !has_evicted && !has_placed {
                self.break_stall(held);
            }
        }
        while self.schedule() {}
    }

    /// Reports why a pod's budget has no room. Then it overrides the budget on the nodes that are
    /// being drained, so that the rest of the roll is seen too.
    fn break_stall(&mut self, held: MovingPod) {
        let model = self.model;
        let budget = model.roles[held.shape].budget;
        let waiting =
            self.state.waiting.iter().filter(|pod| model.roles[pod.shape].budget == budget);
        let lost = budget.and_then(|budget| self.lost.get(&budget));
        if let Some(&pod) = waiting.chain(lost).min_by_key(|pod| model.group(pod.shape).turn)
            && !held.is_forced_out(model)
        {
            (self.on_setback)(Setback { pod, stalled_node: Some(held.from), state: &self.state });
        }
        self.evict(|_, model, pod| model.roles[pod.shape].budget == budget);
    }

    /// As kubectl does, evicts at once all the pods that may go. Returns whether there was any.
    fn evict(
        &mut self,
        may_go: impl Fn(&RollState, &RollModel<'_, '_>, MovingPod) -> bool,
    ) -> bool {
        let before = self.state.leaving.len();
        self.rng.shuffle(&mut self.state.leaving);
        // Backwards, since an eviction moves the last pod into the gap.
        for position in (0..before).rev() {
            let pod = self.state.leaving[position];
            if may_go(&self.state, self.model, pod) {
                self.state.evict(self.model, position);
                self.note_gone(pod.shape);
            }
        }
        self.state.leaving.len() < before
    }

    fn note_gone(&mut self, shape: ShapeId) {
        let role = self.model.roles[shape];
        if let Some(workload) = role.workload
            && role.is_ready
        {
            self.ready_pods[workload] -= 1;
            if self.ready_pods[workload] == 0 {
                self.gone_down.insert(workload);
            }
        }
    }

    /// Tries each waiting pod once, by priority. Returns whether any found a host.
    fn schedule(&mut self) -> bool {
        let model = self.model;
        let before = self.state.waiting.len();
        self.rng.shuffle(&mut self.state.waiting);
        self.state.waiting.sort_by_key(|pod| model.group(pod.shape).priority);
        // If a pod fits nowhere, neither does the next of its shape, until something has changed.
        let mut unplaceable: Vec<ShapeId> = Vec::new();
        for position in (0..before).rev() {
            let shape = self.state.waiting[position].shape;
            if unplaceable.contains(&shape) || self.waits_its_turn(shape) {
                continue;
            }
            let Some(host) = self.choose_host(shape) else {
                unplaceable.push(shape);
                continue;
            };
            self.state.place(model, position, host);
            if let Some(workload) = model.roles[shape].workload {
                self.ready_pods[workload] += 1;
            }
        }
        self.state.waiting.len() < before
    }

    /// A StatefulSet makes a pod only once those before it are ready.
    fn waits_its_turn(&self, shape: ShapeId) -> bool {
        let group = self.model.group(shape);
        let comes_first = |other: &MovingPod| {
            let other = self.model.group(other.shape);
            other.turn < group.turn && other.workload == group.workload
        };
        group.turn.is_some() && self.state.waiting.iter().any(comes_first)
    }

    fn choose_host(&mut self, shape: ShapeId) -> Option<HostId> {
        let scored =
            self.some_fitting_hosts(shape).into_iter().map(|host| (host, self.score(shape, host)));
        scored.max_by(|(_, one), (_, other)| one.total_cmp(other)).map(|(host, _)| host)
    }

    /// Empty only if no host fits.
    fn some_fitting_hosts(&mut self, shape: ShapeId) -> Vec<HostId> {
        let scheduler = &self.model.scheduler;
        let layout = &self.state.layout;
        let attempt = Attempt::new(scheduler, layout, shape);

        // The host that was opened last is the emptiest, so the real scheduler often picks it.
        let last_opened = self.shortlists.last_opened();
        let candidates = self.shortlists.candidates(scheduler, layout, shape);
        let favourite = last_opened.filter(|host| candidates.binary_search(host).is_ok());
        let (before, after) = candidates.split_at(self.rng.usize(..=candidates.len()));
        let others = after.iter().chain(before).copied().filter(|&host| Some(host) != favourite);

        let mut fitting = Vec::new();
        let mut looked_at = 0;
        for host in favourite.into_iter().chain(others) {
            looked_at += 1;
            if attempt.fits(host) {
                fitting.push(host);
            }
            if fitting.len() == MOST_COMPARED
                || (!fitting.is_empty() && looked_at >= MOST_LOOKED_AT)
            {
                break;
            }
        }
        if looked_at >= LONG_SCAN {
            self.shortlists.begin(scheduler, layout, shape);
        }
        fitting
    }

    fn score(&mut self, shape: ShapeId, host: HostId) -> f64 {
        let RollModel { scheduler, roles, .. } = self.model;
        let layout = &self.state.layout;
        let is_sibling = |&&other: &&ShapeId| roles[other].workload == roles[shape].workload;
        let siblings = layout.pods[host].iter().filter(is_sibling).count();
        let emptiness = scheduler.resources.emptiness(layout, shape, host);
        let packs = PoolManager::is_packing_scheduler(&scheduler.shapes[shape].placement.scheduler);
        let by_resources = if packs { 1.0 - emptiness } else { emptiness };
        by_resources
            + self.scoring.per_sibling * siblings as f64
            + self.scoring.noise * self.rng.f64()
    }
}
