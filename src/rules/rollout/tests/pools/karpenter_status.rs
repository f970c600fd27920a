use super::{
    Cluster, ago, assert_only, assert_rolls,
    karpenter::{MARKED, ZERO, member, one_node, requiring, with_image},
    object,
};
use crate::finding::{
    Gravity::{Error, Risk},
    progress::UpgradeState::{self, Idle, Stalled, Upgrading},
    report::Report,
};

fn behind(cluster: Cluster) -> Cluster {
    cluster.change("Node", "status: {nodeInfo: {kubeletVersion: v1.33.0}}")
}

fn drifted(cluster: Cluster, minutes: i64) -> Cluster {
    let condition =
        format!("type: Drifted, status: 'True', lastTransitionTime: '{}'", ago(minutes));
    behind(cluster).change("NodeClaim", &format!("status: {{conditions: [{{{condition}}}]}}"))
}

fn saying(cluster: Cluster, reason: &'static str) -> Cluster {
    Cluster { blocked: vec![("a", reason)], ..cluster }
}

fn state(report: &Report) -> UpgradeState {
    report.progress.as_ref().unwrap().state
}

#[test]
fn a_hold_is_a_stall_only_for_nodes_that_are_behind() {
    let marked = one_node().change("Node", MARKED);
    assert_rolls(&marked.status());
    assert_eq!(state(&marked.status()), Idle);

    let reason = r#"Disruption is blocked through the "karpenter.sh/do-not-disrupt" annotation"#;
    let report = saying(drifted(marked, 60), reason).status();
    assert_only(&report, Error, &format!("It says: \"{reason}\""));
    assert_eq!(state(&report), Stalled);
}

#[test]
fn a_hold_that_ends_soon_is_waited_for() {
    let expiring_in = |minutes: i64| {
        let claim = format!(
            "metadata: {{creationTimestamp: '{}'}}, spec: {{expireAfter: {minutes}m}}",
            ago(0)
        );
        drifted(one_node(), 60).change("NodePool", ZERO).change("NodeClaim", &claim).status()
    };
    assert_only(&expiring_in(20), Risk, "expire all the same");
    assert_eq!(state(&expiring_in(20)), Upgrading);
    assert_only(&expiring_in(40), Error, "That lasts until");
}

#[test]
fn a_pinned_image_is_a_stall_until_the_nodes_drift() {
    let pinned = with_image(one_node(), "id: ami-0123");
    assert_only(&behind(pinned.clone()).status(), Error, "without an alias");
    assert_rolls(&drifted(pinned, 1).status());
}

#[test]
fn karpenters_word_settles_whether_another_instance_type_will_do() {
    let smaller = requiring(one_node(), "karpenter.k8s.aws/instance-cpu", "Lt, values: ['4']");
    assert_only(&drifted(smaller.clone(), 1).status(), Risk, "may suit");
    let tried = saying(drifted(smaller, 60), "Not all pods would schedule, shop/web-a => no type");
    assert_only(&tried.status(), Error, "no type");
}

#[test]
fn a_shut_budget_stalls_a_node_that_is_never_cordoned() {
    let budget = format!(
        "metadata: {{namespace: shop}}, \
         spec: {{maxUnavailable: 0, selector: {{matchLabels: {{app: web}}}}}}, \
         status: {{observedGeneration: 1, disruptionsAllowed: 0, expectedPods: 1, \
         conditions: [{{type: DisruptionAllowed, lastTransitionTime: '{}'}}]}}",
        ago(600)
    );
    let guarded = one_node().with([object("policy/v1", "PodDisruptionBudget", "web", &budget)]);
    assert_rolls(&drifted(guarded.clone(), 1).status());
    let held = drifted(guarded, 3);
    assert_only(
        &held.status(),
        Error,
        "does not replace Node a → PodDisruptionBudget shop/web holds",
    );
    assert!(held.audit().findings.iter().all(|finding| finding.rule != "upgrade-stalled"));
    assert_rolls(&held.clone().change("NodeClaim", "spec: {terminationGracePeriod: 1h}").status());
    assert_rolls(&held.change("Pod", "spec: {tolerations: [{operator: Exists}]}").status());
}

#[test]
fn a_pool_that_stands_still_for_any_other_reason_is_named_in_karpenters_words() {
    let waiting = |minutes| saying(drifted(one_node(), minutes), "Node isn't initialized");
    assert_rolls(&waiting(9).status());
    let words = "NodePool main has stopped moving: \"Node isn't initialized\"";
    assert_only(&waiting(11).status(), Error, words);
    assert_rolls(&drifted(one_node(), 29).status());
    assert_only(&drifted(one_node(), 31).status(), Error, "has stopped moving.");

    let [mut joined, claim, _] = member("b", 1);
    joined["metadata"]["creationTimestamp"] = ago(1).to_string().into();
    assert_rolls(&waiting(60).with([joined, claim]).status());
}
