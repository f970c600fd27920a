//! The nodes that Karpenter has yet to replace.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};

use crate::{
    analysis::context::Context,
    k8s::{
        identity::{Kind, ObjectRef},
        karpenter::{DISRUPTED, KarpenterPool, NodeClaim, NodeLifetime},
        node::Node,
        pod::{Pod, PodSet},
    },
    snapshot::karpenter::KarpenterState,
};

pub struct OldNode<'a> {
    pub id: &'a ObjectRef,
    pub node: &'a Node,
    pub pool: &'a KarpenterPool,
    pub claim: Option<&'a NodeClaim>,
    pub lifetime: NodeLifetime,
}

/// By name.
pub struct OldNodes<'a>(BTreeMap<&'a str, OldNode<'a>>);

impl OldNode<'_> {
    /// `None` if it never does, or its age is not known.
    pub fn expires_at(&self) -> Option<Timestamp> {
        let created_at = self.claim.and_then(|claim| claim.created_at).or(self.node.created_at)?;
        created_at.checked_add(SignedDuration::from_secs(self.lifetime.expires_after?.into())).ok()
    }

    /// Whether Karpenter has already chosen it, so that only its drain can still hold it.
    pub fn is_leaving(&self) -> bool {
        self.claim.is_some_and(|claim| claim.deleted_at().is_some())
            || self.node.taints.iter().any(|taint| taint.key == DISRUPTED.key)
    }
}

impl<'a> OldNodes<'a> {
    pub fn of(
        context: &Context<'a>,
        state: &'a KarpenterState,
        is_old: impl Fn(&Node) -> bool,
    ) -> Self {
        let old = context.view.nodes().filter(|(_, node)| is_old(node));
        let in_pools = old.filter_map(|(id, node)| {
            let pool = state.pool_of(node)?;
            let lifetime = state.lifetime_of(&id.name, pool);
            Some((&*id.name, OldNode { id, node, pool, claim: state.claim_of(&id.name), lifetime }))
        });
        Self(in_pools.collect())
    }

    pub fn named(&self, name: &str) -> Option<&OldNode<'a>> {
        self.0.get(name)
    }

    pub fn under(&self, pod: &Pod) -> Option<&OldNode<'a>> {
        self.named(pod.node()?)
    }

    /// Leaves out the nodes that are already leaving.
    pub fn by_pool(&self) -> impl Iterator<Item = (&'a KarpenterPool, Vec<&OldNode<'a>>)> {
        let mut pools: BTreeMap<&str, Vec<&OldNode<'a>>> = BTreeMap::new();
        for node in self.0.values().filter(|node| !node.is_leaving()) {
            pools.entry(&node.pool.id.name).or_default().push(node);
        }
        pools.into_values().map(|nodes| (nodes[0].pool, nodes))
    }
}

/// Whether the pods are meant to run for ever. Those of a Job, of a custom resource or of no
/// controller are often a batch of work.
pub fn run_for_ever(set: &PodSet) -> bool {
    const KINDS: [Kind; 4] =
        [Kind::DAEMON_SET, Kind::REPLICA_SET, Kind::REPLICATION_CONTROLLER, Kind::STATEFUL_SET];
    set.is_static || set.controller.as_ref().is_some_and(|id| KINDS.contains(&id.kind))
}
