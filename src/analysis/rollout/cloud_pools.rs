//! What keeps a cloud from rolling one of its pools.

use std::collections::{BTreeMap, BTreeSet};

use super::pools::RollPolicy;
use crate::{
    analysis::context::Context,
    k8s::{identity::ObjectRef, node::Node},
    knowledge::pool_managers::PoolManager,
    snapshot::{
        cloud::{AddressRange, CloudPool, CloudState},
        view::View,
    },
};

const ZONE_LABEL: &str = "topology.kubernetes.io/zone";

type PoolNode<'a> = (&'a ObjectRef, &'a Node);

/// One of the cloud's pools, with its nodes in the cluster.
pub struct StaffedPool<'a> {
    pub pool: &'a CloudPool,
    pub nodes: Vec<PoolNode<'a>>,
}

pub fn all<'a>(view: &View<'a>, cloud: &'a CloudState) -> Vec<StaffedPool<'a>> {
    let mut by_pool: BTreeMap<&str, Vec<PoolNode<'a>>> = BTreeMap::new();
    for (id, node) in view.nodes() {
        if let Some(pool) = cloud.pool_of(node) {
            by_pool.entry(&pool.name).or_default().push((id, node));
        }
    }
    let staffed = |pool: &'a CloudPool| StaffedPool {
        pool,
        nodes: by_pool.remove(pool.name.as_str()).unwrap_or_default(),
    };
    cloud.pools.iter().map(staffed).collect()
}

/// The ranges of one zone, or of a pool without zones, have too few addresses for the surge.
pub struct AddressShortage<'a> {
    pub ranges: Vec<&'a AddressRange>,
    pub free: u64,
    pub needed: u64,
    pub extent: ShortageExtent,
}

/// The gravest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ShortageExtent {
    /// Not one node fits, and the roll cannot start without one.
    NoNode,
    /// The platform may fall back to a smaller surge, or to none.
    PartOfSurge,
    /// The nodes fit, and their pods do not if those take addresses from the same range.
    Pods,
}

impl<'a> StaffedPool<'a> {
    pub fn node_ids(&self) -> impl Iterator<Item = ObjectRef> {
        self.nodes.iter().map(|(id, _)| (*id).clone())
    }

    /// The gravest of any of its zones.
    pub fn address_shortage(&self, context: &Context<'a>) -> Option<AddressShortage<'a>> {
        let surge = surge_of(context, &self.nodes)?.nodes as u64;
        let zones = self.nodes.iter().filter_map(|(_, node)| node.labels.get(ZONE_LABEL));
        let zones_in_use = BTreeSet::from_iter(zones);
        let mut by_zone: BTreeMap<Option<&str>, Vec<&AddressRange>> = BTreeMap::new();
        for range in &self.pool.address_ranges {
            // A roll waits for a new node in each zone that has an old one, and in no other.
            if range.zone.as_deref().is_none_or(|zone| zones_in_use.contains(zone)) {
                by_zone.entry(range.zone.as_deref()).or_default().push(range);
            }
        }
        if by_zone.is_empty() {
            return None;
        }
        let new_nodes = surge.div_ceil(by_zone.len() as u64);
        let pods_per_node = self.pods_per_node(&context.view);
        let shortages = by_zone.into_values();
        let shortages =
            shortages.filter_map(|ranges| self.shortage(ranges, new_nodes, pods_per_node));
        shortages.min_by_key(|shortage| shortage.extent)
    }

    fn shortage(
        &self,
        ranges: Vec<&'a AddressRange>,
        new_nodes: u64,
        pods_per_node: u64,
    ) -> Option<AddressShortage<'a>> {
        // A pool's ranges differ only in where they are and how full.
        let AddressRange { per_node, may_serve_pods, .. } = **ranges.first()?;
        let free = ranges.iter().map(|range| range.free).fold(0, u64::saturating_add);
        let for_nodes = new_nodes.saturating_mul(per_node);
        let with_pods = for_nodes.saturating_add(new_nodes.saturating_mul(pods_per_node));
        let (extent, needed) = if free < per_node && !self.pool.can_do_without_surge {
            (ShortageExtent::NoNode, for_nodes)
        } else if free < for_nodes {
            (ShortageExtent::PartOfSurge, for_nodes)
        } else if may_serve_pods && free < with_pods {
            (ShortageExtent::Pods, with_pods)
        } else {
            return None;
        };
        Some(AddressShortage { ranges, free, needed, extent })
    }

    /// On average, of those that have an address of their own.
    fn pods_per_node(&self, view: &View<'_>) -> u64 {
        let names = BTreeSet::from_iter(self.nodes.iter().map(|(id, _)| &*id.name));
        let sets = view.pod_sets().iter().filter(|set| !set.template.host_network);
        let pods = sets.flat_map(|set| set.active());
        let count = pods.filter(|pod| pod.node().is_some_and(|node| names.contains(node))).count();
        count.div_ceil(names.len().max(1)) as u64
    }
}

struct Surge {
    nodes: usize,
    is_assumed: bool,
}

/// `None` if these nodes of one pool are rolled without an extra one.
fn surge_of<'a>(context: &Context<'a>, nodes: &[PoolNode<'a>]) -> Option<Surge> {
    let (id, node) = nodes.first()?;
    let policy = RollPolicy::of(context, &id.name, node);
    let surge =
        Surge { nodes: policy.surge.value.of(nodes.len()), is_assumed: policy.surge.is_default() };
    (policy.replaces_nodes() && surge.nodes > 0).then_some(surge)
}

/// A pool whose surge would take it past the size that its platform allows.
pub struct OversizedPool<'a> {
    pub name: &'a str,
    pub manager: &'static PoolManager,
    pub size: usize,
    pub surge: usize,
    pub is_surge_assumed: bool,
    pub most_nodes: usize,
}

pub fn oversized<'a>(context: &Context<'a>) -> Vec<OversizedPool<'a>> {
    let mut by_pool: BTreeMap<(&PoolManager, &str), Vec<PoolNode<'a>>> = BTreeMap::new();
    for (id, node) in context.view.nodes() {
        let manager = PoolManager::of(node);
        if manager.most_nodes_in_pool.is_some() {
            by_pool.entry((manager, manager.pool_of(node))).or_default().push((id, node));
        }
    }
    let mut oversized = Vec::new();
    for ((manager, name), nodes) in by_pool {
        if let Some(most_nodes) = manager.most_nodes_in_pool
            && let Some(surge) = surge_of(context, &nodes)
            && nodes.len() + surge.nodes > most_nodes
        {
            oversized.push(OversizedPool {
                name,
                manager,
                size: nodes.len(),
                surge: surge.nodes,
                is_surge_assumed: surge.is_assumed,
                most_nodes,
            });
        }
    }
    oversized
}
