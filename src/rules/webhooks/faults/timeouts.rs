//! Webhooks that may hold a request for longer than its sender waits.

use super::webhook_fault::{WebhookFault, harm, requests_of};
use crate::{
    analysis::{
        context::Context,
        harm::Interference,
        requests::request::Request,
        webhooks::{
            hits::Hits,
            matcher::Match,
            matching,
            remedy::Remedy,
            waits::{self, LEASE_SECONDS, Wait, is_lease},
        },
    },
    k8s::{object::Object, webhook::Webhook},
    rules::rule_context::RuleContext,
};

pub fn find(context: &RuleContext<'_>, subject: &Object) -> Vec<WebhookFault> {
    // The waits are the same for every configuration, unless the subject differs from the view's.
    let waits = if context.view.get(&subject.id) == Some(subject) {
        context.long_waits(subject)
    } else {
        &waits::too_long(context, subject)
    };
    let (slow_leases, slow_pods): (Vec<_>, Vec<_>) =
        waits.iter().partition(|wait| is_lease(wait.request(context)));

    let mut faults = Vec::new();
    for webhook in subject.webhooks() {
        let with_others = in_sum(context, subject, webhook, &slow_leases, "the Lease expires");
        faults.extend(with_others.or_else(|| on_leases(context, subject, webhook)));
        faults.extend(in_sum(context, subject, webhook, &slow_pods, "the request times out"));
    }
    faults
}

fn on_leases(context: &Context<'_>, subject: &Object, webhook: &Webhook) -> Option<WebhookFault> {
    if webhook.timeout_seconds <= LEASE_SECONDS {
        return None;
    }
    let requests = context.requests();
    let leases = requests.iter().filter(|request| {
        is_lease(request)
            && !matches!(matching::matches(context, webhook, request), Match::Raises(_))
    });
    let hits = Hits::find(context, webhook, leases)?;
    let message = format!(
        "Webhook {} of {subject} may take {} s on {}. If its backend hangs, the Lease expires \
         first.",
        webhook.name,
        webhook.timeout_seconds,
        requests_of(&hits),
    );
    let delay = |request: &Request| harm(subject, Interference::Delays, request);
    let fault = WebhookFault::new(context, subject, webhook, &hits, message, delay);
    Some(WebhookFault { remedy: Remedy::timeout(LEASE_SECONDS), ..fault })
}

fn in_sum(
    context: &Context<'_>,
    subject: &Object,
    webhook: &Webhook,
    waits: &[&Wait],
    outcome: &str,
) -> Option<WebhookFault> {
    let is_lengthened = |wait: &&Wait| wait.is_lengthened_by(context, &subject.id.kind, webhook);
    let lengthened = Vec::from_iter(waits.iter().copied().filter(is_lengthened));
    let hits = Hits::find(context, webhook, lengthened.iter().map(|wait| wait.request(context)))?;
    let message = format!(
        "Webhook {} of {subject} may take {} s on {}, of {} s for all webhooks together. If they \
         hang, {outcome} whatever their failure policy.",
        webhook.name,
        webhook.timeout_seconds,
        requests_of(&hits),
        lengthened.iter().map(|wait| wait.seconds()).max()?,
    );
    let delay = |request: &Request| harm(subject, Interference::Delays, request);
    let mut fault = WebhookFault::new(context, subject, webhook, &hits, message, delay);
    // A webhook that is meant for these requests can only be made quicker.
    if fault.remedy.fails_open() {
        let shares_a_renewal = hits.all().into_iter().any(is_lease);
        fault.remedy = Remedy::timeout(if shares_a_renewal { 1 } else { LEASE_SECONDS });
    }
    Some(fault)
}
