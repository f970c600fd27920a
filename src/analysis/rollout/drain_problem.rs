//! What makes a pod slow or awkward to drain, whatever its budget and its replacement.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};

use crate::{
    k8s::{
        identity::Kind,
        object::Object,
        pod::{Mark, Phase, Pod},
    },
    snapshot::Snapshot,
};

/// Past the end of its grace period.
const LONG_TERMINATING: SignedDuration = SignedDuration::from_mins(10);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum DrainProblem {
    NoController,
    Marked(&'static Mark),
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
    pub fn of(snapshot: &Snapshot) -> Self {
        let version = snapshot.git_version.as_deref().unwrap_or_default();
        let is_managed_by_aks = |object: &Object| {
            let labels = object.workload().map(|workload| &workload.pod_labels);
            labels.and_then(|labels| labels.get("kubernetes.azure.com/managedby")) == Some("aks")
        };
        if version.contains("-eks-") {
            Self { time: Duration::from_mins(15), platform: "EKS" }
        } else if version.contains("-gke.") {
            Self { time: Duration::from_hours(1), platform: "GKE" }
        } else if snapshot.within(&Kind::DAEMON_SET, "kube-system").any(is_managed_by_aks) {
            Self { time: Duration::from_mins(30), platform: "AKS" }
        } else {
            Self::default()
        }
    }
}

/// `pod` is one that a drain would evict.
pub fn hindrances(
    pod: &Pod,
    has_budget: bool,
    limit: DrainLimit,
    now: Timestamp,
) -> Vec<DrainProblem> {
    if let Some(due) = pod.deleted_by {
        let is_stuck = now.duration_since(due) > LONG_TERMINATING && !pod.spec.node_name.is_empty();
        return Vec::from_iter(is_stuck.then_some(DrainProblem::LongTerminating));
    }
    if pod.phase != Phase::Running {
        return Vec::new();
    }
    let is_replicated = pod.controller.as_ref().is_some_and(|it| it.kind == Kind::REPLICA_SET);
    let grace = pod.spec.termination_grace_period_seconds.unwrap_or_default();
    let grace = Duration::from_secs(grace.try_into().unwrap_or_default());
    [
        (!pod.comes_back()).then_some(DrainProblem::NoController),
        pod.mark.map(DrainProblem::Marked),
        (grace > limit.time).then_some(DrainProblem::LongGracePeriod(grace)),
        (has_budget && pod.controller.is_some() && pod.spec.only_node().is_some())
            .then_some(DrainProblem::TiedToNode),
        (is_replicated && pod.spec.tolerates_cordon()).then_some(DrainProblem::ToleratesCordon),
    ]
    .into_iter()
    .flatten()
    .collect()
}
