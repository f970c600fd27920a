//! Why Karpenter has not begun with a node that is behind.
//!
//! It cordons no node that it could not drain, so such a stall shows on no node. The rule on pools
//! has the causes that lie in Karpenter's own settings. This has the others: a budget that holds a
//! pod, and a pool that stands still for some reason that only Karpenter knows.

use std::collections::{HashMap, HashSet};

use jiff::Timestamp;

use super::{
    backlog::Backlog,
    chain::{Cause, Chain, Obstacle},
    clock::Clock,
    drains::Drains,
    survey::PodToDrain,
};
use crate::{
    analysis::{
        context::Context,
        rollout::karpenter::{
            hold::Ending,
            holds,
            nodes::{OldNode, OldNodes},
        },
    },
    k8s::{
        identity::ObjectRef,
        karpenter::{DISRUPTED, NodeClaim},
    },
    snapshot::{karpenter::KarpenterState, view::View},
};

/// Each node with a chain that holds it. A node can have several.
pub fn skipped_nodes<'a>(
    context: &Context<'a>,
    clock: Clock,
    drains: &Drains<'_, '_>,
) -> Vec<(&'a ObjectRef, Chain)> {
    let Some(state) = context.view.consult::<KarpenterState>() else { return Vec::new() };
    let backlog = Backlog::of(context);
    let old = OldNodes::of(context, state, |node| backlog.has(node));
    let mut skipped = held_by_budgets(&context.view, &old, clock, drains);

    let holds = holds(context, |node| backlog.has(node));
    let understood = holds.iter().filter(|hold| hold.ending != Ending::Perhaps);
    let mut explained = HashSet::<_>::from_iter(understood.flat_map(|hold| hold.nodes.clone()));
    explained.extend(skipped.iter().map(|(node, _)| *node));

    let last_moves = last_moves(&context.view, state, clock);
    for node in old.by_pool().flat_map(|(_, nodes)| nodes) {
        let Some(drifted_at) = drifted_at(node) else { continue };
        let still_since = last_moves.get(&node.pool.id).copied().max(Some(drifted_at));
        let message = state.blocked.get(&node.id.name);
        // Karpenter also writes that Event while a budget merely paces the roll.
        let patience =
            if message.is_some() { clock.reboot_time() } else { clock.unseen_work_time() };
        if !explained.contains(node.id) && clock.is_older(still_since, patience) {
            let message = message.cloned().unwrap_or_default();
            let root = Cause::PoolStandsStill { pool: node.pool.id.clone(), message };
            skipped.push((node.id, root.into()));
        }
    }
    let with_effect = |(node, chain): (&'a ObjectRef, Chain)| {
        (node, chain.causing(Cause::NodeSkipped { node: node.clone() }))
    };
    skipped.into_iter().map(with_effect).collect()
}

fn drifted_at(node: &OldNode<'_>) -> Option<Timestamp> {
    node.claim.and_then(NodeClaim::drifted_at)
}

/// See <https://github.com/kubernetes-sigs/karpenter/blob/main/pkg/utils/pdb/pdb.go>.
fn held_by_budgets<'a>(
    view: &View<'a>,
    old: &OldNodes<'a>,
    clock: Clock,
    drains: &Drains<'_, '_>,
) -> Vec<(&'a ObjectRef, Chain)> {
    let is_waiting = |node: &&OldNode<'_>| {
        !node.is_leaving()
            && node.lifetime.drain_limit.is_none()
            && clock.has_stalled(drifted_at(node))
    };
    let mut held = Vec::new();
    for (set_index, set) in view.pod_sets().iter().enumerate() {
        for pod in set.active() {
            let Some(node) = old.under(pod).filter(is_waiting) else { continue };
            let to_drain = PodToDrain { set_index, set, pod };
            if let Obstacle::Stuck(chain) = drains.hold_by_budgets(to_drain, drifted_at(node)) {
                held.push((node.id, *chain));
            }
        }
    }
    held
}

/// By pool, when its newest node joined, or now if one of its nodes is being drained.
fn last_moves<'a>(
    view: &View<'a>,
    state: &'a KarpenterState,
    clock: Clock,
) -> HashMap<&'a ObjectRef, Timestamp> {
    let mut moves = HashMap::new();
    for (_, node) in view.nodes() {
        let is_drained = node.taints.iter().any(|taint| taint.key == DISRUPTED.key);
        let moved_at = if is_drained { Some(clock.now) } else { node.created_at };
        if let Some((pool, moved_at)) = state.pool_of(node).zip(moved_at) {
            let latest = moves.entry(&pool.id).or_insert(moved_at);
            *latest = moved_at.max(*latest);
        }
    }
    moves
}
