//! Times one drain after another, with every pod at its quickest or every pod at its slowest.

use std::{
    cmp::Reverse,
    collections::{BinaryHeap, HashMap},
};

use super::pace::{BudgetId, Paces, WorkloadId};
use crate::{
    analysis::rollout::roll::itinerary::DrainedPod,
    finding::{time_range::Bound, window::DrainCause},
};

/// How often `kubectl drain` asks again for an eviction that was refused. See `evictPods` in
/// <https://github.com/kubernetes/kubectl/blob/v0.34.1/pkg/drain/drain.go>. Other drains ask
/// sooner, so this counts only towards the most.
const RETRY_SECONDS: u64 = 5;

/// All of its times are seconds since the start of the roll.
pub struct Stopwatch<'p> {
    paces: &'p Paces<'p, 'p>,
    bound: Bound,
    /// One budget that is taken to have another room than it has.
    changed_room: Option<(BudgetId, u32)>,
    pub now: u64,
    /// By budget, when each of the replacements that use up its room is ready.
    ready_times: HashMap<BudgetId, BinaryHeap<Reverse<u64>>>,
    /// By StatefulSet that starts its pods in turn, when the last of them is ready.
    turns: HashMap<WorkloadId, u64>,
    /// The pods whose replacements wait for the drained nodes, and when each is made.
    waiting: Vec<(DrainedPod, u64)>,
    last_ready_at: u64,
}

#[derive(Clone, Copy, Default)]
pub struct TimedDrain {
    pub seconds: u64,
    /// The pod that is gone last, and whether its budget has held it back.
    last_pod: Option<(DrainedPod, bool)>,
}

impl<'p> Stopwatch<'p> {
    pub fn new(
        paces: &'p Paces<'p, 'p>,
        bound: Bound,
        changed_room: Option<(BudgetId, u32)>,
    ) -> Self {
        Self {
            paces,
            bound,
            changed_room,
            now: 0,
            ready_times: HashMap::new(),
            turns: HashMap::new(),
            waiting: Vec::new(),
            last_ready_at: 0,
        }
    }

    /// Evicts all of these pods side by side, as soon as their budgets allow.
    pub fn drain(&mut self, pods: &[DrainedPod]) -> TimedDrain {
        let mut timed = TimedDrain::default();
        // A replacement that waits for a node keeps its budget's room, so its pod can only go last.
        let moving = pods.iter().filter(|pod| !pod.waits_for_node);
        for &pod in moving.chain(pods.iter().filter(|pod| pod.waits_for_node)) {
            let pace = &self.paces.sets[pod.group];
            let evicted_at = self.wait_for_room(pod);
            let gone_at = evicted_at + pace.stop.at(self.bound);
            if gone_at - self.now > timed.seconds {
                let was_held = evicted_at > self.now;
                timed = TimedDrain { seconds: gone_at - self.now, last_pod: Some((pod, was_held)) };
            }

            let made_at = if pace.keeps_its_name { gone_at } else { evicted_at };
            if pod.waits_for_node {
                self.waiting.push((pod, made_at));
            } else if pace.set.comes_back() {
                self.start_replacement(pod, made_at);
            }
        }
        self.now += timed.seconds;
        timed
    }

    /// The drained nodes, or the nodes that take their place, are ready as of now.
    pub fn open_nodes(&mut self) {
        for (pod, made_at) in std::mem::take(&mut self.waiting) {
            self.start_replacement(pod, made_at.max(self.now));
        }
    }

    /// When every node and every pod is ready.
    pub fn end(&self) -> u64 {
        self.now.max(self.last_ready_at)
    }

    /// A pod that is not ready takes none of its budget's room.
    fn budget_of(&self, pod: DrainedPod) -> Option<BudgetId> {
        self.paces.sets[pod.group].budget.filter(|_| pod.is_ready)
    }

    /// Returns when the pod is evicted.
    fn wait_for_room(&mut self, pod: DrainedPod) -> u64 {
        let Some(budget) = self.budget_of(pod) else { return self.now };
        let room = match self.changed_room {
            Some((changed, room)) if changed == budget => room,
            _ => self.paces.budgets[budget].room,
        };
        let ready_times = self.ready_times.entry(budget).or_default();
        if !pod.is_evicted || ready_times.len() < room as usize {
            return self.now;
        }
        let Reverse(has_room_at) = ready_times.pop().unwrap_or_default();
        let wait = has_room_at.saturating_sub(self.now);
        match self.bound {
            Bound::Least => self.now + wait,
            Bound::Most => self.now + wait.next_multiple_of(RETRY_SECONDS),
        }
    }

    fn start_replacement(&mut self, pod: DrainedPod, made_at: u64) {
        let pace = &self.paces.sets[pod.group];
        let mut ready_at = made_at + pace.start.at(self.bound);
        if let Some(workload) = pace.workload
            && pace.starts_in_turn
        {
            let last_ready_at = self.turns.entry(workload).or_default();
            ready_at = ready_at.max(*last_ready_at + pace.start.at(self.bound));
            *last_ready_at = ready_at;
        }
        if let Some(budget) = self.budget_of(pod) {
            self.ready_times.entry(budget).or_default().push(Reverse(ready_at));
        }
        self.last_ready_at = self.last_ready_at.max(ready_at);
    }
}

impl TimedDrain {
    /// The budget that has decided how long it takes, if one has.
    pub fn holding_budget(self, paces: &Paces<'_, '_>) -> Option<BudgetId> {
        let (pod, was_held) = self.last_pod?;
        if was_held { paces.sets[pod.group].budget } else { None }
    }

    /// `pods` are those of the drain. `None` if it has none to wait for.
    pub fn cause(self, paces: &Paces<'_, '_>, pods: &[DrainedPod]) -> Option<DrainCause> {
        let (last_pod, _) = self.last_pod?;
        let pace = &paces.sets[last_pod.group];
        let Some(holding) = self.holding_budget(paces) else {
            let workload = match pace.workload {
                Some(workload) => paces.workloads[workload].clone(),
                None => pace.set.id_of(pace.set.pods.first()?),
            };
            return Some(DrainCause::Shutdown { workload, time: pace.stop });
        };
        let (&id, budget) = paces.budgets.get_index(holding)?;
        Some(DrainCause::Budget {
            budget: id.clone(),
            room: budget.room,
            pods: budget.pods,
            moved: pods.iter().filter(|pod| paces.sets[pod.group].budget == Some(holding)).count(),
            each: pace.absence(),
        })
    }
}
