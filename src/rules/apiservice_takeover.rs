use serde_json::json;

use super::{Check, Context, Example, Fault, Rule};
use crate::model::{
    finding::Severity,
    identity::Kind,
    object::Object,
    observations::Input::{Objects, Version},
};

pub static RULE: Rule = Rule {
    name: "apiservice-takeover",
    severity: Severity::Error,
    summary: "An APIService takes an API away from its owner",
    what: "An APIService with a Service for a group and version that Kubernetes has built in, now or in the \
           target release. Also an update that points an Available APIService at another namespace.",
    why: "Each group and version has one backend. The API server accepts the change, and whatever served the \
          API before is gone: a built-in API, or another add-on's metrics.",
    example: Example::Manifests {
        config: "",
        existing: "\
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v1beta1.custom.metrics.k8s.io}
spec: {group: custom.metrics.k8s.io, version: v1beta1, service: {namespace: monitoring, name: adapter}}
status: {conditions: [{type: Available, status: 'True'}]}
",
        bad: "\
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v1beta1.custom.metrics.k8s.io}
spec: {group: custom.metrics.k8s.io, version: v1beta1, service: {namespace: agent, name: adapter}}
",
        good: "\
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v1beta1.custom.metrics.k8s.io}
spec: {group: custom.metrics.k8s.io, version: v1beta1, service: {namespace: monitoring, name: adapter-2}}
",
    },
    needs: &[Objects(Kind::ApiService), Version],
    check: Check::Object(&[Kind::ApiService], check),
};

fn check(context: &Context<'_>, subject: &Object) -> Vec<Fault> {
    let Some(api) = subject.api_service() else { return Vec::new() };
    let Some(backend) = &api.service else { return Vec::new() };
    let api_version = api.api_version();
    let path = format!("/{}/{api_version}", if api.group.is_empty() { "api" } else { "apis" });
    if let Some(release) = context.built_into(|built_in| built_in == api_version) {
        let message = format!(
            "{subject} sends {path} to Service {backend}, which hides the API that Kubernetes {release} has built in."
        );
        let fix = format!(
            "Serve the backend under a group of your own, and leave this APIService out; on a live one: `{}`.",
            subject.id.kubectl_patch(
                "merge",
                &json!({"spec": {"service": null, "caBundle": null, "insecureSkipTLSVerify": null}})
            ),
        );
        return vec![Fault::new(
            &subject.id,
            format!("{} hides a built-in API", subject.id),
            message,
            fix,
        )];
    }
    let repointed = context.previous(subject).and_then(|previous| {
        let serving = previous.api_service().filter(|api| api.is_available())?.service.as_ref()?;
        (serving.namespace != backend.namespace).then_some((previous, serving))
    });
    let Some((previous, serving)) = repointed else { return Vec::new() };
    let message = format!(
        "{subject} would send {path} to Service {backend}, taking it from {previous}, which is Available \
         through Service {serving}."
    );
    let fix = format!(
        "Turn this API off in one of the two add-ons. If the move is intended, first run `{}`, or add the \
         annotation upgate.dev/allow: {}.",
        subject.id.kubectl("delete"),
        RULE.name,
    );
    vec![
        Fault::new(&subject.id, format!("{} repointed", subject.id), message, fix)
            .hurting([serving.id()]),
    ]
}
