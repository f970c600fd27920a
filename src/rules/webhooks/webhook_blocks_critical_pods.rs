use super::faults;
use crate::{
    analysis::webhooks::webhook_rule::WebhookRule,
    k8s::identity::Kind,
    rules::rule::{Check, Example, Rule},
};

pub static RULE: Rule = Rule {
    name: WebhookRule::CriticalPods.name(),
    severity: WebhookRule::CriticalPods.severity(),
    summary: "A fail-closed webhook covers the pods that a new node needs",
    what: "A fail-closed webhook that is called when a critical pod is created or bound to a \
           node. Critical pods are an unlabelled pod in `kube-system`; those of any DaemonSet \
           that mounts the CNI directories of its host; those with a `system-*-critical` priority \
           in any of these namespaces; and those that the config names. It is a warning if the \
           backend is a URL, a match condition cannot be evaluated, or the DaemonSet has no \
           `hostNetwork` and so is likely a chained plugin.",
    why: "A rollout replaces the nodes under the webhook. Its new pods need the CNI, and the new \
          CNI pods need the webhook, so no node becomes Ready.",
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
    - {key: kubernetes.io/metadata.name, operator: NotIn, values: [guard]}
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
    - {key: kubernetes.io/metadata.name, operator: NotIn, values: [guard, kube-system]}
",
    },
    check: Check::Object(&Kind::WEBHOOKS, |context, subject| {
        faults::of_rule(context, subject, WebhookRule::CriticalPods)
    }),
};
