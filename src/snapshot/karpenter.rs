//! What Karpenter's own objects say of its pools and nodes.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use serde::{Deserialize, Serialize};

use crate::{
    k8s::{
        karpenter::{KarpenterPool, NodeClaim, NodeClass, NodeLifetime, POOL_LABEL},
        node::Node,
        quantity::Quantity,
    },
    knowledge::pool_settings::{AtDrainLimit, DrainLimit, NodeCount, PoolSettings},
};

/// A cluster without Karpenter has none.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct KarpenterState {
    /// By name.
    pub pools: BTreeMap<Arc<str>, KarpenterPool>,
    pub classes: Vec<NodeClass>,
    /// By the name of their nodes. `None` if the cluster has no such kind.
    pub claims: Option<BTreeMap<Arc<str>, NodeClaim>>,
    /// By a drifted node's name, why Karpenter says that it leaves the node alone.
    pub blocked: BTreeMap<Arc<str>, String>,
    /// By a pool's name, one for each drain limit that its nodes have.
    settings: BTreeMap<Arc<str>, Vec<PoolSettings>>,
}

impl KarpenterState {
    pub fn new(
        pools: Vec<KarpenterPool>,
        classes: Vec<NodeClass>,
        claims: Option<BTreeMap<Arc<str>, NodeClaim>>,
    ) -> Self {
        let claimed = claims.iter().flat_map(BTreeMap::values);
        let drain_limits = BTreeSet::from_iter(claimed.map(|claim| claim.lifetime.drain_limit));
        let settings_of = |pool: &KarpenterPool| {
            let limits = &drain_limits | &BTreeSet::from([pool.lifetime.drain_limit]);
            limits.into_iter().map(|limit| settings(pool, limit)).collect()
        };
        Self {
            settings: pools.iter().map(|pool| (pool.id.name.clone(), settings_of(pool))).collect(),
            pools: pools.into_iter().map(|pool| (pool.id.name.clone(), pool)).collect(),
            classes,
            claims,
            blocked: BTreeMap::new(),
        }
    }

    pub fn pool_of(&self, node: &Node) -> Option<&KarpenterPool> {
        self.pools.get(node.labels.get(POOL_LABEL)?)
    }

    pub fn claim_of(&self, node_name: &str) -> Option<&NodeClaim> {
        self.claims.as_ref()?.get(node_name)
    }

    /// `None` if it does not exist, or is of a kind that was not read.
    pub fn class_of(&self, pool: &KarpenterPool) -> Option<&NodeClass> {
        let wanted = pool.class.as_ref()?;
        self.classes.iter().find(|class| {
            class.id.kind.group() == wanted.group
                && class.id.kind.name() == wanted.kind
                && *class.id.name == *wanted.name
        })
    }

    /// A change to a pool reaches only its new nodes, so the node's own claim comes first.
    pub fn lifetime_of(&self, node_name: &str, pool: &KarpenterPool) -> NodeLifetime {
        self.claim_of(node_name).map_or(pool.lifetime, |claim| claim.lifetime)
    }

    pub fn settings_of(&self, node_name: &str, node: &Node) -> Option<&PoolSettings> {
        let pool = self.pool_of(node)?;
        let limit = drain_limit(self.lifetime_of(node_name, pool).drain_limit);
        self.settings.get(&pool.id.name)?.iter().find(|known| known.drain_limit == Some(limit))
    }
}

/// How many of the pool's `size` nodes its budgets let go at once, apart from those of zero.
pub fn nodes_at_once(pool: &KarpenterPool, size: usize) -> usize {
    let counts = pool.standing_budgets().filter(|budget| !budget.is_zero());
    let counts = counts.filter_map(|budget| NodeCount::parse(&budget.nodes));
    counts.map(|count| count.of(size)).fold(size, usize::min)
}

fn settings(pool: &KarpenterPool, drain_seconds: Option<u32>) -> PoolSettings {
    let size = pool.usage.get("nodes").map_or(1, |nodes| nodes.in_units_of(Quantity::ONE));
    let at_once = nodes_at_once(pool, size.max(1) as usize);
    PoolSettings {
        source: pool.id.to_string(),
        surge: Some(NodeCount::Nodes(at_once.try_into().unwrap_or(size))),
        unavailable: Some(NodeCount::Nodes(0)),
        drain_limit: Some(drain_limit(drain_seconds)),
        ..PoolSettings::default()
    }
}

fn drain_limit(seconds: Option<u32>) -> DrainLimit {
    match seconds {
        Some(seconds) => {
            DrainLimit::After { seconds: seconds.into(), then: AtDrainLimit::DeletesPods }
        }
        None => DrainLimit::Never,
    }
}
