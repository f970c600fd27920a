//! The existing nodes that could take a pod for which no new node can be had.

use std::collections::HashMap;

use super::{launch::Demand, nodes::OldNodes};
use crate::{
    k8s::{node::Node, placement::Selectable, quantity::Quantity},
    snapshot::view::View,
};

pub struct Neighbours<'a>(Vec<Neighbour<'a>>);

struct Neighbour<'a> {
    name: &'a str,
    node: &'a Node,
    /// Karpenter must replace it too, so it is no lasting place.
    is_old: bool,
    requested: HashMap<&'a str, Quantity>,
}

/// Where one pod has room, on nodes other than its own. Rules between pods are left out, so there
/// may be less.
#[derive(Clone, Copy, PartialEq)]
pub enum Refuge {
    Nowhere,
    OnOldNodes,
    Lasting,
}

impl<'a> Neighbours<'a> {
    pub fn of(view: &View<'a>, old: &OldNodes<'a>) -> Self {
        let mut requested: HashMap<&str, HashMap<&str, Quantity>> = HashMap::new();
        for set in view.pod_sets() {
            for node in set.active().filter_map(|pod| pod.node()) {
                for (resource, amount) in set.template.footprint.requests() {
                    let sum = requested.entry(node).or_default().entry(resource).or_default();
                    *sum = *sum + amount;
                }
            }
        }
        let open = view.nodes().filter(|(_, node)| node.is_ready && !node.is_being_drained());
        let mut nodes = Vec::from_iter(open.map(|(id, node)| Neighbour {
            name: &id.name,
            node,
            is_old: old.named(&id.name).is_some(),
            requested: requested.remove(&*id.name).unwrap_or_default(),
        }));
        nodes.sort_by_key(|neighbour| neighbour.is_old);
        Self(nodes)
    }

    /// Up to two nodes that have room for such a pod, lasting ones first. One may be its own.
    pub fn with_room_for(&self, demand: &Demand<'_>) -> Places<'a> {
        let fitting = self.0.iter().filter(|neighbour| neighbour.takes(demand));
        Places(fitting.take(2).map(|neighbour| (neighbour.name, neighbour.is_old)).collect())
    }
}

/// Each node's name, and whether it is old.
pub struct Places<'a>(Vec<(&'a str, bool)>);

impl Places<'_> {
    pub fn apart_from(&self, node: &str) -> Refuge {
        match self.0.iter().find(|(name, _)| *name != node) {
            None => Refuge::Nowhere,
            Some((_, true)) => Refuge::OnOldNodes,
            Some((_, false)) => Refuge::Lasting,
        }
    }
}

impl Neighbour<'_> {
    fn takes(&self, demand: &Demand<'_>) -> bool {
        let has_room = demand.footprint.requests().all(|(resource, amount)| {
            let requested = self.requested.get(resource).copied().unwrap_or_default();
            requested + amount <= self.node.allocatable.get(resource).copied().unwrap_or_default()
        });
        let mut taints = self.node.taints.iter().filter(|taint| taint.effect != "PreferNoSchedule");
        has_room
            && taints.all(|taint| demand.placement.tolerates(taint))
            && demand.placement.selects(self)
    }
}

impl Selectable for Neighbour<'_> {
    fn name(&self) -> &str {
        self.name
    }

    fn label(&self, key: &str) -> Option<&str> {
        self.node.labels.get(key)
    }
}
