//! One reason for which Karpenter skips some nodes.

use jiff::Timestamp;

use super::{launch::LaunchObstacle, nodes::OldNode};
use crate::{
    analysis::context::{Context, Moment},
    k8s::{
        identity::ObjectRef,
        karpenter::{KarpenterPool, NodeClass},
        quantity::Quantity,
        version::KubeVersion,
        wire::Condition,
    },
    snapshot::karpenter::KarpenterState,
};

pub struct NodeHold<'a> {
    /// That of the first node.
    pub pool: &'a KarpenterPool,
    pub cause: HoldCause<'a>,
    /// Each once, and at least one.
    pub nodes: Vec<&'a ObjectRef>,
    pub ending: Ending,
}

pub enum HoldCause<'a> {
    /// The budgets at these positions allow no node.
    ZeroBudgets(Vec<usize>),
    /// These nodes are down, or stuck in their deletion, and use up the pool's budget.
    BudgetUsedUp(Vec<&'a ObjectRef>),
    /// A static pool may have no node beyond its replicas.
    NoSpareNode(Quantity),
    NodesMarked,
    PodsMarked {
        workload: ObjectRef,
    },
    /// No NodeClaim names the nodes.
    Unclaimed,
    NewNodesDoNotJoin(&'a Condition),
    /// No image of the family is built from this release on.
    ImageEnds {
        class: &'a NodeClass,
        release: KubeVersion,
    },
    ImagePinned(&'a NodeClass),
    /// No pool can launch a node for the workload's pods. The obstacle is that of their own pool.
    /// If it is one for all pods, `workload` is the first of those that suffer from it.
    Stranded {
        workload: ObjectRef,
        obstacle: LaunchObstacle<'a>,
    },
}

/// Whether a hold ends by itself. Of two, the greater decides.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Ending {
    At(Timestamp),
    /// The last of its nodes expires then. Expiry asks neither budgets nor a node's annotation.
    ByExpiry(Timestamp),
    /// Its pods may finish.
    WithItsPods,
    /// It hangs on something that the cluster does not show.
    Perhaps,
    Never,
}

impl<'a> NodeHold<'a> {
    /// `None` if there are no nodes.
    pub(super) fn of(
        pool: &'a KarpenterPool,
        cause: HoldCause<'a>,
        nodes: &[&OldNode<'a>],
        ending: Ending,
    ) -> Option<Self> {
        let nodes = Vec::from_iter(nodes.iter().map(|node| node.id));
        (!nodes.is_empty()).then_some(Self { pool, cause, nodes, ending })
    }

    /// What Karpenter's `DisruptionBlocked` Event says of it. Before an upgrade, such an Event is
    /// about some other roll.
    pub fn reported_reason(&self, context: &Context<'a>) -> Option<&'a str> {
        if !matches!(context.moment, Moment::Status(_)) {
            return None;
        }
        // A node has one Event at a time, for the first of its obstacles.
        let key_words = match self.cause {
            HoldCause::NodesMarked => "is blocked through",
            HoldCause::PodsMarked { .. } => "do-not-disrupt\" annotation (Pod",
            HoldCause::Stranded { .. } => "would schedule",
            _ => return None,
        };
        let state = context.view.consult::<KarpenterState>()?;
        let mut reasons = self.nodes.iter().filter_map(|node| state.blocked.get(&node.name));
        reasons.find(|reason| reason.contains(key_words)).map(String::as_str)
    }

    /// Widens it to one more pod's node. Call [`Self::sorted`] after the last.
    pub(super) fn add(&mut self, node: &OldNode<'a>, ending: Ending) {
        self.nodes.push(node.id);
        self.ending = self.ending.max(ending);
    }

    /// With the nodes of another hold that has the same cause.
    pub fn joined(mut self, other: Self) -> Self {
        self.nodes.extend(other.nodes);
        self.ending = self.ending.max(other.ending);
        self.sorted()
    }

    pub(super) fn sorted(mut self) -> Self {
        self.nodes.sort();
        self.nodes.dedup();
        self
    }
}

impl Ending {
    pub(super) fn by_expiry_of(nodes: &[&OldNode<'_>]) -> Self {
        let endings =
            nodes.iter().map(|node| node.expires_at().map_or(Self::Never, Self::ByExpiry));
        endings.max().unwrap_or(Self::Never)
    }
}
