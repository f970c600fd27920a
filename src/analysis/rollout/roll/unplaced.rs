//! The workloads of one region that have a replacement which fits nowhere.

use std::{cmp::Reverse, collections::HashSet};

pub use super::stuck_pod::LostLabel;
use super::{
    alone::Isolator,
    doubt::RollDoubt,
    doubt_finder::DoubtFinder,
    model::RollModel,
    plays::{Failure, MOST_PLAYS, Plays},
    proof::{self, Evidence},
    remedy::{Advice, RemedyTrials, RollRemedy},
    scenario::PoolNode,
    stuck_pod::StuckPod,
};
use crate::{
    analysis::rollout::scheduler::{
        eligibility, failure::FilterFailure, inputs::Access, work::Work,
    },
    finding::doubt::PlayCount,
    k8s::identity::{Kind, ObjectRef},
};

/// What the trials of remedies may cost in one region, and for one workload.
const STEPS_FOR_REMEDIES: usize = 1_000_000;
const STEPS_PER_REMEDY: usize = 250_000;
/// In a region of more pods, a workload that fails by itself is mended by itself.
const MOST_PODS_AROUND_A_REMEDY: usize = 2_000;
/// A changed copy of a scenario with more pods would take too much memory.
const MOST_PODS_IN_A_TRIAL: usize = 20_000;

pub struct Unplaced {
    pub workload: ObjectRef,
    /// The one whose drain stalls, or else the one that the pod has left.
    pub node: ObjectRef,
    /// True if it is not that node, but one like it that the platform adds for the roll.
    pub is_extra_node: bool,
    pub lost_label: Option<LostLabel>,
    /// The budget that stalls the drain. Without one, the roll ends with fewer pods.
    pub budget: Option<ObjectRef>,
    /// The names of all the nodes whose drain it stalled in some play.
    pub stalled_nodes: Vec<String>,
    /// The most frequent comes first.
    pub rejections: Vec<Rejection>,
    /// True if only a sample of the nodes was played, so that the rejections' counts are too low.
    pub is_sampled: bool,
    pub plays: PlayCount,
    pub evidence: Evidence,
    /// Without one, it is an error.
    pub doubt: Option<RollDoubt>,
    pub remedy: RollRemedy,
}

/// One reason why nodes do not take the pod.
pub struct Rejection {
    /// In the scheduler's words.
    pub reason: String,
    pub nodes: usize,
}

/// A failure that has been judged, and has no remedy yet.
struct Judged<'a> {
    workload: &'a ObjectRef,
    failure: Failure<'a>,
    plays: PlayCount,
    is_sampled: bool,
    evidence: Evidence,
}

/// `cluster` has all nodes, those of other regions too.
pub fn all<'a>(
    model: &RollModel<'_, 'a>,
    mut plays: Plays<'a>,
    cluster: &[PoolNode<'a>],
    doubts: &DoubtFinder<'a>,
) -> Vec<Unplaced> {
    let mut isolator = Isolator::new(model);
    let is_played_seldom = plays.count < MOST_PLAYS;
    let mut proved = proof::evidence(model, &mut isolator, &mut plays);

    let mut all = Vec::new();
    if is_played_seldom {
        let passed =
            model.workloads.keys().filter(|workload| !plays.failures.contains_key(*workload));
        all.extend(passed.filter_map(|workload| failure_alone(&mut isolator, workload)));
    }
    let total = plays.count;
    all.extend(plays.failures.into_iter().map(|(workload, failure)| Judged {
        workload,
        plays: PlayCount { failed: failure.plays.len(), total },
        failure,
        is_sampled: false,
        evidence: proved.remove(workload).unwrap_or(Evidence::Chance),
    }));
    if all.is_empty() {
        return Vec::new();
    }

    // Errors get their remedies first, in case the work runs out.
    all.sort_by_key(|judged| matches!(judged.evidence, Evidence::Chance));
    let work = Work::new(STEPS_FOR_REMEDIES);
    let region: HashSet<&str> = model
        .scenario
        .nodes
        .iter()
        .filter(|node| node.extra.is_none())
        .map(|node| node.host.original)
        .collect();
    let elsewhere = Vec::from_iter(
        cluster.iter().filter(|node| node.extra.is_none() && !region.contains(node.host.original)),
    );
    let describe = |mut judged: Judged<'a>| {
        if !judged.is_sampled {
            add_rejections(&mut judged.failure.pod, &elsewhere);
        }
        let remedy =
            work.lend(STEPS_PER_REMEDY, |work| remedy(model, &mut isolator, &judged, work));
        let doubt = doubts.about(&judged.failure.pod, &judged.evidence);
        Unplaced::new(judged, doubt, remedy)
    };
    all.into_iter().map(describe).collect()
}

