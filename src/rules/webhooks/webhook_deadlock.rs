use super::faults;
use crate::{
    analysis::webhooks::webhook_rule::WebhookRule,
    k8s::identity::Kind,
    rules::rule::{Check, Example, Rule},
};

pub static RULE: Rule = Rule {
    name: WebhookRule::Deadlock.name(),
    severity: WebhookRule::Deadlock.severity(),
    summary: "A fail-closed webhook covers the pods of its own backend",
    what: "A fail-closed webhook that is called when the pods behind its own Service are created, \
           bound or reported Ready, or a cycle of webhooks that each cover the pods of the next. \
           Every workload behind the Service must be covered. It is a warning if that turns on \
           labels that are not known yet.",
    why: "Once the last backend pod is gone, as happens when nodes are replaced, no new one can \
          be created until someone removes the webhook.",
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
  rules: [{apiGroups: [''], apiVersions: [v1], resources: [pods], operations: [CREATE]}]
  namespaceSelector:
    matchExpressions:
    - {key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system]}
",
        good: "\
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: guard}
webhooks:
- name: check.example.com
  clientConfig: {service: {namespace: guard, name: webhook}}
  rules: [{apiGroups: [''], apiVersions: [v1], resources: [pods], operations: [CREATE]}]
  namespaceSelector:
    matchExpressions:
    - {key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system, guard]}
",
    },
    check: Check::Object(&Kind::WEBHOOKS, |context, subject| {
        faults::of_rule(context, subject, WebhookRule::Deadlock)
    }),
};
