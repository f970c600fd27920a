//! What makes a pod slow or awkward to drain, whatever its budget and its replacement.
//!
//! Which pods `kubectl drain` refuses, skips or waits for is in `filters.go` of
//! <https://github.com/kubernetes/kubernetes/tree/master/staging/src/k8s.io/kubectl/pkg/drain>.

use std::{
    collections::{BTreeMap, HashMap},
    time::Duration,
};

use jiff::{SignedDuration, Timestamp};

use super::{
    karpenter::marks::is_judged_with_its_node,
    node_drains::{DrainKind, NodeDrains},
    pod_summary::PodSummary,
    pools::PodTreatment,
};
use crate::{
    analysis::context::Context,
    k8s::{
        identity::{Kind, ObjectRef},
        placement::Taint,
        pod::{Mark, Phase, Pod, PodSet},
    },
    knowledge::{pool_managers::PoolManager, pool_settings::DrainLimit},
    snapshot::{inputs::Input, view::View},
};

/// In one namespace. Further pods without a controller are counted with the last of these.
const MOST_BARE_PODS_NAMED: u32 = 20;
/// How long past the end of its grace period a Terminating pod counts as stuck.
const LONG_TERMINATING: SignedDuration = SignedDuration::from_mins(10);
/// The longest that any managed platform waits for a node.
const LONGEST_DRAIN_LIMIT: Duration = Duration::from_hours(1);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum DrainProblem {
    NoController,
    Marked(Mark),
    /// It is stuck Terminating, and may yet go by itself or be passed over.
    LongTerminating,
    /// It is stuck Terminating under a finalizer, and the drain of its node would wait for it.
    HeldByFinalizer,
    LongGracePeriod(Duration),
    FailsJob,
    /// On a node that `kubectl drain` may be run on by hand.
    EmptyDir,
    ToleratesCordon,
}

/// How long the platform waits for one node.
#[derive(Clone, Copy, Debug)]
pub struct GraceLimit {
    pub time: Duration,
    /// Whose limit that is. `None` if the node's pool has none, and the longest is taken.
    pub manager: Option<&'static PoolManager>,
}

/// The pods of one workload that have one problem.
pub struct AffectedPods<'a> {
    /// The workload, or the pod itself if it has none.
    pub subject: ObjectRef,
    pub problem: DrainProblem,
    pub count: usize,
    /// The first of those pods, and its set.
    pub pod: &'a Pod,
    pub set: &'a PodSet,
    /// On that pod's node.
    pub limit: GraceLimit,
    /// The gravest of the drains that meet those pods. `None` if their nodes are gone.
    pub drain: Option<DrainKind>,
}

/// In the order of their subjects.
pub fn drain_problems<'a>(context: &Context<'a>, summary: &PodSummary) -> Vec<AffectedPods<'a>> {
    let view = &context.view;
    let examiner =
        Examiner { view, drains: NodeDrains::of(context), now: view.read_at(&Input::PODS) };
    let mut bare_pods = BarePods::default();
    let mut found: BTreeMap<(ObjectRef, DrainProblem), AffectedPods<'a>> = BTreeMap::new();
    for (set, ownership) in view.pod_sets().iter().zip(&summary.sets) {
        for pod in set.pods.iter().filter(|pod| is_drained(set, pod)) {
            let problems = examiner.problems_of(set, pod);
            if problems.is_empty() {
                continue;
            }
            let subject = match &ownership.workload {
                Some(workload) => workload.clone(),
                None => bare_pods.subject_for(set, pod),
            };
            let limit = examiner.limit_for(pod);
            let drain = examiner.drains.meeting(pod).map(|drain| drain.kind);
            for problem in problems {
                let key = (subject.clone(), problem.clone());
                let first = AffectedPods {
                    subject: subject.clone(),
                    problem,
                    count: 0,
                    pod,
                    set,
                    limit,
                    drain,
                };
                let affected = found.entry(key).or_insert(first);
                affected.count += 1;
                affected.drain = affected.drain.max(drain);
            }
        }
    }
    found.into_values().collect()
}

/// A drain leaves a DaemonSet's pods alone, except that it removes those which have finished.
fn is_drained(set: &PodSet, pod: &Pod) -> bool {
    !set.stays_on_node() || (!set.is_static && pod.phase == Phase::Finished)
}

/// Keeps a namespace with thousands of bare pods from getting a finding for each.
#[derive(Default)]
struct BarePods<'a>(HashMap<&'a str, NamedPods>);

