//! The steps by which each platform rolls a pool, as its documentation gives them:
//!
//! - <https://docs.aws.amazon.com/eks/latest/userguide/managed-node-update-behavior.html>
//! - <https://cloud.google.com/kubernetes-engine/docs/concepts/node-pool-upgrade-strategies>
//! - <https://learn.microsoft.com/azure/aks/upgrade-conceptual>

use std::collections::{BTreeMap, VecDeque};

use fastrand::Rng;

use super::case::{Case, Strategy};

#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    /// Waits until every pod runs, or has found no node.
    Rest,
    /// A node like the case's node of this number. It is cordoned if it is to get a DaemonSet's
    /// pod, so that no waiting pod takes that one's room.
    Create {
        name: String,
        like: usize,
    },
    AwaitDaemon(String),
    Cordon(String),
    Uncordon(String),
    /// Evicts the pods of these nodes side by side.
    Drain(Vec<String>),
    /// Evicts a node's pods, and deletes those that their budgets hold.
    ForceOut(String),
    Remove(String),
}

#[derive(Clone)]
struct NewNode {
    name: String,
    like: usize,
}

struct Script<'a> {
    case: &'a Case,
    space: &'a str,
    /// The case's nodes in a random order.
    order: Vec<usize>,
    steps: Vec<Step>,
}

pub fn of(case: &Case, space: &str, rng: &mut Rng) -> VecDeque<Step> {
    let mut order = Vec::from_iter(0..case.nodes.len());
    rng.shuffle(&mut order);
    let mut script = Script { case, space, order, steps: vec![Step::Rest] };
    match case.strategy {
        Strategy::InPlace | Strategy::Replace | Strategy::Mixed => script.node_by_node(),
        Strategy::Eks { at_once } => script.eks(at_once, rng.usize(1..=2)),
        Strategy::EksMinimal => script.cordon_all_and_replace(1),
        Strategy::Gke { surge, unavailable } => script.gke(surge, unavailable),
        Strategy::GkeBlueGreen => script.blue_green(),
        Strategy::Aks { surge } => script.aks(surge),
    }
    script.steps.push(Step::Rest);
    script.steps.into()
}

impl Script<'_> {
    fn node_by_node(&mut self) {
        let mut order = self.order.clone();
        order.sort_by_key(|&node| !self.case.replaces(node));
        for node in order {
            let old = self.names(&[node]);
            if self.case.replaces(node) {
                self.join(&self.successors(&[node]));
                self.cordon_and_drain(&old);
                self.remove(&old);
            } else {
                self.cordon_and_drain(&old);
                self.steps.extend(old.into_iter().map(Step::Uncordon));
            }
            self.steps.push(Step::Rest);
        }
    }

    /// The group grows, replaces its old nodes, and shrinks again.
    fn eks(&mut self, at_once: usize, per_zone: usize) {
        let extras = self.extras(at_once.max(per_zone * self.zones().len()));
        self.join(&extras);
        self.cordon_all_and_replace(at_once);
        for NewNode { name, .. } in extras {
            self.steps.extend([Step::Cordon(name.clone()), Step::ForceOut(name.clone())]);
            self.steps.extend([Step::Remove(name), Step::Rest]);
        }
    }

    fn cordon_all_and_replace(&mut self, at_once: usize) {
        self.steps.extend(self.names(&self.order).into_iter().map(Step::Cordon));
        for batch in self.order.clone().chunks(at_once) {
            self.steps.push(Step::Drain(self.names(batch)));
            self.remove(&self.names(batch));
            self.join(&self.successors(batch));
            self.steps.push(Step::Rest);
        }
    }

    fn gke(&mut self, surge: usize, unavailable: usize) {
        for zone in self.zones() {
            for batch in zone.chunks(surge + unavailable) {
                let (surged, made_again) = batch.split_at(surge.min(batch.len()));
                self.join(&self.successors(surged));
                self.cordon_and_drain(&self.names(batch));
                self.remove(&self.names(batch));
                self.join(&self.successors(made_again));
                self.steps.push(Step::Rest);
            }
        }
    }

    fn blue_green(&mut self) {
        let blue = self.names(&self.order);
        self.join(&self.successors(&self.order));
        self.steps.extend(blue.iter().cloned().map(Step::Cordon));
        self.steps.extend(blue.iter().map(|name| Step::Drain(vec![name.clone()])));
        self.remove(&blue);
    }

    /// Each old node comes back under its name, and the extra ones are drained last.
    fn aks(&mut self, surge: usize) {
        let extras = self.extras(surge);
        self.join(&extras);
        for batch in self.order.clone().chunks(surge.max(1)) {
            let names = self.names(batch);
            self.cordon_and_drain(&names);
            self.remove(&names);
            let reimaged = names.into_iter().zip(batch).map(|(name, &like)| NewNode { name, like });
            self.join(&Vec::from_iter(reimaged));
            self.steps.push(Step::Rest);
        }
        let names = Vec::from_iter(extras.into_iter().map(|extra| extra.name));
        self.cordon_and_drain(&names);
        self.remove(&names);
    }

    /// The nodes of each zone, with the zones in a random order too.
    fn zones(&self) -> Vec<Vec<usize>> {
        let mut by_zone: BTreeMap<u8, Vec<usize>> = BTreeMap::new();
        for &node in &self.order {
            let (zone, _cpus) = self.case.nodes[node];
            by_zone.entry(zone).or_default().push(node);
        }
        let mut zones = Vec::from_iter(by_zone.into_values());
        zones.sort_by_key(|nodes| self.order.iter().position(|node| *node == nodes[0]));
        zones
    }

    /// They go round the zones.
    fn extras(&self, count: usize) -> Vec<NewNode> {
        let zones = self.zones();
        let extra = |number: usize| NewNode {
            name: format!("{}-extra-{number}", self.space),
            like: zones[number % zones.len()][0],
        };
        (0..count).map(extra).collect()
    }

    fn names(&self, nodes: &[usize]) -> Vec<String> {
        nodes.iter().map(|node| format!("{}-{node}", self.space)).collect()
    }

    fn successors(&self, nodes: &[usize]) -> Vec<NewNode> {
        let successor =
            |&like: &usize| NewNode { name: format!("{}-{like}-new", self.space), like };
        nodes.iter().map(successor).collect()
    }

    fn join(&mut self, nodes: &[NewNode]) {
        let create = |NewNode { name, like }| Step::Create { name, like };
        self.steps.extend(nodes.iter().cloned().map(create));
        if self.case.daemon_cpu > 0 {
            // The cordon's taint comes a moment later, and must not outlast the cordon.
            for step in [Step::AwaitDaemon, Step::Cordon, Step::Uncordon] {
                self.steps.extend(nodes.iter().map(|node| step(node.name.clone())));
            }
        }
    }

    fn cordon_and_drain(&mut self, names: &[String]) {
        self.steps.extend(names.iter().cloned().map(Step::Cordon));
        self.steps.push(Step::Drain(names.into()));
    }

    fn remove(&mut self, names: &[String]) {
        self.steps.extend(names.iter().cloned().map(Step::Remove));
    }
}
