use super::faults;
use crate::{
    analysis::webhooks::webhook_rule::WebhookRule,
    k8s::identity::Kind,
    rules::rule::{Check, Example, Rule},
};

pub static RULE: Rule = Rule {
    name: WebhookRule::Timeout.name(),
    severity: WebhookRule::Timeout.severity(),
    summary: "A webhook's timeout outlasts a system request",
    what: "With any failure policy: a timeout over 3 seconds on system Leases, or timeouts that \
           add up to 5 seconds there, or to 30 on the creation of a critical pod. Mutating \
           webhooks run one after another, validating ones in parallel.",
    why: "`failurePolicy: Ignore` only helps once the timeout has passed. If the backend hangs, \
          the caller gives up first: a controller loses its leader election, or a pod is never \
          created.",
    example: Example::Manifests {
        config: "",
        existing: "",
        bad: "\
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: guard}
webhooks:
- name: check.example.com
  clientConfig: {service: {namespace: guard, name: webhook}}
  rules:
  - {apiGroups: [coordination.k8s.io], apiVersions: [v1], resources: [leases], operations: [UPDATE]}
  failurePolicy: Ignore
",
        good: "\
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: guard}
webhooks:
- name: check.example.com
  clientConfig: {service: {namespace: guard, name: webhook}}
  rules:
  - {apiGroups: [coordination.k8s.io], apiVersions: [v1], resources: [leases], operations: [UPDATE]}
  failurePolicy: Ignore
  timeoutSeconds: 3
",
    },
    check: Check::Object(&Kind::WEBHOOKS, |context, subject| {
        faults::of_rule(context, subject, WebhookRule::Timeout)
    }),
};