struct NamedPods {
    count: u32,
    last: ObjectRef,
}

impl<'a> BarePods<'a> {
    fn subject_for(&mut self, set: &'a PodSet, pod: &Pod) -> ObjectRef {
        let id = set.id_of(pod);
        let named =
            self.0.entry(&set.namespace).or_insert(NamedPods { count: 0, last: id.clone() });
        if named.count < MOST_BARE_PODS_NAMED {
            *named = NamedPods { count: named.count + 1, last: id };
        }
        named.last.clone()
    }
}

struct Examiner<'a, 'v> {
    view: &'v View<'a>,
    drains: NodeDrains<'a>,
    now: Timestamp,
}

impl Examiner<'_, '_> {
    fn problems_of(&self, set: &PodSet, pod: &Pod) -> Vec<DrainProblem> {
        if let Some(deadline) = pod.deletion_deadline() {
            return Vec::from_iter(self.problem_of_terminating(set, pod, deadline));
        }
        let mut problems = Vec::new();
        if pod.phase == Phase::Running {
            problems.extend(self.problems_of_running(set, pod));
        }
        if pod.is_active() && pod.node().is_some() {
            if self.fails_its_job(set) {
                problems.push(DrainProblem::FailsJob);
            }
            let has_empty_dir = set.template.volume_types.iter().any(|name| name == "emptyDir");
            if has_empty_dir && self.manager_of(pod).is_some_and(PoolManager::is_unknown) {
                problems.push(DrainProblem::EmptyDir);
            }
        }
        problems
    }

    fn problem_of_terminating(
        &self,
        set: &PodSet,
        pod: &Pod,
        deadline: Timestamp,
    ) -> Option<DrainProblem> {
        if pod.node().is_none() || self.now.duration_since(deadline) <= LONG_TERMINATING {
            return None;
        }
        let has_finalizer = pod.trouble.as_ref().is_some_and(|pod| !pod.finalizers.is_empty());
        // No drain meets a pod whose node is gone, and some pass over a pod that is stuck.
        let is_waited_for = self.manager_of(pod).is_some_and(|manager| !manager.skips_stuck_pods);
        if has_finalizer && is_waited_for && !self.is_passed_over(set, pod) {
            Some(DrainProblem::HeldByFinalizer)
        } else {
            Some(DrainProblem::LongTerminating)
        }
    }

    fn problems_of_running(&self, set: &PodSet, pod: &Pod) -> Vec<DrainProblem> {
        let mut problems = Vec::new();
        if !set.comes_back() {
            problems.push(DrainProblem::NoController);
        }
        let mark = set.mark.filter(|&mark| !is_judged_with_its_node(self.view, mark, pod));
        problems.extend(mark.map(DrainProblem::Marked));

        let grace_period = Duration::from_secs(set.template.grace_seconds.into());
        if grace_period > self.limit_for(pod).time {
            problems.push(DrainProblem::LongGracePeriod(grace_period));
        }

        let is_replicated = set.controller.as_ref().is_some_and(|id| id.kind == Kind::REPLICA_SET);
        if is_replicated
            && set.template.placement.tolerates(&Taint::CORDON)
            && !self.is_passed_over(set, pod)
        {
            problems.push(DrainProblem::ToleratesCordon);
        }
        problems
    }

    fn fails_its_job(&self, set: &PodSet) -> bool {
        let job = set.controller.as_ref().filter(|id| id.kind == Kind::JOB);
        job.and_then(|id| self.view.get(id)?.workload()).is_some_and(|job| job.fails_if_evicted)
    }

    fn limit_for(&self, pod: &Pod) -> GraceLimit {
        if let Some(drain) = self.drains.meeting(pod)
            && let DrainLimit::After { seconds, .. } = drain.limit
        {
            return GraceLimit { time: Duration::from_secs(seconds), manager: Some(drain.manager) };
        }
        GraceLimit { time: LONGEST_DRAIN_LIMIT, manager: None }
    }

    fn is_passed_over(&self, set: &PodSet, pod: &Pod) -> bool {
        let drain = self.drains.meeting(pod);
        drain.is_some_and(|drain| drain.treatment(set) == PodTreatment::PassedOver)
    }

    /// `None` if the pod's node is gone.
    fn manager_of(&self, pod: &Pod) -> Option<&'static PoolManager> {
        self.drains.meeting(pod).map(|drain| drain.manager)
    }
}
