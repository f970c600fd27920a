use jiff::SignedDuration;

use super::{Check, Context, Example, Fault, Rule};
use crate::model::{
    finding::Severity,
    identity::Kind,
    object::Object,
    observations::{
        Input::{Endpoints, Objects},
        Observations,
    },
    webhook::Backend,
};

const EXPIRY_NOTICE: SignedDuration = SignedDuration::from_hours(30 * 24);

pub static RULE: Rule = Rule {
    name: "webhook-backend-down",
    severity: Severity::Error,
    summary: "An admission or conversion webhook cannot be called",
    what: "A webhook whose Service is missing, has no ready endpoint, or whose `caBundle` has expired. It is a \
           warning if the webhook fails open, if it converts a CRD that has a single version, or if the CA only \
           expires within 30 days.",
    why: "Every request that a dead fail-closed webhook covers is refused. A dead conversion webhook makes its \
          CRD unreadable, which stalls garbage collection and the caches of a restarted API server.",
    example: Example::Cluster {
        bad: "An operator was uninstalled, and its fail-closed webhook configuration was left behind.",
        good: "The Service has a ready endpoint, or is an ExternalName.",
    },
    needs: &[
        Objects(Kind::ValidatingWebhooks),
        Objects(Kind::MutatingWebhooks),
        Objects(Kind::Crd),
        Objects(Kind::Service),
        Endpoints,
    ],
    check: Check::Live(check),
};

fn check(context: &Context<'_>, observed: &Observations) -> Vec<Fault> {
    let mut faults = Vec::new();
    for object in context.view.webhook_configurations() {
        for webhook in object.webhooks().iter().filter(|webhook| !webhook.rules.is_empty()) {
            let caller = format!("Webhook {} of {object}", webhook.name);
            let removal = format!("If that add-on is gone, run `{}`.", object.id.kubectl("delete"));
            let Some(fault) =
                diagnose(context, observed, object, &webhook.backend, &caller, &removal)
            else {
                continue;
            };
            let fault = fault.of_webhook(webhook);
            faults.push(if webhook.fails_closed() {
                fault
            } else {
                fault.only_a_warning("it fails open")
            });
        }
    }
    for object in context.view.all(Kind::Crd) {
        let Some((crd, backend)) =
            object.crd().and_then(|crd| Some((crd, crd.conversion.as_ref()?)))
        else {
            continue;
        };
        let caller = format!("The conversion webhook of {object}");
        let removal = "If that add-on is gone, delete the CRD, which destroys its objects.";
        let Some(fault) = diagnose(context, observed, object, backend, &caller, removal) else {
            continue;
        };
        faults.push(if crd.versions.len() > 1 {
            fault
        } else {
            fault.only_a_warning("a single version needs no conversion")
        });
    }
    faults
}

fn diagnose(
    context: &Context<'_>,
    observed: &Observations,
    object: &Object,
    backend: &Backend,
    caller: &str,
    removal: &str,
) -> Option<Fault> {
    let fault = |problem: String, fix: String| {
        Fault::new(
            &object.id,
            format!("{} has no backend", object.id),
            format!("{caller} {problem}."),
            fix,
        )
        .hurting(backend.service.iter().map(|service| service.id()))
    };
    if let Some(service) = &backend.service {
        if context.view.get(&service.id()).is_none() {
            return Some(fault(
                format!("calls Service {service}, which does not exist"),
                format!("Restore the Service. {removal}"),
            ));
        }
        if observed.backends_without_endpoints.contains(service) {
            let fix = format!(
                "Repair its pods; start with `{}`. {removal}",
                service.id().kubectl("describe")
            );
            return Some(fault(
                format!("calls Service {service}, which has no ready endpoint"),
                fix,
            ));
        }
    }
    let expiry = backend.ca_expiry?;
    let left = expiry.duration_since(observed.started_at);
    let verb = if left.is_positive() { "expires" } else { "expired" };
    let fix = "Renew the backend's certificate and its caBundle.".into();
    (left < EXPIRY_NOTICE).then(|| {
        fault(format!("trusts a CA that {verb} at {expiry}"), fix).lowered_if(left.is_positive())
    })
}
