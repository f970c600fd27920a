//! `pod-blocks-drain`, and what a real drain does to such pods.

use serde_json::{Value, json};

use super::verdicts;
use crate::harness::{
    nodes::Nodes,
    objects::{allowing, merged, pod, workload},
    wait_until,
};

#[test]
fn pods_that_hinder_a_drain_are_warned_of() {
    let cluster = Nodes::cluster();
    let nodes = Nodes::start(&cluster);
    nodes.add("old", json!({}));
    let deployment = |name: &str, template: Value| {
        workload("Deployment", &format!("default/{name}"), json!({"template": template}))
    };
    let spec = |spec: Value| json!({"spec": spec});
    let on_old = || spec(json!({"nodeSelector": {"kubernetes.io/hostname": "old"}}));
    let marked = json!({"metadata": {"annotations": {"karpenter.sh/do-not-disrupt": "true"}}});
    let tolerant = || spec(json!({"tolerations": [{"operator": "Exists"}]}));
    cluster.put_all(&[
        pod("default/bare", json!({})),
        allowing(pod("default/excused", json!({})), "pod-blocks-drain"),
        deployment("marked", marked),
        deployment("slow", spec(json!({"terminationGracePeriodSeconds": 7200}))),
        deployment("unhurried", spec(json!({"terminationGracePeriodSeconds": 1000}))),
        deployment("tolerant", tolerant()),
        workload("DaemonSet", "default/agent", json!({"template": merged(tolerant(), &on_old())})),
    ]);
    nodes.wait_for_running("default", 7);

    let audit = cluster.audit();
    assert_eq!(
        verdicts(&audit.findings(), "pod-blocks-drain"),
        [
            "Deployment marked warning",
            "Deployment slow warning",
            "Deployment tolerant warning",
            "Pod bare warning",
        ]
    );
    assert_eq!(audit.json()["exempted"][0]["object"]["name"], "excused");

    cluster.kubectl(&["drain", "old", "--ignore-daemonsets"], "").fails_with("default/bare");
    let first = nodes.pods_in("default");
    let drain = ["drain", "old", "--pod-selector=app=tolerant", "--timeout=120s"];
    cluster.kubectl(&drain, "").ok();
    wait_until("the tolerant pod is back on the node", || {
        let mut new = nodes.pods_in("default");
        new.retain(|pod| first.iter().all(|old| old.name != pod.name));
        new.iter().any(|pod| pod.name.starts_with("tolerant") && pod.node == "old")
    });
}
