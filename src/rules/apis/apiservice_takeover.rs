use serde_json::json;

use super::duplicate_object::earlier_copies;
use crate::{
    analysis::{apis::built_in::built_into, fault::Fault},
    finding::{
        Severity,
        fix::{Command, Culprit, Effect::Destroys, Fix, Patch},
    },
    k8s::{identity::Kind, object::Object, service::ServiceRef},
    rules::{
        rule::{Check, Example, Rule},
        rule_context::RuleContext,
    },
};

pub static RULE: Rule = Rule {
    name: "apiservice-takeover",
    severity: Severity::Error,
    summary: "An APIService takes an API away from its owner",
    what: "An APIService with a Service for a group and version that Kubernetes has built in, now \
           or in the target release. Also an update that points an Available APIService at another \
           namespace, and an install that gives one APIService two backends.",
    why: "Each group and version has one backend. The API server accepts the change, and whatever \
          served the API before is gone: a built-in API, or another add-on's metrics.",
    example: Example::Manifests {
        config: "",
        existing: "\
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v1beta1.custom.metrics.k8s.io}
spec:
  group: custom.metrics.k8s.io
  version: v1beta1
  service: {namespace: monitoring, name: adapter}
status: {conditions: [{type: Available, status: 'True'}]}
",
        bad: "\
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v1beta1.custom.metrics.k8s.io}
spec:
  group: custom.metrics.k8s.io
  version: v1beta1
  service: {namespace: agent, name: adapter}
",
        good: "\
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v1beta1.custom.metrics.k8s.io}
spec:
  group: custom.metrics.k8s.io
  version: v1beta1
  service: {namespace: monitoring, name: adapter-2}
",
    },
    check: Check::Object(&[Kind::API_SERVICE], check),
};

/// An APIService that sends its API to a Service.
struct Routing<'a> {
    subject: &'a Object,
    api_version: String,
    /// Such as `/apis/metrics.k8s.io/v1beta1`.
    path: String,
    backend: &'a ServiceRef,
}

fn check(context: &RuleContext<'_>, subject: &Object) -> Vec<Fault> {
    let Some(api) = subject.api_service() else { return Vec::new() };
    let Some(backend) = &api.service else { return Vec::new() };
    let api_version = api.api_version();
    let root = if api.group.is_empty() { "api" } else { "apis" };
    let routing = Routing { subject, path: format!("/{root}/{api_version}"), api_version, backend };
    let fault = from_built_in_api(context, &routing)
        .or_else(|| from_same_install(context, &routing))
        .or_else(|| from_live_backend(context, &routing));
    let blamed =
        |fault: Fault| Fault { fix: fault.fix.blaming(Culprit::field("/spec/service")), ..fault };
    Vec::from_iter(fault.map(blamed))
}

fn from_built_in_api(context: &RuleContext<'_>, routing: &Routing<'_>) -> Option<Fault> {
    let Routing { subject, api_version, path, backend } = routing;
    let release = built_into(context, |built_in| built_in == api_version)?;
    let message = format!(
        "{subject} sends {path} to Service {backend}, which hides the API that Kubernetes \
         {release} has built in."
    );
    let local = json!({"service": null, "caBundle": null, "insecureSkipTLSVerify": null});
    let fix = Fix::new(
        "Serve the backend under a group of your own, and leave this APIService out; \
         on a live one: ",
    )
    .run(Command::patch(&subject.id, Patch::Merge(json!({"spec": local}))).having(Destroys))
    .say(".");
    Some(Fault::new(&subject.id, "hides a built-in API", message, fix).biting_in(release))
}

fn from_same_install(context: &RuleContext<'_>, routing: &Routing<'_>) -> Option<Fault> {
    let Routing { subject, path, backend, .. } = routing;
    let rival = earlier_copies(context, subject).into_iter().rev().find_map(|copy| {
        copy.api_service()?.service.as_ref().filter(|other| other.id() != backend.id())
    })?;
    let message = format!(
        "{subject} is in this install twice, and sends {path} to both Service {rival} and \
         Service {backend}. Whichever is applied first loses the API."
    );
    let fix = Fix::new("Turn this API off in one of the two add-ons.");
    Some(Fault::new(&subject.id, "has two backends", message, fix).hurting([rival.id()]))
}

fn from_live_backend(context: &RuleContext<'_>, routing: &Routing<'_>) -> Option<Fault> {
    let Routing { subject, path, backend, .. } = routing;
    let previous = context.before(&subject.id)?;
    let serving = previous.api_service().filter(|api| api.is_available())?.service.as_ref()?;
    // Within one namespace, this is an add-on that renames its own Service.
    if serving.namespace == backend.namespace {
        return None;
    }
    let message = format!(
        "{subject} would send {path} to Service {backend}, taking it from {previous}, which is \
         Available through Service {serving}."
    );
    let fix = Fix::new(
        "Turn this API off in one of the two add-ons. If the move is intended, first run ",
    )
    .run(Command::delete(&subject.id))
    .say(format!(", or add the annotation upgate.dev/allow: {}.", RULE.name));
    Some(Fault::new(&subject.id, "repointed", message, fix).hurting([serving.id()]))
}
