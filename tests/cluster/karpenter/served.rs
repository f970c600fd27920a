//! Karpenter's and OpenShift's objects on a real API server, without their controllers.

use serde_json::{Value, json};

use super::case::DO_NOT_DISRUPT;
use crate::harness::{
    cluster::Cluster,
    fleet, gate,
    objects::{merged, object},
    wait_for, wait_until,
};

/// Serves the object's kind without a schema, and creates the object.
fn create_custom(cluster: &Cluster, custom: &Value) {
    let (group, version) = custom["apiVersion"].as_str().unwrap().split_once('/').unwrap();
    let kind = custom["kind"].as_str().unwrap();
    let plural = kind.to_lowercase() + if kind.ends_with('s') { "es" } else { "s" };
    let schema = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    let schema = json!({"openAPIV3Schema": schema});
    let spec = json!({
        "group": group, "scope": "Cluster", "names": {"kind": kind, "plural": plural},
        "versions": [
            {"name": version, "served": true, "storage": true, "schema": schema},
        ],
    });
    let name = format!("{plural}.{group}");
    let crd =
        object("apiextensions.k8s.io/v1", "CustomResourceDefinition", &name, json!({"spec": spec}));
    cluster.establish(&crd);
    wait_until("the kind is served", || cluster.create(custom).is_ok());
}

/// Ready, and a release behind.
fn node(name: &str, metadata: Value) -> Value {
    let status = json!({
        "conditions": [{"type": "Ready", "status": "True"}],
        "nodeInfo": {"kubeletVersion": "v1.33.0", "containerRuntimeVersion": "containerd://2.1.0"},
    });
    object("v1", "Node", name, json!({"metadata": metadata, "status": status}))
}

fn add_karpenter(cluster: &Cluster) {
    let class = json!({"group": "karpenter.k8s.aws", "kind": "EC2NodeClass", "name": "main"});
    let pool = json!({"spec": {"template": {"spec": {"nodeClassRef": class}}}});
    create_custom(cluster, &object("karpenter.sh/v1", "NodePool", "main", pool));
    let image = json!({"spec": {"amiSelectorTerms": [{"alias": "al2023@latest"}]}});
    create_custom(cluster, &object("karpenter.k8s.aws/v1", "EC2NodeClass", "main", image));
    create_custom(cluster, &object("eks.amazonaws.com/v1", "NodeClass", "main", json!({})));
    create_custom(
        cluster,
        &object("karpenter.azure.com/v1beta1", "AKSNodeClass", "main", json!({})),
    );

    let now = jiff::Timestamp::now().strftime("%FT%TZ").to_string();
    let drifted = json!({"type": "Drifted", "status": "True", "lastTransitionTime": now});
    let claim = json!({
        "spec": {"expireAfter": "Never"},
        "status": {"nodeName": "a", "conditions": [drifted]},
    });
    create_custom(cluster, &object("karpenter.sh/v1", "NodeClaim", "main-1", claim));
    cluster.create(&node("a", json!({"labels": {"karpenter.sh/nodepool": "main"}}))).ok();
    let event = json!({
        "involvedObject": {"apiVersion": "v1", "kind": "Node", "name": "a"},
        "reason": "DisruptionBlocked", "type": "Normal", "lastTimestamp": now,
        "message": format!("Disruption is blocked through the {DO_NOT_DISRUPT:?} annotation"),
    });
    cluster.create(&object("v1", "Event", "default/blocked", event)).ok();
}

fn add_openshift(cluster: &Cluster) {
    let spec =
        json!({"spec": {"paused": true, "nodeSelector": {"matchLabels": {"role": "worker"}}}});
    let api_version = "machineconfiguration.openshift.io/v1";
    create_custom(cluster, &object(api_version, "MachineConfigPool", "worker", spec));
    let failing = json!({"status": {"conditions": [{"type": "Degraded", "status": "True"}]}});
    create_custom(cluster, &object("config.openshift.io/v1", "ClusterOperator", "etcd", failing));
    cluster.create(&node("b", json!({"labels": {"role": "worker"}}))).ok();
}

fn held_objects(findings: &[Value]) -> Vec<&str> {
    let held = findings.iter().filter(|finding| finding["rule"] == "pool-will-not-roll");
    held.map(|finding| finding["object"]["kind"].as_str().unwrap()).collect()
}

#[test]
fn the_auditor_and_the_gate_read_the_pools_and_status_follows_them() {
    let cluster = Cluster::start();
    add_karpenter(&cluster);
    let auditor = gate::auditors_kubeconfig(&cluster);
    let audit_as_auditor =
        || cluster.upgate(&["audit", "--kubeconfig", &auditor, "-o", "json"], "");

    let url = cluster.url();
    let kubeconfig = fleet::kubeconfig(&[("eu", &cluster, &url), ("us", &cluster, &url)]);
    let moving = cluster.upgate(&["status", "--kubeconfig", &kubeconfig, "--contexts=*"], "").ok();
    assert!(moving.stdout.contains("Upgrading: 0 of 2 clusters done"), "{}", moving.stdout);

    let watch = ["--kubeconfig", &kubeconfig, "--contexts=*"];
    let mut watch = cluster.watch(&watch);
    wait_until("it follows both", || watch.log().contains("us: main: 0 of 1 upgraded"));
    let marked = json!({"metadata": {"annotations": {DO_NOT_DISRUPT: "true"}}});
    cluster.patch(&node("a", json!({})), "", &marked).ok();
    add_openshift(&cluster);
    let gate = gate::Gate::install(&cluster);
    assert_eq!(watch.exit_code(), 1, "{}", watch.log());
    for words in ["It says: \"Disruption is blocked", "Stalled: 0 of 2 clusters done"] {
        assert!(watch.log().contains(words), "{}", watch.log());
    }

    let held = ["ClusterOperator", "MachineConfigPool", "NodePool"];
    let audit = audit_as_auditor();
    let findings = audit.findings();
    assert_eq!((audit.code, &audit.json()["skipped"]), (1, &json!([])));
    assert_eq!(
        Vec::from_iter(std::collections::BTreeSet::from_iter(held_objects(&findings))),
        held
    );
    let report = gate.first().wait_for_first_report();
    assert_eq!(held_objects(report["findings"].as_array().unwrap()), held_objects(&findings));

    // The role of an earlier release leaves a gap, and never a clean result.
    let role = object("rbac.authorization.k8s.io/v1", "ClusterRole", "upgate-auditor", json!({}));
    let mut rules = cluster.read(&role).json()["rules"].as_array().unwrap().clone();
    rules.retain(|rule| rule["apiGroups"] != json!(["karpenter.sh"]));
    cluster.put(&merged(role, &json!({"rules": rules}))).ok();
    let skipped =
        wait_for("the rule is skipped", || audit_as_auditor().json()["skipped"].get(0).cloned());
    assert!(skipped["reason"].as_str().unwrap().contains("nodepools"), "{skipped}");
}
