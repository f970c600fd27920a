use super::{Check, Context, Example, Fault, Rule};
use crate::{
    model::{
        finding::Severity,
        identity::{Kind, ObjectRef},
        observations::{Input, Observations},
    },
    text,
};

pub static RULE: Rule = Rule {
    name: "apiserver-not-ready",
    severity: Severity::Error,
    summary: "The API server is not ready",
    what: "`/readyz` fails; the finding names the failing checks. OpenShift's `NonReadyRequests` events, which say \
           that an API server got traffic before it was ready, are a warning.",
    why: "An upgrade takes API servers down one by one and relies on the others. A load balancer that ignores \
          `/readyz` sends clients to servers that give incomplete answers.",
    example: Example::Cluster {
        bad: "`/readyz` answers 500 with `[-]autoregister-completion failed`.",
        good: "`/readyz` answers 200.",
    },
    needs: &[Input::Readiness],
    check: Check::Live(check),
};

fn check(_: &Context<'_>, observed: &Observations) -> Vec<Fault> {
    let id = ObjectRef::global(Kind::Cluster, "/readyz");
    let mut faults = Vec::new();
    if let Some(checks) = &observed.failing_checks {
        let message = format!("GET /readyz fails: {}.", text::list(checks, 8));
        let mut fix = "Run `kubectl get --raw '/readyz?verbose'`, and read the API server's log for those checks.".to_owned();
        if checks.iter().any(|check| check == "autoregister-completion") {
            fix += " autoregister-completion usually waits for a dead fail-closed webhook on APIServices.";
        }
        faults.push(Fault::new(&id, "not ready".into(), message, fix));
    }
    if let Some(event) = observed.early_requests.first() {
        let message = format!(
            "An API server got requests before it was ready (NonReadyRequests): {}",
            text::shorten(event, 300)
        );
        let fix = "Make the load balancer's health check use /readyz.".into();
        faults.push(Fault::new(&id, "early requests".into(), message, fix).lowered_if(true));
    }
    faults
}
