//! The nodes that a platform has yet to roll.

use jiff::Timestamp;

use super::{clock::Clock, goal::Goal, survey::platform_says};
use crate::{
    analysis::context::{Context, Moment},
    k8s::node::Node,
    snapshot::view::View,
};

pub enum Backlog<'a> {
    /// An audit judges the next upgrade, for which every node must roll.
    EveryNode,
    /// `status` looks at the nodes that are behind the control plane as it is. Until that has been
    /// upgraded, no pool has a reason to move.
    Behind { goal: Goal<'a>, is_platform_upgrading: bool, clock: Clock },
}

impl<'a> Backlog<'a> {
    pub fn of(context: &Context<'a>) -> Self {
        let view = &context.view;
        let Moment::Status(question) = context.moment else { return Self::EveryNode };
        Self::Behind {
            goal: Goal::with_patches(view, None),
            is_platform_upgrading: platform_says(view).is_some(),
            clock: Clock { now: view.audited_at(), stall_after: question.stall_after },
        }
    }

    pub fn has(&self, node: &Node) -> bool {
        match self {
            Self::EveryNode => true,
            Self::Behind { goal, .. } => goal.lag_of_node(node).is_some(),
        }
    }

    pub fn is_empty(&self, view: &View<'_>) -> bool {
        match self {
            Self::EveryNode | Self::Behind { is_platform_upgrading: true, .. } => false,
            Self::Behind { .. } => !view.nodes().any(|(_, node)| self.has(node)),
        }
    }

    /// Whether a wait between these times is a stall. To an audit no wait is one.
    pub fn is_too_long(&self, from: Timestamp, until: Timestamp) -> bool {
        match self {
            Self::EveryNode => false,
            Self::Behind { clock, .. } => until.duration_since(from) > clock.unseen_work_time(),
        }
    }
}
