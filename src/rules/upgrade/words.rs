//! A chain of causes in words.

use crate::{
    analysis::upgrade::chain::{Cause, Chain},
    k8s::identity::ObjectRef,
    rules::rule_context::RuleContext,
    text::{counted, list, shorten},
};

/// The links of one chain share this many bytes for what they quote.
const ROOM_FOR_QUOTES: usize = 500;

/// One sentence, from the effect down to its root cause.
pub fn sentence(context: &RuleContext<'_>, chain: &Chain) -> String {
    let quotes = chain.links().filter(|cause| reported_message(cause).is_some()).count();
    let longest_quote = ROOM_FOR_QUOTES / quotes.max(1);
    let clauses = chain.links().map(|cause| match reported_message(cause) {
        Some(message) => {
            format!("{}: \"{}\"", clause(context, cause), shorten(message, longest_quote))
        }
        None => clause(context, cause),
    });
    format!("{}.", Vec::from_iter(clauses).join(" → "))
}

/// What the component that reported the cause says of it.
fn reported_message(cause: &Cause) -> Option<&str> {
    let message = match cause {
        Cause::NodeNotReady { message, .. }
        | Cause::NodeStaysOff { message, .. }
        | Cause::PoolStandsStill { message, .. }
        | Cause::BudgetCannotSync { message, .. }
        | Cause::PodNotReady { message: Some(message), .. }
        | Cause::ApiUnavailable { message, .. }
        | Cause::JobFailed { message, .. } => message,
        Cause::CreationRefused { refusal, .. } => &refusal.message,
        _ => return None,
    };
    (!message.is_empty()).then_some(message)
}

fn clause(context: &RuleContext<'_>, cause: &Cause) -> String {
    match cause {
        Cause::DrainStalled { node } => format!("The drain of {node} has stalled"),
        Cause::NodeSkipped { node } => format!("Karpenter does not replace {node}"),
        Cause::PoolStandsStill { pool, .. } => format!("{pool} has stopped moving"),
        Cause::ControlPlaneBroken { node } => {
            format!("A part of the control plane is down on {node}")
        }
        Cause::NodeNotReady { node, .. } => format!("{node} is not Ready"),
        Cause::NodeStaysOff { node, .. } => {
            format!("{node} was drained, and has neither come back nor been replaced")
        }
        Cause::NodeServiceDown { node, service } => format!("{} is down on {node}", service.name()),

        Cause::BudgetHoldsPod { budget, pod } => format!("{budget} holds {pod}"),
        Cause::BudgetCannotSync { .. } => "the budget cannot sync".into(),
        Cause::BudgetHasNoRoom { budget } => no_room(context, budget),
        Cause::BudgetsOverlap { budget, other_budget, pod } => {
            format!(
                "{pod} is under both {budget} and {other_budget}, and such a pod cannot be evicted"
            )
        }

        Cause::EvictionFails { pod } => format!("{pod} cannot be evicted"),
        Cause::EvictionWebhookDown { configuration, webhook, .. } => {
            format!("webhook {webhook} of {configuration} fails closed on evictions, and is down")
        }
        Cause::NothingEvicts { pod, suspect: None, .. } => {
            format!("nothing evicts {pod}, though no budget holds it")
        }
        Cause::NothingEvicts { pod, suspect: Some(webhook), .. } => {
            format!(
                "nothing evicts {pod}, though no budget holds it, unless webhook {webhook} \
                 denies it"
            )
        }
        Cause::NoController { pod, .. } => {
            format!("{pod} has no controller, so kubectl drain refuses the node")
        }
        Cause::StillTerminating { pod } => format!("{pod} is still Terminating"),
        Cause::HeldByFinalizers { pod, finalizers, .. } => {
            format!("{pod} is still Terminating, held by the finalizer {}", list(finalizers, 3))
        }
        Cause::KubeletCannotStop { pod } => {
            format!("{pod} is still Terminating, as the kubelet cannot stop it")
        }

        Cause::PodWaits { pod } | Cause::PodNotReady { pod, .. } => format!("{pod} is not ready"),
        Cause::CreationRefused { workload, .. } => format!("no pod can be created for {workload}"),
        Cause::NoReadyBackend { service, .. } => format!("{service} has no ready pod"),
        Cause::ApiUnavailable { api, .. } => format!("{api} is unavailable"),

        Cause::FewerReadyPods { workload, ready, expected } => {
            format!("{workload} has {} of the {expected} that it had", counted(*ready, "ready pod"))
        }
        Cause::WebhookUnreachable { configuration, .. } => {
            format!("{configuration} cannot be called")
        }
        Cause::DocumentNotServed { document } => format!("{} is no longer served", document.name),
        Cause::JobFailed { job, .. } => format!("{job} has lost its pod, and has failed"),
    }
}

fn no_room(context: &RuleContext<'_>, budget: &ObjectRef) -> String {
    let states = context.budget_states();
    match states.as_ref().and_then(|states| states.get(budget)) {
        Some(state) => {
            format!(
                "with {} and {} ready, it allows no eviction",
                state.terms,
                state.pods.healthy()
            )
        }
        None => "it allows no eviction".into(),
    }
}
