//! `audit` against `kubectl get`, from as far away as a laptop is from its cloud.

use std::{
    collections::BTreeSet,
    io::{self, Read, Write},
    net::{Shutdown, TcpStream},
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering},
        mpsc,
    },
    thread,
    time::{Duration, Instant},
};

use serde_json::{Value, json};

use crate::{
    harness::{
        client::Client,
        cluster::Cluster,
        net::TcpServer,
        objects::{budget, merged, namespace, object, service, workload},
        proxy::Proxy,
    },
    timing::{median, seconds},
};

const BITS_PER_SECOND: f64 = 50e6;
const ROUND_TRIP: Duration = Duration::from_millis(50);
const NODES: usize = 100;
const WORKLOADS: usize = 300;
const REPLICAS: usize = 10;
const ROUNDS: usize = 3;

/// One direction of the link, which all connections share.
struct Wire {
    /// When it will have sent all that it has been given.
    free_at: Mutex<Instant>,
    bytes: AtomicUsize,
}

impl Wire {
    fn new() -> Arc<Self> {
        Arc::new(Self { free_at: Mutex::new(Instant::now()), bytes: AtomicUsize::new(0) })
    }

    /// When these bytes reach the other end.
    fn arrival_of(&self, length: usize) -> Instant {
        self.bytes.fetch_add(length, Ordering::Relaxed);
        let mut free_at = self.free_at.lock().unwrap();
        let sending = Duration::from_secs_f64(length as f64 * 8.0 / BITS_PER_SECOND);
        *free_at = Instant::now().max(*free_at) + sending;
        *free_at + ROUND_TRIP / 2
    }

    fn carry(&self, mut from: &TcpStream, mut to: &TcpStream) {
        let (sender, in_flight) = mpsc::channel::<(Instant, Vec<u8>)>();
        thread::scope(|scope| {
            scope.spawn(move || {
                for (arrival, bytes) in in_flight {
                    thread::sleep(arrival.saturating_duration_since(Instant::now()));
                    to.write_all(&bytes).ok();
                }
                to.shutdown(Shutdown::Write).ok();
            });
            let mut buffer = [0; 16 << 10];
            while let Ok(length @ 1..) = from.read(&mut buffer) {
                sender.send((self.arrival_of(length), buffer[..length].to_vec())).unwrap();
            }
            drop(sender);
        });
    }
}

/// It relays TLS untouched, so each client speaks the HTTP version that it would.
struct SlowLink {
    server: TcpServer,
    wires: [Arc<Wire>; 2],
}

impl SlowLink {
    fn to(cluster: &Cluster) -> Self {
        let host = cluster.address(1);
        let wires = [Wire::new(), Wire::new()];
        let ([up, down], target) = (wires.clone(), format!("{host}:6443"));
        let relay = move |client: TcpStream| -> io::Result<()> {
            // TCP's handshake.
            thread::sleep(ROUND_TRIP);
            let server = TcpStream::connect(&target)?;
            server.set_nodelay(true)?;
            thread::scope(|scope| {
                scope.spawn(|| up.carry(&client, &server));
                down.carry(&server, &client);
            });
            Ok(())
        };
        Self { server: TcpServer::start(&format!("{host}:0"), relay), wires }
    }

    /// The medians of some runs.
    fn cost_of(&self, work: impl Fn()) -> Cost {
        let run = |_| {
            let seconds = seconds(&work);
            let bytes = self.wires.iter().map(|wire| wire.bytes.swap(0, Ordering::Relaxed));
            Cost { seconds, megabytes: bytes.sum::<usize>() as f64 / 1e6 }
        };
        // The first run fills kubectl's discovery cache, and is not counted.
        let runs = Vec::from_iter((0..=ROUNDS).map(run)).split_off(1);
        Cost {
            seconds: median(runs.iter().map(|run| run.seconds)),
            megabytes: median(runs.iter().map(|run| run.megabytes)),
        }
    }
}

struct Cost {
    seconds: f64,
    megabytes: f64,
}

/// Digests and IDs do not compress, and make up much of what is left of a real pod.
fn hash(random: &mut fastrand::Rng) -> String {
    format!("{:032x}{:032x}", random.u128(..), random.u128(..))
}

fn pod_spec(name: &str, random: &mut fastrand::Rng) -> Value {
    let probe = json!({"httpGet": {"path": "/healthz", "port": 8080}});
    let containers = ["main", "proxy"].map(|container| {
        let setting = |number| {
            let value = format!("{name}-{:x}.example.invalid", random.u32(..));
            json!({"name": format!("{container}_SETTING_{number}"), "value": value})
        };
        let env = Vec::from_iter((0..10).map(setting));
        json!({
            "name": container, "image": format!("example.invalid/{name}/{container}:1.2.3"),
            "env": env, "livenessProbe": probe, "readinessProbe": probe,
            "resources": {"requests": {"cpu": "50m", "memory": "64Mi"}},
            "volumeMounts": [{"name": "settings", "mountPath": "/etc/service"}],
        })
    });
    let volume = json!({"name": "settings", "configMap": {"name": name}});
    json!({"containers": containers, "volumes": [volume]})
}

