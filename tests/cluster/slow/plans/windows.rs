//! Windows against the clock: generated pools, rolled side by side with `kubectl drain`.
//!
//! Nodes take a tenth as long as real ones, and pods about a third. So the drains, which are what
//! upgate works out, weigh more here than they usually do.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::RangeInclusive,
    thread,
    time::{Duration, Instant},
};

use fastrand::Rng;
use serde_json::{Value, json};

use crate::harness::{
    admin::Admin,
    nodes::{Nodes, STARTS_IN, STOPS_IN},
    objects::{budget, namespace, object, workload},
    wait_at_most,
};

const POOLS: usize = 32;
const POOL_LABEL: &str = "cloud.google.com/gke-nodepool";
const NODE_SECONDS: RangeInclusive<u64> = 18..=30;

#[derive(Debug)]
struct Pool {
    /// Also that of its namespace.
    name: String,
    nodes: usize,
    at_once: usize,
    is_replaced: bool,
    workloads: Vec<Workload>,
}

#[derive(Debug)]
struct Workload {
    kind: &'static str,
    replicas: usize,
    max_unavailable: Option<usize>,
    /// Each pod takes between this and a third more.
    start_seconds: u64,
    /// Each pod stops at some time between these two.
    hook_seconds: u64,
    grace_seconds: u64,
}

impl Workload {
    fn generate(rng: &mut Rng) -> Self {
        let replicas = rng.usize(1..=6);
        let grace_seconds = rng.u64(1..=12);
        Self {
            kind: if rng.u8(..4) == 0 { "StatefulSet" } else { "Deployment" },
            replicas,
            max_unavailable: (replicas > 1 && rng.u8(..3) > 0).then(|| rng.usize(1..=replicas / 2)),
            start_seconds: rng.u64(3..=15),
            hook_seconds: if rng.bool() { rng.u64(1..=grace_seconds) } else { 0 },
            grace_seconds,
        }
    }

    fn objects(&self, pool: &str, name: &str) -> Vec<Value> {
        let Self { start_seconds, hook_seconds, grace_seconds, .. } = *self;
        let mut container = json!({"name": "main", "image": "example.invalid/main"});
        if hook_seconds > 0 {
            container["lifecycle"] = json!({"preStop": {"sleep": {"seconds": hook_seconds}}});
        }
        let template = json!({
            "metadata": {"annotations": {
                STARTS_IN: format!("{start_seconds}-{}", start_seconds * 4 / 3),
                STOPS_IN: format!("{hook_seconds}-{grace_seconds}"),
            }},
            "spec": {
                "nodeSelector": {POOL_LABEL: pool},
                "terminationGracePeriodSeconds": grace_seconds,
                "containers": [container],
            },
        });
        let path = format!("{pool}/{name}");
        let spec = json!({"replicas": self.replicas, "template": template});
        let budget =
            self.max_unavailable.map(|room| budget(&path, json!({"maxUnavailable": room})));
        [workload(self.kind, &path, spec)].into_iter().chain(budget).collect()
    }
}

impl Pool {
    fn generate(number: usize, rng: &mut Rng) -> Self {
        let nodes = rng.usize(3..=6);
        Self {
            name: format!("p{number}"),
            nodes,
            at_once: if nodes > 3 && rng.u8(..3) == 0 { 2 } else { 1 },
            is_replaced: rng.bool(),
            workloads: (0..rng.usize(1..=3)).map(|_| Workload::generate(rng)).collect(),
        }
    }

    fn node_names(&self) -> Vec<String> {
        (0..self.nodes).map(|number| format!("{}-{number}", self.name)).collect()
    }

    fn add_node(&self, nodes: &Nodes<'_>, name: &str) {
        nodes.add(name, json!({POOL_LABEL: self.name}));
    }

    fn create(&self, cluster: &Admin, nodes: &Nodes<'_>) {
        cluster.create(&namespace(&self.name)).ok();
        self.node_names().iter().for_each(|name| self.add_node(nodes, name));
        for (number, workload) in self.workloads.iter().enumerate() {
            cluster.put_all(&workload.objects(&self.name, &format!("w{number}")));
        }
    }

    fn settings(&self) -> Value {
        if self.is_replaced {
            json!({"strategy": "replace", "surge": self.at_once, "unavailable": 0})
        } else {
            json!({"strategy": "in-place", "surge": 0, "unavailable": self.at_once})
        }
    }

    /// By workload.
    fn ready_pods(&self, nodes: &Nodes<'_>) -> Vec<usize> {
        let mut counts = vec![0; self.workloads.len()];
        for pod in nodes.pods_in(&self.name) {
            let workload: usize = pod.app[1..].parse().unwrap();
            counts[workload] += usize::from(pod.is_ready && !pod.is_terminating);
        }
        counts
    }

