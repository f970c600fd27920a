use jiff::SignedDuration;
use serde_json::json;

use crate::{
    analysis::{context::Context, fault::Fault},
    finding::{
        Caveat, Severity,
        fix::{Command, Effect, Fix, Patch},
    },
    k8s::{identity::Kind, object::Object, webhook::Backend},
    rules::rule::{Check, Example, Rule},
    snapshot::health::DeadBackends,
};

const EXPIRY_NOTICE: SignedDuration = SignedDuration::from_hours(30 * 24);

pub static RULE: Rule = Rule {
    name: "webhook-backend-down",
    severity: Severity::Error,
    summary: "An admission or conversion webhook cannot be called",
    what: "A webhook whose Service is missing, has no ready endpoint, or whose `caBundle` has \
           expired. It is a warning if the webhook fails open, if it converts a CRD that has a \
           single version, or if the CA only expires within 30 days.",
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

fn check(context: &Context<'_>) -> Vec<Fault> {
    let mut faults = Vec::new();
    for object in context.view.webhook_configurations() {
        for webhook in object.webhooks().iter().filter(|webhook| !webhook.rules.is_empty()) {
            let caller = format!("Webhook {} of {object}", webhook.name);
            let removal = Fix::default().say("run ").run(Command::delete(&object.id)).say(".");
            let fault = diagnose(context, object, &webhook.backend, &caller, removal);
            faults.extend(fault.map(|fault| {
                let fails_open = Caveat::tolerable("it fails open");
                fault.of_webhook(webhook).only_a_warning_if(!webhook.fails_closed(), fails_open)
            }));
        }
    }
    for object in context.view.all(&Kind::CRD) {
        let Some(crd) = object.crd() else { continue };
        let Some(backend) = &crd.conversion else { continue };
        let caller = format!("The conversion webhook of {object}");
        let none = json!({"spec": {"conversion": {"strategy": "None", "webhook": null}}});
        let removal = Fix::new("stop calling it: ")
            .run(Command::patch(&object.id, Patch::Merge(none)).having(Effect::NeedsDecision))
            .say(". The objects are then served in every version without conversion.");
        faults.extend(diagnose(context, object, backend, &caller, removal).map(|fault| {
            let needless = Caveat::tolerable("a single version needs no conversion");
            fault.only_a_warning_if(crd.versions.len() < 2, needless)
        }));
    }
    faults
}

/// `removal` is what to do if the add-on is gone.
fn diagnose(
    context: &Context<'_>,
    object: &Object,
    backend: &Backend,
    caller: &str,
    removal: Fix,
) -> Option<Fault> {
    let fault = |problem: String, fix: Fix| {
        Fault::new(&object.id, "has no backend", format!("{caller} {problem}."), fix)
            .hurting(backend.service.iter().map(|service| service.id()))
    };
    let or_remove = |repair: Fix| repair.say(" If that add-on is gone, ").then(removal);
    if let Some(service) = &backend.service {
        if context.view.get(&service.id()).is_none() {
            let problem = format!("calls Service {service}, which does not exist");
            return Some(fault(problem, or_remove(Fix::new("Restore the Service."))));
        }
        if context.view.observed::<DeadBackends>().is_some_and(|dead| dead.0.contains(service)) {
            let problem = format!("calls Service {service}, which has no ready endpoint");
            let repair = Fix::new("Repair its pods; start with ");
            let repair = repair.run(Command::describe(&service.id())).say(".");
            return Some(fault(problem, or_remove(repair)));
        }
    }
    let expiry = backend.ca_expiry?;
    let left = expiry.duration_since(context.view.audited_at());
    let verb = if left.is_positive() { "expires" } else { "expired" };
    let fix = Fix::new("Renew the backend's certificate and its caBundle.");
    (left < EXPIRY_NOTICE).then(|| {
        fault(format!("trusts a CA that {verb} at {expiry}"), fix)
            .only_a_warning_if(left.is_positive(), Caveat::Advisory)
    })
}

#[cfg(test)]
mod tests {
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
}
