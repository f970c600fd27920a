use jiff::SignedDuration;

use super::{Check, Context, Example, Fault, Rule};
use crate::{
    model::{
        finding::Severity,
        identity::Kind,
        object::Object,
        observations::{Input, Observations},
    },
    text::shorten,
};

const GRACE: SignedDuration = SignedDuration::from_mins(2);

pub static RULE: Rule = Rule {
    name: "apiservice-unavailable",
    severity: Severity::Error,
    summary: "An APIService has been unavailable for over two minutes",
    what: "An APIService whose Available condition has not been true for over two minutes.",
    why: "Discovery fails for its group. Namespaces cannot finish deleting, and Helm and many upgrade pre-checks \
          stop on it.",
    example: Example::Cluster {
        bad: "`v1beta1.metrics.k8s.io` has reported MissingEndpoints since metrics-server was removed.",
        good: "An APIService was installed a minute ago, and its backend is still starting.",
    },
    needs: &[Input::Objects(Kind::ApiService)],
    check: Check::Live(check),
};

fn check(context: &Context<'_>, observed: &Observations) -> Vec<Fault> {
    let fault = |object: &Object| {
        let api = object.api_service()?;
        let condition = api.availability.as_ref().filter(|condition| !condition.holds())?;
        let since = condition
            .last_transition_time
            .filter(|&since| observed.started_at.duration_since(since) > GRACE)?;
        let backend = api.service.as_ref()?;
        let message = format!(
            "{object} has been unavailable since {since} ({}: {}). Requests for /apis/{} fail.",
            condition.reason,
            shorten(&condition.message, 200),
            api.api_version(),
        );
        let fix = format!(
            "Repair the pods behind Service {backend}. If that add-on is gone, run `{}`.",
            object.id.kubectl("delete")
        );
        Some(
            Fault::new(&object.id, format!("{} is unavailable", object.id), message, fix)
                .hurting([backend.id()]),
        )
    };
    context.view.all(Kind::ApiService).filter_map(fault).collect()
}
