//! What makes a pod slow or awkward to drain, whatever its budget and its replacement.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    time::Duration,
};

use jiff::{SignedDuration, Timestamp};

use super::pod_summary::PodSummary;
use crate::{
    k8s::{
        identity::{Kind, ObjectRef},
        object::Object,
        placement::Taint,
        pod::{Mark, Phase, Pod, PodSet},
        volume::{Volume, claim_id},
    },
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
    /// Under a budget, by its selector or its affinity.
    TiedToNode,
    /// Under a budget.
    TiedByVolume,
    ToleratesCordon,
}

/// How long the platform waits for one node.
#[derive(Clone, Copy, Debug)]
pub struct DrainLimit {
    pub time: Duration,
    pub platform: &'static str,
}

impl Default for DrainLimit {
    fn default() -> Self {
        Self { time: Duration::from_hours(1), platform: "the most patient managed platform" }
    }
}

impl DrainLimit {
    pub fn of(view: &View<'_>) -> Self {
        let version = view.git_version();
        let is_managed_by_aks = |object: &Object| {
            let labels = object.workload().map(|workload| &workload.pod_labels);
            labels.and_then(|labels| labels.get("kubernetes.azure.com/managedby")) == Some("aks")
        };
        if version.contains("-eks-") {
            Self { time: Duration::from_mins(15), platform: "EKS" }
        } else if version.contains("-gke.") {
            Self { time: Duration::from_hours(1), platform: "GKE" }
        } else if view.within(&Kind::DAEMON_SET, "kube-system").any(is_managed_by_aks) {
            Self { time: Duration::from_mins(30), platform: "AKS" }
        } else {
            Self::default()
        }
    }
}

pub struct AffectedPods {
    /// For a volume, its claim.
    pub first: ObjectRef,
    pub pods: u32,
}

/// By workload, or by the pod itself if it has none.
pub fn drain_problems(
    view: &View<'_>,
    summary: &PodSummary,
) -> BTreeMap<(ObjectRef, DrainProblem), AffectedPods> {
    let (limit, now) = (DrainLimit::of(view), view.read_at(&Input::PODS));
    let is_local =
        |volume: &&Volume| volume.node_affinity.as_ref().is_some_and(|it| it.only_node().is_some());
    let volumes = view.bodies::<Volume>(&Kind::VOLUME).map(|(_, volume)| volume);
    let local_claims: BTreeSet<&ObjectRef> =
        volumes.filter(is_local).filter_map(|it| it.claim.as_ref()).collect();
    let mut bare_pods: HashMap<&str, (u32, ObjectRef)> = HashMap::new();
    let mut found = BTreeMap::new();
    let sets = view.pod_sets().iter().zip(&summary.sets).filter(|(set, _)| !set.stays_on_node());
    for (set, belonging) in sets {
        let is_guarded = !belonging.budgets.is_empty() && set.controller.is_some();
        let mut claims = set.claims.iter().map(|name| claim_id(&set.namespace, name));
        let local_claim = claims.find(|claim| is_guarded && local_claims.contains(claim));
        for pod in &set.pods {
            let mut problems = problems_of(set, pod, is_guarded, limit, now);
            if local_claim.is_some() && pod.is_active() && pod.phase == Phase::Running {
                problems.push(DrainProblem::TiedByVolume);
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
                let claim = local_claim.as_ref().filter(|_| problem == DrainProblem::TiedByVolume);
                let first = || AffectedPods { first: claim.unwrap_or(&id).clone(), pods: 0 };
                found.entry((subject.clone(), problem)).or_insert_with(first).pods += 1;
            }
        }
    }
    found
}

fn problems_of(
    set: &PodSet,
    pod: &Pod,
    is_guarded: bool,
    limit: DrainLimit,
    now: Timestamp,
) -> Vec<DrainProblem> {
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
        (is_guarded && placement.only_node().is_some()).then_some(DrainProblem::TiedToNode),
        (is_replicated && placement.tolerates(&Taint::CORDON))
            .then_some(DrainProblem::ToleratesCordon),
    ]
    .into_iter()
    .flatten()
    .collect()
}
