//! A cluster's nodes sorted into pools, with each pool's settings worked out for its size.

use std::{cmp::Ordering, collections::BTreeMap};

use indexmap::IndexMap;

use super::pools::RollPolicy;
use crate::{
    analysis::context::Context,
    k8s::node::Node,
    knowledge::{platform_table::Strategy, pool_managers::ExtraNodes},
};

/// A position among a cluster's pools.
pub type PoolId = usize;

/// Nodes that are rolled together.
#[derive(Debug)]
pub struct NodePool<'a> {
    pub id: PoolId,
    pub policy: RollPolicy<'a>,
    pub nodes: Vec<NamedNode<'a>>,
    pub pace: Pace,
    /// The nodes that may join before the roll, to be removed after it.
    pub extras: Vec<ExtraNode<'a>>,
    /// In how many ways the platform may choose among the extras. At least 1.
    pub choices_of_extras: usize,
}

#[derive(Clone, Copy, Debug)]
pub struct NamedNode<'a> {
    pub name: &'a str,
    pub node: &'a Node,
}

/// All are numbers of nodes, and 0 for a pool that is not drained.
#[derive(Clone, Copy, Debug, Default)]
pub struct Pace {
    pub surge: usize,
    pub unavailable: usize,
    /// How many are drained at once.
    pub at_once: usize,
}

#[derive(Debug)]
pub struct ExtraNode<'a> {
    /// The newest node of its zone.
    pub like: NamedNode<'a>,
    pub joins_in: Choices,
}

/// Some of a platform's choices of extra nodes, with one bit for each.
#[derive(Clone, Copy, Debug, Hash)]
pub struct Choices(u32);

impl Choices {
    const MOST: usize = u32::BITS as usize;

    fn those_where(count: usize, holds: impl Fn(usize) -> bool) -> Self {
        Self((0..count).filter(|&choice| holds(choice)).map(|choice| 1 << choice).sum())
    }

    pub fn include(self, choice: usize) -> bool {
        self.0 & (1 << choice) != 0
    }
}

pub struct NodePools<'a> {
    /// By id, which is in the order of their names.
    pub all: Vec<NodePool<'a>>,
}

impl<'a> NodePools<'a> {
    pub fn of(context: &Context<'a>) -> Self {
        let mut members: BTreeMap<_, (RollPolicy<'a>, Vec<NamedNode<'a>>)> = BTreeMap::new();
        for (id, node) in context.view.nodes() {
            let policy = RollPolicy::of(context, &id.name, node);
            // Nodes that show no pool share a name, even if they are rolled in different ways.
            let key = (policy.pool, policy.manager, policy.strategy.value);
            let (_, nodes) = members.entry(key).or_insert((policy, Vec::new()));
            nodes.push(NamedNode { name: &id.name, node });
        }
        let pools = members.into_values().enumerate();
        Self { all: pools.map(|(id, (policy, nodes))| NodePool::new(id, policy, nodes)).collect() }
    }

    /// In the order in which a plan rolls them.
    pub fn control_plane_first(&self) -> Vec<&NodePool<'a>> {
        let mut pools = Vec::from_iter(&self.all);
        pools.sort_by_cached_key(|pool| !pool.has_control_plane_nodes());
        pools
    }
}

impl Pace {
    fn of(policy: &RollPolicy<'_>, pool_size: usize) -> Self {
        let surge = policy.surge.value.of(pool_size);
        let mut unavailable = policy.unavailable.value.of(pool_size);
        let replaced_ahead = match policy.strategy.value {
            Strategy::None => return Self::default(),
            Strategy::Replace => surge,
            Strategy::InPlace => 0,
        };
        // With no new node to take its place, a node is unavailable while it is upgraded.
        if replaced_ahead + unavailable == 0 {
            unavailable = 1;
        }
        let batch = policy.batch.map(|batch| batch.of(pool_size).max(1));
        Self { surge, unavailable, at_once: batch.unwrap_or(replaced_ahead + unavailable) }
    }
}

