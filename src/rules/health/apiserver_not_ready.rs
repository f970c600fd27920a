use crate::{
    analysis::fault::Fault,
    finding::{
        Caveat, Severity,
        fix::{Command, Effect, Fix},
    },
    k8s::identity::{Kind, ObjectRef},
    rules::{
        rule::{Check, Example, Rule},
        rule_context::RuleContext,
    },
    snapshot::health::Readyz,
    text,
};

pub static RULE: Rule = Rule {
    name: "apiserver-not-ready",
    severity: Severity::Error,
    summary: "The API server is not ready",
    what: "`/readyz` fails; the finding names the failing checks. OpenShift's `NonReadyRequests` \
           events, which say that an API server got traffic before it was ready, are a warning.",
    why: "An upgrade takes API servers down one by one and relies on the others. A load balancer \
          that ignores `/readyz` sends clients to servers that give incomplete answers.",
    example: Example::Cluster {
        bad: "`/readyz` answers 500 with `[-]autoregister-completion failed`.",
        good: "`/readyz` answers 200.",
    },
    check: Check::Live(check),
};

fn check(context: &RuleContext<'_>) -> Vec<Fault> {
    let Some(observed) = context.view.observed::<Readyz>() else { return Vec::new() };
    let id = ObjectRef::global(Kind::CLUSTER, "/readyz");
    let mut faults = Vec::new();
    if let Some(checks) = &observed.failing_checks {
        let message = format!("GET /readyz fails: {}.", text::list(checks, 8));
        let mut fix = Fix::new("Run ")
            .run(Command::new(Effect::Reads, ["kubectl", "get", "--raw", "/readyz?verbose"]))
            .say(", and read the API server's log for those checks.");
        if checks.iter().any(|check| check == "autoregister-completion") {
            fix = fix.say(
                " autoregister-completion usually waits for a dead fail-closed webhook on \
                 APIServices.",
            );
        }
        faults.push(Fault::new(&id, "fails", message, fix));
    }
    if let Some(event) = observed.early_requests.first() {
        let message = format!(
            "An API server got requests before it was ready (NonReadyRequests): {}",
            text::shorten(event, 300)
        );
        let fix = Fix::new("Make the load balancer's health check use /readyz.");
        faults.push(Fault::new(&id, "is ignored", message, fix).only_a_warning(Caveat::Advisory));
    }
    faults
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{assert_reports, audit, observing, snapshot};

    #[test]
    fn example() {
        let failing = |failing_checks| {
            audit(&observing(snapshot(""), Readyz { failing_checks, ..Readyz::default() }))
        };
        let checks = vec!["autoregister-completion".into()];
        assert_reports(&RULE, &failing(Some(checks)), &failing(None));
    }
}
