use super::webhook_backend_down;
use crate::{
    analysis::fault::Fault,
    finding::{
        Severity,
        fix::{Command, Effect, Fix},
    },
    k8s::{
        crd::Crd,
        identity::{Kind, ObjectRef},
        object::Object,
    },
    rules::{
        rule::{Check, Example, Rule},
        rule_context::RuleContext,
    },
    snapshot::health::{FailingConversion, FailingConversions},
};

pub static RULE: Rule = Rule {
    name: "conversion-fails",
    severity: Severity::Error,
    summary: "A conversion webhook fails on a stored object",
    what: "A CRD that cannot be listed in one of its versions, because its conversion webhook \
           fails on an object. upgate looks at each CRD for which the API server has counted a \
           failure. It lists the objects if it may, and otherwise sees whether the count still \
           rises. A failure that has since been mended is no finding.",
    why: "One such object makes the whole list fail. Controllers that are running live on their \
          caches, but those that a drain restarts never get past their first list, and garbage \
          collection stalls.",
    example: Example::Cluster {
        bad: "an object was stored before the webhook began to demand a field that it lacks.",
        good: "the object has been mended, and the CRD can be listed again.",
    },
    check: Check::Live(check),
};

fn check(context: &RuleContext<'_>) -> Vec<Fault> {
    let Some(failing) = context.view.observed::<FailingConversions>() else { return Vec::new() };
    let faults = failing.0.iter().filter_map(|(name, failure)| {
        let object = context.view.get(&ObjectRef::global(Kind::CRD, name))?;
        let crd = object.crd()?;
        // A webhook that cannot be called fails on every object, and has a finding already.
        if webhook_backend_down::is_down(context, crd.conversion.as_ref()?) {
            return None;
        }
        Some(fault(object, crd, failure))
    });
    faults.collect()
}

fn fault(object: &Object, crd: &Crd, failure: &FailingConversion) -> Fault {
    let (message, resource) = match failure {
        FailingConversion::Listed { version, message } => (
            format!("{object} cannot be listed in {version}: \"{message}\"."),
            format!("{}.{version}.{}", crd.names.plural, crd.group),
        ),
        FailingConversion::Counted => (
            format!(
                "{object} cannot be listed: the API server keeps failing to read a stored object \
                 through its conversion webhook."
            ),
            object.id.name.to_string(),
        ),
    };
    let message = format!("{message} A controller that restarts cannot read these objects.");
    let fix = Fix::new(
        "Find the object in the webhook's log. Mend or delete it through the version that it is \
         stored in, or repair the webhook. Then check that this passes: ",
    )
    .run(Command::new(Effect::Reads, ["kubectl", "get", &resource, "--all-namespaces"]))
    .say(".");
    Fault::new(&object.id, "cannot be converted", message, fix)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        snapshot::Snapshot,
        testing::{A_CRD, assert_reports, audit, observing, snapshot, verdicts},
    };

    fn failing_behind(client_config: &str) -> Snapshot {
        let conversion = format!(
            "  conversion: {{strategy: Webhook, webhook: {{clientConfig: {client_config}}}}}\n\
             status:"
        );
        let failure = FailingConversion::Listed {
            version: "v1".into(),
            message: "conversion webhook for pets.test/v2, Kind=Cat failed: no name".into(),
        };
        let failing = FailingConversions([("cats.pets.test".into(), failure)].into());
        observing(snapshot(&A_CRD.replace("status:\n", &format!("{conversion}\n"))), failing)
    }

    #[test]
    fn example() {
        let bad = failing_behind("{url: 'https://localhost'}");
        let good = observing(bad.clone(), FailingConversions::default());
        assert_reports(&RULE, &audit(&bad), &audit(&good));
    }

    #[test]
    fn a_webhook_that_is_down_is_reported_once() {
        let cluster = failing_behind("{service: {namespace: pets, name: gone}}");
        assert_eq!(verdicts(&audit(&cluster)), ["webhook-backend-down=warning"]);
    }
}
