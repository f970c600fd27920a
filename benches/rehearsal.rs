//! `audit --rehearse` of many workloads.

use std::time::Instant;

use serde_json::json;

use crate::harness::{
    cluster::Cluster,
    nodes::Nodes,
    objects::{budget, namespace, workload},
};

const NAMESPACES: usize = 100;
const WORKLOADS_EACH: usize = 20;

pub fn many_workloads() {
    let workloads = NAMESPACES * WORKLOADS_EACH;
    println!("\nRehearsal of {workloads} Deployments, each with a budget");
    let cluster = Nodes::cluster();
    let nodes = Nodes::start(&cluster);
    nodes.add("node", json!({}));
    for space in (0..NAMESPACES).map(|index| format!("team-{index}")) {
        cluster.create(&namespace(&space)).ok();
        for name in (0..WORKLOADS_EACH).map(|index| format!("{space}/service-{index}")) {
            cluster.create(&workload("Deployment", &name, json!({"replicas": 1}))).ok();
            cluster.create(&budget(&name, json!({"maxUnavailable": 1}))).ok();
        }
        nodes.wait_for_running(&space, WORKLOADS_EACH);
    }
    let seconds = |args: &[&str]| {
        let started = Instant::now();
        cluster.upgate(args, "").findings();
        started.elapsed().as_secs_f64()
    };
    println!("  audit: {:.1} s", seconds(&["audit", "-o", "json"]));
    let before = dry_runs(&cluster);
    let rehearsal = seconds(&["audit", "--rehearse", "-o", "json"]);
    let sent = dry_runs(&cluster) - before;
    assert!(sent >= 2.0 * workloads as f64, "only {sent} dry runs reached the server");
    println!("  audit --rehearse: {rehearsal:.1} s, with {sent} dry runs");
}

fn dry_runs(cluster: &Cluster) -> f64 {
    let metrics = cluster.get("/metrics").ok().body;
    let is_counted = |line: &&str| {
        line.starts_with("apiserver_request_total{") && line.contains("dry_run=\"All\"")
    };
    let count = |line: &str| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap();
    metrics.lines().filter(is_counted).map(count).sum()
}
