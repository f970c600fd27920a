use super::clash_fault;
use crate::{
    analysis::{apis::clash::clashes, fault::Fault},
    finding::{
        Severity,
        fix::{Command, Effect, Fix},
    },
    k8s::{
        identity::{Kind, ObjectRef},
        object::Object,
    },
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
    let path = if form == OpenApiForm::V3 { "/openapi/v3" } else { "/openapi/v2" };
    ObjectRef::global(Kind::CLUSTER, path)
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
    if !json_failed {
        faults.extend(dangling_refs(context));
    }
    faults
}

fn dangling_refs(context: &RuleContext<'_>) -> Option<Fault> {
    let refs = &context.view.observed::<OpenApiV2>()?.index.as_ref()?.dangling_refs;
    if refs.is_empty() {
        return None;
    }
    let message = format!(
        "/openapi/v2 refers to definitions that Go clients cannot resolve: {}.",
        text::list(refs, 3)
    );
    let fix = with_backends(
        "Upgrade the aggregated API server that publishes them, so that no definition name has a \
         slash.",
    );
    Some(Fault::new(&endpoint(OpenApiForm::V2Json), "has a dangling $ref", message, fix))
}

fn fix_for(failure: &OpenApiFailure) -> Fix {
    match failure {
        OpenApiFailure::Status(404) => Fix::new(
            "Something on this cluster withholds the path: look at any proxy in front of the API \
             server, and ask the provider.",
        ),
        OpenApiFailure::Status(_) => with_backends("Search the API server's log for \"OpenAPI\"."),
        OpenApiFailure::Timeout => Fix::new(
            "The document is rebuilt after every CRD change. Remove unused CRDs, and give the API \
             server more memory and CPU.",
        ),
        OpenApiFailure::Unreadable(_) => Fix::new(
            "Look for a proxy that cuts long responses, or an API server that ran out of memory.",
        ),
    }
}

fn failure(context: &RuleContext<'_>, answer: &OpenApiAnswer) -> Option<Fault> {
    let failure = answer.failure.as_ref()?;
    let id = endpoint(answer.form);
    let form = if answer.form == OpenApiForm::V2Protobuf { " as protobuf" } else { "" };
    let request = format!("GET {}{form}", id.name);
    let outcome = match failure {
        OpenApiFailure::Status(code) => format!("answers {code}"),
        OpenApiFailure::Timeout => {
            format!("was not answered within {} s", answer.elapsed.as_secs())
        }
        OpenApiFailure::Unreadable(cause) => format!("gave no whole document ({cause})"),
    };
    let fix = fix_for(failure);
    let fault = Fault::new(&id, format!("{request} fails"), format!("{request} {outcome}."), fix);
    Some(match (failure, answer.form) {
        (OpenApiFailure::Status(500..), OpenApiForm::V2Json) => blame_clashes(context, fault),
        (OpenApiFailure::Status(500..), OpenApiForm::V2Protobuf) => blame_schemas(context, fault),
        _ => fault,
    })
}

fn blame_schemas(context: &RuleContext<'_>, fault: Fault) -> Fault {
    let is_broken = |object: &&Object| {
        let mut served = object.crd().into_iter().flat_map(|crd| crd.served());
        served.any(|version| !version.schema_faults.is_empty())
    };
    let broken = Vec::from_iter(context.view.all(&Kind::CRD).filter(is_broken));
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
