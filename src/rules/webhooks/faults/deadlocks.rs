//! Webhooks that stand in the way of their own backends, alone or in a cycle.

use super::webhook_fault::{WebhookFault, requests_of};
use crate::{
    analysis::{
        context::Context,
        harm::Harm,
        requests::request::Request,
        webhooks::{
            deadlocks::{Backends, DeadlockSearch, Guard, GuardCycle, guards_of},
            hits::Hits,
        },
    },
    finding::Caveat,
    k8s::{object::Object, service::ServiceRef},
    rules::rule_context::RuleContext,
};

pub fn find(context: &RuleContext<'_>, subject: &Object) -> Vec<WebhookFault> {
    if guards_of(subject).next().is_none() {
        return Vec::new();
    }
    let search = DeadlockSearch {
        context,
        subject,
        subjects_backends: &Backends::of(context, [subject].into_iter()),
        all_backends: context.webhook_backends(),
    };
    let mut faults = Vec::new();
    for guard in guards_of(subject) {
        let on_itself = search.stops(guard, guard.backend);
        let is_certain = on_itself.as_ref().is_some_and(Hits::is_certain);
        faults.extend(on_itself.map(|hits| on_own_pods(context, guard, &hits)));
        if !is_certain && let Some(cycle) = search.cycle_through(guard) {
            faults.push(in_cycle(context, guard, cycle));
        }
    }
    faults
}

fn on_own_pods(context: &Context<'_>, guard: Guard<'_>, hits: &Hits<'_>) -> WebhookFault {
    let Guard { configuration, webhook, backend } = guard;
    let message = format!(
        "Webhook {} of {configuration} fails closed on {}, which is its own backend. Once the \
         last of those pods is gone, none can start.",
        webhook.name,
        requests_of(hits),
    );
    let harm = |request: &Request| {
        Harm::state(&configuration.id, format!("blocks its own {}", request.shape))
    };
    WebhookFault::new(context, configuration, webhook, hits, message, harm)
        .map(|fault| fault.resting_on([backend.id()]))
}

fn in_cycle(context: &Context<'_>, guard: Guard<'_>, cycle: GuardCycle<'_>) -> WebhookFault {
    let Guard { configuration, webhook, backend } = guard;
    let GuardCycle { others, hits, is_certain } = cycle;
    let chain: Vec<String> = others
        .iter()
        .map(|other| format!("webhook {} of {}", other.webhook.name, other.configuration))
        .collect();
    let message = format!(
        "Webhook {} of {configuration} fails closed on {}, the backend of {}, which in turn \
         covers the pods behind Service {backend}. Once all of them are down, none can start.",
        webhook.name,
        requests_of(&hits),
        chain.join(", which covers the backend of "),
    );
    // Sorted, so that the cycle is the same harm from whichever guard it is found.
    let mut backends: Vec<ServiceRef> =
        others.iter().chain([&guard]).map(|guard| guard.backend.clone()).collect();
    backends.sort();
    let harm = |_: &Request| Harm::Cycle(backends.clone());
    WebhookFault::new(context, configuration, webhook, &hits, message, harm).map(|mut fault| {
        let counterparts = others.iter().map(|other| other.configuration.id.clone());
        fault.counterparts = counterparts.filter(|id| *id != configuration.id).collect();
        fault.counterparts.dedup();
        let undecided = Caveat::risk(
            "another link of the cycle cannot be decided",
            "see whether the other webhooks' conditions hold for those pods",
        );
        fault.only_a_warning_if(!is_certain && hits.is_certain(), undecided)
    })
}