    /// Returns how long it took until the last node and the last pod were ready.
    fn roll(&self, cluster: &Admin, nodes: &Nodes<'_>, mut rng: Rng) -> Duration {
        let began = Instant::now();
        let mut old_nodes = self.node_names();
        rng.shuffle(&mut old_nodes);
        for batch in old_nodes.chunks(self.at_once) {
            let node_time = Duration::from_secs(rng.u64(NODE_SECONDS));
            if self.is_replaced {
                thread::sleep(node_time);
                batch.iter().for_each(|name| self.add_node(nodes, &format!("{name}-new")));
            }
            let node = |name: &str| object("v1", "Node", name, json!({}));
            let cordon = |name: &str, is_cordoned: bool| {
                cluster
                    .patch(&node(name), "", &json!({"spec": {"unschedulable": is_cordoned}}))
                    .ok()
            };
            batch.iter().for_each(|name| drop(cordon(name, true)));
            thread::scope(|scope| {
                for name in batch {
                    scope.spawn(move || cluster.kubectl(&["drain", name, "--timeout=9m"], "").ok());
                }
            });
            if self.is_replaced {
                batch.iter().for_each(|name| cluster.delete(&node(name)));
            } else {
                thread::sleep(node_time);
                batch.iter().for_each(|name| drop(cordon(name, false)));
            }
        }
        self.wait_for_pods(nodes);
        began.elapsed()
    }

    /// A StatefulSet starts its pods one after the other, which can take two minutes.
    fn wait_for_pods(&self, nodes: &Nodes<'_>) {
        let replicas = Vec::from_iter(self.workloads.iter().map(|each| each.replicas));
        wait_at_most(Duration::from_mins(3), "every pod is ready", || {
            (self.ready_pods(nodes) == replicas).then_some(())
        });
    }
}

/// By pool: how long its roll took, and the workloads that had no ready pod at some point.
fn roll_all(
    pools: &[Pool],
    cluster: &Admin,
    nodes: &Nodes<'_>,
    rng: &mut Rng,
) -> Vec<(Duration, BTreeSet<String>)> {
    let mut went_down = vec![BTreeSet::new(); pools.len()];
    thread::scope(|scope| {
        let mut rolls = Vec::new();
        for pool in pools {
            let rng = rng.fork();
            rolls.push(scope.spawn(move || pool.roll(cluster, nodes, rng)));
        }
        while !rolls.iter().all(|roll| roll.is_finished()) {
            for (pool, went_down) in pools.iter().zip(&mut went_down) {
                let counts = pool.ready_pods(nodes).into_iter().enumerate();
                let down = counts.filter(|&(_, ready)| ready == 0);
                went_down.extend(down.map(|(number, _)| format!("w{number}")));
            }
            thread::sleep(Duration::from_millis(200));
        }
        rolls.into_iter().map(|roll| roll.join().unwrap()).zip(went_down).collect()
    })
}

#[test]
#[ignore = "`make oracle-slow` runs it"]
fn real_rolls_end_within_their_windows_and_only_listed_workloads_go_down() {
    let mut rng = Rng::with_seed(1);
    let pools = Vec::from_iter((0..POOLS).map(|number| Pool::generate(number, &mut rng)));
    let cluster = Nodes::cluster();
    let nodes = Nodes::start(&cluster);
    pools.iter().for_each(|pool| pool.create(&cluster, &nodes));
    pools.iter().for_each(|pool| pool.wait_for_pods(&nodes));
    nodes.wait_for_budgets();

    let settings = BTreeMap::from_iter(pools.iter().map(|pool| (&pool.name, pool.settings())));
    let config = cluster.write("config.json", &json!({"rollout": {"pools": settings}}).to_string());
    let node_time = format!("--node-time={}s-{}s", NODE_SECONDS.start(), NODE_SECONDS.end());
    let plan = cluster.upgate(&["plan", "--config", &config, &node_time, "-ojson"], "").json();

    let mut within = 0;
    let mut widths = Vec::new();
    let mut outages = 0;
    let mut listed_outages = 0;
    let mut unlisted = Vec::new();
    let rolls = roll_all(&pools, &cluster, &nodes, &mut rng);
    for (pool, (time, went_down)) in pools.iter().zip(rolls) {
        let mut steps = plan["steps"].as_array().unwrap().iter();
        let step = steps.find(|step| step["kind"] == "pool" && step["pool"] == pool.name).unwrap();
        let [least, most] = ["least", "most"].map(|end| step["minutes"][end].as_f64().unwrap());
        let minutes = time.as_secs_f64() / 60.0;
        let is_within = (least..=most).contains(&minutes);
        println!("{}: {minutes:.1} minutes, planned {least} to {most}", pool.name);
        if !is_within {
            println!("  {pool:?}");
        }
        within += usize::from(is_within);
        widths.push(most / least);

        let listed = step["downtime"].as_array().unwrap();
        outages += went_down.len();
        listed_outages += listed.len();
        let is_listed = |name: &String| listed.iter().any(|it| it["workload"]["name"] == *name);
        unlisted.extend(went_down.into_iter().filter(|name| !is_listed(name)).map(|it| (it, pool)));
    }
    widths.sort_by(f64::total_cmp);
    let median_width = widths[POOLS / 2];
    println!(
        "{within} of {POOLS} within their windows. The median's most is {median_width:.2} times \
         its least. {outages} workloads went down, and {listed_outages} were listed."
    );
    assert!(outages > 0 && unlisted.is_empty(), "{unlisted:#?}");
    assert!(within * 10 >= POOLS * 9 && median_width <= 2.0);
}
