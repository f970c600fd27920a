//! Rolls many cases side by side, with the real scheduler, controllers and eviction API.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    thread,
    time::{Duration, Instant},
};

use serde_json::{Value, json};

use super::{
    case::{BY_HAND, Case, Strategy, name_of},
    script::{self, Step},
};
use crate::harness::{
    client::location,
    cluster::Cluster,
    nodes::{Nodes, PodState},
    objects::{budget, merged, namespace, object, pod},
    wait_until,
};

/// A pod that has found no node for this long, while nothing changed, is not waited for. The
/// scheduler tries it again within two seconds of a change.
const PATIENCE: Duration = Duration::from_secs(4);
const LONGEST_START: Duration = Duration::from_mins(10);
const LONGEST_STEP: Duration = Duration::from_mins(3);
const TICK: Duration = Duration::from_millis(200);

pub struct Rolls<'a> {
    pub cluster: &'a Cluster,
    pub nodes: Nodes<'a>,
    pub cases: Vec<Case>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum OnStall {
    /// The budget is deleted, so that each workload has a whole roll.
    GoOn,
    Stop,
}

pub fn space_of(case: usize) -> String {
    format!("c{case}")
}

fn node(name: &str) -> Value {
    object("v1", "Node", name, json!({}))
}

fn is_settled(pod: &PodState) -> bool {
    !pod.is_terminating && (pod.is_ready || (pod.is_unschedulable && pod.node.is_empty()))
}

impl<'a> Rolls<'a> {
    /// Starts each workload with as many of its replicas as the scheduler finds room for.
    pub fn prepare(cluster: &'a Cluster, cases: Vec<Case>) -> Self {
        let mut rolls = Self { cluster, nodes: Nodes::start(cluster), cases };
        for (space, case) in rolls.named() {
            cluster.create(&namespace(&space)).ok();
            for at in 0..case.nodes.len() {
                let passing = json!({"metadata": {"labels": {"passing": "yes"}}});
                rolls
                    .nodes
                    .add_with(&format!("{space}-{at}"), &merged(case.node(&space, at), &passing));
            }
            if case.workloads.iter().any(|workload| workload.spec.to_string().contains(BY_HAND)) {
                let first_zone = format!("case={space},zone=z0");
                let label = format!("{BY_HAND}=yes");
                cluster.kubectl(&["label", "nodes", "-l", &first_zone, &label], "").ok();
            }
            cluster.put_all(&case.basis(&space));
        }
        rolls.settle(Duration::from_secs(1));
        for (space, case) in rolls.named() {
            (0..case.workloads.len())
                .for_each(|at| drop(cluster.create(&case.workload(&space, at)).ok()));
        }
        while rolls.shed_pending_pods() {}
        for (space, case) in rolls.named() {
            for (at, own) in
                case.workloads.iter().enumerate().filter(|(_, it)| it.max_unavailable.is_some())
            {
                let name = format!("{space}/{}", name_of(at));
                cluster.create(&budget(&name, json!({"maxUnavailable": own.max_unavailable}))).ok();
            }
            for at in 0..case.nodes.len() {
                let unlabel = json!({"metadata": {"labels": {"passing": null}}});
                cluster.patch(&node(&format!("{space}-{at}")), "", &unlabel).ok();
            }
        }
        rolls
    }

    fn named(&self) -> impl Iterator<Item = (String, &Case)> {
        self.cases.iter().enumerate().map(|(at, case)| (space_of(at), case))
    }

    fn settle(&self, quiet: Duration) {
        thread::sleep(quiet);
        // Thousands of pods can take longer to start than a wait may last.
        let began = Instant::now();
        while self.nodes.quiet_for() < quiet && began.elapsed() < LONGEST_START {
            thread::sleep(TICK);
        }
        wait_until("the pods have come to rest", || {
            self.nodes.quiet_for() >= quiet && self.nodes.pods().values().flatten().all(is_settled)
        });
    }

    fn shed_pending_pods(&mut self) -> bool {
        self.settle(Duration::from_secs(2));
        let pending =
            Vec::from_iter(self.nodes.pods().into_values().flatten().filter(|it| !it.is_ready));
        let running = self.nodes.pods();
        for PodState { namespace, app, .. } in &pending {
            let (case, at) = (
                &mut self.cases[namespace[1..].parse::<usize>().unwrap()],
                app[1..].parse::<usize>().unwrap(),
            );
            case.workloads[at].replicas =
                running[namespace].iter().filter(|it| it.app == *app && it.is_ready).count();
            let scale = json!({"spec": {"replicas": case.workloads[at].replicas}});
            self.cluster.patch(&case.workload(namespace, at), "", &scale).ok();
        }
        !pending.is_empty()
    }

