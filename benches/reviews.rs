//! Reviews a second over TLS: upgate, OPA, and upgate's server discarding the body.

use std::{
    net::SocketAddr,
    process::Command,
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use rustls::ClientConfig;
use serde_json::{Value, json};

use crate::{
    harness::{
        cluster::Cluster,
        gate::{self, HOST, PodSpec},
        net::TlsClient,
        objects::{api_service, crd, review},
        pki::{Identity, trusting},
        process::Daemon,
        repository, tools, wait_for,
    },
    timing::p99_milliseconds,
};

const CONNECTIONS: usize = 4;
const RUN: Duration = Duration::from_secs(5);

struct Target {
    address: SocketAddr,
    trust: Arc<ClientConfig>,
    path: &'static str,
    /// What every answer must contain.
    answer: &'static str,
}

impl Target {
    /// Requests a second, and the 99th percentile in milliseconds.
    fn load(&self, body: &[u8], duration: Duration) -> (f64, f64) {
        let started = Instant::now();
        let client = || {
            let mut client = TlsClient::connect(self.address, HOST, &self.trust).unwrap();
            let mut latencies = Vec::new();
            while started.elapsed() < duration {
                let sent = Instant::now();
                assert!(client.post(self.path, body).unwrap().text().contains(self.answer));
                latencies.push(sent.elapsed());
            }
            latencies
        };
        let latencies: Vec<Duration> = thread::scope(|scope| {
            [(); CONNECTIONS]
                .map(|()| scope.spawn(client))
                .into_iter()
                .flat_map(|client| client.join().unwrap())
                .collect()
        });
        let rate = latencies.len() as f64 / started.elapsed().as_secs_f64();
        (rate, p99_milliseconds(latencies))
    }
}

fn start_opa(cluster: &Cluster) -> (Daemon, Target) {
    let identity = Identity::new(HOST);
    let data = json!({"apiservices": {"v1.taken.test": api_service("v1.taken.test", "a/b")}});
    let address = format!("{}:8181", cluster.address(1));
    let mut opa = Command::new(tools::opa());
    opa.args(["run", "--server", "--skip-version-check", "--log-level=error", "--addr", &address]);
    opa.args([
        "--tls-cert-file",
        &cluster.write("opa.crt", &identity.certificate),
        "--tls-private-key-file",
        &cluster.write("opa.key", &identity.key),
    ]);
    let daemon = Daemon::start(
        opa.arg(repository("benches/rule.rego")).arg(cluster.write("data.json", &data.to_string())),
        &cluster.path("opa.log"),
    );
    let target = Target {
        address: address.parse().unwrap(),
        trust: trusting(&identity.ca),
        path: "/",
        answer: r#""allowed":true"#,
    };
    let clash = review(&crd("things.taken.test"), None, "admin");
    let answer = wait_for("OPA answers", || {
        TlsClient::connect(target.address, HOST, &target.trust)
            .ok()?
            .post("/", clash.as_bytes())
            .ok()
    });
    assert!(answer.text().contains(r#""allowed":false"#), "{}", answer.text());
    (daemon, target)
}

pub fn compare(cluster: &Cluster, crds: &[Value]) {
    println!(
        "\nUPDATE reviews over TLS, {CONNECTIONS} connections (target: 15 times OPA, 60% of the \
         floor)"
    );
    let replica = PodSpec::read(cluster).start(cluster);
    replica.wait_ready();
    replica.wait_for_first_report();
    let own = |path, answer| Target {
        address: replica.webhook,
        trust: trusting(&gate::published_cas(cluster)),
        path,
        answer,
    };
    let (_daemon, opa) = start_opa(cluster);
    let targets = [
        ("upgate", own("/validate", r#""allowed":true"#)),
        ("OPA", opa),
        ("floor", own("/discard", "POST /validate")),
    ];

    let mut stored: Vec<Value> = crds.iter().map(|crd| cluster.read(crd).ok().json()).collect();
    stored.sort_by_cached_key(|crd| crd.to_string().len());
    for (title, crd) in
        [("median", &stored[stored.len() / 2]), ("largest", &stored[stored.len() - 1])]
    {
        let body = review(crd, Some(crd), "admin").into_bytes();
        println!("  {title} CRD, {} kB", crd.to_string().len() / 1000);
        let [upgate, opa, floor] = targets.each_ref().map(|(name, target)| {
            target.load(&body, RUN / 5);
            let (rate, p99) = target.load(&body, RUN);
            println!("    {name:<7}{rate:>8.0} a second, p99 {p99:.2} ms");
            rate
        });
        println!(
            "    upgate is {:.1} times OPA, and {:.0}% of the floor",
            upgate / opa,
            100.0 * upgate / floor
        );
    }
    println!("  peak memory of serve meanwhile: {:.1} MiB", replica.process.peak_memory());
}
