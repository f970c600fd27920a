use jiff::SignedDuration;

use super::openapi_unavailable::{blame_clashes, endpoint, with_backends};
use crate::{
    analysis::fault::Fault,
    finding::Severity,
    k8s::{apiservice::ApiService, crd::Crd, identity::Kind, object::Object},
    rules::{
        rule::{Check, Example, Rule},
        rule_context::RuleContext,
    },
    snapshot::{
        facts::Fact,
        health::{OpenApiForm, OpenApiV2},
        openapi::OpenApiIndex,
        view::View,
    },
    text,
};

const PUBLISHED_WITHIN: SignedDuration = SignedDuration::from_mins(2);

pub static RULE: Rule = Rule {
    name: "openapi-frozen",
    severity: Severity::Error,
    summary: "/openapi/v2 answers 200 with a stale document",
    what: "CRDs that have been Established for over two minutes are missing from `/openapi/v2`.",
    why: "When a rebuild fails, the API server keeps serving its last good document and logs \
          nothing. After the restart that an upgrade brings it has none, and answers 503.",
    example: Example::Cluster {
        bad: "A CRD installed last week has no path in the document.",
        good: "The only CRD without a path was created a moment ago, or serves no version.",
    },
    check: Check::Live(check),
};

const MOST_RELATED: usize = 10;

fn check(context: &RuleContext<'_>) -> Vec<Fault> {
    let fresh = context.view.observed::<OpenApiV2>().filter(|v2| v2.answer.failure.is_none());
    let Some(index) = fresh.and_then(|v2| v2.index.as_ref()) else { return Vec::new() };
    let asked_at = context.view.read_at(&OpenApiV2::INPUT);
    let is_overdue = |crd: &Crd| {
        crd.established_at.is_some_and(|at| asked_at.duration_since(at) > PUBLISHED_WITHIN)
            && is_missing(&context.view, index, crd)
    };
    let crds = context.view.all(&Kind::CRD);
    let missing = Vec::from_iter(crds.filter(|object| object.crd().is_some_and(is_overdue)));
    if missing.is_empty() {
        return Vec::new();
    }
    let message = format!(
        "/openapi/v2 answers 200 but lacks {}. Its rebuild is failing, and it will answer 503 \
         after a restart.",
        text::list(&missing, 3),
    );
    let fix = with_backends("Find the change that came just before the oldest of these.");
    let fault = Fault::new(&endpoint(OpenApiForm::V2Json), "is frozen", message, fix);
    let related = missing.iter().take(MOST_RELATED).map(|object| object.id.clone());
    vec![blame_clashes(context, fault.hurting(related))]
}

/// Whether the CRD serves some version, and the document has none of them.
fn is_missing(view: &View<'_>, index: &OpenApiIndex, crd: &Crd) -> bool {
    let is_published = |version: &str| {
        let api = index.api(&crd.api_version(version));
        api.is_some_and(|api| api.resources.contains(&*crd.names.plural))
    };
    // Under a backend a CRD says nothing about the document: OpenShift leaves its own out.
    let has_backend = |version: &str| {
        let api = view.get(&ApiService::id_for(&crd.group, version)).and_then(Object::api_service);
        api.is_some_and(|api| api.service.is_some())
    };
    crd.served().next().is_some()
        && !crd.served().any(|version| is_published(&version.name) || has_backend(&version.name))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{A_CRD, assert_reports, audit, observing, openapi, snapshot};

    #[test]
    fn example() {
        let with = |document| audit(&observing(snapshot(A_CRD), openapi(document)));
        let current = r#"{"paths": {"/apis/pets.test/v1/cats": {}}}"#;
        assert_reports(&RULE, &with(r#"{"paths": {}}"#), &with(current));
    }
}
