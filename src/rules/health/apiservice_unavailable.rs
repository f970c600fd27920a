use jiff::SignedDuration;

use crate::{
    analysis::fault::Fault,
    finding::{
        Severity,
        fix::{Command, Fix},
    },
    k8s::{identity::Kind, object::Object},
    rules::{
        rule::{Check, Example, Rule},
        rule_context::RuleContext,
    },
    text::shorten,
};

const GRACE: SignedDuration = SignedDuration::from_mins(2);

pub static RULE: Rule = Rule {
    name: "apiservice-unavailable",
    severity: Severity::Error,
    summary: "An APIService has been unavailable for over two minutes",
    what: "An APIService whose Available condition has not been true for over two minutes.",
    why: "Discovery fails for its group. Namespaces cannot finish deleting, and Helm and many \
          upgrade pre-checks stop on it.",
    example: Example::Cluster {
        bad: "`v1beta1.metrics.k8s.io` has reported MissingEndpoints since metrics-server was \
              removed.",
        good: "An APIService was installed a minute ago, and its backend is still starting.",
    },
    check: Check::Live(check),
};

fn check(context: &RuleContext<'_>) -> Vec<Fault> {
    context.view.all(&Kind::API_SERVICE).filter_map(|object| fault(context, object)).collect()
}

fn fault(context: &RuleContext<'_>, object: &Object) -> Option<Fault> {
    let api = object.api_service()?;
    // An APIService without a Service is served by the API server itself.
    let backend = api.service.as_ref()?;
    let condition = api.availability.as_ref()?;
    let since = condition.last_transition_time?;
    if condition.holds() || context.view.audited_at().duration_since(since) <= GRACE {
        return None;
    }
    let message = format!(
        "{object} has been unavailable since {since} ({}: {}). Requests for /apis/{} fail.",
        condition.reason,
        shorten(&condition.message, 200),
        api.api_version(),
    );
    let fix = Fix::new(format!("Repair the pods behind Service {backend}. "))
        .say("If that add-on is gone, run ")
        .run(Command::delete(&object.id))
        .say(".");
    Some(Fault::new(&object.id, "is unavailable", message, fix).hurting([backend.id()]))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{assert_reports, audit, snapshot};

    #[test]
    fn example() {
        let since = |time: &str| {
            audit(&snapshot(&format!(
                "apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {{name: v1beta1.metrics.k8s.io}}
spec: {{group: metrics.k8s.io, version: v1beta1, service: {{namespace: a, name: metrics}}}}
status:
  conditions:
  - {{type: Available, status: 'False', reason: MissingEndpoints, lastTransitionTime: '{time}'}}"
            )))
        };
        let now = jiff::Timestamp::now().to_string();
        assert_reports(&RULE, &since("2020-01-01T00:00:00Z"), &since(&now));
    }
}