    /// By case, the findings about its namespace.
    pub fn audit(&self) -> Vec<Vec<Value>> {
        self.settle(Duration::from_secs(2));
        self.nodes.wait_for_budgets();
        let file = self.cluster.path("saved.json.gz").display().to_string();
        let audit = |flags: &[&str]| {
            self.cluster.upgate(&[&["audit", "-o", "json"], flags].concat(), "").findings()
        };
        let settings =
            self.named().filter_map(|(space, case)| Some((space, case.strategy.pool_settings()?)));
        let config = json!({"rollout": {"pools": BTreeMap::from_iter(settings)}});
        let config = self.cluster.write("config.json", &config.to_string());
        let by_platform = audit(&["--save", &file, "--config", &config]);
        let by_replacement = audit(&["--from", &file, "--rollout", "replace"]);
        let of_case = |(space, case): (String, &Case)| {
            let all =
                if case.strategy == Strategy::Replace { &by_replacement } else { &by_platform };
            all.iter().filter(|it| it["object"]["namespace"] == space).cloned().collect()
        };
        self.named().map(of_case).collect()
    }

    /// By case, the workloads that stalled a drain or ended with fewer pods.
    pub fn roll(&self, rng: &mut fastrand::Rng, on_stall: OnStall) -> Vec<BTreeSet<String>> {
        let mut rolls = Vec::from_iter(self.named().map(|(space, case)| Roll {
            rolls: self,
            case,
            steps: script::of(case, &space, rng),
            space,
            seen: Vec::new(),
            changed_at: Instant::now(),
            retried_beside: None,
            failed: BTreeSet::new(),
        }));
        while rolls.iter().any(|roll| !roll.steps.is_empty()) {
            for roll in &mut rolls {
                roll.advance();
                if on_stall == OnStall::Stop && !roll.failed.is_empty() {
                    roll.steps.clear();
                }
            }
            thread::sleep(TICK);
        }
        rolls.into_iter().map(|roll| roll.failed).collect()
    }
}

struct Roll<'a> {
    rolls: &'a Rolls<'a>,
    case: &'a Case,
    space: String,
    /// Those that are left.
    steps: VecDeque<Step>,
    seen: Vec<PodState>,
    changed_at: Instant,
    /// The pods that were running when the waiting ones were last made again, in this step.
    retried_beside: Option<Vec<PodState>>,
    failed: BTreeSet<String>,
}

