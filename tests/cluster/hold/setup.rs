//! A gate that holds, an error for it to hold on, and the tools' CRDs.

use std::{fs, io};

use flate2::read::GzDecoder;
use serde_json::{Value, json};

use crate::{
    chart::render,
    harness::{
        client::{Answer, collection},
        cluster::Cluster,
        corpus,
        gate::{Gate, PodSpec},
        objects::{self, merged},
        wait_for, wait_until,
    },
};

pub const HELD: &str = "upgrade-held";
pub const ERROR: &str = "pdb-blocks-drain";
/// The tests' clusters run this, and upgrade to 1.34.
pub const RUNNING: &str = "1.33";
/// As on OpenShift.
pub const STRICT_OWNERS: &str = "--enable-admission-plugins=OwnerReferencesPermissionEnforcement";

/// Installs the chart with these values.
pub fn install(cluster: &Cluster, values: &Value) -> PodSpec {
    let values = merged(json!({"createNamespace": true, "hold": "deny"}), values);
    let chart = render(&["-f", &cluster.write("values.yaml", &values.to_string())]).ok().stdout;
    cluster.kubectl(&["apply", "-f", "-"], &chart).ok();
    PodSpec::read(cluster)
}

pub fn run(cluster: &Cluster, values: &Value) -> Gate {
    Gate::run(cluster, &install(cluster, values), 1)
}

/// A budget that no drain gets past.
pub fn block_drains(cluster: &Cluster) {
    cluster.put(&objects::workload("Deployment", "default/shop", json!({"replicas": 2}))).ok();
    cluster.put(&budget(0)).ok();
}

pub fn budget(max_unavailable: u8) -> Value {
    objects::budget("default/shop", json!({"maxUnavailable": max_unavailable}))
}

/// On a busy machine an audit outlasts a review, and the first denials have no verdict.
#[track_caller]
pub fn wait_until_held(mut write: impl FnMut() -> Answer) -> String {
    wait_for("the upgrade is held by its error", || {
        Some(write())
            .filter(|it| it.is_denied_by(HELD) && it.body.contains(ERROR))
            .map(|it| it.denied_by(HELD))
    })
}

#[track_caller]
pub fn wait_until_passed(mut write: impl FnMut() -> Answer) {
    let warning =
        wait_for("the upgrade passes", || Some(write()).filter(Answer::is_ok)).warnings.concat();
    assert!(warning.contains("has no errors") && warning.contains("rehearsal"), "{warning}");
}

/// Runs the command that a denial gives for the details, and then the fix that it prints.
pub fn mend(cluster: &Cluster, denial: &str) {
    let command = denial.split('`').nth(1).unwrap().strip_prefix("upgate ").unwrap();
    let audit = cluster.upgate(&Vec::from_iter(command.split(' ')), "");
    cluster.run_fix(audit.stdout.split_once("fix: ").unwrap().1);
}

#[derive(Clone, Copy)]
pub enum Crds {
    /// Schemaless stand-ins.
    Small,
    /// The projects' own, from the folder `triggers` beside the corpus.
    Real,
}

impl Crds {
    /// `name` is `RESOURCE.GROUP`, and `like` an object of it.
    pub fn establish(self, cluster: &Cluster, name: &str, like: &Value) {
        cluster.establish(&match self {
            Self::Small => small_crd(name, like),
            Self::Real => real_crd(name),
        });
        wait_until("the resource is served", || cluster.get(&collection(like)).is_ok());
    }
}

fn small_crd(name: &str, like: &Value) -> Value {
    let schema = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    let scope = if like["metadata"]["namespace"].is_null() { "Cluster" } else { "Namespaced" };
    let version = json!({
        "name": like["apiVersion"].as_str().unwrap().rsplit('/').next(),
        "served": true,
        "storage": true,
        "schema": {"openAPIV3Schema": schema},
        "subresources": {"status": {}},
    });
    let (plural, group) = name.split_once('.').unwrap();
    let names = json!({"plural": plural, "kind": like["kind"]});
    let spec = json!({"group": group, "scope": scope, "names": names, "versions": [version]});
    objects::object(
        "apiextensions.k8s.io/v1",
        "CustomResourceDefinition",
        name,
        json!({"spec": spec}),
    )
}

fn real_crd(name: &str) -> Value {
    let folder = corpus::folder().expect("UPGATE_CORPUS names the corpus").join("../triggers");
    let file = fs::File::open(folder.join(format!("{name}.yaml.gz"))).unwrap();
    objects::parse(&io::read_to_string(GzDecoder::new(file)).unwrap()).remove(0)
}
