//! How fast each set of pods can be moved.

use std::collections::HashMap;

use indexmap::{IndexMap, IndexSet};
use jiff::SignedDuration;

use crate::{
    analysis::rollout::{
        budget_state::BudgetStates,
        pod_summary::PodOwnership,
        startups::{self, ExpectedStartup},
    },
    finding::time_range::TimeRange,
    k8s::{
        identity::{Kind, ObjectRef},
        pod::PodSet,
    },
    snapshot::view::View,
};

/// For the controller, the scheduler and the kubelet to act. A pod's own times leave most of that
/// out, and are cut to whole seconds.
const REACTION_SECONDS: u64 = 2;

/// Positions in the lists of a [`Paces`].
pub type BudgetId = usize;
pub type WorkloadId = usize;

pub struct Paces<'v, 'a> {
    view: &'v View<'a>,
    states: &'v BudgetStates,
    startups: HashMap<ObjectRef, ExpectedStartup>,
    /// In the order in which they were added.
    pub sets: Vec<PodPace<'a>>,
    pub budgets: IndexMap<&'v ObjectRef, BudgetPace>,
    pub workloads: IndexSet<&'v ObjectRef>,
}

pub struct PodPace<'a> {
    pub set: &'a PodSet,
    pub workload: Option<WorkloadId>,
    pub budget: Option<BudgetId>,
    /// From its eviction until it is gone.
    pub stop: TimeRange,
    /// From when its replacement is made until that is ready.
    pub start: TimeRange,
    /// Its replacement takes its name, and so is made only once it is gone.
    pub keeps_its_name: bool,
    /// Its StatefulSet starts one pod after the other.
    pub starts_in_turn: bool,
}

#[derive(Clone, Copy)]
pub struct BudgetPace {
    /// How many pods may be missing at once.
    pub room: u32,
    pub pods: u32,
}

impl PodPace<'_> {
    /// From its eviction until its replacement is ready.
    pub fn absence(&self) -> TimeRange {
        if self.keeps_its_name { self.stop + self.start } else { self.start }
    }
}

impl<'v, 'a> Paces<'v, 'a> {
    pub fn new(view: &'v View<'a>, states: &'v BudgetStates) -> Self {
        Self {
            view,
            states,
            startups: startups::by_workload(view),
            sets: Vec::new(),
            budgets: IndexMap::new(),
            workloads: IndexSet::new(),
        }
    }

    /// Returns its position in `sets`.
    pub fn add(&mut self, set: &'a PodSet, ownership: &'v PodOwnership) -> usize {
        let template = &set.template;
        let grace = u64::from(template.grace_seconds);
        let controller = set.controller.as_ref().and_then(|id| self.view.get(id)?.workload());
        // Only these make a new pod while the old one is still Terminating.
        let replaces_at_once = set.controller.as_ref().is_some_and(|id| {
            id.kind == Kind::REPLICA_SET
                || id.kind == Kind::JOB
                || id.kind.name() == "ReplicationController"
        });
        let pace = PodPace {
            set,
            workload: ownership.workload.as_ref().map(|id| self.workloads.insert_full(id).0),
            budget: ownership.budgets.first().and_then(|id| self.add_budget(id)),
            stop: TimeRange {
                least: grace.min(template.pre_stop_seconds.into()),
                most: grace + REACTION_SECONDS,
            },
            start: self.start_of(set, ownership),
            keeps_its_name: !replaces_at_once,
            starts_in_turn: set.ordinal().is_some()
                && controller.is_some_and(|controller| !controller.starts_in_parallel),
        };
        self.sets.push(pace);
        self.sets.len() - 1
    }

    fn add_budget(&mut self, id: &'v ObjectRef) -> Option<BudgetId> {
        let state = self.states.get(id)?;
        // A budget without room is fixed first, or its operator moves the pods one by one.
        let pace = BudgetPace { room: state.room().unwrap_or(1), pods: state.pods.healthy() };
        Some(self.budgets.insert_full(id, pace).0)
    }

    fn start_of(&self, set: &PodSet, ownership: &PodOwnership) -> TimeRange {
        let probes = set.template.probes;
        let of_peers = ownership.workload.as_ref().and_then(|id| self.startups.get(id));
        let of_probes = ExpectedStartup { quick: probes.least_time(), slow: probes.allowed_time() };
        let ExpectedStartup { quick, slow } = of_peers.copied().unwrap_or(of_probes);
        let seconds = |time: SignedDuration| time.as_secs_f64().ceil() as u64;
        TimeRange { least: seconds(quick), most: seconds(slow) + REACTION_SECONDS }
    }
}
