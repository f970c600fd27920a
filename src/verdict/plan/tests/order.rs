//! Which steps a plan has, and in what order.

use super::*;

fn with_keda(version: &str) -> Snapshot {
    let image = with_image(&format!("kedacore/keda:{version}"));
    on_release(31, &Cluster::of("ab", "1", &node_on(31, "")).running("keda/keda", "ab", &image))
}

#[test]
fn an_add_on_goes_by_way_of_a_version_that_the_cluster_can_run_and_the_nodes_roll_once() {
    let report = plan_to(34, &with_keda("2.16.1"), "");
    assert_eq!(
        upgrades(&report),
        ["KEDA 2.18", "1.32", "1.33", "KEDA 2.19", "1.34", "workers 1.34"]
    );
    // The audit's advice is the plan's first step, which needs no fix besides.
    assert_eq!(report.addons[0].upgrade_to.as_deref(), Some("2.18"));
    let finding = report.findings.iter().find(|finding| finding.rule == "addon-unsupported");
    assert_eq!(steps(&report)[0].settles, [finding.unwrap().identity.clone()]);
}

#[test]
fn an_exempted_add_on_gets_no_step() {
    let config = "exemptions: [{rule: addon-unsupported, name: keda, reason: tested}]";
    assert_eq!(upgrades(&plan_to(32, &with_keda("2.16.1"), config)), ["1.32", "workers 1.32"]);
}

#[test]
fn where_no_version_spans_a_hop_or_reaches_it_the_step_says_so() {
    let config = "addons: [{name: KEDA, images: [kedacore/keda], \
                  ranges: {'2.16': 1.30-1.31, '2.17': 1.32-1.32}}]";
    let report = plan_to(33, &with_keda("2.16.1"), config);
    assert_eq!(upgrades(&report), ["1.32", "KEDA 2.17", "KEDA ?", "1.33", "workers 1.33"]);
    assert!(matches!(&steps(&report)[1].kind, StepKind::Addon(change) if !change.spans_hop));
}

#[test]
fn a_pool_that_lags_rolls_before_the_hop_that_would_leave_it_too_far_behind() {
    let report = plan_to(34, &on_release(31, &Cluster::of("ab", "1", &node_on(29, ""))), "");
    assert_eq!(upgrades(&report), ["1.32", "workers 1.32", "1.33", "1.34", "workers 1.34"]);
    let own = commands(&report).into_iter().filter(|command| command.starts_with("upgate "));
    assert_eq!(
        Vec::from_iter(own),
        [
            "upgate audit --target-version 1.32 --save before.json.gz",
            "upgate status --watch --target-version 1.32 --control-plane",
            "upgate status --watch --target-version 1.32 --pool workers",
            "upgate audit --target-version 1.33",
            "upgate status --watch --target-version 1.33 --control-plane",
            "upgate audit --target-version 1.34",
            "upgate status --watch --target-version 1.34 --control-plane",
            "upgate status --watch --target-version 1.34 --since before.json.gz",
        ]
    );
}

#[test]
fn a_cluster_on_its_target_has_only_what_is_left_to_do() {
    let cluster = |kubelet| on_release(34, &Cluster::of("ab", "1", &node_on(kubelet, "")));
    assert_eq!(upgrades(&plan_to(34, &cluster(33), "")), ["workers 1.34"]);
    assert!(steps(&plan_to(34, &cluster(34), "")).is_empty());
    assert!(steps(&plan_to(33, &cluster(34), "")).is_empty());
}