/// A few plays of a large region can miss a failure that chance decides.
fn failure_alone<'a>(
    isolator: &mut Isolator<'_, 'a>,
    workload: &'a ObjectRef,
) -> Option<Judged<'a>> {
    if !isolator.is_cramped(workload) {
        return None;
    }
    let alone = isolator.scenario_of(workload)?;
    let mut plays = Plays::of(&RollModel::new(&alone));
    let failure = plays.failures.remove(workload)?;
    let plays = PlayCount { failed: failure.plays.len(), total: plays.count };
    Some(Judged { workload, failure, plays, is_sampled: true, evidence: Evidence::Chance })
}

/// The scheduler's message counts every node of the cluster.
fn add_rejections<'a>(pod: &mut StuckPod<'a>, other_nodes: &[&PoolNode<'a>]) {
    for PoolNode { host, .. } in other_nodes {
        let failure = match host.access() {
            Access::Cordoned => Some(FilterFailure::Cordoned),
            Access::Open | Access::Absent => eligibility::failure(&pod.shape, host),
        };
        if let Some(failure) = failure {
            *pod.filter_failures.entry(failure).or_default() += 1;
        }
    }
}

fn remedy<'a>(
    model: &RollModel<'_, 'a>,
    isolator: &mut Isolator<'_, 'a>,
    judged: &Judged<'a>,
    work: &Work,
) -> RollRemedy {
    let pod = &judged.failure.pod;
    let untried = RollRemedy::Untried(Advice::for_pod(pod));
    // More nodes of a pool, or a wider budget, would only hide a label's loss until later.
    if let Some(lost) = &pod.lost_label {
        return RollRemedy::KeepLabel(lost.clone());
    }
    if pod.has_no_lasting_node {
        return untried;
    }
    let is_large = model.scenario.pod_count() > MOST_PODS_AROUND_A_REMEDY;
    let is_its_own_fault =
        judged.evidence.is_independent_of_rivals() || pod.fails_on(FilterFailure::Spread);
    let alone = if judged.is_sampled || (is_large && is_its_own_fault) {
        isolator.scenario_of(judged.workload)
    } else {
        None
    };
    let scenario = alone.as_ref().unwrap_or(model.scenario);
    if scenario.pod_count() > MOST_PODS_IN_A_TRIAL {
        return untried;
    }
    let trials = RemedyTrials { scenario, workload: judged.workload, pod, work };
    trials.best().ok().flatten().unwrap_or(untried)
}

impl Unplaced {
    fn new(judged: Judged<'_>, doubt: Option<RollDoubt>, remedy: RollRemedy) -> Self {
        let Judged { workload, failure, plays, is_sampled, evidence } = judged;
        let Failure { pod, stalled_nodes, .. } = failure;
        let rejection = |(failure, nodes): (FilterFailure<'_>, usize)| Rejection {
            reason: failure.to_string(),
            nodes,
        };
        let mut rejections = Vec::from_iter(pod.filter_failures.into_iter().map(rejection));
        rejections.sort_by_key(|rejection| Reverse(rejection.nodes));
        Self {
            workload: workload.clone(),
            node: ObjectRef::global(Kind::NODE, pod.node.host.original),
            is_extra_node: pod.node.extra.is_some(),
            lost_label: pod.lost_label,
            budget: pod.stalling_budget.cloned(),
            stalled_nodes: stalled_nodes.into_iter().map(String::from).collect(),
            rejections,
            is_sampled,
            plays,
            evidence,
            doubt,
            remedy,
        }
    }
}
