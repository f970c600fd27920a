//! Real `kubeadm upgrade`, kubelets and pods. These tests need root, and only `make oracle` runs
//! them.

mod gate;
mod generate;
mod kubelets;
mod oracle;
mod stalls;

use serde_json::{Value, json};

use crate::harness::{
    kubeadm::{Kubeadm, node::PAUSE},
    objects::{self, merged, object},
    wait_until,
};

/// A Deployment in `default` whose pods really run, under a budget that lets one go at a time.
fn deploy(cluster: &Kubeadm, name: &str, replicas: u32, pod: Value) {
    let base = json!({"containers": [{"name": "main", "image": PAUSE}]});
    let spec = json!({"replicas": replicas, "template": {"spec": merged(base, &pod)}});
    let name = format!("default/{name}");
    cluster.put(&objects::workload("Deployment", &name, spec)).ok();
    cluster.put(&objects::budget(&name, json!({"maxUnavailable": 1}))).ok();
}

fn wait_ready(cluster: &Kubeadm, name: &str) {
    let status = ["rollout", "status", "--timeout=5s", "deployment", name];
    wait_until("the Deployment is ready", || cluster.kubectl(&status, "").code == 0);
}

fn secret() -> Value {
    object("v1", "Secret", "default/password", json!({"stringData": {"KEY": "value"}}))
}

/// Two ready pods of `web` on the first worker, whose Secret is gone.
fn lose_a_secret(cluster: &Kubeadm) {
    cluster.put(&secret()).ok();
    let from = json!([{"secretRef": {"name": "password"}}]);
    let pod = json!({"containers": [{"name": "main", "image": PAUSE, "envFrom": from}]});
    cluster.kubectl(&["cordon", "worker-1"], "").ok();
    deploy(cluster, "web", 2, pod);
    wait_ready(cluster, "web");
    cluster.kubectl(&["uncordon", "worker-1"], "").ok();
    cluster.delete(&secret());
}

/// Edits a file of a kubelet's, and restarts it.
fn reconfigure(cluster: &Kubeadm, node: usize, file: &str, edit: &str) {
    cluster.nodes[node].run(&format!("sed -i '{edit}' /var/lib/kubelet/{file}")).ok();
    cluster.nodes[node].restart_kubelet();
}

/// The errors of a JSON report.
fn errors(report: &Value) -> Vec<Value> {
    let findings = report["findings"].as_array().into_iter().flatten();
    findings.filter(|finding| finding["severity"] == "error").cloned().collect()
}

/// What an audit that reads all it can says, if that is an error of `rule`.
fn error_of(cluster: &Kubeadm, rule: &str) -> Option<Value> {
    let audit = cluster.upgate(&["audit", "-o", "json", "--rehearse", "--read-kubelets"], "");
    let report = serde_json::from_str(&audit.stdout).ok()?;
    errors(&report).into_iter().find(|finding| finding["rule"] == rule)
}
