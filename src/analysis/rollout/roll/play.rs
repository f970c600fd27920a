//! Rolls a scenario a few times, with the order of nodes and the scheduler's choices left to a
//! seeded chance.

use std::collections::{BTreeMap, HashMap, HashSet};

use fastrand::Rng;

use super::{
    model::RollModel,
    scenario::NodeId,
    state::{Move, RollState},
};
use crate::{
    analysis::rollout::scheduler::{
        inputs::{Access, HostId, Misfit, ShapeId},
        work::{OutOfWork, Work},
    },
    k8s::{identity::ObjectRef, quantity::Quantity},
    knowledge::platform_table::Strategy,
};

/// So that a small cluster is rolled often, and a large one twice.
const PODS_IN_ALL_PLAYS: usize = 24_000;
const MOST_PLAYS: usize = 32;
/// How many nodes that fit are compared for one pod, and how many are looked at once one fits.
const COMPARED: usize = 6;
const LOOKED_AT: usize = 48;
/// To say why a pod fits nowhere takes a look at every node.
const MOST_EXPLAINED: usize = 200;

#[derive(Default)]
pub struct Plays<'a> {
    pub count: usize,
    /// By workload.
    pub pending: BTreeMap<&'a ObjectRef, PendingPod<'a>>,
    /// In how many plays each workload had no ready pod at some point.
    pub outages: BTreeMap<&'a ObjectRef, usize>,
}

