use serde_json::Value;

use super::{Cluster, ago, assert_only, assert_rolls, node, object};
use crate::finding::Gravity::{Error, Risk};

const DEGRADED: &str = "status: {conditions: [{type: Degraded, status: 'True'}, \
                        {type: NodeDegraded, status: 'True', message: failed to drain node a}]}";

fn pool(role: &str, spec: &str) -> Value {
    let selector = format!("nodeSelector: {{matchLabels: {{node-role.kubernetes.io/{role}: ''}}}}");
    let spec = format!("spec: {{{selector}, {spec}}}");
    object("machineconfiguration.openshift.io/v1", "MachineConfigPool", role, &spec)
}

fn member(name: &str, role: &str, spec: &str) -> Value {
    let labels = format!(
        "node.openshift.io/os_id: rhcos, node-role.kubernetes.io/worker: '', \
         node-role.kubernetes.io/{role}: ''"
    );
    node(name, &format!("metadata: {{labels: {{{labels}}}}}, spec: {{{spec}}}"))
}

fn two_nodes() -> Cluster {
    Cluster::default().with([member("a", "infra", ""), member("b", "app", "")])
}

fn operator(name: &str, condition: &str, minutes: i64) -> Value {
    let condition =
        format!("{condition}, message: it broke, lastTransitionTime: '{}'", ago(minutes));
    let status = format!("spec: {{}}, status: {{conditions: [{{{condition}}}]}}");
    object("config.openshift.io/v1", "ClusterOperator", name, &status)
}

#[test]
fn a_paused_pool_holds_the_nodes_that_no_other_pool_claims() {
    let paused = two_nodes().with([pool("worker", "paused: true")]);
    assert_only(&paused.audit(), Error, "the 2 nodes of MachineConfigPool worker");
    let beside_infra = paused.with([pool("infra", "")]);
    assert_only(&beside_infra.audit(), Error, "the 1 node of");
    assert_rolls(&beside_infra.with([pool("app", "")]).audit());
}

#[test]
fn a_degraded_pool_is_one_finding_also_in_status() {
    let degraded = two_nodes()
        .with([
            pool("worker", ""),
            operator("machine-config", "type: Degraded, status: 'True'", 90),
        ])
        .change("MachineConfigPool", DEGRADED);
    assert_only(&degraded.audit(), Error, "failed to drain node a");
    assert_rolls(&degraded.status());
    let behind = degraded.change("Node", "status: {nodeInfo: {kubeletVersion: v1.33.0}}");
    assert_only(&behind.status(), Error, "failed to drain node a");
}

#[test]
fn cordoned_nodes_use_up_max_unavailable() {
    let cordoned =
        |spec| two_nodes().with([member("c", "app", "unschedulable: true"), pool("worker", spec)]);
    assert_only(&cordoned("").audit(), Risk, "Node c");
    assert_only(&cordoned("maxUnavailable: 66%").audit(), Risk, "Node c");
    assert_rolls(&cordoned("maxUnavailable: 2").audit());
    let updating = "status: {conditions: [{type: Updating, status: 'True'}]}";
    assert_rolls(&cordoned("").change("MachineConfigPool", updating).audit());
}

#[test]
fn an_operator_that_has_only_just_failed_is_a_risk() {
    let with_etcd = |condition, minutes| two_nodes().with([operator("etcd", condition, minutes)]);
    assert_only(&with_etcd("type: Degraded, status: 'True'", 31).audit(), Error, "it broke");
    assert_only(&with_etcd("type: Available, status: 'False'", 5).audit(), Risk, "etcd");
    assert_rolls(&with_etcd("type: Degraded, status: 'False'", 31).audit());
    assert_rolls(&with_etcd("type: Degraded, status: 'True'", 31).status());
}
