use serde_json::{Value, json};

use super::*;
use crate::k8s::{
    placement::{HOSTNAME, NodeSelector, Taint},
    quantity::Quantity,
};

fn spec(json: Value) -> ArcIntern<PodTemplate> {
    serde_json::from_str::<PodSpec<'_>>(&json.to_string()).unwrap().into_template()
}

#[test]
fn a_pod_is_charged_for_the_most_that_runs_at_once() {
    let asks = |cpu: &str| json!({"resources": {"requests": {"cpu": cpu}}});
    let sidecar = json!({"restartPolicy": "Always", "resources": {"requests": {"cpu": "1"}}});
    for (json, cpu) in [
        (json!({"containers": [asks("1"), asks("2")]}), "3"),
        (json!({"containers": [asks("1")], "initContainers": [asks("4"), asks("2")]}), "4"),
        (json!({"containers": [asks("1")], "initContainers": [sidecar, asks("4")]}), "5"),
        (json!({"containers": [asks("1")], "initContainers": [asks("4"), sidecar]}), "4"),
        (json!({"containers": [asks("4")], "initContainers": [sidecar]}), "5"),
        (json!({"containers": [asks("1")], "overhead": {"cpu": "250m"}}), "1250m"),
        (json!({"containers": [asks("1")], "resources": {"requests": {"cpu": 8}}}), "8"),
    ] {
        let footprint = spec(json.clone()).footprint.clone();
        assert_eq!(footprint.of("cpu").to_string(), cpu, "{json}");
        assert_eq!(footprint.of("limits.cpu"), Quantity::ZERO);
        assert!(!footprint.is_best_effort);
    }
}

#[test]
fn a_pod_is_tied_only_if_every_term_names_the_same_node() {
    let term = |key: &str, nodes: &[&str]| {
        json!({
            "matchExpressions": [{"key": key, "operator": "In", "values": nodes}],
        })
    };
    for (terms, node) in [
        (json!([term(HOSTNAME, &["a"])]), Some("a")),
        (json!([term("topology.topolvm.io/node", &["a"])]), Some("a")),
        (json!([term(HOSTNAME, &["a", "b"])]), None),
        (json!([term(HOSTNAME, &["a"]), term(HOSTNAME, &["b"])]), None),
        (json!([term("topology.kubernetes.io/zone", &["a"])]), None),
        (json!([term("node-role.kubernetes.io/node", &[""])]), None),
        (json!([]), None),
    ] {
        let selector: NodeSelector =
            serde_json::from_value(json!({"nodeSelectorTerms": terms})).unwrap();
        assert_eq!(selector.only_node(), node, "{terms}");
    }
}

#[test]
fn a_pods_affinity_names_a_node_only_by_its_hostname() {
    for (key, node) in [(HOSTNAME, Some("a")), ("example.com/node", None)] {
        let term = json!({"matchExpressions": [{"key": key, "operator": "In", "values": ["a"]}]});
        let required = json!({"nodeSelectorTerms": [term]});
        let affinity = json!({"requiredDuringSchedulingIgnoredDuringExecution": required});
        assert_eq!(
            spec(json!({"affinity": {"nodeAffinity": affinity}})).placement.only_node(),
            node
        );
    }
}

#[test]
fn only_a_toleration_of_the_cordon_counts() {
    for (toleration, tolerates) in [
        (json!({"operator": "Exists"}), true),
        (json!({"operator": "Exists", "effect": "NoSchedule"}), true),
        (json!({"key": "node.kubernetes.io/unschedulable"}), true),
        (json!({"key": "node.kubernetes.io/unschedulable", "value": "x"}), false),
        (json!({"operator": "Exists", "effect": "NoExecute"}), false),
        (json!({"key": "CriticalAddonsOnly", "operator": "Exists"}), false),
    ] {
        let spec = spec(json!({"tolerations": [toleration]}));
        assert_eq!(spec.placement.tolerates(&Taint::CORDON), tolerates, "{toleration}");
    }
}

#[test]
fn cni_directories_are_found_under_any_prefix() {
    for path in [
        "/etc/cni/net.d",
        "/opt/cni/bin/",
        "/etc/cni",
        "/var/lib/rancher/k3s/agent/etc/cni/net.d",
        "/etc/kubernetes/cni/net.d",
        "/var/lib/cni/bin",
    ] {
        assert!(is_cni_directory(path), "{path}");
    }
    for path in ["/", "/etc", "/var/log/calico/cni", "/etc/cnight", "/opt/bin"] {
        assert!(!is_cni_directory(path), "{path}");
    }
}

#[test]
fn an_admitted_pod_shares_the_template_of_its_controller() {
    let container = json!({"volumeMounts": [{"name": "kube-api-access-x7k2p"}]});
    let token = json!({"sources": [{"configMap": {"name": "kube-root-ca.crt"}}]});
    let admitted = spec(json!({
        "containers": [container],
        "priority": 0,
        "volumes": [{"name": "kube-api-access-x7k2p", "projected": token}],
        "tolerations": [
            {"key": "node.kubernetes.io/not-ready", "operator": "Exists", "effect": "NoExecute"},
            {"key": "node.kubernetes.io/unreachable", "operator": "Exists", "effect": "NoExecute"},
        ],
    }));
    assert_eq!(admitted, spec(json!({"containers": [{}]})));
}
