//! The rule `pool-will-not-roll`. Each platform's causes are put into words in a file of their own.

mod cloud;
mod cluster_api;
mod condition_fix;
mod karpenter;
mod karpenter_fixes;
mod openshift;

use crate::{
    analysis::{fault::Fault, upgrade::backlog::Backlog},
    finding::Severity,
    k8s::identity::Kind,
    rules::{
        rule::{Check, Example, Rule},
        rule_context::RuleContext,
    },
};

pub static RULE: Rule = Rule {
    name: "pool-will-not-roll",
    severity: Severity::Error,
    summary: "A platform will leave nodes on the old release, or fail their update",
    what: "Under Karpenter: a NodePool's budget of zero; do-not-disrupt on a node or on any of its \
           pods; a pod for which no NodePool can launch a node, because of a label, a taint, a \
           limit or a NodeClass that is not ready; and an image that is pinned, or is not built \
           for the target. On OpenShift: a MachineConfigPool that is paused or degraded, or whose \
           cordoned nodes use up its `maxUnavailable`, and a ClusterOperator that is failing. On \
           EKS, GKE and AKS: a pool that the cloud calls unhealthy or busy, that has too few free \
           addresses for its surge, or whose surge takes it past the platform's largest size. \
           Under Cluster API: a MachineDeployment or a control plane that is paused. It \
           is a risk where it ends by itself, as when the nodes expire, and the finding gives the \
           date. `upgate status` reports it for the nodes that are behind.",
    why: "Nothing is cordoned and nothing fails, so the nodes stay old until their skew stops a \
          later upgrade.",
    example: Example::Cluster {
        bad: "a NodePool has the budget `nodes: \"0\"`, and its nodes never expire.",
        good: "that budget has `reasons: [Empty, Underutilized]`.",
    },
    check: Check::Live(check),
};

/// Each fault names the nodes that it holds among its victims, or none if it holds them all.
const CAUSES: &[fn(&RuleContext<'_>) -> Vec<Fault>] =
    &[karpenter::faults, openshift::faults, cloud::faults, cluster_api::faults];

fn check(context: &RuleContext<'_>) -> Vec<Fault> {
    let mut faults = Vec::from_iter(CAUSES.iter().flat_map(|faults_of| faults_of(context)));
    let backlog = Backlog::of(context);
    let is_waiting = |node| backlog.has(node);
    faults.retain(|fault| {
        let mut nodes = fault.victims.iter().filter(|id| id.kind == Kind::NODE).peekable();
        match nodes.peek() {
            Some(_) => nodes.any(|id| context.view.node(&id.name).is_some_and(is_waiting)),
            None => !backlog.is_empty(&context.view),
        }
    });
    faults
}
