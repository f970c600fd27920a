//! What the gate adds to installing CRDs with kubectl.

use std::time::Instant;

use serde_json::Value;

use crate::harness::{cluster::Cluster, gate::Gate};

const ROUNDS: usize = 5;

struct Run {
    seconds: f64,
    /// By the API server's own measure, which includes encoding the review.
    seconds_in_webhook: f64,
    document_requests: usize,
}

fn install(manifests: &str, is_gated: bool) -> Run {
    let cluster = Cluster::start();
    let gate = is_gated.then(|| Gate::install(&cluster));
    if let Some(gate) = &gate {
        gate.first().wait_for_report("the first audit is over", |_| true);
        crate::harness::gate::wait_for_policies(&cluster);
    }
    let in_webhook = || {
        let metrics = cluster.get("/metrics").ok().body;
        let sums = metrics.lines().filter(|line| {
            line.starts_with("apiserver_admission_webhook_admission_duration_seconds_sum")
        });
        sums.map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap()).sum::<f64>()
    };
    let documents =
        || cluster.gate_requests().iter().filter(|request| request.contains("/openapi/v2")).count();
    let (webhook_before, documents_before, started) = (in_webhook(), documents(), Instant::now());
    let applied = cluster.kubectl(&["apply", "--server-side", "-f", "-"], manifests).ok().stdout;
    let last = applied.lines().last().unwrap().split(' ').next().unwrap();
    cluster.kubectl(&["wait", "--for=condition=Established", last], "").ok();
    let seconds = started.elapsed().as_secs_f64();
    if let Some(gate) = &gate {
        assert!(
            gate.first().metric(
                r#"upgate_reviews_total{kind="CustomResourceDefinition",verdict="allowed"}"#
            ) >= applied.lines().count() as f64
        );
    }
    Run {
        seconds,
        seconds_in_webhook: in_webhook() - webhook_before,
        document_requests: documents() - documents_before,
    }
}

fn median(runs: &[Run], value: fn(&Run) -> f64) -> f64 {
    let mut values: Vec<f64> = runs.iter().map(value).collect();
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

pub fn compare(crds: &[Value]) {
    println!(
        "\nInstalling {} CRDs, median of {ROUNDS} fresh clusters each (target: 5% more)",
        crds.len()
    );
    let manifests: String = crds.iter().map(Value::to_string).collect();
    let (plain, gated): (Vec<Run>, Vec<Run>) =
        (0..ROUNDS).map(|_| (install(&manifests, false), install(&manifests, true))).unzip();
    let [without, with] =
        [("without the gate", &plain), ("with the gate", &gated)].map(|(title, runs)| {
            let seconds = median(runs, |run| run.seconds);
            println!(
                "  {title}: {seconds:.2} s, of {:.2?}",
                runs.iter().map(|run| run.seconds).collect::<Vec<_>>()
            );
            seconds
        });
    println!("  difference: {:+.1}%", 100.0 * (with / without - 1.0));
    println!(
        "  time that the API server spent calling the gate: {:.2} s",
        median(&gated, |run| run.seconds_in_webhook)
    );
    println!(
        "  most requests for /openapi/v2 meanwhile (target: 2): {}",
        gated.iter().map(|run| run.document_requests).max().unwrap()
    );
}
