//! Karpenter with its kwok provider, which makes Node objects and needs no cloud.

use std::{
    collections::BTreeSet,
    env,
    net::TcpListener,
    thread::sleep,
    time::{Duration, Instant},
};

use serde_json::{Value, json};

use super::case::{INSTANCE_TYPE, RELEASE, ZONE};
use crate::harness::{
    client::{Client, location},
    cluster::Cluster,
    process::Daemon,
    wait_until,
};

/// Each with its CPUs, and twice as many GiB.
const INSTANCE_TYPES: [(&str, u32); 3] = [("small", 2), ("medium", 4), ("large", 8)];
const LOOKS_FOR_DRIFT: &str = "karpenter_voluntary_disruption_\
                               decision_evaluation_duration_seconds_count\
                               {consolidation_type=\"\",reason=\"drifted\"}";
const BETWEEN_LOOKS: Duration = Duration::from_secs(10);
/// These outlast the time for which it spares a node that it has just chosen for a pod, and the
/// cases' drain limit.
const IDLE_LOOKS: u32 = 3;

pub struct Karpenter<'a> {
    cluster: &'a Cluster,
    process: Daemon,
    metrics: Client,
}

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_else(|_| panic!("{name} is not set; see docs/testing.md"))
}

pub fn install_crds(cluster: &Cluster) {
    cluster.kubectl(&["create", "-f", &variable("UPGATE_KARPENTER_CRDS")], "").ok();
    cluster.kubectl(&["wait", "crd", "--all", "--for=condition=Established"], "").ok();
}

pub fn list(cluster: &Cluster, path: &str) -> Vec<Value> {
    cluster.get(path).ok().json()["items"].as_array().unwrap().clone()
}

fn instance_types() -> Value {
    let described = INSTANCE_TYPES.map(|(name, cpus)| {
        let offerings = ["a", "b"].map(|zone| {
            json!({"Price": cpus, "Requirements": [
                {"key": "karpenter.sh/capacity-type", "operator": "In", "values": ["on-demand"]},
                {"key": ZONE, "operator": "In", "values": [zone]},
            ]})
        });
        json!({
            "name": name, "architecture": "amd64", "operatingSystems": ["linux"],
            "resources": capacity(cpus), "offerings": offerings,
        })
    });
    json!(described)
}

fn capacity(cpus: u32) -> Value {
    json!({"cpu": cpus.to_string(), "memory": format!("{}Gi", 2 * cpus), "pods": "30"})
}

impl<'a> Karpenter<'a> {
    pub fn start(cluster: &'a Cluster) -> Self {
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let types = cluster.write("instance-types.json", &instance_types().to_string());
        let mut command = cluster.command(variable("UPGATE_KARPENTER"));
        command.args(["--disable-leader-election", "--health-probe-port=0"]);
        command.args(["--disable-cluster-state-observability", "--batch-max-duration=2s"]);
        command.args([
            format!("--metrics-port={port}"),
            format!("--instance-types-file-path={types}"),
        ]);
        let mut process = Daemon::start(&mut command, &cluster.path("karpenter.log"));
        let metrics = Client::new(&format!("http://127.0.0.1:{port}"), None);
        wait_until("Karpenter answers", || {
            process.assert_running();
            metrics.get("/metrics").is_ok()
        });
        Self { cluster, process, metrics }
    }

    /// Plays the kubelets until Karpenter has looked for drift several times in a row, while no
    /// node or pod has changed.
    pub fn settle(&mut self) {
        let deadline = Instant::now() + Duration::from_mins(15);
        let mut state = BTreeSet::new();
        let mut idle_looks = 0;
        let mut looks = 0.0;
        let mut counted_at = Instant::now();
        while idle_looks < IDLE_LOOKS {
            let current = self.tend();
            let is_changed = current != state;
            // A look that fails, as at its start, is repeated at once, and must not count.
            if is_changed || counted_at.elapsed() >= BETWEEN_LOOKS {
                let looks_now = self.metrics.metric(LOOKS_FOR_DRIFT);
                if is_changed || looks_now > looks {
                    idle_looks = if is_changed { 0 } else { idle_looks + 1 };
                    state = current;
                    looks = looks_now;
                    counted_at = Instant::now();
                }
            }
            assert!(Instant::now() < deadline, "Karpenter does not come to rest");
        }
    }

    /// The same, until `is_done`.
    pub fn run_until(&mut self, what: &str, mut is_done: impl FnMut() -> bool) {
        let deadline = Instant::now() + Duration::from_mins(10);
        while !is_done() {
            self.tend();
            assert!(Instant::now() < deadline, "timed out waiting until {what}");
        }
    }

    /// Returns each node with its taints, and each pod with its node.
    fn tend(&mut self) -> BTreeSet<String> {
        sleep(Duration::from_secs(1));
        self.process.assert_running();
        // Pods first, so that none is taken for an orphan whose node has only just joined.
        let pods = list(self.cluster, "/api/v1/pods");
        let nodes = list(self.cluster, "/api/v1/nodes");
        for node in nodes.iter().filter(|node| node["status"]["conditions"].is_null()) {
            self.join(node);
        }
        for pod in &pods {
            let name = &pod["spec"]["nodeName"];
            if !name.is_null() && nodes.iter().all(|node| node["metadata"]["name"] != *name) {
                self.collect(pod);
            }
        }
        let of_nodes = nodes
            .iter()
            .map(|node| format!("{} {}", node["metadata"]["name"], node["spec"]["taints"]));
        let of_pods = pods
            .iter()
            .map(|pod| format!("{} {}", pod["metadata"]["name"], pod["spec"]["nodeName"]));
        of_nodes.chain(of_pods).collect()
    }

    /// As a kubelet does. The provider gives a node only the capacity that its pods asked for.
    fn join(&self, node: &Value) {
        let metadata = &node["metadata"];
        let is_its_type = |(name, _): &(&str, u32)| metadata["labels"][INSTANCE_TYPE] == *name;
        let (_, cpus) = INSTANCE_TYPES.into_iter().find(is_its_type).unwrap();
        let release = metadata["annotations"][RELEASE].as_str().unwrap();
        let status = json!({"status": {
            "capacity": capacity(cpus),
            "conditions": [{"type": "Ready", "status": "True"}],
            "nodeInfo": {
                "kubeletVersion": format!("v{release}.0"),
                "containerRuntimeVersion": "containerd://2.1.0",
            },
        }});
        let path = format!("/api/v1/nodes/{}/status", metadata["name"].as_str().unwrap());
        self.cluster.send("PATCH", &path, "application/merge-patch+json", Some(&status));
    }

    /// As the pod garbage collector does, without its wait of 40 seconds.
    fn collect(&self, pod: &Value) {
        let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": pod["metadata"]});
        let at_once = json!({"gracePeriodSeconds": 0});
        self.cluster.send("DELETE", &location(&pod), "application/json", Some(&at_once));
    }
}
