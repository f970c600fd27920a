//! Nodes without kubelets, under the real controller manager and scheduler. Nothing here has an
//! address, since the API server would dial it.

use std::{
    collections::BTreeMap,
    io::{BufRead, BufReader},
    process::{Child, Command, Stdio},
    sync::{Arc, Mutex, mpsc},
    thread,
    time::{Duration, Instant},
};

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{
    admin::Admin,
    client::{Client, location},
    cluster::Cluster,
    objects::{merged, object},
    process::Daemon,
    tools, wait_until,
};

/// On a pod template: how many pods of one controller fail their readiness probe, for ever.
pub const UNREADY: &str = "test.upgate.dev/unready";
/// On a pod template: its pods run to completion at once.
pub const COMPLETES: &str = "test.upgate.dev/completes";
/// On a pod template: the seconds that each pod takes to be ready, or to stop, as `5` or `5-10`.
pub const STARTS_IN: &str = "test.upgate.dev/starts-in";
pub const STOPS_IN: &str = "test.upgate.dev/stops-in";

/// Turns ServiceAccount admission back on, and leaves new nodes untainted.
pub const SERVER_FLAG: &str = "--disable-admission-plugins=TaintNodesByCondition";

const CONTROLLERS: &str = "--controllers=deployment,replicaset,replicationcontroller,statefulset,\
                           daemonset,job,disruption,resourcequota,serviceaccount,nodelifecycle";
/// The controller that taints a cordoned node must not miss the kubelets.
const PATIENCE: [&str; 2] = ["--node-monitor-grace-period=9h", "--node-startup-grace-period=9h"];

#[derive(Clone, Debug, PartialEq)]
pub struct PodState {
    pub namespace: String,
    pub name: String,
    /// Its label of that name.
    pub app: String,
    /// Empty until it is scheduled.
    pub node: String,
    /// The kind of its controller, or empty.
    pub owner_kind: String,
    owner: String,
    pub phase: String,
    pub is_ready: bool,
    pub is_unschedulable: bool,
    pub is_terminating: bool,
}

impl PodState {
    pub fn is_running(&self) -> bool {
        self.phase == "Running" && !self.is_terminating
    }
}

struct Seen {
    pods: BTreeMap<String, PodState>,
    /// The pods that were started, by uid, and whether as ready.
    started: BTreeMap<String, bool>,
    changed_at: Instant,
}

#[derive(Default)]
struct Watch {
    process: Option<Child>,
    is_over: bool,
}

impl Watch {
    fn end_process(&mut self) {
        if let Some(mut process) = self.process.take() {
            process.kill().ok();
            process.wait().ok();
        }
    }
}

pub struct Nodes<'a> {
    cluster: &'a Admin,
    seen: Arc<Mutex<Seen>>,
    watch: Arc<Mutex<Watch>>,
    _daemons: [Daemon; 2],
}

impl<'a> Nodes<'a> {
    /// A control plane that suits [`Nodes::start`].
    pub fn cluster() -> Cluster {
        Cluster::with(tools::NEWEST, &[SERVER_FLAG])
    }

    pub fn start(cluster: &'a Cluster) -> Self {
        Self::with_scheduler(cluster, json!({}))
    }

