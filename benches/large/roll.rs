//! What the simulated roll costs, and how fast the real scheduler places pods on the same cluster.

use std::{
    process::Stdio,
    thread,
    time::{Duration, Instant},
};

use serde_json::json;

use super::seed::{self, WORKLOADS};
use crate::{
    harness::{
        cluster::Cluster,
        objects::{merged, namespace, object},
        process::{Daemon, upgate_binary},
        tools,
    },
    timing::{Usage, median},
};

const THREE_HOPS_ON: &str = "1.37";
const PODS: usize = 1000;
const WITHOUT_THE_ROLL: &str = "rules: {pod-cannot-schedule: 'off', workload-goes-down: 'off'}";

/// The CPU time of judging a saved snapshot, less that of judging it without the roll.
pub fn cost(cluster: &Cluster) {
    let file = cluster.path("saved.json.gz").display().to_string();
    let report = cluster.upgate(&["audit", "--save", &file, "-o", "json"], "").json();
    assert!(!report["unchecked"].to_string().contains("scheduling"), "{}", report["unchecked"]);
    let [with, without] = ["", WITHOUT_THE_ROLL].map(|config| {
        let mut audit = cluster.command(upgate_binary());
        audit.args(["audit", "--fail-on=never", "--from", &file, "--config"]);
        audit.arg(cluster.write("config.yaml", config)).stdout(Stdio::null());
        median((0..3).map(|_| Usage::of(&mut audit).seconds))
    });
    let kilobytes = std::fs::metadata(&file).unwrap().len() / 1000;
    println!(
        "    audit --from, of {kilobytes} kB: {with:.2} s, of which the roll takes {:.2} s",
        with - without
    );
    cost_of_a_plan(cluster, &file);
}

/// From the saved file, since the time to read the cluster would hide the difference.
fn cost_of_a_plan(cluster: &Cluster, file: &str) {
    let time = |command: &str| {
        let mut upgate = cluster.command(upgate_binary());
        upgate.args([
            command,
            "--fail-on=never",
            "--target-version",
            THREE_HOPS_ON,
            "--from",
            file,
        ]);
        Usage::of(upgate.stdout(Stdio::null()))
    };
    let (audits, plans): (Vec<_>, Vec<_>) = (0..3).map(|_| (time("audit"), time("plan"))).unzip();
    let [audit, plan] = [&audits, &plans].map(|runs| median(runs.iter().map(|run| run.seconds)));
    println!(
        "    for three hops, audit --from takes {audit:.2} s and {:.0} MiB, and plan --from \
         {plan:.2} s and {:.0} MiB: {:.2} times as long",
        audits[0].peak_mib,
        plans[0].peak_mib,
        plan / audit
    );
}

pub fn real_scheduler(cluster: &Cluster) {
    cluster.put_all(&[namespace("new"), object("v1", "ServiceAccount", "new/default", json!({}))]);
    for at in 0..PODS {
        let template = seed::deployment("new", at % WORKLOADS)["spec"]["template"].take();
        cluster
            .create(&merged(object("v1", "Pod", &format!("new/p{at}"), json!({})), &template))
            .ok();
    }
    let mut command = cluster.command(tools::server("kube-scheduler", tools::NEWEST));
    command.arg("--kubeconfig").arg(cluster.path("admin.kubeconfig"));
    command.args([
        "--leader-elect=false",
        "--secure-port=0",
        "--kube-api-qps=5000",
        "--kube-api-burst=5000",
    ]);
    let mut scheduler = Daemon::start(&mut command, &cluster.path("scheduler.log"));
    let names = cluster
        .with_header("Accept", "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1");
    let mut first = None;
    loop {
        scheduler.assert_running();
        let list = names.get("/api/v1/namespaces/new/pods?fieldSelector=spec.nodeName!=").ok();
        let placed = list.body.matches("\"uid\"").count();
        if placed > 0 {
            let (since, before) = *first.get_or_insert((Instant::now(), placed));
            if placed == PODS {
                let rate = (PODS - before) as f64 / since.elapsed().as_secs_f64();
                return println!("  the real scheduler places {rate:.0} pods a second there");
            }
        }
        thread::sleep(Duration::from_millis(500));
    }
}