impl<'a> NodePool<'a> {
    fn new(id: PoolId, policy: RollPolicy<'a>, nodes: Vec<NamedNode<'a>>) -> Self {
        let pace = Pace::of(&policy, nodes.len());
        let mut pool = Self { id, policy, nodes, pace, extras: Vec::new(), choices_of_extras: 1 };
        if pool.policy.follows_manager() && pace.surge > 0 && !pool.policy.is_blue_green() {
            match pool.policy.manager.extra_nodes {
                Some(ExtraNodes::UpToPerZone(most)) => pool.add_extras_in_each_zone(most),
                Some(ExtraNodes::InAnyZone) => pool.add_extras_in_any_zone(),
                None => {}
            }
        }
        pool
    }

    /// The choices are one node for each zone, two for each zone, and so on up to `most`.
    fn add_extras_in_each_zone(&mut self, most: usize) {
        let zones = self.newest_of_each_zone();
        let surge = self.usable_surge();
        let count_in = |choice: usize| surge.max((choice + 1) * zones.len());
        self.choices_of_extras = most;
        for (number, &like) in zones.iter().cycle().take(count_in(most - 1)).enumerate() {
            let joins_in = Choices::those_where(most, |choice| number < count_in(choice));
            self.extras.push(ExtraNode { like, joins_in });
        }
    }

    /// The surge goes round the zones. The choice is in which of them it begins.
    fn add_extras_in_any_zone(&mut self) {
        let zones = self.newest_of_each_zone();
        let surge = self.usable_surge();
        let choices = if surge.is_multiple_of(zones.len()) { 1 } else { zones.len() };
        self.choices_of_extras = choices;
        for round in 0..surge.div_ceil(zones.len()) {
            for (zone, &like) in zones.iter().enumerate() {
                let turn_in = |choice| round * zones.len() + (zone + choice) % zones.len();
                let joins_in = Choices::those_where(choices, |choice| turn_in(choice) < surge);
                self.extras.push(ExtraNode { like, joins_in });
            }
        }
    }

    /// A setting can be any number, but no roll needs more extra nodes than the pool has nodes.
    fn usable_surge(&self) -> usize {
        self.pace.surge.min(self.nodes.len())
    }

    fn newest_of_each_zone(&self) -> Vec<NamedNode<'a>> {
        let mut by_zone: IndexMap<Option<&str>, NamedNode<'a>> = IndexMap::new();
        for &named in &self.nodes {
            let newest = by_zone.entry(named.node.zone()).or_insert(named);
            if newest.node.created_at < named.node.created_at {
                *newest = named;
            }
        }
        by_zone.into_values().take(Choices::MOST).collect()
    }

    /// The most nodes that the pool has beyond its size during the roll.
    pub fn most_extra_nodes(&self) -> usize {
        let count_in =
            |choice| self.extras.iter().filter(|extra| extra.joins_in.include(choice)).count();
        (0..self.choices_of_extras).map(count_in).fold(self.pace.surge, usize::max)
    }

    pub fn has_control_plane_nodes(&self) -> bool {
        self.nodes.iter().any(|named| named.node.is_control_plane())
    }

    /// Whether its old nodes take no more pods once its roll has begun.
    pub fn cordons_first(&self) -> bool {
        self.policy.replaces_nodes() && self.policy.cordons_first
    }

    /// Whether a node's replacement may join before that node is drained.
    pub fn surges_for_each_batch(&self) -> bool {
        self.pace.surge > 0 && self.extras.is_empty() && !self.policy.is_blue_green()
    }

    pub fn goes_zone_by_zone(&self) -> bool {
        self.policy.manager.goes_zone_by_zone
            && self.policy.follows_manager()
            && !self.policy.is_blue_green()
    }

    /// Whether it may start a node in a zone in which it has none now.
    pub fn has_an_unused_zone(&self) -> bool {
        let is_used = |zone: &str| self.nodes.iter().any(|named| named.node.zone() == Some(zone));
        self.policy.zones.is_some_and(|zones| !zones.iter().all(|zone| is_used(zone)))
    }
}

// Pools are kept in sets, where the id stands for the whole.

impl PartialEq for NodePool<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

impl Eq for NodePool<'_> {}

impl PartialOrd for NodePool<'_> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for NodePool<'_> {
    fn cmp(&self, other: &Self) -> Ordering {
        self.id.cmp(&other.id)
    }
}