    /// `settings` are fields of the scheduler's configuration.
    pub fn with_scheduler(cluster: &'a Cluster, settings: Value) -> Self {
        let usual = json!({
            "apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration",
            "clientConnection": {"kubeconfig": cluster.path("admin.kubeconfig"), "qps": 500,
                "burst": 500},
            "podMaxBackoffSeconds": 1,
        });
        let config = cluster.write("scheduler.json", &merged(usual, &settings).to_string());
        let daemon = |binary: &str, flags: &[&str]| {
            let mut command = cluster.command(tools::server(binary, &cluster.release()));
            command.arg("--kubeconfig").arg(cluster.path("admin.kubeconfig"));
            command.args(["--leader-elect=false", "--secure-port=0"]);
            command.args(["--kube-api-qps=500", "--kube-api-burst=500"]).args(flags);
            Daemon::start(&mut command, &cluster.path(&format!("{binary}.log")))
        };
        let daemons = [
            daemon(
                "kube-controller-manager",
                &[CONTROLLERS, "--use-service-account-credentials", PATIENCE[0], PATIENCE[1]],
            ),
            daemon("kube-scheduler", &["--config", &config]),
        ];
        let seen = Arc::new(Mutex::new(Seen {
            pods: BTreeMap::new(),
            started: BTreeMap::new(),
            changed_at: Instant::now(),
        }));
        let (sender, queue) = mpsc::channel();
        let mut kubectl = cluster.command("sh");
        kubectl.args(["-c", r#"exec "$0" get --raw "$WATCH""#]).arg(tools::kubectl());
        let watch = Arc::new(Mutex::new(Watch::default()));
        let shared = watch.clone();
        thread::spawn(move || watch_pods(kubectl, &shared, &sender));
        let (client, shared) = (Client::clone(cluster), seen.clone());
        thread::spawn(move || {
            queue.iter().for_each(|event| play_kubelet(&client, &shared, &event))
        });
        wait_until("the controllers run", || {
            cluster.get("/api/v1/namespaces/default/serviceaccounts/default").is_ok()
        });
        Self { cluster, seen, watch, _daemons: daemons }
    }

    /// A Ready node with room for any number of pods.
    pub fn add(&self, name: &str, labels: Value) -> Value {
        self.add_with(name, &json!({"metadata": {"labels": labels}}))
    }

    pub fn add_with(&self, name: &str, fields: &Value) -> Value {
        let room = json!({"cpu": "1000", "memory": "1000Gi", "pods": "5000"});
        let node = json!({
            "status": {
                "capacity": room,
                "allocatable": room,
                "conditions": [{"type": "Ready", "status": "True"}],
                "nodeInfo": {
                    "kubeletVersion": format!("v{}.0", tools::NEWEST),
                    "containerRuntimeVersion": "containerd://2.1.0",
                },
            },
        });
        let mut node = merged(node, fields);
        node["metadata"]["labels"]["kubernetes.io/hostname"] = name.into();
        let node = object("v1", "Node", name, node);
        self.cluster.create(&node).ok();
        node
    }

    /// What restarting it on another release shows.
    pub fn set_kubelet(&self, name: &str, release: &str) {
        let status = json!({"status": {"nodeInfo": {"kubeletVersion": format!("v{release}.0")}}});
        self.cluster.patch(&object("v1", "Node", name, json!({})), "/status", &status).ok();
    }

    /// Drains a node, upgrades its kubelet to the server's release, and puts it back.
    pub fn roll(&self, name: &str) {
        self.cluster.kubectl(&["drain", name, "--timeout=120s"], "").ok();
        self.set_kubelet(name, tools::NEWEST);
        self.cluster.kubectl(&["uncordon", name], "").ok();
    }

    /// The pods of each namespace.
    pub fn pods(&self) -> BTreeMap<String, Vec<PodState>> {
        let mut pods: BTreeMap<String, Vec<PodState>> = BTreeMap::new();
        for pod in self.seen.lock().unwrap().pods.values() {
            pods.entry(pod.namespace.clone()).or_default().push(pod.clone());
        }
        pods
    }

    pub fn pods_in(&self, namespace: &str) -> Vec<PodState> {
        let seen = self.seen.lock().unwrap();
        seen.pods.values().filter(|pod| pod.namespace == namespace).cloned().collect()
    }

    #[track_caller]
    pub fn wait_for_running(&self, namespace: &str, count: usize) {
        wait_until(&format!("{count} pods run in {namespace}"), || {
            self.pods_in(namespace).iter().filter(|pod| pod.is_running()).count() == count
        });
    }

    /// Waits until each budget has counted all its pods as healthy.
    pub fn wait_for_budgets(&self) {
        wait_until("the budgets have counted their pods", || {
            let budgets = self.cluster.get("/apis/policy/v1/poddisruptionbudgets").json();
            budgets["items"].as_array().unwrap().iter().all(|budget| {
                let status = &budget["status"];
                status["observedGeneration"] == budget["metadata"]["generation"]
                    && status["currentHealthy"] == status["expectedPods"]
            })
        });
    }

    /// How long no pod has changed.
    pub fn quiet_for(&self) -> Duration {
        self.seen.lock().unwrap().changed_at.elapsed()
    }

    /// Starts `kubectl drain`, as a platform does: pods without a controller go too.
    pub fn drain(&self, node: &str) -> Daemon {
        self.seen.lock().unwrap().changed_at = Instant::now();
        let mut drain = self.cluster.command(tools::kubectl());
        drain.args(["drain", node, "--ignore-daemonsets", "--delete-emptydir-data", "--force"]);
        Daemon::start(&mut drain, &self.cluster.path(&format!("drain-{node}.log")))
    }
}

impl Drop for Nodes<'_> {
    fn drop(&mut self) {
        let mut watch = self.watch.lock().unwrap();
        watch.is_over = true;
        watch.end_process();
    }
}

/// The server ends a watch that falls behind in a burst, so this one is taken up where it stopped.
fn watch_pods(mut kubectl: Command, watch: &Mutex<Watch>, events: &mpsc::Sender<Value>) {
    let mut version = "0".to_owned();
    loop {
        let output = {
            let mut watch = watch.lock().unwrap();
            watch.end_process();
            if watch.is_over {
                return;
            }
            kubectl.env("WATCH", format!("/api/v1/pods?watch=true&resourceVersion={version}"));
            let process = watch.process.insert(kubectl.stdout(Stdio::piped()).spawn().unwrap());
            BufReader::new(process.stdout.take().unwrap())
        };
        for event in output.lines().map_while(|line| serde_json::from_str(&line.ok()?).ok()) {
            let event: Value = event;
            assert!(event["type"] != "ERROR", "the watch of pods failed: {event}");
            version = event["object"]["metadata"]["resourceVersion"].as_str().unwrap().into();
            events.send(event).unwrap();
        }
    }
}

fn state_of(pod: &Value) -> PodState {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let has = |field: &str, value: &str, status: &str| {
        let mut conditions = pod["status"]["conditions"].as_array().into_iter().flatten();
        conditions.any(|condition| condition[field] == value && condition["status"] == status)
    };
    let owner = &pod["metadata"]["ownerReferences"][0];
    PodState {
        namespace: text(&pod["metadata"]["namespace"]),
        name: text(&pod["metadata"]["name"]),
        app: text(&pod["metadata"]["labels"]["app"]),
        node: text(&pod["spec"]["nodeName"]),
        owner_kind: text(&owner["kind"]),
        owner: text(&owner["uid"]),
        phase: text(&pod["status"]["phase"]),
        is_ready: has("type", "Ready", "True"),
        is_unschedulable: has("reason", "Unschedulable", "False"),
        is_terminating: !pod["metadata"]["deletionTimestamp"].is_null(),
    }
}

/// Starts a scheduled pod, and finishes a deleted one.
fn play_kubelet(client: &Client, seen: &Mutex<Seen>, event: &Value) {
    let pod = &event["object"];
    let (uid, state) = (pod["metadata"]["uid"].as_str().unwrap(), state_of(pod));
    let mut seen = seen.lock().unwrap();
    seen.changed_at = Instant::now();
    if event["type"] == "DELETED" {
        seen.pods.remove(uid);
        return;
    }
    seen.pods.insert(uid.into(), state.clone());
    if state.is_terminating {
        drop(seen);
        let options = json!({"gracePeriodSeconds": 0, "preconditions": {"uid": uid}});
        after_delay(client, pod, STOPS_IN, move |client, pod| {
            client.send("DELETE", &location(pod), "application/json", Some(&options));
        });
    } else if !state.node.is_empty() && !seen.started.contains_key(uid) {
        let annotations = &pod["metadata"]["annotations"];
        let wanted: usize = annotations[UNREADY].as_str().map_or(0, |text| text.parse().unwrap());
        let unready = seen.pods.iter().filter(|(uid, other)| {
            (&other.namespace, &other.owner) == (&state.namespace, &state.owner)
                && !other.is_terminating
                && seen.started.get(*uid) == Some(&false)
        });
        let completes = !annotations[COMPLETES].is_null();
        let is_ready = !completes && (wanted == 0 || unready.count() >= wanted);
        seen.started.insert(uid.into(), is_ready);
        drop(seen);
        let containers = pod["spec"]["containers"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| json!({"name": it["name"], "ready": is_ready, "state": {"running": {}}}));
        let mut status = json!({
            "containerStatuses": Vec::from_iter(containers.filter(|_| !completes)),
            "phase": if completes { "Succeeded" } else { "Running" },
            "startTime": pod["metadata"]["creationTimestamp"],
            "conditions": [{"type": "Ready", "status": if is_ready { "True" } else { "False" }}],
        });
        let arrived_at = Timestamp::now();
        after_delay(client, pod, STARTS_IN, move |client, pod| {
            if !pod["metadata"]["annotations"][STARTS_IN].is_null() {
                status["startTime"] = json!(arrived_at);
                status["conditions"][0]["lastTransitionTime"] = json!(Timestamp::now());
            }
            let metadata = json!({"uid": pod["metadata"]["uid"]});
            client.patch(pod, "/status", &json!({"metadata": metadata, "status": status}));
        });
    }
}

/// At once, unless the pod has that annotation.
fn after_delay(
    client: &Client,
    pod: &Value,
    annotation: &str,
    act: impl FnOnce(&Client, &Value) + Send + 'static,
) {
    let Some(seconds) = pod["metadata"]["annotations"][annotation].as_str() else {
        return act(client, pod);
    };
    let (least, most) = seconds.split_once('-').unwrap_or((seconds, seconds));
    let [least, most] = [least, most].map(|seconds| seconds.parse::<u64>().unwrap() * 1000);
    let (client, pod) = (client.clone(), pod.clone());
    thread::spawn(move || {
        thread::sleep(Duration::from_millis(fastrand::u64(least..=most)));
        act(&client, &pod);
    });
}
