//! What a replacement lacks, or is made from, as the real API server and controllers have it.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::case::bound_volume;
use crate::harness::{
    cluster::Cluster,
    nodes::Nodes,
    objects::{merged, object, workload},
    wait_until,
};

fn subjects(findings: &[Value], rule: &str) -> Vec<String> {
    let of_rule = findings.iter().filter(|it| it["rule"] == rule);
    let words = |it: &Value| {
        [&it["severity"], &it["object"]["name"]].map(|it| it.as_str().unwrap().to_owned())
    };
    of_rule.map(|it| words(it).join(" ")).collect()
}

fn images(cluster: &Cluster, app: &str) -> String {
    let flags = [format!("-l=app={app}"), "-o=jsonpath={..spec.containers[0].image}".into()];
    cluster.kubectl(&["get", "pods", &flags[0], &flags[1]], "").ok().stdout
}

#[test]
fn what_a_replacement_lacks_is_found_and_no_longer_once_it_is_restored() {
    let cluster = Nodes::cluster();
    let nodes = Nodes::start(&cluster);
    nodes.add("old", json!({}));
    let running = |kind, name: &str, container: Value, more: Value| {
        let container = merged(json!({"name": "main", "image": "first"}), &container);
        let spec = merged(json!({"template": {"spec": {"containers": [container]}}}), &more);
        workload(kind, &format!("default/{name}"), spec)
    };
    let secret = object("v1", "Secret", "default/key", json!({"stringData": {"a": "b"}}));
    let settings =
        |key: &str| object("v1", "ConfigMap", "default/settings", json!({"data": {key: "b"}}));
    let env = json!({
        "envFrom": [{"secretRef": {"name": "key"}},
            {"secretRef": {"name": "other", "optional": true}}],
        "env": [{"name": "A",
            "valueFrom": {"configMapKeyRef": {"name": "settings", "key": "wanted"}}}],
    });
    let volumes = json!([{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]);
    let [volume, claim] = bound_volume("default", "data", json!({}));
    let claim = merged(claim, &json!({"metadata": {"finalizers": ["example.com/in-use"]}}));
    let manual = running(
        "StatefulSet",
        "manual",
        json!({}),
        json!({"updateStrategy": {"type": "OnDelete"}}),
    );
    let paused = running("Deployment", "paused", json!({}), json!({}));
    let once = json!({"backoffLimit": 0, "template": {"spec": {"restartPolicy": "Never"}}});
    let job = merged(
        running("Job", "once", json!({}), once),
        &json!({"apiVersion": "batch/v1", "spec": {"selector": null}}),
    );
    let scratch = json!({"template": {"spec": {"volumes": [{"name": "scratch", "emptyDir": {}}]}}});
    cluster.put_all([&volume, &claim, &manual, &paused, &job, &settings("other")]);
    cluster.put_all(&[
        running("Deployment", "web", env, scratch),
        running("Deployment", "db", json!({}), json!({"template": {"spec": {"volumes": volumes}}})),
    ]);
    nodes.wait_for_running("default", 5);
    nodes.add("new", json!({}));
    cluster.begin_deleting(&claim).ok();
    cluster.patch(&paused, "", &json!({"spec": {"paused": true}})).ok();
    for edited in [&manual, &paused] {
        let containers = json!([{"name": "main", "image": "second"}]);
        cluster
            .patch(edited, "", &json!({"spec": {"template": {"spec": {"containers": containers}}}}))
            .ok();
    }
    wait_until("the StatefulSet has a new revision", || {
        cluster.read(&manual).json()["status"]["observedGeneration"] == 2
    });

    let findings = cluster.audit().findings();
    assert_eq!(
        BTreeSet::from_iter(subjects(&findings, "pod-cannot-start")),
        ["error data", "error key", "error settings", "warning manual"].map(String::from).into()
    );
    assert_eq!(
        BTreeSet::from_iter(subjects(&findings, "pod-blocks-drain")),
        ["warning emptyDir", "warning once"].map(String::from).into()
    );
    let unread = cluster.upgate(&["audit", "--skip-helm-releases", "-o", "json"], "");
    assert_eq!(subjects(&unread.findings(), "pod-cannot-start"), ["error data", "warning manual"]);
    assert!(
        unread.json()["unchecked"].to_string().contains("Secrets and ConfigMaps that pods need")
    );

    cluster.kubectl(&["drain", "old"], "").fails_with("--delete-emptydir-data");
    cluster.kubectl(&["drain", "old", "--delete-emptydir-data"], "").ok();
    wait_until("the claim's pod has no node, and the Job has failed", || {
        nodes.pods_in("default").iter().any(|it| it.app == "db" && it.is_unschedulable)
            && cluster.condition(&job, "Failed") == "True"
    });
    nodes.wait_for_running("default", 3);
    assert_eq!([images(&cluster, "manual"), images(&cluster, "paused")], ["second", "first"]);

    cluster.patch(&claim, "", &json!({"metadata": {"finalizers": null}})).ok();
    cluster.put_all([&claim, &secret, &settings("wanted")]);
    nodes.wait_for_running("default", 4);
    assert_eq!(subjects(&cluster.audit().findings(), "pod-cannot-start"), [""; 0]);
}
