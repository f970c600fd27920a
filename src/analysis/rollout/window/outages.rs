//! The workloads that have no ready pod at some point of a timed roll, and for how long.

use std::collections::{BTreeMap, HashMap};

use super::{
    pace::{Paces, WorkloadId},
    timed_roll::{TimedPlay, TimedRoll},
};
use crate::{
    analysis::rollout::roll::itinerary::DrainedPod, finding::time_range::TimeRange,
    k8s::identity::Kind,
};

/// So few pods can end up on one node by a chance that is too small to show in the plays.
const MOST_PODS_THAT_MEET: usize = 3;

pub struct TimedOutage {
    pub time: TimeRange,
    /// In how many plays all of its pods were away at once.
    pub plays: usize,
}

/// By workload, how many ready pods it has.
pub fn ready_pods(paces: &Paces<'_, '_>) -> Vec<usize> {
    let mut counts = vec![0; paces.workloads.len()];
    for pace in &paces.sets {
        if let Some(workload) = pace.workload {
            counts[workload] += pace.set.active().filter(|pod| pod.ready).count();
        }
    }
    counts
}

/// Those that go down in some play, or could by chance.
pub fn all(roll: &TimedRoll<'_>, ready_pods: &[usize]) -> BTreeMap<WorkloadId, TimedOutage> {
    let mut outages: BTreeMap<WorkloadId, TimedOutage> = BTreeMap::new();
    for play in &roll.plays {
        for (workload, found) in in_play(roll.conditions.paces, play, ready_pods) {
            let known = outages.entry(workload).or_insert(TimedOutage { plays: 0, ..found });
            known.time = known.time.or(found.time);
            known.plays += found.plays;
        }
    }
    outages
}

/// The drains follow each other at their quickest, and the pods come back at their slowest.
fn in_play(
    paces: &Paces<'_, '_>,
    play: &TimedPlay<'_>,
    ready_pods: &[usize],
) -> HashMap<WorkloadId, TimedOutage> {
    let mut outages: HashMap<WorkloadId, TimedOutage> = HashMap::new();
    let mut away_until: HashMap<WorkloadId, Vec<u64>> = HashMap::new();
    for (position, batch) in play.batches.iter().enumerate() {
        let quick = play.quick.batches[position];
        let slow = play.slow.batches[position];
        let until_nodes_are_ready = TimeRange {
            least: quick.nodes_ready_at - quick.drain_began_at,
            most: slow.nodes_ready_at - slow.drain_began_at,
        };
        for &pod in &batch.pods {
            let Some(workload) = unprotected_workload(paces, pod, ready_pods) else { continue };
            let pace = &paces.sets[pod.group];
            let absence = if pod.waits_for_node {
                until_nodes_are_ready + pace.start
            } else {
                pace.absence()
            };

            let away = away_until.entry(workload).or_default();
            away.retain(|&back_at| back_at > quick.drain_began_at);
            away.push(quick.drain_began_at + absence.most);
            let is_down = away.len() >= ready_pods[workload];
            let may_meet = ready_pods[workload] <= MOST_PODS_THAT_MEET
                && pace.set.template.placement.anti_affinity.is_empty();
            if is_down || may_meet {
                let outage =
                    outages.entry(workload).or_insert(TimedOutage { time: absence, plays: 0 });
                outage.time = outage.time.or(absence);
                outage.plays = outage.plays.max(is_down.into());
            }
        }
    }
    outages
}

/// The pod's workload, unless a budget keeps one of its pods ready, or nobody waits for it.
fn unprotected_workload(
    paces: &Paces<'_, '_>,
    pod: DrainedPod,
    ready_pods: &[usize],
) -> Option<WorkloadId> {
    let pace = &paces.sets[pod.group];
    let workload = pace.workload?;
    let is_of_a_job = pace.set.controller.as_ref().is_some_and(|id| id.kind == Kind::JOB);
    let keeps_one = |budget: usize| (paces.budgets[budget].room as usize) < ready_pods[workload];
    let is_protected = pod.is_evicted && pace.budget.is_some_and(keeps_one);
    (pod.is_ready && !is_of_a_job && !is_protected).then_some(workload)
}
