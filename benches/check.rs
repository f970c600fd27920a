//! `check` on the whole corpus and on ten times that, and how its time grows with the objects.

use std::{
    io::Write,
    process::{Command, Stdio},
};

use serde_json::{Value, json};
use tempfile::NamedTempFile;

use crate::{
    harness::{
        corpus,
        objects::{self, budget, crd, merged, service, webhook, webhooks, workload},
        process::upgate_binary,
    },
    timing::{Usage, median_seconds, print_growth},
};

const RUNS: usize = 5;

pub fn scale(crds: &[Value]) {
    real_files(crds);
    growth();
}

fn file_of(text: &str) -> NamedTempFile {
    let mut file = NamedTempFile::new().unwrap();
    file.write_all(text.as_bytes()).unwrap();
    file
}

fn check(file: &NamedTempFile) -> Command {
    let mut check = Command::new(upgate_binary());
    check.args(["check", "--fail-on=never"]).arg(file.path()).stdout(Stdio::null());
    check
}

fn real_files(crds: &[Value]) {
    println!("\nupgate check, one file");
    let text: String = match corpus::folder() {
        Some(_) => corpus::names().iter().map(|name| corpus::text(name) + "\n---\n").collect(),
        None => objects::stream(crds).repeat(2),
    };
    for copies in [1, 10] {
        // Other groups in each copy, so that the number of distinct CRDs grows too.
        let renamed = |copy| {
            text.replace(".io", &format!(".i{copy}"))
                .replace(&format!("k8s.i{copy}"), "k8s.io")
                .replace(".test", &format!(".tes{copy}"))
        };
        let file = file_of(&(0..copies).map(renamed).collect::<String>());
        let Usage { seconds, peak_mib } = Usage::of(&mut check(&file));
        println!("  {} MB: {seconds:.2} s, {peak_mib:.1} MiB", copies * text.len() / 1_000_000);
    }
}

/// Each has no room, so the report grows too.
fn budget_and_workload(index: usize) -> Vec<Value> {
    let name = format!("shop/app-{index}");
    vec![workload("Deployment", &name, json!({})), budget(&name, json!({"minAvailable": 1}))]
}

fn crd_of_one_group(index: usize) -> Vec<Value> {
    vec![crd(&format!("thing{index}s.example.com"))]
}

fn pod_webhook_and_backend(index: usize) -> Vec<Value> {
    selective_pod_webhook(index, json!({}))
}

/// None covers a backend, so the search for a deadlock never ends early.
fn opt_in_pod_webhook(index: usize) -> Vec<Value> {
    selective_pod_webhook(index, json!({"matchLabels": {format!("hook-{index}"): "enabled"}}))
}

fn selective_pod_webhook(index: usize, namespaces: Value) -> Vec<Value> {
    let name = format!("hook-{index}");
    let backend = format!("{name}/webhook");
    let hook = merged(webhook(&name, "", &["pods"]), &json!({"namespaceSelector": namespaces}));
    vec![
        webhooks(&name, [hook]),
        service(&backend, "webhook"),
        workload("Deployment", &backend, json!({})),
    ]
}

fn growth() {
    println!("\nupgate check, ten times the objects, median of {RUNS} runs");
    let as_yaml: fn(&[Value]) -> String = |objects| objects::stream(objects);
    let minified = |items: &[Value]| json!({"kind": "List", "items": items}).to_string();
    for (what, few, make, write) in [
        ("budgets with workloads", 1000, budget_and_workload as fn(usize) -> _, as_yaml),
        ("CRDs of one group", 1000, crd_of_one_group, as_yaml),
        ("pod webhooks with backends", 20, pod_webhook_and_backend, as_yaml),
        ("opt-in pod webhooks with backends", 20, opt_in_pod_webhook, as_yaml),
        ("budgets with workloads, minified JSON", 1000, budget_and_workload, minified),
    ] {
        print_growth(what, few, |count| {
            let file = file_of(&write(&(0..count).flat_map(make).collect::<Vec<_>>()));
            median_seconds(RUNS, || assert!(check(&file).status().unwrap().success()))
        });
    }
}
