//! Clusters for the tests of these rules.

use serde_json::{Value, json};

use crate::{
    analysis::releases::components::PodFeatures,
    finding::report::Report,
    k8s::{
        node::{Node, Nodes},
        pod::Pod,
        version::KubeVersion,
    },
    snapshot::{Snapshot, pod_tally::PodTally},
};

pub fn node(name: &str, kubelet: &str) -> Node {
    let conditions = [json!({"type": "Ready", "status": "True"})];
    let status = json!({"nodeInfo": {"kubeletVersion": kubelet}, "conditions": conditions});
    Node::from_json(&json!({"metadata": {"name": name}, "status": status}).to_string()).unwrap()
}

/// The pod `kube-system/own` on the node `a`.
pub fn running(image: &str, args: &[&str]) -> Value {
    let container = json!({"name": image.split(':').next(), "image": image, "args": args});
    json!({
        "metadata": {"namespace": "kube-system", "name": "own"},
        "spec": {"nodeName": "a", "containers": [container]},
    })
}

/// `base` with more fields in its `metadata`, `spec` or `status`.
pub fn pod(mut base: Value, more: Value) -> Value {
    for (part, fields) in more.as_object().unwrap() {
        for (key, value) in fields.as_object().unwrap() {
            base[part][key] = value.clone();
        }
    }
    base
}

pub fn cluster(minor: u32, nodes: &[Node], pods: &[Value]) -> Snapshot {
    let mut snapshot = Snapshot::default();
    snapshot.release = Some(KubeVersion(minor));
    let mut features = PodFeatures::default();
    for json in pods.iter().map(Value::to_string) {
        features.add(&Pod::from_json(&json).unwrap(), &json, &snapshot);
    }
    snapshot.observe(features);
    let nodes = nodes.iter().map(|node| (node.id.name.to_string(), node.clone()));
    snapshot.observe(Nodes(nodes.collect()));
    snapshot
}

/// Each finding as `SEVERITY KIND NAME RELEASE`, sorted.
pub fn lines(report: &Report) -> Vec<String> {
    let lines = report.findings.iter().map(|finding| {
        let (severity, object) = (finding.severity.name(), &finding.object);
        let release = finding.release.map(|release| format!(" {release}")).unwrap_or_default();
        format!("{severity} {} {}{release}", object.kind.name(), object.name)
    });
    let mut lines: Vec<String> = lines.collect();
    lines.sort();
    lines
}
