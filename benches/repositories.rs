//! How the time of `check` grows with a repository's deployers, and with the fixes in one file.

use std::{
    fs,
    process::{Command, Stdio},
};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{
    harness::{
        objects::{budget, object, stream, workload},
        process::upgate_binary,
    },
    timing::{median_seconds, print_growth},
};

const RUNS: usize = 3;
const FEW: usize = 250;
const FEW_FIXES: usize = 1000;

pub fn growth() {
    println!("\nupgate check, ten times the installs, median of {RUNS} runs");
    for (what, deployers) in [
        ("Applications", applications as fn(usize) -> Vec<Value>),
        ("Applications of one ApplicationSet", application_set),
        ("Flux Kustomizations", flux_kustomizations),
    ] {
        print_growth(what, FEW, |count| seconds_for(&repository(count, deployers), "text"));
    }
    print_growth("Fixes in one file, with -o diff", FEW_FIXES, |count| {
        seconds_for(&repository_of_one_file(count), "diff")
    });
}

fn seconds_for(repository: &TempDir, format: &str) -> f64 {
    median_seconds(RUNS, || {
        let mut check = Command::new(upgate_binary());
        check.args(["check", ".", "--fail-on=never", "-o", format]).current_dir(repository);
        assert!(check.stdout(Stdio::null()).status().unwrap().success());
    })
}

/// Each folder has plain files, so all the time is upgate's own. Each has a finding too.
fn repository(count: usize, deployers: fn(usize) -> Vec<Value>) -> TempDir {
    let repository = TempDir::new().unwrap();
    let write = |name: String, objects: &[Value]| {
        let path = repository.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, stream(objects)).unwrap();
    };
    for index in 0..count {
        let name = format!("app-{index}");
        write(format!("apps/{name}/all.yaml"), &with_blocking_budget(&name));
    }
    for (index, deployer) in deployers(count).into_iter().enumerate() {
        write(format!("clusters/live/{index}.yaml"), &[deployer]);
    }
    repository
}

fn repository_of_one_file(count: usize) -> TempDir {
    let repository = TempDir::new().unwrap();
    let objects = (0..count).flat_map(|index| with_blocking_budget(&format!("shop/app-{index}")));
    fs::write(repository.path().join("all.yaml"), stream(&Vec::from_iter(objects))).unwrap();
    repository
}

fn with_blocking_budget(name: &str) -> [Value; 2] {
    [workload("Deployment", name, json!({"replicas": 3})), budget(name, json!({"minAvailable": 3}))]
}

fn application(name: &str) -> Value {
    let source = json!({"path": format!("apps/{name}")});
    let spec = json!({"source": source, "destination": {"namespace": name}});
    object("argoproj.io/v1alpha1", "Application", name, json!({"spec": spec}))
}

fn applications(count: usize) -> Vec<Value> {
    (0..count).map(|index| application(&format!("app-{index}"))).collect()
}

fn application_set(_count: usize) -> Vec<Value> {
    let generator = json!({"git": {"directories": [{"path": "apps/*"}]}});
    let spec = json!({"generators": [generator], "template": application("{{path.basename}}")});
    vec![object("argoproj.io/v1alpha1", "ApplicationSet", "apps", json!({"spec": spec}))]
}

fn flux_kustomizations(count: usize) -> Vec<Value> {
    let kustomization = |index: usize| {
        let source = json!({"kind": "GitRepository", "name": "flux-system"});
        let spec = json!({"spec": {"path": format!("apps/app-{index}"), "sourceRef": source}});
        object("kustomize.toolkit.fluxcd.io/v1", "Kustomization", &format!("app-{index}"), spec)
    };
    (0..count).map(kustomization).collect()
}
