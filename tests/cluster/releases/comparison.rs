//! The same inputs for kubent and upgate, and the names of the objects that each reports. The
//! benchmark shares this file.

use std::{collections::BTreeSet, fs};

use serde_json::{Value, json};

use crate::harness::{
    cluster::Cluster,
    objects::{merged, object, workload},
    process::{Ran, run},
    repository, tools,
};

pub const RUNNING: &str = "1.31";
pub const TARGET: &str = "1.32";

/// One object for each built-in kind in each version that the running release or an earlier one
/// had,
/// and for those that only kubent lists.
pub fn every_kind() -> Vec<Value> {
    let table = fs::read_to_string(repository("src/knowledge/releases/builtin_kinds.txt")).unwrap();
    let rows = table.lines().filter(|line| !line.starts_with('#'));
    let rows = rows.map(|line| Vec::from_iter(line.split(' ')));
    // A stable kind would need a valid body, and neither tool has anything against one.
    let is_wanted = |row: &Vec<&str>| {
        row[3] <= RUNNING && (row[0].contains("alpha") || row[0].contains("beta"))
    };
    let others = [
        ("apps/v1beta1", "ReplicaSet"),
        ("snapshot.storage.k8s.io/v1beta1", "VolumeSnapshot"),
        ("snapshot.storage.k8s.io/v1beta1", "VolumeSnapshotClass"),
        ("snapshot.storage.k8s.io/v1beta1", "VolumeSnapshotContent"),
    ];
    let named = |(api_version, kind): (&str, &str)| {
        let name = format!("{kind}.{api_version}").replace('/', ".").to_lowercase();
        object(api_version, kind, &name, json!({}))
    };
    rows.filter(is_wanted).map(|row| (row[0], row[1])).chain(others).map(named).collect()
}

/// Helm releases, and Deployments that `kubectl apply` last wrote long ago. Every other one of
/// each is in a version that the target serves.
pub fn populate(cluster: &Cluster, releases: usize, deployments: usize) {
    for index in 0..releases {
        let version = ["v1beta3", "v1"][index % 2];
        let value = format!("--set=flowControl=flowcontrol.apiserver.k8s.io/{version}");
        let name = format!("release-{index}");
        cluster.helm(3, &["install", &name, "tests/charts/throttled", &value]).ok();
    }
    for index in 0..deployments {
        let live = workload("Deployment", &format!("default/applied-{index}"), json!({}));
        let version = ["extensions/v1beta1", "apps/v1"][index % 2];
        let applied = merged(live.clone(), &json!({"apiVersion": version})).to_string();
        let annotations = json!({"kubectl.kubernetes.io/last-applied-configuration": applied});
        cluster.create(&merged(live, &json!({"metadata": {"annotations": annotations}}))).ok();
    }
}

/// Of a file, or else of the cluster.
pub fn kubent(cluster: &Cluster, file: Option<&str>) -> BTreeSet<String> {
    let mut kubent = cluster.command(tools::kubent());
    kubent.args(["--output=json", &format!("--target-version={TARGET}.0")]);
    if let Some(file) = file {
        kubent.args(["--cluster=false", "--helm3=false", "--filename", file]);
    }
    let found = run(&mut kubent, "").ok().json();
    let names = found.as_array().into_iter().flatten().map(|entry| &entry["Name"]);
    names.map(|name| name.as_str().unwrap().into()).collect()
}

pub fn upgate(cluster: &Cluster, file: Option<&str>) -> BTreeSet<String> {
    let command = file.map_or(vec!["audit"], |file| vec!["check", file]);
    let args = [&command[..], &["--output=json", "--target-version", TARGET]].concat();
    objects_reported(&cluster.upgate(&args, ""))
}

/// One finding can be about many objects. That on a Helm revision or on the API server is only
/// about its related ones.
fn objects_reported(report: &Ran) -> BTreeSet<String> {
    let findings = report.findings().into_iter().filter(|finding| finding["rule"] == "removed-api");
    let objects = findings.flat_map(|finding| {
        let mut objects = finding["related"].as_array().cloned().unwrap_or_default();
        if !matches!(finding["object"]["kind"].as_str(), Some("Secret" | "Cluster")) {
            objects.push(finding["object"].clone());
        }
        objects
    });
    objects.map(|object| object["name"].as_str().unwrap().into()).collect()
}
