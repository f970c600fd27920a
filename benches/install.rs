//! What the gate adds to installing CRDs with kubectl.

use std::time::Instant;

use serde_json::Value;

use crate::{
    harness::{
        cluster::Cluster,
        gate::{self, PodSpec, Replica},
    },
    timing,
};

const ROUNDS: usize = 3;

struct Run {
    seconds: f64,
    server_cpu_seconds: f64,
    /// By the API server's own measure, which includes encoding the review.
    seconds_in_webhook: f64,
    live_reads: usize,
    document_requests: usize,
}

/// On the Service's own address: kube-proxy forwards in the kernel, while the tests' stand-in for
/// it would wait for a core twice in each review.
fn start_gate(cluster: &Cluster) -> Replica {
    gate::install(cluster, "install.yaml");
    let replica = PodSpec::read(cluster).start_at(cluster, &gate::cluster_ip(cluster));
    gate::wait_until_called(cluster);
    gate::wait_for_policies(cluster);
    replica.wait_for_first_report();
    replica
}

fn install(crds: &[Value], is_gated: bool) -> Run {
    let manifests: String = crds.iter().map(Value::to_string).collect();
    let cluster = Cluster::start();
    let gate = is_gated.then(|| start_gate(&cluster));
    let cpu = || cluster.metric("process_cpu_seconds_total");
    let in_webhook =
        || cluster.metric("apiserver_admission_webhook_admission_duration_seconds_sum");
    let (earlier_requests, webhook_before, cpu_before) =
        (cluster.gate_requests().len(), in_webhook(), cpu());

    let started = Instant::now();
    cluster.kubectl(&["apply", "--server-side", "-f", "-"], &manifests).ok();
    cluster.wait_established(crds.last().unwrap());
    let seconds = started.elapsed().as_secs_f64();

    let server_cpu_seconds = cpu() - cpu_before;
    if let Some(gate) = &gate {
        let allowed = r#"upgate_reviews_total{kind="CustomResourceDefinition",verdict="allowed"}"#;
        assert!(gate.metric(allowed) >= crds.len() as f64);
    }
    let requests = cluster.gate_requests().split_off(earlier_requests);
    let count = |path: &str| requests.iter().filter(|request| request.contains(path)).count();
    Run {
        seconds,
        server_cpu_seconds,
        seconds_in_webhook: in_webhook() - webhook_before,
        live_reads: count("/apiservices/"),
        document_requests: count("/openapi/v2"),
    }
}

fn median(runs: &[Run], value: fn(&Run) -> f64) -> f64 {
    timing::median(runs.iter().map(value))
}

pub fn compare(crds: &[Value]) {
    println!("\nInstalling {} CRDs, median of {ROUNDS} fresh clusters each", crds.len());
    let (plain, gated): (Vec<Run>, Vec<Run>) =
        (0..ROUNDS).map(|_| (install(crds, false), install(crds, true))).unzip();
    let [without, with] =
        [("without the gate", &plain), ("with the gate", &gated)].map(|(title, runs)| {
            let seconds = median(runs, |run| run.seconds);
            println!(
                "  {title}: {seconds:.2} s, of {:.2?}; the API server's CPU: {:.2} s",
                runs.iter().map(|run| run.seconds).collect::<Vec<_>>(),
                median(runs, |run| run.server_cpu_seconds)
            );
            seconds
        });
    let [cpu_without, cpu_with] =
        [&plain, &gated].map(|runs| median(runs, |run| run.server_cpu_seconds));
    println!(
        "  difference in the API server's CPU: {:+.1}%",
        100.0 * (cpu_with / cpu_without - 1.0)
    );
    println!("  difference in time: {:+.1}%", 100.0 * (with / without - 1.0));
    // A shared machine's speed drifts by more than the gate costs, so the spread is part of the
    // result.
    let mut pairs: Vec<f64> = (plain.iter().zip(&gated))
        .map(|(plain, gated)| 100.0 * (gated.server_cpu_seconds / plain.server_cpu_seconds - 1.0))
        .collect();
    pairs.sort_by(f64::total_cmp);
    println!("  CPU within each round, in percent: {pairs:+.1?}");
    println!(
        "  time that the API server spent calling the gate: {:.2} s, with {} live reads",
        median(&gated, |run| run.seconds_in_webhook),
        median(&gated, |run| run.live_reads as f64)
    );
    println!(
        "  most requests for /openapi/v2 meanwhile: {}",
        gated.iter().map(|run| run.document_requests).max().unwrap()
    );
}
