//! What several plays of one scenario have shown.

use std::{
    collections::{BTreeMap, BTreeSet, btree_map::Entry},
    ops::BitOr,
};

use oxc_index::index_vec;

use super::{
    model::{ByWorkload, RollModel},
    play::{Setback, play},
    scenario::Scenario,
    stuck_pod::StuckPod,
};
use crate::k8s::identity::ObjectRef;

/// The plays of a scenario move about this many pods in all, within the limits below.
const PODS_IN_ALL_PLAYS: usize = 24_000;
const FEWEST_PLAYS: usize = 2;
pub const MOST_PLAYS: usize = 32;
/// How many times as often a scenario is played before its plays alone make an error.
const THOROUGH_FACTOR: usize = 4;
const MOST_THOROUGH_PLAYS: usize = MOST_PLAYS * THOROUGH_FACTOR;
const _: () = assert!(MOST_THOROUGH_PLAYS <= u128::BITS as usize);

pub struct Plays<'a> {
    pub count: usize,
    /// By workload.
    pub failures: BTreeMap<&'a ObjectRef, Failure<'a>>,
    /// In how many plays each was without a ready pod at some point.
    pub outages: ByWorkload<usize>,
}

/// How one workload has failed.
pub struct Failure<'a> {
    /// The first pod that stalled a drain, or else the first that was lost.
    pub pod: StuckPod<'a>,
    pub plays: PlaySet,
    /// The names of the nodes whose drain it stalled in any play.
    pub stalled_nodes: BTreeSet<&'a str>,
}

/// Some of the plays, with one bit for each.
#[derive(Clone, Copy, Default)]
pub struct PlaySet(u128);

impl PlaySet {
    pub fn len(self) -> usize {
        self.0.count_ones() as usize
    }
}

impl BitOr for PlaySet {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

/// How often a scenario is played as a rule.
pub fn usual_count(scenario: &Scenario<'_>) -> usize {
    // A pod that must be near others can fail in only one roll of twenty, by where those land.
    let seeks_others =
        scenario.groups.iter().any(|group| !group.running.placement.affinity.is_empty());
    let most = if seeks_others { MOST_THOROUGH_PLAYS } else { MOST_PLAYS };
    (PODS_IN_ALL_PLAYS / scenario.pod_count().max(1)).clamp(FEWEST_PLAYS, most)
}

impl<'a> Plays<'a> {
    pub fn of(model: &RollModel<'_, 'a>) -> Self {
        let outages = index_vec![0; model.workloads.len()];
        let mut plays = Self { count: 0, failures: BTreeMap::new(), outages };
        for _ in 0..usual_count(model.scenario) {
            plays.add_one(model);
        }
        plays
    }

    pub fn play_thoroughly(&mut self, model: &RollModel<'_, 'a>) {
        let count = MOST_THOROUGH_PLAYS.min(usual_count(model.scenario) * THOROUGH_FACTOR);
        while self.count < count {
            self.add_one(model);
        }
    }

    fn add_one(&mut self, model: &RollModel<'_, 'a>) {
        let number = self.count;
        for workload in play(model, number, &mut |setback| self.record(model, number, &setback)) {
            self.outages[workload] += 1;
        }
        self.count += 1;
    }

    fn record(&mut self, model: &RollModel<'_, 'a>, number: usize, setback: &Setback<'_>) {
        let Some(workload) = model.group(setback.pod.shape).workload else { return };
        let failure = match self.failures.entry(workload) {
            Entry::Vacant(entry) => entry.insert(Failure {
                pod: StuckPod::explain(model, setback),
                plays: PlaySet::default(),
                stalled_nodes: BTreeSet::new(),
            }),
            Entry::Occupied(entry) => entry.into_mut(),
        };
        failure.plays = failure.plays | PlaySet(1 << number);
        if let Some(node) = setback.stalled_node {
            if failure.pod.stalling_budget.is_none() {
                failure.pod = StuckPod::explain(model, setback);
            }
            failure.stalled_nodes.insert(model.scenario.nodes[node].host.original);
        }
    }

    pub fn are_all(&self, plays: PlaySet) -> bool {
        plays.len() == self.count
    }

    pub fn always_fails(&self, workload: &ObjectRef) -> bool {
        self.failures.get(workload).is_some_and(|failure| self.are_all(failure.plays))
    }
}
