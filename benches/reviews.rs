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
    timing::{median, p99_milliseconds},
};

const CONNECTIONS: usize = 4;
/// The servers take short turns, so that a drift in the machine's speed reaches all alike.
const TURN: Duration = Duration::from_millis(500);
const ROUNDS: usize = 21;

struct Target {
    address: SocketAddr,
    trust: Arc<ClientConfig>,
    path: &'static str,
    /// What every answer must contain.
    answer: &'static str,
}

struct Turn {
    requests_a_second: f64,
    latencies: Vec<Duration>,
}

impl Target {
    fn load(&self, body: &[u8]) -> Turn {
        let started = Instant::now();
        let client = || {
            let mut client = TlsClient::connect(self.address, HOST, &self.trust).unwrap();
            let mut latencies = Vec::new();
            while started.elapsed() < TURN {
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
        let requests_a_second = latencies.len() as f64 / started.elapsed().as_secs_f64();
        Turn { requests_a_second, latencies }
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

/// The review has the CRD as the API server encodes it, with Go's order of keys and its escapes.
fn unchanged_update(stored: &str) -> String {
    let crd: Value = serde_json::from_str(stored).unwrap();
    let body = review(&crd, Some(&crd), "admin").replace(&crd.to_string(), stored.trim_end());
    assert_eq!(body.matches(stored.trim_end()).count(), 2);
    body
}

fn take_turns(targets: &[(&str, Target); 3], body: &[u8]) {
    let round = || targets.each_ref().map(|(_, target)| target.load(body));
    let _warm_up = round();
    let rounds: Vec<[Turn; 3]> = (0..ROUNDS).map(|_| round()).collect();
    for (index, (name, _)) in targets.iter().enumerate() {
        let turns = || rounds.iter().map(|round| &round[index]);
        let rate = median(turns().map(|turn| turn.requests_a_second));
        let p99 = p99_milliseconds(turns().flat_map(|turn| turn.latencies.clone()).collect());
        println!("    {name:<7}{rate:>8.0} a second, p99 {p99:.2} ms");
    }
    let [times_opa, of_floor] = [1, 2].map(|other| {
        let ratio = |round: &[Turn; 3]| round[0].requests_a_second / round[other].requests_a_second;
        median(rounds.iter().map(ratio))
    });
    println!("    upgate is {times_opa:.1} times OPA, and {:.0}% of the floor", 100.0 * of_floor);
}

pub fn compare(cluster: &Cluster, crds: &[Value]) {
    println!("\nUPDATE reviews over TLS, {CONNECTIONS} connections");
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

    let mut stored: Vec<String> = crds.iter().map(|crd| cluster.read(crd).ok().body).collect();
    stored.sort_by_key(String::len);
    for (title, crd) in
        [("median", &stored[stored.len() / 2]), ("largest", &stored[stored.len() - 1])]
    {
        println!("  {title} CRD, {} kB", crd.len() / 1000);
        take_turns(&targets, unchanged_update(crd).as_bytes());
    }
    println!("  peak memory of serve meanwhile: {:.1} MiB", replica.process.peak_memory());
}
