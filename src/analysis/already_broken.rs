//! The workloads that are failing before the upgrade, so that nobody blames it for them.

use std::collections::BTreeMap;

use jiff::SignedDuration;

use super::workloads;
use crate::{
    finding::report::BrokenWorkload,
    k8s::pod::{Phase, Pod},
    snapshot::{pods::Pods, view::View},
    text::printable,
};

/// A pod that has been unready for less than this may only be starting.
const GRACE: SignedDuration = SignedDuration::from_mins(5);

/// Each with the state of its first such pod.
pub fn all(view: &View<'_>) -> Vec<BrokenWorkload> {
    let mut broken = BTreeMap::new();
    for set in view.consult::<Pods>().into_iter().flat_map(|pods| &pods.0) {
        for pod in set.active().filter(|pod| is_broken(view, pod)) {
            let workload = workloads::of_pod(view, set, pod);
            let (_, pods) = broken.entry(workload).or_insert((state_of(pod), 0));
            *pods += 1;
        }
    }
    let described = broken.into_iter().map(|(object, (state, pods))| BrokenWorkload {
        object,
        state: printable(state).into(),
        pods,
    });
    described.collect()
}

fn is_broken(view: &View<'_>, pod: &Pod) -> bool {
    // The kubelet backs off only after it has tried and failed.
    pod.waiting_reason().ends_with("BackOff") || view.is_older(pod.unready_since(), GRACE)
}

/// As the column STATUS of `kubectl get pods` has it.
fn state_of(pod: &Pod) -> &str {
    match (pod.waiting_reason(), pod.phase) {
        ("", Phase::Pending) => "Pending",
        ("", _) => "NotReady",
        (reason, _) => reason,
    }
}

#[cfg(test)]
mod tests {
    use jiff::Timestamp;
    use serde_json::json;

    use super::*;
    use crate::{
        finding::report::Verdict,
        testing::{audit, snapshot, with_pods},
    };

    #[test]
    fn a_crash_loop_and_a_long_wait_are_noted_and_a_start_is_not() {
        let pod = |name: &str, phase: &str, reason: Option<&str>, minutes| {
            let since = Timestamp::now() - SignedDuration::from_mins(minutes);
            let waiting = reason.map(|reason| json!({"reason": reason}));
            let owner = json!({"apiVersion": "apps/v1", "kind": "StatefulSet", "name": name,
                "controller": true});
            json!({
                "metadata": {"namespace": "shop", "name": name, "ownerReferences": [owner]},
                "spec": {"containers": [{"name": "main"}]},
                "status": {
                    "phase": phase,
                    "conditions": [
                        {"type": "Ready", "status": "False", "lastTransitionTime": since},
                    ],
                    "containerStatuses": [{"name": "main", "state": {"waiting": waiting}}],
                },
            })
        };
        let pods = [
            pod("crashing", "Running", Some("CrashLoopBackOff"), 1),
            pod("done", "Succeeded", None, 60),
            pod("starting", "Pending", Some("ContainerCreating"), 1),
            pod("waiting", "Pending", None, 60),
        ];
        let report = audit(&with_pods(snapshot(""), &pods));
        let noted =
            report.already_broken.iter().map(|broken| (&*broken.object.name, &*broken.state));
        assert_eq!(
            Vec::from_iter(noted),
            [("crashing", "CrashLoopBackOff"), ("waiting", "Pending")]
        );
        assert_eq!(report.verdict(), Verdict::Safe);
    }
}
