//! What makes a pod slow or awkward to drain, whatever its budget and its replacement.

use std::{
    collections::{BTreeMap, HashMap},
    time::Duration,
};

use jiff::{SignedDuration, Timestamp};

use super::{pod_summary::PodSummary, pools::provider};
use crate::{
    k8s::{
        identity::{Kind, ObjectRef},
        placement::Taint,
        pod::{Mark, Phase, Pod, PodSet},
    },
    knowledge::platform_table::NodePlatform,
    snapshot::{inputs::Input, view::View},
};

/// In one namespace. Further pods without a controller are counted with the last of these.
const MOST_BARE_PODS_NAMED: u32 = 20;
/// Past the end of its grace period.
const LONG_TERMINATING: SignedDuration = SignedDuration::from_mins(10);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum DrainProblem {
    NoController,
    Marked(Mark),
    LongTerminating,
    LongGracePeriod(Duration),
    FailsJob,
    /// On a node that `kubectl drain` may be run on by hand.
    EmptyDir,
    ToleratesCordon,
}

/// How long the platform waits for one node.
#[derive(Clone, Copy, Debug)]
pub struct DrainLimit {
    pub time: Duration,
    pub platform: NodePlatform,
}

impl DrainLimit {
    /// Without a platform, that of the most patient one.
    pub fn of(view: &View<'_>) -> Self {
        let platform = provider(view);
        Self { time: platform.patience().map_or(Duration::from_hours(1), |it| it.0), platform }
    }
}

pub struct AffectedPods {
    pub first: ObjectRef,
    pub pods: u32,
}

/// By workload, or by the pod itself if it has none.
pub fn drain_problems(
    view: &View<'_>,
    summary: &PodSummary,
) -> BTreeMap<(ObjectRef, DrainProblem), AffectedPods> {
    let (limit, now) = (DrainLimit::of(view), view.read_at(&Input::PODS));
    let is_drained_by_hand = |pod: &Pod| {
        let node = pod.node().and_then(|name| view.node(name));
        node.is_some_and(|node| NodePlatform::of(node).0 == NodePlatform::Unknown)
    };
    let mut bare_pods: HashMap<&str, (u32, ObjectRef)> = HashMap::new();
    let mut found = BTreeMap::new();
    let sets = view.pod_sets().iter().zip(&summary.sets).filter(|(set, _)| !set.stays_on_node());
    for (set, belonging) in sets {
        let job = set.controller.as_ref().filter(|it| it.kind == Kind::JOB);
        let fails_job =
            job.and_then(|id| view.get(id)?.workload()).is_some_and(|it| it.fails_if_evicted);
        let has_empty_dir = set.template.volume_types.iter().any(|it| it == "emptyDir");
        for pod in &set.pods {
            let mut problems = problems_of(set, pod, limit, now);
            if pod.is_active() && pod.node().is_some() {
                problems.extend(fails_job.then_some(DrainProblem::FailsJob));
                problems.extend(
                    (has_empty_dir && is_drained_by_hand(pod)).then_some(DrainProblem::EmptyDir),
                );
            }
            if problems.is_empty() {
                continue;
            }
            let id = set.id_of(pod);
            let subject = belonging.workload.clone().unwrap_or_else(|| {
                let (count, last) = bare_pods.entry(&set.namespace).or_insert((0, id.clone()));
                *count += 1;
                if *count <= MOST_BARE_PODS_NAMED {
                    *last = id.clone();
                }
                last.clone()
            });
            for problem in problems {
                let first = || AffectedPods { first: id.clone(), pods: 0 };
                found.entry((subject.clone(), problem)).or_insert_with(first).pods += 1;
            }
        }
    }
    found
}

fn problems_of(set: &PodSet, pod: &Pod, limit: DrainLimit, now: Timestamp) -> Vec<DrainProblem> {
    if let Some(due) = pod.deleted_by() {
        let is_stuck = now.duration_since(due) > LONG_TERMINATING && pod.node().is_some();
        return Vec::from_iter(is_stuck.then_some(DrainProblem::LongTerminating));
    }
    if pod.phase != Phase::Running {
        return Vec::new();
    }
    let is_replicated = set.controller.as_ref().is_some_and(|it| it.kind == Kind::REPLICA_SET);
    let (grace, placement) =
        (Duration::from_secs(set.template.grace_seconds.into()), &set.template.placement);
    [
        (!set.comes_back()).then_some(DrainProblem::NoController),
        set.mark.map(DrainProblem::Marked),
        (grace > limit.time).then_some(DrainProblem::LongGracePeriod(grace)),
        (is_replicated && placement.tolerates(&Taint::CORDON))
            .then_some(DrainProblem::ToleratesCordon),
    ]
    .into_iter()
    .flatten()
    .collect()
}
