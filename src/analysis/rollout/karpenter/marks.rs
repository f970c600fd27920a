//! The annotation `karpenter.sh/do-not-disrupt`, on nodes and on pods.
//!
//! See `ValidateNodeDisruptable` and `ValidatePodsDisruptable` in
//! <https://github.com/kubernetes-sigs/karpenter/blob/main/pkg/controllers/state/statenode.go>.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};

use super::{
    hold::{Ending, HoldCause, NodeHold},
    nodes::{OldNode, OldNodes, run_for_ever},
};
use crate::{
    analysis::workloads,
    k8s::{
        identity::ObjectRef,
        karpenter::KarpenterPool,
        pod::{Mark, Pod, PodSet},
    },
    snapshot::{inputs::Input, karpenter::KarpenterState, view::View},
};

/// A node's own mark holds it even if it has a drain limit.
pub(super) fn on_nodes<'a>(
    pool: &'a KarpenterPool,
    nodes: &[&OldNode<'a>],
) -> Option<NodeHold<'a>> {
    let marked =
        Vec::from_iter(nodes.iter().copied().filter(|old| old.node.is_not_to_be_disrupted));
    NodeHold::of(pool, HoldCause::NodesMarked, &marked, Ending::by_expiry_of(&marked))
}

/// One for each workload. Expiry does not end these: it begins a drain, which then waits for the
/// same pods.
pub(super) fn on_pods<'a>(view: &View<'a>, old: &OldNodes<'a>) -> Vec<NodeHold<'a>> {
    let now = view.read_at(&Input::PODS);
    let mut holds: BTreeMap<ObjectRef, NodeHold<'a>> = BTreeMap::new();
    for set in view.pod_sets().iter().filter(|set| set.mark.is_some()) {
        for pod in set.active() {
            // With a drain limit, Karpenter takes the node all the same.
            let Some(node) = old.under(pod).filter(|node| node.lifetime.drain_limit.is_none())
            else {
                continue;
            };
            let Some(ending) = protection_of(set, pod, now) else { continue };
            let workload = workloads::of_pod(view, set, pod);
            let cause = HoldCause::PodsMarked { workload: workload.clone() };
            let empty = NodeHold { pool: node.pool, cause, nodes: Vec::new(), ending };
            holds.entry(workload).or_insert(empty).add(node, ending);
        }
    }
    holds.into_values().map(NodeHold::sorted).collect()
}

/// When the pod's mark ends. `None` if it has none, or that has run out.
fn protection_of(set: &PodSet, pod: &Pod, now: Timestamp) -> Option<Ending> {
    match set.mark? {
        Mark::DoNotDisrupt if run_for_ever(set) => Some(Ending::Never),
        Mark::DoNotDisrupt => Some(Ending::WithItsPods),
        Mark::DoNotDisruptFor { minutes } => {
            let started_at = latest_start(pod).unwrap_or(now);
            let end = started_at.checked_add(SignedDuration::from_mins(minutes.into())).ok()?;
            (end > now).then_some(Ending::At(end))
        }
        Mark::DoNotEvict | Mark::NotSafeToEvict | Mark::WaitCompleted => None,
    }
}

/// A pod's start is not kept, but it is no later than the last change of its readiness.
fn latest_start(pod: &Pod) -> Option<Timestamp> {
    match pod.ready_since() {
        Some(ready_at) => ready_at.checked_sub(pod.startup_time().unwrap_or_default()).ok(),
        None => pod.unready_since(),
    }
}

/// Whether the mark on this pod is a matter for [`super::holds`], and so for no other finding.
pub fn is_judged_with_its_node(view: &View<'_>, mark: Mark, pod: &Pod) -> bool {
    let is_without_drain_limit = || {
        let state = view.consult::<KarpenterState>()?;
        let name = pod.node()?;
        let pool = state.pool_of(view.node(name)?)?;
        Some(state.lifetime_of(name, pool).drain_limit.is_none())
    };
    match mark {
        Mark::DoNotDisrupt => is_without_drain_limit().unwrap_or(false),
        Mark::DoNotDisruptFor { .. } => true,
        Mark::DoNotEvict | Mark::NotSafeToEvict | Mark::WaitCompleted => false,
    }
}
