//! A cluster on its way from 1.33 to 1.34, with `web` under a budget.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::{upgrade_stalled, upgrade_unfinished, worse_than_before};
use crate::{
    finding::{progress::UpgradeState, report::Report},
    k8s::identity::Kind,
    snapshot::Snapshot,
    testing::{
        assert_reports, audit, merged, saved, settings, snapshot, verdicts, with_objects, with_pods,
    },
    verdict::Judge,
};

fn ago(minutes: i64) -> Timestamp {
    Timestamp::now() - SignedDuration::from_mins(minutes)
}

fn node(name: &str, minor: u32, cordoned_for: Option<i64>) -> Value {
    let taint = |minutes| {
        json!({"key": "node.kubernetes.io/unschedulable",
        "effect": "NoSchedule", "timeAdded": ago(minutes)})
    };
    json!({
        "metadata": {"name": name},
        "spec": {"unschedulable": cordoned_for.is_some(),
            "taints": Vec::from_iter(cordoned_for.map(taint))},
        "status": {
            "allocatable": {"pods": "10"},
            "nodeInfo": {"kubeletVersion": format!("v1.{minor}.0")},
            "conditions": [{"type": "Ready", "status": "True"}],
        },
    })
}

fn pod(name: &str, node: &str) -> Value {
    let owner =
        json!({"apiVersion": "apps/v1", "kind": "StatefulSet", "name": "web", "controller": true});
    json!({
        "metadata": {"namespace": "shop", "name": name, "labels": {"app": "web"},
            "ownerReferences": [owner]},
        "spec": {"nodeName": node},
        "status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]},
    })
}

fn waiting(reason: &str, minutes: i64) -> Value {
    let state = json!({"waiting": {"reason": reason, "message": "secret \"password\" not found"}});
    let status = json!({
        "phase": "Pending",
        "conditions": [{"type": "Ready", "status": "False", "lastTransitionTime": ago(minutes)}],
        "containerStatuses": [{"name": "main", "state": state}],
    });
    merged(pod("web-1", "b"), json!({"status": status}))
}

/// `shut_for` is in minutes.
fn cluster(nodes: &[Value], replicas: u32, pods: &[Value], shut_for: Option<i64>) -> Snapshot {
    let metadata = json!({"namespace": "shop", "name": "web"});
    let template = json!({"metadata": {"labels": {"app": "web"}}});
    let set = json!({"metadata": metadata, "spec": {"replicas": replicas, "template": template}});
    let condition =
        json!({"type": "DisruptionAllowed", "lastTransitionTime": ago(shut_for.unwrap_or(9))});
    let budget = json!({
        "metadata": metadata,
        "spec": {"maxUnavailable": 1, "selector": {"matchLabels": {"app": "web"}}},
        "status": {
            "observedGeneration": 1,
            "disruptionsAllowed": u8::from(shut_for.is_none()),
            "expectedPods": replicas,
            "conditions": [condition],
        },
    });
    let cluster = with_objects(
        with_objects(snapshot(""), &Kind::STATEFUL_SET, &[set]),
        &Kind::PDB,
        &[budget],
    );
    saved(&with_pods(with_objects(cluster, &Kind::NODE, nodes), pods))
}

fn status(now: &Snapshot, before: Option<&Snapshot>, is_patient: bool) -> Report {
    Judge::new(&settings("")).status(now, before, is_patient)
}

fn state(report: &Report) -> UpgradeState {
    report.progress.as_ref().unwrap().state
}

fn draining(first: Value, replacement: Value, shut_for: Option<i64>) -> Snapshot {
    cluster(&[first, node("b", 34, None)], 2, &[pod("web-0", "a"), replacement], shut_for)
}

#[test]
fn an_audit_says_first_that_the_last_upgrade_is_unfinished() {
    let on = |minor| {
        audit(&with_pods(with_objects(snapshot(""), &Kind::NODE, &[node("a", minor, None)]), &[]))
    };
    assert_reports(&upgrade_unfinished::RULE, &on(33), &on(34));
    let stalled =
        audit(&draining(node("a", 33, Some(9)), waiting("CreateContainerConfigError", 9), Some(9)));
    assert_eq!(verdicts(&stalled)[..2], ["upgrade-unfinished=warning", "upgrade-stalled=error"]);
}

#[test]
fn a_stall_takes_two_minutes_of_the_cordon_the_budget_and_the_replacement() {
    let after = |cordon, budget, pod| {
        let replacement = waiting("CreateContainerConfigError", pod);
        status(&draining(node("a", 33, Some(cordon)), replacement, Some(budget)), None, true)
    };
    assert_reports(&upgrade_stalled::RULE, &after(3, 3, 3), &after(3, 3, 1));
    assert_eq!(state(&after(3, 3, 3)), UpgradeState::Stalled);
    for moving in [after(1, 3, 3), after(3, 1, 3), after(3, 3, 1), after(2000, 3, 3)] {
        assert_eq!((state(&moving), verdicts(&moving)), (UpgradeState::Upgrading, vec![]));
    }
}

#[test]
fn a_node_that_a_platform_has_cordoned_early_is_no_stall() {
    let by_hand = node("a", 33, Some(9));
    let of_eks = merged(
        by_hand.clone(),
        json!({"metadata": {"labels": {"eks.amazonaws.com/nodegroup": "a"}}}),
    );
    let [by_hand, of_eks] =
        [by_hand, of_eks].map(|it| status(&draining(it, pod("web-1", "b"), None), None, true));
    assert!(by_hand.findings[0].message.contains("nothing evicts Pod shop/web-0"));
    assert!(of_eks.findings.is_empty());
}

#[test]
fn a_workload_gets_time_to_return_unless_it_is_stuck() {
    let nodes = [node("a", 34, None), node("b", 34, None)];
    let with = |replicas, second: Option<Value>| {
        cluster(
            &nodes,
            replicas,
            &Vec::from_iter([pod("web-0", "a")].into_iter().chain(second)),
            None,
        )
    };
    let before = with(2, Some(pod("web-1", "b")));
    let since = |now: &Snapshot, is_patient| status(now, Some(&before), is_patient);
    let stuck = with(2, Some(waiting("CreateContainerConfigError", 0)));
    assert_reports(&worse_than_before::RULE, &since(&stuck, true), &since(&with(1, None), true));
    assert!(status(&stuck, Some(&stuck), true).findings.is_empty(), "it was down before");

    for slow in [with(2, Some(waiting("ContainerCreating", 1))), with(2, None)] {
        let waited_for = since(&slow, true);
        assert!(waited_for.findings.is_empty());
        assert_eq!(waited_for.progress.unwrap().returning.len(), 1);
        assert_eq!(verdicts(&since(&slow, false)), ["worse-than-before=error"]);
    }
    let late = with(2, Some(waiting("ContainerCreating", 6)));
    assert_eq!(verdicts(&since(&late, true)), ["worse-than-before=error"]);
}

#[test]
fn a_node_that_was_ready_must_be_so_again() {
    let down = json!({"status": {"conditions": [{"type": "Ready", "status": "Unknown",
        "lastTransitionTime": ago(9)}]}});
    let [before, now] =
        [json!({}), down].map(|it| cluster(&[merged(node("a", 34, None), it)], 0, &[], None));
    assert_eq!(verdicts(&status(&now, Some(&before), true)), ["worse-than-before=error"]);
}
