//! A cluster as the roll sees it. It is plain data, so a part of it or a changed copy can be
//! rolled.

use std::rc::Rc;

use jiff::SignedDuration;

use super::doubt::RollDoubt;
use crate::{
    analysis::rollout::{
        new_nodes::NodeChanges,
        node_pools::{Choices, NodePool},
        scheduler::inputs::{Host, PodShape},
    },
    k8s::identity::ObjectRef,
};

/// A position among a scenario's nodes.
pub type NodeId = usize;
/// A position among its groups.
pub type GroupId = usize;

#[derive(Clone)]
pub struct Scenario<'a> {
    pub nodes: Vec<PoolNode<'a>>,
    /// A copy of each of these is there from the start, and needs no upgrade.
    pub spares: Vec<NodeId>,
    pub groups: Vec<ReplicaGroup<'a>>,
}

#[derive(Clone)]
pub struct PoolNode<'a> {
    pub host: Host<'a>,
    pub pool: &'a NodePool<'a>,
    /// How a new node differs from this one.
    pub changes: Option<Rc<NodeChanges<'a>>>,
    /// Set for a node that the platform adds only for the roll, in these of its choices.
    pub extra: Option<Choices>,
}

impl PoolNode<'_> {
    /// Whether a new node takes its place.
    pub fn is_replaced(&self) -> bool {
        self.extra.is_none() && self.pool.policy.replaces_nodes()
    }
}

/// Like pods of one workload.
#[derive(Clone)]
pub struct ReplicaGroup<'a> {
    pub workload: Option<&'a ObjectRef>,
    pub on_drain: OnDrain,
    pub running: PodShape<'a>,
    /// `None` if it is like the running pods.
    pub replacement: Option<Box<PodShape<'a>>>,
    pub protection: Protection<'a>,
    /// Those that are on a node.
    pub pods: Box<[PlacedPod]>,
    pub priority: i32,
    pub preempts: bool,
    /// The pod's ordinal, in a StatefulSet that starts its pods in turn.
    pub turn: Option<u32>,
    /// The least time that a replacement's probes make it take to become ready.
    pub start_time: SignedDuration,
    /// Why the roll can prove nothing about it.
    pub doubt: Option<RollDoubt>,
}

#[derive(Clone, Copy)]
pub struct PlacedPod {
    /// Half the size of an id, since a cluster can have 150,000 of these.
    node: u32,
    pub is_ready: bool,
}

impl PlacedPod {
    pub fn new(node: NodeId, is_ready: bool) -> Self {
        Self { node: node as u32, is_ready }
    }

    pub fn node(self) -> NodeId {
        self.node as NodeId
    }
}

/// What a drain does to a pod.
#[derive(Clone, Copy, PartialEq)]
pub enum OnDrain {
    /// Each node has its own, as with a DaemonSet.
    Stays,
    /// Nothing makes a replacement.
    Leaves,
    /// It gets a replacement, unless it has finished by then.
    MayReturn,
    Returns,
}

#[derive(Clone, Copy)]
pub enum Protection<'a> {
    None,
    /// Its budget stops a drain by itself, which other rules report. The roll passes it.
    Shut,
    Budget {
        id: &'a ObjectRef,
        /// How many healthy pods may be missing.
        room: i32,
        always_evicts_unready: bool,
    },
}

impl<'a> Protection<'a> {
    pub fn budget(self) -> Option<&'a ObjectRef> {
        match self {
            Self::Budget { id, .. } => Some(id),
            Self::None | Self::Shut => None,
        }
    }
}

impl ReplicaGroup<'_> {
    /// Whether a drain evicts its pods.
    pub fn is_evicted(&self) -> bool {
        self.on_drain != OnDrain::Stays
    }

    /// The same group with other pods. A clone would copy a DaemonSet's pods on every node first.
    pub fn with_pods(&self, pods: Vec<PlacedPod>) -> Self {
        Self {
            pods: pods.into(),
            running: self.running.clone(),
            replacement: self.replacement.clone(),
            ..*self
        }
    }

    pub fn ready_pods(&self) -> usize {
        self.pods.iter().filter(|pod| pod.is_ready).count()
    }
}

impl Scenario<'_> {
    /// With only these nodes, which must be in order, and no groups yet.
    pub fn without_pods(&self, nodes: &[NodeId]) -> Self {
        Self {
            nodes: nodes.iter().map(|&node| self.nodes[node].clone()).collect(),
            spares: self
                .spares
                .iter()
                .filter_map(|spare| nodes.binary_search(spare).ok())
                .collect(),
            groups: Vec::new(),
        }
    }

    pub fn pod_count(&self) -> usize {
        self.groups.iter().map(|group| group.pods.len()).sum()
    }
}
