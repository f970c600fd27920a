//! An ApplicationSet's clusters, as a running Argo CD has them.

use std::fs;

use serde_json::json;

use crate::harness::{
    cluster::Cluster,
    objects::{object, stream, webhook, webhooks},
};

#[test]
fn the_cluster_generator_reads_the_clusters_secrets_and_shows_no_credential() {
    let cluster = Cluster::start();
    let folder = tempfile::tempdir().unwrap();
    let template = json!({
        "metadata": {"name": "guard-{{name}}"},
        "spec": {"source": {"path": "stages/{{metadata.labels.stage}}"}},
    });
    let generator = json!({"clusters": {"selector": {"matchLabels": {"guarded": "true"}}}});
    let spec = json!({"spec": {"generators": [generator], "template": template}});
    let set = object("argoproj.io/v1alpha1", "ApplicationSet", "default/guards", spec);
    let guard = webhooks("guard", [webhook("guard", "", &["nodes"])]);
    fs::create_dir_all(folder.path().join("stages/live")).unwrap();
    fs::write(folder.path().join("stages/live/guard.yaml"), stream(&[guard])).unwrap();
    fs::write(folder.path().join("set.yaml"), stream(&[set])).unwrap();
    let check = || {
        cluster.upgate(&["check", folder.path().to_str().unwrap(), "--cluster", "-o", "json"], "")
    };
    assert!(check().stdout.contains("the generators give no Application"));

    let labels =
        json!({"argocd.argoproj.io/secret-type": "cluster", "guarded": "true", "stage": "live"});
    let data = json!({"name": "eu", "server": "https://eu.test", "config": "private-7f3a"});
    let fields = json!({"metadata": {"labels": labels}, "stringData": data});
    let secret = object("v1", "Secret", "default/eu", fields);
    cluster.kubectl(&["apply", "-f", "-"], &stream(&[secret])).ok();
    let ran = check();
    let install = ran.findings()[0]["install"].clone();
    assert!(install.as_str().unwrap().ends_with("stages/live"), "{install}");
    assert!(!ran.stdout.contains("private-7f3a"));
}