impl Roll<'_> {
    fn advance(&mut self) {
        while let Some(step) = self.steps.front().cloned() {
            let pods = self.rolls.nodes.pods_in(&self.space);
            if pods != self.seen {
                self.seen = pods;
                self.changed_at = Instant::now();
            }
            let is_hanging = self.changed_at.elapsed() > LONGEST_STEP;
            assert!(!is_hanging, "{} hangs at {step:?}: {:#?}", self.space, self.seen);
            if !self.try_step(&step) {
                return;
            }
            self.steps.pop_front();
            self.changed_at = Instant::now();
            self.retried_beside = None;
        }
    }

    /// Returns whether the step is over.
    fn try_step(&mut self, step: &Step) -> bool {
        match step {
            Step::Rest if self.steps.len() == 1 => return self.count_losses(),
            Step::Rest => return self.is_at_rest(),
            Step::Create { name, like } => {
                let closed = json!({"spec": {"unschedulable": self.case.daemon_cpu > 0}});
                let node = merged(self.case.node(&self.space, *like), &closed);
                self.rolls.nodes.add_with(name, &node);
            }
            Step::AwaitDaemon(name) => {
                return self.seen.iter().any(|pod| pod.node == *name && pod.app == "agent");
            }
            Step::Cordon(name) => return self.cordon(name, true),
            Step::Uncordon(name) => return self.cordon(name, false),
            Step::Drain(names) => return self.drain(names, false),
            Step::ForceOut(name) => return self.drain(std::slice::from_ref(name), true),
            Step::Remove(name) => {
                self.rolls.cluster.begin_deleting(&node(name));
                let left = Vec::from_iter(self.seen.iter().filter(|pod| pod.node == *name));
                left.iter().for_each(|pod| self.delete(pod));
                return left.is_empty();
            }
        }
        true
    }

    fn count_losses(&mut self) -> bool {
        let lacking = self.lacking();
        if !self.is_at_rest() || (!lacking.is_empty() && !self.is_sure_that_none_fits()) {
            return false;
        }
        self.failed.extend(lacking);
        true
    }

    /// Returns whether the nodes are empty, and the replacements have come to rest.
    fn drain(&mut self, nodes: &[String], is_forced: bool) -> bool {
        let cluster = self.rolls.cluster;
        let is_leaving =
            |pod: &&PodState| nodes.contains(&pod.node) && pod.owner_kind != "DaemonSet";
        let left = Vec::from_iter(self.seen.iter().filter(is_leaving).cloned());
        let is_at_rest = self.is_at_rest();
        let mut refused_apps = BTreeSet::new();
        for held in left.iter().filter(|pod| !pod.is_terminating) {
            if refused_apps.contains(&held.app) || self.evict(held) {
                continue;
            }
            refused_apps.insert(&held.app);
            let budget = budget(&format!("{}/{}", self.space, held.app), json!({}));
            if is_at_rest && self.lacking().contains(&held.app) {
                if is_forced {
                    self.delete(held);
                } else if self.is_sure_that_none_fits() {
                    self.failed.insert(held.app.clone());
                    cluster.begin_deleting(&budget);
                }
                // Either may change what the other workloads' pods fit.
                self.changed_at = Instant::now();
                return false;
            } else if is_at_rest && self.changed_at.elapsed() > PATIENCE {
                // If a StatefulSet's pod is back before the controller has seen it go, the
                // budget counts it as evicted for two minutes.
                cluster.patch(&budget, "/status", &json!({"status": {"disruptedPods": null}}));
            }
        }
        left.is_empty() && is_at_rest
    }

    /// False if its budget refuses.
    fn evict(&self, held: &PodState) -> bool {
        let name = format!("{}/{}", self.space, held.name);
        let eviction = object("policy/v1", "Eviction", &name, json!({}));
        let path = location(&pod(&name, json!({}))) + "/eviction";
        self.rolls.cluster.post(&path, &eviction).status != 429
    }

    fn delete(&self, doomed: &PodState) {
        let name = format!("{}/{}", self.space, doomed.name);
        self.rolls.cluster.begin_deleting(&pod(&name, json!({})));
    }

    fn is_at_rest(&self) -> bool {
        let lacking = self.lacking();
        let is_waiting =
            |app: &String| self.seen.iter().any(|pod| pod.app == *app && !pod.is_ready);
        self.seen.iter().all(is_settled)
            && lacking.iter().all(is_waiting)
            && (lacking.is_empty() || self.changed_at.elapsed() >= PATIENCE)
    }

    /// On a busy machine, a pod can be Pending only because the scheduler has not tried it again.
    /// So the waiting pods are made anew, and count once those too have found no node.
    fn is_sure_that_none_fits(&mut self) -> bool {
        let (running, waiting): (Vec<_>, Vec<_>) =
            self.seen.iter().cloned().partition(|pod| pod.is_ready);
        if self.retried_beside.as_ref() == Some(&running) {
            return true;
        }
        waiting.iter().for_each(|pod| self.delete(pod));
        self.retried_beside = Some(running);
        self.changed_at = Instant::now();
        false
    }

    /// The workloads with fewer ready pods than they want.
    fn lacking(&self) -> BTreeSet<String> {
        let mut ready: BTreeMap<&str, usize> = BTreeMap::new();
        for pod in self.seen.iter().filter(|pod| pod.is_ready && !pod.is_terminating) {
            *ready.entry(&pod.app).or_default() += 1;
        }
        let workloads = self.case.workloads.iter().enumerate();
        let lacking = workloads.filter(|(at, workload)| {
            ready.get(&*name_of(*at)).copied().unwrap_or(0) < workload.replicas
        });
        lacking.map(|(at, _)| name_of(at)).collect()
    }

    /// Returns whether the node's taint has followed.
    fn cordon(&self, name: &str, is_cordoned: bool) -> bool {
        let change = json!({"spec": {"unschedulable": is_cordoned}});
        let changed = self.rolls.cluster.patch(&node(name), "", &change).ok();
        changed.body.contains("io/unschedulable") == is_cordoned
    }
}