fn running(random: &mut fastrand::Rng) -> Value {
    let since = format!("2025-01-01T{:02}:{:02}:00Z", random.u8(..24), random.u8(..60));
    let conditions = ["Initialized", "Ready", "ContainersReady", "PodScheduled"]
        .map(|name| json!({"type": name, "status": "True", "lastTransitionTime": since}));
    let containers = ["main", "proxy"].map(|name| {
        json!({
            "name": name, "ready": true, "restartCount": 0, "image": name,
            "state": {"running": {"startedAt": since}},
            "imageID": format!("registry.example.invalid/{name}@sha256:{}", hash(random)),
            "containerID": format!("containerd://{}", hash(random)),
        })
    });
    json!({"status": {
        "phase": "Running", "conditions": conditions, "containerStatuses": containers,
    }})
}

/// No controller runs, so this writes what they would.
fn add_workload(cluster: &Client, index: usize) {
    let random = &mut fastrand::Rng::with_seed(index as u64);
    let name = format!("service-{index}");
    let path = format!("team-{}/{name}", index % 10);
    let spec = pod_spec(&name, random);
    let template = json!({"replicas": REPLICAS, "template": {"spec": spec}});
    let set = cluster.create(&workload("StatefulSet", &path, template)).ok().json();
    let headless = merged(service(&path, &name), &json!({"spec": {"clusterIP": "None"}}));
    let settings = object("v1", "ConfigMap", &path, json!({"data": {"key": hash(random)}}));
    for object in [headless, settings, budget(&path, json!({"maxUnavailable": 1}))] {
        cluster.create(&object).ok();
    }
    let owner = json!({"apiVersion": "apps/v1", "kind": "StatefulSet", "name": name,
        "uid": set["metadata"]["uid"], "controller": true});
    for replica in 0..REPLICAS {
        let node = json!({"nodeName": format!("node-{}", (index * REPLICAS + replica) % NODES)});
        let metadata = json!({"labels": {"app": name}, "ownerReferences": [owner]});
        let fields = json!({"metadata": metadata, "spec": merged(spec.clone(), &node)});
        let pod = object("v1", "Pod", &format!("{path}-{replica}"), fields);
        cluster.create(&pod).ok();
        cluster.patch(&pod, "/status", &running(random)).ok();
    }
}

fn fill(cluster: &Cluster) {
    for index in 0..NODES {
        let status = json!({
            "allocatable": {"cpu": "16", "memory": "64Gi", "pods": "110"},
            "conditions": [{"type": "Ready", "status": "True"}],
            "nodeInfo": {"kubeletVersion": format!("v{}.0", cluster.release())},
        });
        cluster
            .create(&object("v1", "Node", &format!("node-{index}"), json!({"status": status})))
            .ok();
    }
    for team in 0..10 {
        cluster.create(&namespace(&format!("team-{team}"))).ok();
    }
    let client: &Client = cluster;
    thread::scope(|scope| {
        for first in 0..4 {
            scope.spawn(move || {
                (first..WORKLOADS).step_by(4).for_each(|index| add_workload(client, index))
            });
        }
    });
}

/// Those that an audit lists, and that the cluster serves.
fn audited_resources(cluster: &Cluster) -> Vec<String> {
    let proxy = Proxy::start(cluster);
    let kubeconfig = cluster.write_kubeconfig("proxied", &proxy.url(), &cluster.admin_token);
    cluster.upgate(&["audit", "--kubeconfig", &kubeconfig], "");
    let listed = proxy.requests().into_iter().filter_map(|request| {
        let (path, _query) = request.subject().split_once('?')?;
        match Vec::from_iter(path.split('/'))[..] {
            ["", "api", _, resource] => Some(resource.to_owned()),
            ["", "apis", group, _, resource] => Some(format!("{resource}.{group}")),
            _ => None,
        }
    });
    let served = cluster.kubectl(&["api-resources", "-o", "name"], "").ok().stdout;
    let listed = BTreeSet::from_iter(listed);
    served.lines().filter(|name| listed.contains(*name)).map(String::from).collect()
}

pub fn compare() {
    println!("\nThrough a link of 50 Mbit/s with a round trip of 50 ms");
    let cluster = Cluster::start();
    fill(&cluster);
    let resources = audited_resources(&cluster);
    let some_pods = cluster.get("/api/v1/pods?limit=100").body.len() as f64;
    let pods = WORKLOADS * REPLICAS;
    println!("  {pods} pods of {:.1} kB, and {} kinds", some_pods / 100e3, resources.len());

    let link = SlowLink::to(&cluster);
    let url = format!("https://{}", link.server.address);
    let far = cluster.write_kubeconfig("far", &url, &cluster.admin_token);
    let get = ["get", "-A", "-o", "json", "--kubeconfig", &far, &resources.join(",")];
    let kubectl = link.cost_of(|| drop(cluster.kubectl(&get, "").ok()));
    let audit = link.cost_of(|| {
        let report = cluster.upgate(&["audit", "-o", "json", "--kubeconfig", &far], "").json();
        assert_eq!(report["skipped"], json!([]));
    });
    println!("  kubectl get: {:.2} MB, {:.2} s", kubectl.megabytes, kubectl.seconds);
    println!("  audit: {:.2} MB, {:.2} s", audit.megabytes, audit.seconds);
    println!(
        "  that is {:.2} times the bytes, and {:.2} times the time",
        audit.megabytes / kubectl.megabytes,
        audit.seconds / kubectl.seconds
    );
}
