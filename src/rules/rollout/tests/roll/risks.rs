//! What makes a failure a risk, and that a doubt counts only where it could apply.

use super::{assert_unplaced, unplaced};
use crate::{
    analysis::rollout::roll::testing::{Cluster, HOST, cpus, pod_terms, spread},
    finding::report::{Report, Verdict},
    snapshot::node_tools::{AutoscalerGroup, NodeTools},
    testing::{observing, saved, settings},
    verdict::Judge,
};

const IN_GROUP: &str = "metadata: {labels: {eks.amazonaws.com/nodegroup: main}}";
const OF_KARPENTER: &str = "metadata: {labels: {karpenter.sh/nodepool: spot}}";
const ERROR: &str = "error";
const EXCUSED: &str = "risk|an autoscaler may add";

/// The lone zone's drain stalls if the other two have three pods each by then, and not with four
/// and two.
fn left_to_chance() -> Cluster {
    Cluster::of("abcde", "11223", "").guarding("web", "aabbcdee", &spread("zone", "maxSkew: 2"))
}

fn group(name: &str, size: u32, max_size: u32) -> AutoscalerGroup {
    AutoscalerGroup { name: name.into(), size, max_size, is_backed_off: false }
}

/// The audit of a roll in place, beside a Cluster Autoscaler with these groups.
fn autoscaled(cluster: &Cluster, groups: &[AutoscalerGroup]) -> Report {
    let tools = NodeTools {
        has_autoscaler: true,
        autoscaler_groups: Some(groups.into()),
        ..NodeTools::default()
    };
    let snapshot = saved(&observing(cluster.snapshot(), tools));
    Judge::new(&settings("rollout: {strategy: in-place}")).audit(&snapshot)
}

#[test]
fn a_risk_says_what_it_hangs_on_and_how_likely_it_is() {
    let report = left_to_chance().report("");
    assert_eq!(report.verdict(), Verdict::AtRisk);
    assert_eq!(report.rollout[0].may_stall_at, ["e"]);
    let finding = unplaced(report).remove(0);
    let plays = finding.doubt.unwrap().plays.unwrap();
    assert!(0 < plays.failed && plays.failed < plays.total, "{plays:?}");
    for said in ["may stall", "the order of the nodes", " of 32 plays", "To settle it"] {
        assert!(finding.message.contains(said), "{}", finding.message);
    }
}

#[test]
fn a_rule_that_the_config_makes_a_warning_has_no_risks() {
    let config = settings("rules: {pod-cannot-schedule: warning}");
    let report = Judge::new(&config).audit(&saved(&left_to_chance().snapshot()));
    assert_eq!((report.findings.len(), report.verdict()), (1, Verdict::Safe));
}

#[test]
fn karpenter_excuses_only_a_pod_that_its_nodes_could_take() {
    let shunning = "affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: \
                    {nodeSelectorTerms: [{matchExpressions: [{key: karpenter.sh/nodepool, \
                    operator: DoesNotExist}]}]}}}";
    for (spec, expected) in [
        ("nodeSelector: {gone: x}", EXCUSED),
        ("nodeSelector: {gone: x, eks.amazonaws.com/nodegroup: main}", ERROR),
        (&format!("nodeSelector: {{gone: x}}, {shunning}"), ERROR),
    ] {
        let cluster = Cluster::of("ab", "1", IN_GROUP).with_nodes("c", "1", OF_KARPENTER);
        assert_unplaced(cluster.guarding("web", "ab", spec).report(""), expected);
    }
    let together = pod_terms("podAffinity", HOST, "web");
    assert_unplaced(
        Cluster::of("ab", "1", OF_KARPENTER).guarding("web", "aa", &together).report(""),
        ERROR,
    );
}

#[test]
fn the_cluster_autoscaler_excuses_only_while_a_fitting_group_may_grow() {
    let full = Cluster::three().guarding("web", "aabbcc", &cpus(3));
    assert_unplaced(autoscaled(&full, &[group("asg", 3, 4)]), EXCUSED);
    assert_unplaced(autoscaled(&full, &[group("asg", 3, 3)]), ERROR);
    assert_unplaced(autoscaled(&full, &[group("asg", 3, 3), group("empty", 0, 1)]), EXCUSED);

    let mislabelled = Cluster::of("ab", "1", IN_GROUP).guarding(
        "web",
        "ab",
        "nodeSelector: {gone: x, eks.amazonaws.com/nodegroup: main}",
    );
    assert_unplaced(
        autoscaled(&mislabelled, &[group("eks-main-1", 2, 9), group("eks-gpu-1", 0, 9)]),
        ERROR,
    );

    let in_pool =
        |name: &str| format!("metadata: {{labels: {{eks.amazonaws.com/nodegroup: {name}}}}}");
    let pinned = format!("nodeSelector: {{eks.amazonaws.com/nodegroup: main}}, {}", cpus(3));
    let two_pools = Cluster::of("ab", "1", &in_pool("main"))
        .with_nodes("c", "1", &in_pool("batch"))
        .guarding("web", "aabb", &pinned);
    assert_unplaced(
        autoscaled(&two_pools, &[group("eks-main-1", 2, 2), group("eks-batch-1", 1, 9)]),
        ERROR,
    );
    assert_unplaced(
        autoscaled(&two_pools, &[group("eks-main-1", 2, 3), group("eks-batch-1", 1, 1)]),
        EXCUSED,
    );
}

#[test]
fn preemption_excuses_only_a_pod_that_others_are_in_the_way_of() {
    let important = format!("priority: 1, {}", spread("zone", ""));
    let cluster = Cluster::three().guarding("web", "aabbcc", &important).running("low", "abc", "");
    assert_unplaced(cluster.report(""), ERROR);
}

#[test]
fn an_autoscaler_that_has_backed_off_or_stopped_or_ignores_the_pod_excuses_nothing() {
    let full = |spec: &str| Cluster::three().guarding("web", "aabbcc", spec);
    let failing = AutoscalerGroup { is_backed_off: true, ..group("asg", 3, 4) };
    assert_unplaced(autoscaled(&full(&cpus(3)), &[failing]), ERROR);
    let expendable = full(&format!("priority: -11, {}", cpus(3)));
    assert_unplaced(autoscaled(&expendable, &[group("asg", 3, 4)]), ERROR);

    let stopped = NodeTools {
        has_autoscaler: true,
        autoscaler_seen_at: "2020-01-01T00:00:00Z".parse().ok(),
        ..NodeTools::default()
    };
    let snapshot = observing(full(&cpus(3)).snapshot(), stopped);
    assert_unplaced(Judge::new(&settings("")).audit(&snapshot), ERROR);
}

#[test]
fn a_small_cluster_with_pod_affinity_is_played_more_often() {
    let cluster = left_to_chance().running("near", "a", &pod_terms("podAffinity", "zone", "web"));
    let finding = unplaced(cluster.report("")).remove(0);
    assert_eq!(finding.doubt.unwrap().plays.unwrap().total, 128);
}
