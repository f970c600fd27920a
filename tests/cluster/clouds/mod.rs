//! Settings from a cloud's own program, from the kubeconfig to the report.

mod moto;
mod replayed;

use serde_json::{Value, json};

use crate::harness::{cluster::Cluster, objects::object};

fn add_node(cluster: &Cluster, name: &str, labels: Value, spec: Value) {
    let status = json!({
        "nodeInfo": {"kubeletVersion": "v1.34.0"},
        "conditions": [{"type": "Ready", "status": "True"}],
    });
    let fields = json!({"metadata": {"labels": labels}, "spec": spec, "status": status});
    cluster.create(&object("v1", "Node", name, fields)).ok();
}

/// What the report says under `unchecked` of a cloud's program.
fn cloud_gaps(report: &Value) -> Vec<&str> {
    let reasons = report["unchecked"].as_array().unwrap().iter();
    let reasons = reasons.map(|entry| entry["reason"].as_str().unwrap());
    let signs = ["`aws ", "`gcloud ", "`az ", "drop --skip-cloud"];
    reasons.filter(|reason| signs.iter().any(|sign| reason.starts_with(sign))).collect()
}

#[track_caller]
fn roll_of<'a>(report: &'a Value, pool: &str) -> &'a Value {
    let mut rolls = report["rollout"].as_array().unwrap().iter();
    rolls.find(|roll| roll["pool"] == pool).unwrap_or_else(|| panic!("{report:#}"))
}
