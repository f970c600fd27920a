//! One five-hundredth of the large cluster, as the real controllers and scheduler write it.

use serde_json::{Value, json};

use crate::harness::{
    cluster::Cluster,
    nodes::Nodes,
    objects::{self, budget, merged, namespace, service, workload},
    wait_until,
};

/// In the name of every object, or of its namespace. Each copy has another number.
pub const MARK: &str = "z000";
pub const NODES: usize = 10;
pub const WORKLOADS: usize = 20;
pub const REPLICAS: usize = 15;
pub const BUDGETS: usize = 10;
/// As many as a kubelet reports.
const IMAGES: usize = 50;
const HOST: &str = "kubernetes.io/hostname";
const ZONE: &str = "topology.kubernetes.io/zone";
const SINCE: &str = "2025-01-01T00:00:00Z";

fn image(index: usize) -> String {
    format!("registry.example.invalid/platform/service-{index}")
}

fn digest(index: usize) -> String {
    format!("{}@sha256:{index:064x}", image(index))
}

/// A fifth of the pods have a spread or an anti-affinity. Returns the number of replicas too.
fn placement(app: &str, index: usize) -> (usize, Value) {
    let term = |key| json!({"topologyKey": key, "labelSelector": {"matchLabels": {"app": app}}});
    let spread = |key| {
        let hard = json!({"maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"});
        json!({"topologySpreadConstraints": [merged(term(key), &hard)]})
    };
    let apart = json!({"requiredDuringSchedulingIgnoredDuringExecution": [term(HOST)]});
    match index {
        8 | 9 => (REPLICAS, spread(ZONE)),
        18 => (NODES, json!({"affinity": {"podAntiAffinity": apart}})),
        19 => (2 * REPLICAS - NODES, spread(HOST)),
        _ => (REPLICAS, json!({})),
    }
}

pub fn deployment(space: &str, index: usize) -> Value {
    let name = format!("service-{index}");
    let probe = json!({"httpGet": {"path": "/healthz", "port": "http"}});
    let env: Vec<Value> = (0..6)
        .map(|setting| json!({"name": format!("SETTING_{setting}"), "value": "a usual value"}))
        .collect();
    let template = json!({
        "metadata": {
            "labels": {
                "app.kubernetes.io/name": name, "app.kubernetes.io/instance": space,
                "app.kubernetes.io/version": "1.2.3",
            },
            "annotations": {"checksum/config": format!("{index:064x}")},
        },
        "spec": {
            "containers": [{
                "name": "main", "image": image(index) + ":1.2.3", "env": env,
                "ports": [{"name": "http", "containerPort": 8080}],
                "resources": {
                    "requests": {"cpu": "100m", "memory": "128Mi"}, "limits": {"memory": "256Mi"},
                },
                "livenessProbe": probe, "readinessProbe": probe,
                "volumeMounts": [{"name": "config", "mountPath": "/etc/service"}],
            }],
            "volumes": [{"name": "config", "configMap": {"name": name}}],
        },
    });
    let (replicas, placement) = placement(&name, index);
    let spec =
        json!({"replicas": replicas, "template": merged(template, &json!({"spec": placement}))});
    workload("Deployment", &format!("{space}/{name}"), spec)
}

/// What a kubelet adds to a running pod.
fn running() -> Value {
    let conditions =
        ["PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady", "PodScheduled"]
            .map(|name| json!({"type": name, "status": "True", "lastTransitionTime": SINCE}));
    json!({"status": {
        "conditions": conditions, "startTime": SINCE, "hostIP": "127.0.0.1", "podIP": "127.0.0.1",
        "containerStatuses": [{
            "name": "main", "ready": true, "started": true, "restartCount": 0,
            "state": {"running": {"startedAt": SINCE}}, "image": image(0), "imageID": digest(0),
            "containerID": format!("containerd://{:064x}", 0),
        }],
    }})
}

/// The first budget has no room.
pub fn plant(cluster: &Cluster) {
    let (nodes, space) = (Nodes::start(cluster), format!("team-{MARK}"));
    let images: Vec<Value> = (0..IMAGES)
        .map(|index| json!({"names": [digest(index), image(index)], "sizeBytes": 100_000_000}))
        .collect();
    for index in 0..NODES {
        let fields = json!({
            "metadata": {"labels": {"kubernetes.io/os": "linux",
                ZONE: format!("zone-{}", index % 3)}},
            "status": {"allocatable": {"cpu": "4", "memory": "16Gi", "pods": "110"}},
        });
        let node = nodes.add_with(&format!("node-{MARK}-{index}"), &fields);
        cluster.patch(&node, "/status", &json!({"status": {"images": images}})).ok();
    }
    cluster.create(&namespace(&space)).ok();
    let name = |index| format!("{space}/service-{index}");
    let budgets: Vec<Value> = (0..BUDGETS)
        .map(|index| budget(&name(index), json!({"maxUnavailable": index.min(1)})))
        .collect();
    cluster.put_all(&budgets);
    // Those with constraints go first, while every node has room.
    for index in (0..WORKLOADS).rev() {
        cluster.create(&deployment(&space, index)).ok();
        let data = json!({"data": {"settings": "a usual value"}});
        cluster.create(&objects::object("v1", "ConfigMap", &name(index), data)).ok();
        let headless = json!({"spec": {"clusterIP": "None"}});
        cluster.create(&merged(service(&name(index), &format!("service-{index}")), &headless)).ok();
    }
    nodes.wait_for_running(&space, WORKLOADS * REPLICAS);
    for pod in nodes.pods_in(&space) {
        let pod = objects::pod(&format!("{space}/{}", pod.name), json!({}));
        cluster.patch(&pod, "/status", &running()).ok();
    }
    for budget in &budgets {
        wait_until("the budget has counted its pods", || {
            cluster.read(budget).json()["status"]["currentHealthy"] == REPLICAS
        });
    }
}

/// Until its cache is filled, the API server refuses lists or reads them from etcd.
pub fn wait_for_copies(cluster: &Cluster, copies: usize) {
    let last = format!("/api/v1/namespaces/team-z{:03}/pods?resourceVersion=0", copies - 1);
    wait_until("the API server has cached the pods", || {
        let answer = cluster.get(&last);
        answer.is_ok() && answer.json()["items"].as_array().unwrap().len() == WORKLOADS * REPLICAS
    });
}
