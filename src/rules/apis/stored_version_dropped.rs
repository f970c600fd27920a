use serde_json::json;

use crate::{
    analysis::fault::Fault,
    finding::{
        Severity,
        fix::{Command, Culprit, Effect, Fix, Patch},
    },
    k8s::{identity::Kind, object::Object},
    rules::{
        rule::{Check, Example, Rule},
        rule_context::RuleContext,
    },
};

pub static RULE: Rule = Rule {
    name: "stored-version-dropped",
    severity: Severity::Error,
    summary: "A CRD update drops a version that objects were stored in",
    what: "An update whose `spec.versions` lacks a version listed in the live CRD's \
           `status.storedVersions`.",
    why: "The API server rejects this update itself, but by then Helm has applied part of the \
          release. `upgate check` says so before anything is written.",
    example: Example::Manifests {
        config: "",
        existing: "\
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: queues.mq.example.com}
spec:
  group: mq.example.com
  names: {plural: queues, kind: Queue}
  versions: [{name: v1, served: true, storage: true}, {name: v1beta1, served: true}]
status: {storedVersions: [v1beta1, v1]}
",
        bad: "\
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: queues.mq.example.com}
spec:
  group: mq.example.com
  names: {plural: queues, kind: Queue}
  versions: [{name: v1, served: true, storage: true}]
",
        good: "\
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: queues.mq.example.com}
spec:
  group: mq.example.com
  names: {plural: queues, kind: Queue}
  versions: [{name: v1, served: true, storage: true}, {name: v1beta1, served: false}]
",
    },
    check: Check::Object(&[Kind::CRD], check),
};

fn check(_: &RuleContext<'_>, subject: &Object) -> Vec<Fault> {
    let Some(crd) = subject.crd() else { return Vec::new() };
    let is_kept = |stored: &&String| crd.versions.iter().any(|version| version.name == **stored);
    let (kept, dropped): (Vec<&String>, Vec<&String>) =
        crd.stored_versions.iter().partition(is_kept);
    let fault = |version: &String| {
        let message = format!(
            "{subject} drops version {version}, which is in the live CRD's status.storedVersions. \
             The API server will reject the update."
        );
        let mut fix = Fix::new(format!(
            "Keep {version} in spec.versions, with served: false and storage: false."
        ))
        .blaming(Culprit::field("/spec/versions"));
        if !kept.is_empty() {
            let forget = Patch::Merge(json!({"status": {"storedVersions": kept}}));
            fix = fix
                .say(" To drop it for good, rewrite every object in the storage version, then run ")
                .run(Command::patch_status(&subject.id, forget).having(Effect::Destroys))
                .say(". Objects that were not rewritten become unreadable.");
        }
        Fault::new(&subject.id, format!("drops {version}"), message, fix)
    };
    dropped.into_iter().map(fault).collect()
}
