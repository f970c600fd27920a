use jiff::Timestamp;
use serde_json::json;

use crate::{
    analysis::fault::Fault,
    finding::{
        Caveat, Severity,
        fix::{Command, Effect, Fix, Patch},
    },
    k8s::{
        ca_bundle::Lifetime,
        identity::Kind,
        object::Object,
        service::ServiceRef,
        webhook::{Backend, Webhook},
    },
    rules::{
        rule::{Check, Example, Rule},
        rule_context::RuleContext,
    },
    snapshot::health::DeadBackends,
};

pub static RULE: Rule = Rule {
    name: "webhook-backend-down",
    severity: Severity::Error,
    summary: "An admission or conversion webhook cannot be called",
    what: "A webhook whose Service is missing, has no ready endpoint, or whose `caBundle` has \
           expired. It is a warning if the webhook fails open, if it converts a CRD that has a \
           single version, or if the CA only expires within 30 days, and in the last quarter of \
           its life.",
    why: "Every request that a dead fail-closed webhook covers is refused. A dead conversion \
          webhook makes its CRD unreadable, which stalls garbage collection and the caches of a \
          restarted API server.",
    example: Example::Cluster {
        bad: "An operator was uninstalled, and its fail-closed webhook configuration was left \
              behind.",
        good: "The Service has a ready endpoint, or is an ExternalName.",
    },
    check: Check::Live(check),
};

/// Why the API server cannot call a webhook, or soon will not.
enum BackendProblem<'a> {
    NoService(&'a ServiceRef),
    NoEndpoint(&'a ServiceRef),
    CaExpired(Timestamp),
    CaExpiresSoon(Timestamp),
}

fn check(context: &RuleContext<'_>) -> Vec<Fault> {
    let mut faults = Vec::new();
    for object in context.view.webhook_configurations() {
        let webhooks = object.webhooks().iter().filter(|webhook| !webhook.rules.is_empty());
        faults.extend(webhooks.filter_map(|webhook| of_admission(context, object, webhook)));
    }
    faults.extend(context.view.all(&Kind::CRD).filter_map(|crd| of_conversion(context, crd)));
    faults
}

fn of_admission(context: &RuleContext<'_>, object: &Object, webhook: &Webhook) -> Option<Fault> {
    let problem = diagnose(context, &webhook.backend)?;
    let caller = format!("Webhook {} of {object}", webhook.name);
    let removal = Fix::new("run ").run(Command::delete(&object.id)).say(".");
    let fault = fault(object, &webhook.backend, &caller, problem, removal).of_webhook(webhook);
    Some(fault.only_a_warning_if(!webhook.fails_closed(), Caveat::tolerable("it fails open")))
}

fn of_conversion(context: &RuleContext<'_>, object: &Object) -> Option<Fault> {
    let crd = object.crd()?;
    let backend = crd.conversion.as_ref()?;
    let problem = diagnose(context, backend)?;
    let caller = format!("The conversion webhook of {object}");
    let no_conversion = json!({"spec": {"conversion": {"strategy": "None", "webhook": null}}});
    let removal = Fix::new("stop calling it: ")
        .run(Command::patch(&object.id, Patch::Merge(no_conversion)).having(Effect::NeedsDecision))
        .say(". The objects are then served in every version without conversion.");
    let needless = Caveat::tolerable("a single version needs no conversion");
    let fault = fault(object, backend, &caller, problem, removal);
    Some(fault.only_a_warning_if(crd.versions.len() < 2, needless))
}

/// Whether every call of this backend fails before the backend sees it.
pub(super) fn is_down(context: &RuleContext<'_>, backend: &Backend) -> bool {
    !matches!(diagnose(context, backend), None | Some(BackendProblem::CaExpiresSoon(_)))
}

fn diagnose<'a>(context: &RuleContext<'_>, backend: &'a Backend) -> Option<BackendProblem<'a>> {
    let view = &context.view;
    if let Some(service) = &backend.service {
        if view.get(&service.id()).is_none() && view.has_listed(&Kind::SERVICE) {
            return Some(BackendProblem::NoService(service));
        }
        if view.observed::<DeadBackends>().is_some_and(|dead| dead.0.contains(service)) {
            return Some(BackendProblem::NoEndpoint(service));
        }
    }
    let until = backend.ca_expiry?;
    if until <= view.audited_at() {
        return Some(BackendProblem::CaExpired(until));
    }
    // An older snapshot does not say when the CA was issued.
    let lifetime = Lifetime { from: backend.ca_issued.unwrap_or(Timestamp::UNIX_EPOCH), until };
    lifetime.ends_soon(view.audited_at()).then_some(BackendProblem::CaExpiresSoon(until))
}

/// `removal` ends the sentence "If that add-on is gone, …".
fn fault(
    object: &Object,
    backend: &Backend,
    caller: &str,
    problem: BackendProblem<'_>,
    removal: Fix,
) -> Fault {
    let or_remove = |repair: Fix| repair.say(" If that add-on is gone, ").then(removal);
    let renew = Fix::new("Renew the backend's certificate and its caBundle.");
    let (message, fix) = match problem {
        BackendProblem::NoService(service) => (
            format!("{caller} calls Service {service}, which does not exist."),
            or_remove(Fix::new("Restore the Service.")),
        ),
        BackendProblem::NoEndpoint(service) => {
            let look = Command::describe(&service.id());
            (
                format!("{caller} calls Service {service}, which has no ready endpoint."),
                or_remove(Fix::new("Repair its pods; start with ").run(look).say(".")),
            )
        }
        BackendProblem::CaExpired(time) => {
            (format!("{caller} trusts a CA that expired at {time}."), renew)
        }
        BackendProblem::CaExpiresSoon(time) => {
            (format!("{caller} trusts a CA that expires at {time}."), renew)
        }
    };
    Fault::new(&object.id, "has no backend", message, fix)
        .hurting(backend.service.iter().map(ServiceRef::id))
        .only_a_warning_if(matches!(problem, BackendProblem::CaExpiresSoon(_)), Caveat::Advisory)
}

#[cfg(test)]
mod tests {
    use jiff::SignedDuration;

    use super::*;
    use crate::testing::{assert_reports, audit, snapshot};

    #[test]
    fn example() {
        let left_behind = "apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: pets}
webhooks:
- name: cats.pets.test
  clientConfig: {service: {namespace: pets, name: webhook}}
  rules: [{apiGroups: [pets.test], apiVersions: [v1], resources: [cats], operations: [CREATE]}]
";
        let service = "---\napiVersion: v1\nkind: Service\n\
                       metadata: {name: webhook, namespace: pets}\nspec: {type: ExternalName}";
        let working = snapshot(&format!("{left_behind}{service}"));
        assert_reports(&RULE, &audit(&snapshot(left_behind)), &audit(&working));
    }

    #[test]
    fn a_short_lived_ca_counts_only_in_the_last_quarter_of_its_life() {
        let warnings = |hours_old, hours_left| {
            let issued = Timestamp::now() - SignedDuration::from_hours(hours_old);
            let expiry = Timestamp::now() + SignedDuration::from_hours(hours_left);
            let yaml = format!(
                "apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {{name: pets}}
webhooks:
- name: cats.pets.test
  clientConfig: {{caIssued: '{issued}', caExpiry: '{expiry}'}}
  rules: [{{apiGroups: [pets.test], apiVersions: [v1], resources: [cats], operations: [CREATE]}}]"
            );
            audit(&snapshot(&yaml)).findings.len()
        };
        assert_eq!([warnings(24, 24), warnings(44, 4), warnings(8000, 240)], [0, 1, 1]);
    }
}
