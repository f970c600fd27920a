//! Whether a NodePool's own budgets let any node go.
//!
//! See `BuildDisruptionBudgetMapping` in
//! <https://github.com/kubernetes-sigs/karpenter/blob/main/pkg/controllers/disruption/helpers.go>.

use jiff::{SignedDuration, Timestamp};

use super::{
    hold::{Ending, HoldCause, NodeHold},
    nodes::OldNode,
    schedule::{Windows, next_gap},
};
use crate::{
    analysis::context::Context,
    k8s::{
        identity::ObjectRef,
        karpenter::{KarpenterPool, NodeClaim, POOL_LABEL},
        node::Node,
        quantity::Quantity,
    },
    snapshot::{
        karpenter::{KarpenterState, nodes_at_once},
        view::View,
    },
};

/// Nodes come and go all the time in such a pool, so one counts only once it seems stuck.
const LONG_DOWN: SignedDuration = SignedDuration::from_mins(15);
const LONG_DELETING: SignedDuration = SignedDuration::from_hours(1);

pub fn of_pool<'a>(
    context: &Context<'a>,
    state: &KarpenterState,
    pool: &'a KarpenterPool,
    nodes: &[&OldNode<'a>],
) -> Option<NodeHold<'a>> {
    zero_budgets(pool, nodes, context.view.audited_at())
        .or_else(|| no_spare_node(pool, nodes))
        .or_else(|| used_up(&context.view, state, pool, nodes))
}

fn zero_budgets<'a>(
    pool: &'a KarpenterPool,
    nodes: &[&OldNode<'a>],
    now: Timestamp,
) -> Option<NodeHold<'a>> {
    let mut standing = Vec::new();
    let mut scheduled = Vec::new();
    for (position, budget) in pool.budgets.iter().enumerate() {
        if budget.covers_drift() && budget.is_zero() {
            let of_its_sort =
                if budget.schedule.is_some() { &mut scheduled } else { &mut standing };
            of_its_sort.push(position);
        }
    }

    // `None` if upgate cannot read one of the schedules.
    let windows: Option<Vec<Windows>> =
        scheduled.iter().map(|&position| Windows::of(&pool.budgets[position])).collect();
    let gap = windows.as_ref().and_then(|windows| next_gap(windows, now));
    let schedules_leave_no_gap = windows.is_some() && gap.is_none();

    let (positions, ending) = if schedules_leave_no_gap {
        ([standing, scheduled].concat(), Ending::by_expiry_of(nodes))
    } else if !standing.is_empty() {
        (standing, Ending::by_expiry_of(nodes))
    } else if gap == Some(now) {
        return None;
    } else {
        (scheduled, gap.map_or(Ending::Perhaps, Ending::At))
    };
    NodeHold::of(pool, HoldCause::ZeroBudgets(positions), nodes, ending)
}

/// See `staticdrift.go` beside `helpers.go`.
fn no_spare_node<'a>(pool: &'a KarpenterPool, nodes: &[&OldNode<'a>]) -> Option<NodeHold<'a>> {
    let replicas = Quantity::ONE.times(pool.replicas?);
    if *pool.limits.get("nodes")? > replicas {
        return None;
    }
    NodeHold::of(pool, HoldCause::NoSpareNode(replicas), nodes, Ending::by_expiry_of(nodes))
}

fn used_up<'a>(
    view: &View<'a>,
    state: &KarpenterState,
    pool: &'a KarpenterPool,
    nodes: &[&OldNode<'a>],
) -> Option<NodeHold<'a>> {
    let is_member = |node: &Node| node.labels.get(POOL_LABEL) == Some(&pool.id.name);
    let members = Vec::from_iter(view.nodes().filter(|(_, node)| is_member(node)));
    let is_stuck = |id: &ObjectRef, node: &Node| {
        let deleted_at = state.claim_of(&id.name).and_then(NodeClaim::deleted_at);
        view.is_older(node.down_since(), LONG_DOWN) || view.is_older(deleted_at, LONG_DELETING)
    };
    let stuck = members.iter().filter(|(id, node)| is_stuck(id, node));
    let stuck = Vec::from_iter(stuck.map(|(id, _)| *id));
    if stuck.is_empty() || stuck.len() < nodes_at_once(pool, members.len()) {
        return None;
    }
    NodeHold::of(pool, HoldCause::BudgetUsedUp(stuck), nodes, Ending::Perhaps)
}
