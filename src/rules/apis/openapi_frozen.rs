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

fn check(context: &RuleContext<'_>) -> Vec<Fault> {
    let fresh = context.view.observed::<OpenApiV2>().filter(|v2| v2.answer.failure.is_none());
    let Some(index) = fresh.and_then(|v2| v2.index.as_ref()) else { return Vec::new() };
    let asked_at = context.view.read_at(&OpenApiV2::INPUT);
    let is_missing = |crd: &Crd| {
        let is_published = |version: &str| {
            index
                .api(&crd.api_version(version))
                .is_some_and(|api| api.resources.contains(&*crd.names.plural))
        };
        // Under a backend a CRD says nothing about the document: OpenShift leaves its own out.
        let has_backend = |version: &str| {
            let api = context
                .view
                .get(&ApiService::id_for(&crd.group, version))
                .and_then(Object::api_service);
            api.is_some_and(|api| api.service.is_some())
        };
        crd.established_at.is_some_and(|at| asked_at.duration_since(at) > PUBLISHED_WITHIN)
            && crd.served().next().is_some()
            && !crd
                .served()
                .any(|version| is_published(&version.name) || has_backend(&version.name))
    };
    let missing: Vec<_> = context
        .view
        .all(&Kind::CRD)
        .filter(|object| object.crd().is_some_and(is_missing))
        .collect();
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
    vec![blame_clashes(
        context,
        fault.hurting(missing.iter().take(10).map(|object| object.id.clone())),
    )]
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
