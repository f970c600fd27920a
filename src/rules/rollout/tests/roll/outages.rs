//! Workloads that go down for a while.

use serde_json::json;

use crate::{
    analysis::rollout::roll::testing::Cluster,
    finding::report::Verdict,
    k8s::identity::{Kind, ObjectRef},
    rules::rollout::workload_goes_down,
    snapshot::replacements::OperatorState,
    testing::{assert_reports, audit, observing},
};

/// The fix of the one finding, or nothing. Advice never spoils the verdict.
fn fix(cluster: Cluster, rollout: &str) -> String {
    let report = cluster.report(rollout);
    assert_eq!(report.verdict(), Verdict::Safe);
    report.findings.iter().map(|finding| finding.fix.to_string()).collect()
}

fn ready_after(seconds: u32) -> String {
    format!("containers: [{{readinessProbe: {{initialDelaySeconds: {seconds}}}}}]")
}

#[test]
fn workloads_that_others_depend_on_are_named_first() {
    let exposed = json!({"spec": {"type": "LoadBalancer", "selector": {"app": "ingress"}}});
    let bad = Cluster::three().running("app", "bb", "").running("ingress", "a", "").with(
        Kind::SERVICE,
        "in",
        exposed,
    );
    let good = Cluster::three().guarding("app", "bb", "").guarding("ingress", "ab", "").owning(
        Kind::JOB,
        "once",
        "a",
        "",
    );
    assert_reports(&workload_goes_down::RULE, &bad.report(""), &good.report(""));
}

#[test]
fn the_fix_fits_the_cause() {
    let one_replica = fix(Cluster::three().running("web", "a", ""), "");
    assert!(one_replica.starts_with("Give StatefulSet default/web a second replica"));

    let on_one_node = fix(Cluster::three().running("web", "aaa", ""), "");
    assert!(on_one_node.starts_with("All pods of") && !on_one_node.contains("second replica"));

    let no_other_node = fix(Cluster::of("a", "1", "").running("web", "a", ""), "");
    assert!(no_other_node.starts_with("Only one node") && !no_other_node.contains("replica"));

    let volume = json!({"spec": {"claimRef": {"namespace": "default", "name": "data"}}});
    let claim = "volumes: [{persistentVolumeClaim: {claimName: data}}]";
    let with_volume = Cluster::of("a", "1", "").running("db", "a", claim);
    assert!(fix(with_volume.with(Kind::VOLUME, "data", volume), "").starts_with("Only one node"));

    let wide = json!({"spec": {"maxUnavailable": 2, "selector": {"matchLabels": {"app": "web"}}}});
    let wide = fix(Cluster::three().running("web", "aa", "").with(Kind::PDB, "web", wide), "");
    assert!(wide.starts_with("The budget of"), "{wide}");
}

#[test]
fn slow_replicas_without_a_budget_all_go_before_one_is_back() {
    for rollout in ["strategy: replace", "strategy: in-place"] {
        let unguarded = |nodes, seconds| {
            fix(Cluster::three().running("web", nodes, &ready_after(seconds)), rollout)
        };
        assert!(unguarded("ab", 120).starts_with("Nothing makes the roll wait"), "{rollout}");
        assert_ne!(unguarded("abc", 120), "");
        assert_eq!(unguarded("abc", 90), "");
        assert_eq!(unguarded("ab", 10), "");
        assert_eq!(fix(Cluster::three().guarding("web", "ab", &ready_after(120)), rollout), "");
    }
    let slow = Cluster::three().running("web", "ab", &ready_after(120));
    assert_eq!(fix(slow, "strategy: none"), "");
}

fn image(name: &str) -> String {
    format!("containers: [{{image: '{name}'}}]")
}

#[test]
fn the_teams_own_workloads_come_before_add_ons_and_the_platforms_are_left_out() {
    let mut cluster = Cluster::three()
        .running("a-tls/issuer", "a", &image("mirror.example/cert-manager-controller"))
        .running("a-tls/webhook", "a", &image("mirror.example/cert-manager-webhook"))
        .running("a-tls/shop", "a", &image("mirror.example/shop"))
        .running("openshift-dns/operator", "a", &image("quay.io/openshift-release-dev/ocp"));
    let report = cluster.report("");
    let named = "while: StatefulSet a-tls/shop. The rest are in add-ons: cert-manager.";
    assert!(report.findings[0].message.ends_with(named), "{}", report.findings[0]);

    for nth in 0..14 {
        cluster = cluster.running(&format!("{}/w{nth}", ["b", "c"][nth / 13]), "b", "");
    }
    let finding = &cluster.report("").findings[0];
    assert!(finding.message.contains("and 3 more (2 in b, 1 in c). The rest"), "{finding}");
    assert_eq!(finding.related.len(), 17);
}

#[test]
fn a_virtual_machine_is_told_to_migrate_unless_it_does() {
    let kind = Kind::written("kubevirt.io/v1", "VirtualMachineInstance");
    let mut cluster = Cluster::three().owning(kind.clone(), "vm", "a", "");
    cluster.objects.retain(|(other, _)| *other != kind);
    let advice = fix(cluster.clone(), "");
    assert!(advice.contains("evictionStrategy: LiveMigrate") && !advice.contains("replica"));

    let migrating_machines = [ObjectRef::namespaced(kind, "default", "vm")].into();
    let state = OperatorState { migrating_machines, ..OperatorState::default() };
    assert!(audit(&observing(cluster.snapshot(), state)).findings.is_empty());
}

#[test]
fn only_a_teams_own_deployment_is_told_not_to_tolerate_the_cordon() {
    let is_told = |name: &str| {
        let spec = format!("tolerations: [{{operator: Exists}}], {}", image(name));
        let report = Cluster::three().owning(Kind::REPLICA_SET, "web", "ab", &spec).report("");
        report.findings.iter().any(|finding| finding.message.contains("tolerates the cordon"))
    };
    assert!(is_told("example/web") && !is_told("rancher/system-upgrade-controller"));
}
