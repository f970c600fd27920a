//! The nodes that Karpenter will leave on their old release.
//!
//! After the control plane's upgrade, a node whose image is no longer its NodeClass's has
//! *drifted*. Karpenter replaces a drifted node only if all of these hold, and otherwise skips it
//! without so much as a cordon:
//!
//! 1. Neither the node nor any of its pods is marked do-not-disrupt ([`marks`]).
//! 2. No PodDisruptionBudget is shut over one of its pods. The rules on budgets report that.
//! 3. The pool's own budgets let one more node go ([`budgets`]).
//! 4. Each of its pods has a place on another node, or on one that Karpenter can launch
//!    ([`stranded`]).
//!
//! So the harm is a node that stays old, and not a pod that stays Pending. The simulated roll gives
//! each such node an exact copy, and leaves the question whether it is skipped to this module.
//!
//! See `drift.go`, `types.go` and `helpers.go` in
//! <https://github.com/kubernetes-sigs/karpenter/tree/main/pkg/controllers/disruption>.

mod budgets;
pub mod hold;
mod images;
pub mod launch;
pub mod marks;
mod neighbours;
pub mod nodes;
pub mod provisioner;
mod schedule;
mod stranded;

use self::{
    hold::{Ending, HoldCause, NodeHold},
    nodes::OldNodes,
};
use crate::{analysis::context::Context, k8s::node::Node, snapshot::karpenter::KarpenterState};

/// `is_old` says which nodes have yet to be replaced.
pub fn holds<'a>(context: &Context<'a>, is_old: impl Fn(&Node) -> bool) -> Vec<NodeHold<'a>> {
    let Some(state) = context.view.observed::<KarpenterState>() else { return Vec::new() };
    let old = OldNodes::of(context, state, is_old);
    let mut holds = Vec::new();
    for (pool, nodes) in old.by_pool() {
        let (managed, unclaimed): (Vec<_>, Vec<_>) =
            nodes.iter().partition(|node| node.claim.is_some() || state.claims.is_none());
        holds.extend(NodeHold::of(pool, HoldCause::Unclaimed, &unclaimed, Ending::Perhaps));
        holds.extend(images::of_pool(context, state, pool, &managed));
        holds.extend(budgets::of_pool(context, state, pool, &managed));
        holds.extend(marks::on_nodes(pool, &managed));
        if let Some(condition) = &pool.failed_registration {
            let cause = HoldCause::NewNodesDoNotJoin(condition);
            holds.extend(NodeHold::of(pool, cause, &managed, Ending::Perhaps));
        }
    }
    holds.extend(marks::on_pods(&context.view, &old));
    holds.extend(stranded::all(context, state, &old));
    holds
}