/// A replacement that fits nowhere.
pub struct PendingPod<'a> {
    pub pod: Move,
    /// The node whose drain it stalls. Without one, the roll ends without the pod.
    pub stalls: Option<NodeId>,
    /// Each with the number of nodes that it holds for.
    pub misfits: Vec<(Misfit<'a>, usize)>,
    /// A resource, what the pod asks for, and the most that a node which lacks it has free.
    pub shortage: Option<(&'a str, Quantity, Quantity)>,
    /// One bit for each play in which the workload had a pending pod.
    pub plays: u32,
}

impl<'a> Plays<'a> {
    pub fn of(model: &RollModel<'_, 'a>, work: &Work) -> Result<Self, OutOfWork> {
        let count = (PODS_IN_ALL_PLAYS / model.scenario.pod_count().max(1)).clamp(2, MOST_PLAYS);
        let mut plays = Self { count, ..Self::default() };
        for number in 0..count {
            let mut ready: HashMap<_, usize> = HashMap::new();
            for group in &model.scenario.groups {
                *ready.entry(group.workload).or_default() +=
                    group.pods.iter().filter(|it| it.1).count();
            }
            let mut play = Play {
                model,
                work,
                number,
                rng: Rng::with_seed(number as u64),
                now: RollState::new(model),
                ready,
                down: HashSet::new(),
                homeless: Vec::new(),
                last_opened: None,
                plays: &mut plays,
            };
            play.run()?;
        }
        Ok(plays)
    }

    /// Whether `plays`, as a pending pod has them, are all.
    pub fn are_all(&self, plays: u32) -> bool {
        plays.count_ones() as usize == self.count
    }
}

struct Play<'p, 'a> {
    model: &'p RollModel<'p, 'a>,
    work: &'p Work,
    number: usize,
    rng: Rng,
    now: RollState,
    /// By workload.
    ready: HashMap<Option<&'a ObjectRef>, usize>,
    down: HashSet<&'a ObjectRef>,
    /// Replacements that are not tried again.
    homeless: Vec<Move>,
    last_opened: Option<HostId>,
    plays: &'p mut Plays<'a>,
}

impl<'a> Play<'_, 'a> {
    fn run(&mut self) -> Result<(), OutOfWork> {
        let (model, mut pools) = (self.model, BTreeMap::<_, Vec<NodeId>>::new());
        for (node, (_, pool)) in model.scenario.nodes.iter().enumerate() {
            pools.entry(pool).or_default().push(node);
        }
        let mut pools =
            Vec::from_iter(pools.into_iter().filter(|it| it.0.strategy != Strategy::None));
        self.rng.shuffle(&mut pools);
        for (pool, mut nodes) in pools {
            self.rng.shuffle(&mut nodes);
            for batch in nodes.chunks(pool.width()) {
                for (nth, &node) in batch.iter().enumerate() {
                    self.now.cordon(model, node, nth < pool.surge);
                }
                let (host, replacement) = model.hosts[batch[0]];
                self.last_opened = replacement.or(self.last_opened);
                self.drain()?;
                self.now.finish(model);
                self.last_opened = replacement.or(Some(host));
                while self.schedule()? {}
                let lost = self.now.waiting.extract_if(.., |pod| model.is_homeless(pod.shape));
                for pod in Vec::from_iter(lost) {
                    self.note(pod, None)?;
                    self.homeless.push(pod);
                }
            }
        }
        let mut lost = self.now.waiting.clone();
        lost.sort_by_key(|pod| model.group(pod.shape).turn);
        lost.into_iter().try_for_each(|pod| self.note(pod, None))?;
        for workload in self.down.drain() {
            *self.plays.outages.entry(workload).or_default() += 1;
        }
        Ok(())
    }

    /// A budget that stalls it is noted and then lifted, so that the rest of the roll is seen too.
    fn drain(&mut self) -> Result<(), OutOfWork> {
        let model = self.model;
        while let Some(&held) = self.now.leaving.first() {
            self.work.spend(self.now.leaving.len())?;
            let has_evicted = self.evict();
            if self.schedule()? || has_evicted {
                continue;
            }
            let Some(budget) = model.roles[held.shape].budget else { continue };
            let missing = self.now.waiting.iter().chain(&self.homeless);
            let missing = missing.filter(|pod| model.roles[pod.shape].budget == Some(budget));
            if let Some(&pod) = missing.min_by_key(|pod| model.group(pod.shape).turn) {
                self.note(pod, Some(held.from))?;
            }
            self.now.room[budget] = i32::MAX / 2;
        }
        while self.schedule()? {}
        Ok(())
    }

    /// As kubectl does, all that the budgets allow at once. Returns whether there was any.
    fn evict(&mut self) -> bool {
        let before = self.now.leaving.len();
        self.rng.shuffle(&mut self.now.leaving);
        for position in (0..before).rev() {
            let shape = self.now.leaving[position].shape;
            if !self.now.may_evict(self.model, shape) {
                continue;
            }
            self.now.evict(self.model, position);
            let workload = self.model.group(shape).workload;
            if let Some(ready) =
                self.ready.get_mut(&workload).filter(|_| self.model.roles[shape].is_ready)
            {
                *ready -= 1;
                self.down.extend(workload.filter(|_| *ready == 0));
            }
        }
        self.now.leaving.len() < before
    }

    /// Tries each waiting pod once. Returns whether any found a node.
    fn schedule(&mut self) -> Result<bool, OutOfWork> {
        let (model, before) = (self.model, self.now.waiting.len());
        self.rng.shuffle(&mut self.now.waiting);
        // The last is tried first.
        self.now.waiting.sort_by_key(|pod| model.group(pod.shape).priority);
        for position in (0..before).rev() {
            let shape = self.now.waiting[position].shape;
            let group = model.group(shape);
            let comes_first = |other: &Move| {
                let other = model.group(other.shape);
                other.turn < group.turn && other.workload == group.workload
            };
            if group.turn.is_some() && self.now.waiting.iter().any(comes_first) {
                continue;
            }
            if let Some(host) = self.choose(shape)? {
                self.now.place(model, position, host);
                *self.ready.entry(group.workload).or_default() += 1;
            }
        }
        Ok(self.now.waiting.len() < before)
    }

    /// The scheduler favours empty nodes, and those with few pods of the same workload. But other
    /// pods' affinity can draw a workload together, which every fourth play does.
    fn choose(&mut self, shape: ShapeId) -> Result<Option<HostId>, OutOfWork> {
        let (scheduler, layout) = (&self.model.scheduler, &self.now.layout);
        let (attempt, eligible) =
            (scheduler.attempt(layout, shape, self.work)?, &scheduler.eligible[shape]);
        let (before, after) = eligible.split_at(self.rng.usize(..eligible.len().max(1)));
        let opened = self.last_opened.filter(|it| eligible.binary_search(it).is_ok());
        let (mut fitting, mut looked_at) = (Vec::new(), 0);
        for &host in
            opened.iter().chain(after.iter().chain(before).filter(|&&it| Some(it) != opened))
        {
            looked_at += 1;
            fitting.extend(attempt.fits(host).then_some(host));
            if fitting.len() == COMPARED || (!fitting.is_empty() && looked_at >= LOOKED_AT) {
                break;
            }
        }
        self.work.spend(looked_at)?;
        let liking_for_kin = if self.number % 4 == 3 { 1.0 } else { -0.3 };
        let scored = fitting.into_iter().map(|host| {
            let kin = layout.pods[host].iter().filter(|&&other| other == shape).count();
            let emptiness = scheduler.resources.emptiness(layout, shape, host);
            (emptiness + liking_for_kin * kin as f64 + self.rng.f64(), host)
        });
        Ok(scored.max_by(|one, other| one.0.total_cmp(&other.0)).map(|(_, host)| host))
    }

    fn note(&mut self, pod: Move, stalls: Option<NodeId>) -> Result<(), OutOfWork> {
        let Some(workload) = self.model.group(pod.shape).workload else { return Ok(()) };
        let (all, mut plays) = (&mut self.plays.pending, 1 << self.number);
        if let Some(known) = all.get_mut(workload) {
            known.plays |= plays;
            if known.stalls.is_some() || stalls.is_none() {
                return Ok(());
            }
            plays = known.plays;
        }
        let mut pending = PendingPod { pod, stalls, misfits: Vec::new(), shortage: None, plays };
        if all.len() < MOST_EXPLAINED {
            pending.explain(self.model, &self.now, self.work)?;
        }
        all.insert(workload, pending);
        Ok(())
    }
}

impl<'a> PendingPod<'a> {
    fn explain(
        &mut self,
        model: &RollModel<'_, 'a>,
        now: &RollState,
        work: &Work,
    ) -> Result<(), OutOfWork> {
        let (scheduler, layout, shape) = (&model.scheduler, &now.layout, self.pod.shape);
        work.spend(layout.access.len() * 4)?;
        let attempt = scheduler.attempt(layout, shape, work)?;
        for host in (0..layout.access.len()).filter(|&host| layout.access[host] != Access::Absent) {
            let Some(misfit) = attempt.misfit(host) else { continue };
            match self.misfits.iter_mut().find(|(known, _)| *known == misfit) {
                Some((_, nodes)) => *nodes += 1,
                None => self.misfits.push((misfit, 1)),
            }
            let mut room = scheduler.resources.room(layout, shape, host);
            if let Some(own) = room.find(|(name, ..)| misfit == Misfit::Insufficient(name)) {
                self.shortage.take_if(|known| known.0 == own.0 && known.2 < own.2);
                self.shortage.get_or_insert(own);
            }
        }
        self.misfits.sort_by_key(|(_, nodes)| std::cmp::Reverse(*nodes));
        Ok(())
    }
}
