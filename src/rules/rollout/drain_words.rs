//! What findings say of the drain that they would hold up.

use crate::{
    analysis::{
        fault::Fault,
        rollout::{
            node_drains::{DrainKind, NodeDrain},
            pools::RollPolicy,
        },
    },
    finding::{Caveat, time_range::TimeRange},
    k8s::identity::ObjectRef,
    knowledge::pool_settings::DrainLimit,
    rules::rule_context::RuleContext,
};

/// For a fault that only a drain brings out.
pub fn if_drained(context: &RuleContext<'_>, fault: Fault) -> Fault {
    let caveat = Caveat::tolerable("no node is drained in this upgrade");
    fault.only_a_warning_if(!context.drains_nodes(), caveat)
}

/// For a fault that holds up drains, of which `gravest` is the one that it harms most.
pub fn if_it_stalls(context: &RuleContext<'_>, gravest: Option<DrainKind>, fault: Fault) -> Fault {
    let fault = match gravest {
        Some(DrainKind::NotDrained) => {
            fault.only_a_warning(Caveat::tolerable("these pods' nodes are not drained"))
        }
        Some(DrainKind::EndsAtChosenLimit) => fault.only_a_warning(Caveat::tolerable(
            "the pool is set to delete pods that outlast its drain limit",
        )),
        Some(DrainKind::MayStall) | None => fault,
    };
    if_drained(context, fault)
}

/// The gravest of the drains that would ask this budget. `None` unless its real pods show that.
pub fn drain_under(context: &RuleContext<'_>, budget: &ObjectRef) -> Option<DrainKind> {
    if !context.is_audit() {
        return None;
    }
    context.pod_summary()?.budgets.get(budget)?.drain
}

/// What becomes of a drain of this node that cannot finish, as a sentence with a space before it.
/// It is empty if the node is not drained.
pub fn on_stall(context: &RuleContext<'_>, node: Option<&str>) -> String {
    let policy = node.and_then(|name| RollPolicy::of_node_named(context, name));
    let drain = policy.as_ref().map(NodeDrain::under);
    match drain {
        _ if !context.drains_nodes() => String::new(),
        Some(NodeDrain { kind: DrainKind::NotDrained, .. }) => String::new(),
        Some(NodeDrain { manager, limit: DrainLimit::After { seconds, then }, .. }) => {
            let who = if manager.is_unknown() { "The roll" } else { &manager.name };
            let time = TimeRange::exactly(seconds);
            format!(" {who} waits {time} for a node's drain, and then {then}.")
        }
        _ => " A node drain waits for ever.".into(),
    }
}
