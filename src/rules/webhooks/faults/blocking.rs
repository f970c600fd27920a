//! Fail-closed webhooks on the requests of the table.

use std::collections::BTreeSet;

use super::webhook_fault::{WebhookFault, harm, requests_of};
use crate::{
    analysis::{
        context::Context,
        fault::{Fault, Weight},
        harm::Interference,
        requests::request::{Actor, Impact, Request},
        webhooks::hits::Hits,
    },
    finding::Caveat,
    k8s::{object::Object, webhook::Webhook},
    text,
};

/// One fault for each fail-closed webhook that intercepts a request with this impact.
pub fn find(context: &Context<'_>, subject: &Object, impact: Impact) -> Vec<WebhookFault> {
    let requests = context.requests();
    let relevant = || requests.iter().filter(|request| request.impact == impact);
    let mut faults = Vec::new();
    for webhook in subject.webhooks().iter().filter(|webhook| webhook.fails_closed()) {
        if let Some(hits) = Hits::find(context, webhook, relevant()) {
            faults.push(fault(context, subject, webhook, &hits, impact));
        }
    }
    faults
}

fn fault(
    context: &Context<'_>,
    subject: &Object,
    webhook: &Webhook,
    hits: &Hits<'_>,
    impact: Impact,
) -> WebhookFault {
    let message = format!("Webhook {} of {subject} {}", webhook.name, effect(hits, impact));
    let blocks = |request: &Request| harm(subject, Interference::Blocks, request);
    let WebhookFault { mut fault, remedy } =
        WebhookFault::new(context, subject, webhook, hits, message, blocks);
    for (request, _) in &hits.raising {
        fault.harms.push(harm(subject, Interference::Refuses, request));
    }
    let path = context.path();
    // Offline and without a target, no release comes first.
    if impact == Impact::Startup && path.running.or(path.target).is_some() {
        fault.release = hits.reported().iter().filter_map(|request| request.release).min();
    }
    WebhookFault { fault: weighed(fault, webhook, hits), remedy }
}

fn effect(hits: &Hits<'_>, impact: Impact) -> String {
    let Some((_, raised)) = hits.raising.first() else {
        let consequence = consequence(impact, hits.reported());
        return format!(
            "fails closed on {}. While its backend is down, {consequence}.",
            requests_of(hits)
        );
    };
    let alike = hits.raising.iter().filter(|(_, other)| other == raised);
    let refused: Vec<&Request> = alike.map(|(request, _)| *request).collect();
    format!(
        "refuses {}: its match condition {:?} reads {}, which is not there, and that error counts \
         as a failed call. Even while its backend is up, {}.",
        text::list(&refused, 2),
        raised.condition,
        raised.missing,
        consequence(impact, &refused),
    )
}

fn consequence(impact: Impact, requests: &[&Request]) -> String {
    match impact {
        Impact::CriticalPod => "new nodes get no system pods and the rollout stalls".into(),
        Impact::Startup => {
            let releases: BTreeSet<_> =
                requests.iter().filter_map(|request| request.release).collect();
            format!("the API server cannot start after an upgrade to {}", text::list(releases, 5))
        }
        Impact::ControlPlane => "the control plane cannot do that".into(),
        Impact::SystemObject | Impact::Backend => "an upgrade step that needs this fails".into(),
    }
}

fn weighed(fault: Fault, webhook: &Webhook, hits: &Hits<'_>) -> Fault {
    // No backend is involved, so such a webhook fails every upgrade, not only an unlucky one.
    let refuses_every_rewrite = hits
        .raising
        .iter()
        .any(|(request, raised)| request.actor == Actor::Installer && raised.is_structural());
    if refuses_every_rewrite {
        return Fault { weight: Weight::Raised, ..fault };
    }
    let needs_no_pod =
        webhook.backend.service.is_none() && hits.is_certain() && hits.raising.is_empty();
    fault.only_a_warning_if(needs_no_pod, Caveat::tolerable("a URL backend needs no pod network"))
}
