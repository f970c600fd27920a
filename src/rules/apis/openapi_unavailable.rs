use super::clash_fault;
use crate::{
    analysis::{apis::clash::clashes, fault::Fault},
    finding::{
        Severity,
        fix::{Command, Effect, Fix},
    },
    k8s::identity::{Kind, ObjectRef},
    rules::{
        rule::{Check, Example, Rule},
        rule_context::RuleContext,
    },
    snapshot::health::{
        OpenApiAnswer, OpenApiFailure, OpenApiForm, OpenApiProtobuf, OpenApiV2, OpenApiV3,
    },
    text,
};

pub static RULE: Rule = Rule {
    name: "openapi-unavailable",
    severity: Severity::Error,
    summary: "The API server fails to serve its OpenAPI document",
    what: "`/openapi/v2` as JSON, `/openapi/v2` as protobuf, or `/openapi/v3` answers an error, \
           breaks off or times out; or the document has a `$ref` that Go clients cannot resolve. \
           The finding names the likely cause.",
    why: "Argo CD, Terraform, Helm and `kubectl` load the document before they apply anything. \
          `/readyz` stays green without it.",
    example: Example::Cluster {
        bad: "`kubectl get --raw /openapi/v2` answers 503 after an API server restart.",
        good: "All three forms answer 200.",
    },
    check: Check::Live(check),
};

pub(super) fn endpoint(form: OpenApiForm) -> ObjectRef {
    ObjectRef::global(
        Kind::CLUSTER,
        if form == OpenApiForm::V3 { "/openapi/v3" } else { "/openapi/v2" },
    )
}

pub(super) fn with_backends(advice: &str) -> Fix {
    Fix::new(format!("{advice} To see the backends, run "))
        .run(Command::new(Effect::Reads, ["kubectl", "get", "apiservices"]))
        .say(".")
}

pub(super) fn answers<'a>(context: &RuleContext<'a>) -> Vec<&'a OpenApiAnswer> {
    let view = &context.view;
    let json = view.observed::<OpenApiV2>().map(|document| &document.answer);
    let protobuf = view.observed::<OpenApiProtobuf>().map(|document| &document.0);
    let v3 = view.observed::<OpenApiV3>().map(|document| &document.0);
    [json, protobuf, v3].into_iter().flatten().collect()
}

/// The CRD/APIService pairs that keep the document from being merged, as a cause and a cure.
pub(super) fn blame_clashes(context: &RuleContext<'_>, fault: Fault) -> Fault {
    let all = context.view.all(&Kind::CRD).flat_map(|crd| clashes(context, crd));
    let all: Vec<_> = all.filter(|clash| !clash.spares_openapi(context)).collect();
    let Some(first) = all.first() else { return fault };
    let pairs = all.iter().map(|clash| {
        format!("{} and {} both serve {}", clash.crd_object, clash.api_object, clash.path())
    });
    let message = format!("{} Cause: duplicated path; {}.", fault.message, text::list(pairs, 2));
    let more =
        if all.len() > 1 { " Do the same for each duplicate-openapi-path finding." } else { "" };
    let fix = clash_fault::fix(first).say(more);
    Fault { message, fix, ..fault }.hurting(
        all.iter().flat_map(|clash| [clash.crd_object.id.clone(), clash.api_object.id.clone()]),
    )
}

fn check(context: &RuleContext<'_>) -> Vec<Fault> {
    let answers = answers(context);
    let json_failed =
        answers.iter().any(|answer| answer.form == OpenApiForm::V2Json && answer.failure.is_some());
    // Protobuf is made from the JSON, so it adds nothing once that has failed.
    let answers =
        answers.iter().filter(|answer| !(json_failed && answer.form == OpenApiForm::V2Protobuf));
    let mut faults: Vec<Fault> = answers.filter_map(|answer| failure(context, answer)).collect();
    let index = context.view.observed::<OpenApiV2>().and_then(|document| document.index.as_ref());
    if let Some(refs) = index.map(|index| &index.dangling_refs)
        && !refs.is_empty()
        && !json_failed
    {
        let message = format!(
            "/openapi/v2 refers to definitions that Go clients cannot resolve: {}.",
            text::list(refs, 3)
        );
        let fix = with_backends(
            "Upgrade the aggregated API server that publishes them, so that no definition name \
             has a slash.",
        );
        faults.push(Fault::new(
            &endpoint(OpenApiForm::V2Json),
            "has a dangling $ref",
            message,
            fix,
        ));
    }
    faults
}

fn failure(context: &RuleContext<'_>, answer: &OpenApiAnswer) -> Option<Fault> {
    let id = endpoint(answer.form);
    let request = format!(
        "GET {}{}",
        id.name,
        if answer.form == OpenApiForm::V2Protobuf { " as protobuf" } else { "" }
    );
    let failure = answer.failure.as_ref()?;
    let (outcome, fix) = match failure {
        OpenApiFailure::Status(404) => (
            "answers 404".into(),
            "Something on this cluster withholds the path: look at any proxy in front of the API \
             server, and ask the provider.",
        ),
        OpenApiFailure::Status(code) => {
            (format!("answers {code}"), "Search the API server's log for \"OpenAPI\".")
        }
        OpenApiFailure::Timeout => (
            format!("was not answered within {} s", answer.elapsed.as_secs()),
            "The document is rebuilt after every CRD change. Remove unused CRDs, and give the API \
             server more memory and CPU.",
        ),
        OpenApiFailure::Unreadable(cause) => (
            format!("gave no whole document ({cause})"),
            "Look for a proxy that cuts long responses, or an API server that ran out of memory.",
        ),
    };
    let fix = match failure {
        OpenApiFailure::Status(code) if *code != 404 => with_backends(fix),
        _ => Fix::new(fix),
    };
    let fault = Fault::new(&id, format!("{request} fails"), format!("{request} {outcome}."), fix);
    Some(match (failure, answer.form) {
        (OpenApiFailure::Status(500..), OpenApiForm::V2Json) => blame_clashes(context, fault),
        (OpenApiFailure::Status(500..), OpenApiForm::V2Protobuf) => blame_schemas(context, fault),
        _ => fault,
    })
}

fn blame_schemas(context: &RuleContext<'_>, fault: Fault) -> Fault {
    let crds = context.view.all(&Kind::CRD);
    let broken: Vec<_> = crds
        .filter(|object| {
            object.crd().is_some_and(|crd| crd.served().any(|v| !v.schema_faults.is_empty()))
        })
        .collect();
    if broken.is_empty() {
        return fault;
    }
    let message = format!("{} Cause: the schema of {}.", fault.message, text::list(&broken, 3));
    let fix = Fix::new("Remove the text that the unpublishable-schema findings name.");
    Fault { message, fix, ..fault }.hurting(broken.iter().map(|object| object.id.clone()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{assert_reports, audit, observing, openapi, snapshot};

    #[test]
    fn example() {
        let healthy = openapi(r#"{"paths": {}}"#);
        let mut failing = healthy.clone();
        failing.answer.failure = Some(OpenApiFailure::Status(503));
        let [bad, good] = [failing, healthy].map(|v2| audit(&observing(snapshot(""), v2)));
        assert_reports(&RULE, &bad, &good);
    }
}
