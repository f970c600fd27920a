use super::faults;
use crate::{
    analysis::webhooks::webhook_rule::WebhookRule,
    k8s::identity::Kind,
    rules::rule::{Check, Example, Rule},
};

pub static RULE: Rule = Rule {
    name: WebhookRule::SystemObjects.name(),
    severity: WebhookRule::SystemObjects.severity(),
    summary: "A fail-closed webhook covers objects that an upgrade rewrites",
    what: "A fail-closed webhook on Secrets, ConfigMaps, Services, endpoints, ServiceAccounts, \
           workloads, RBAC or evictions in `kube-system`; on those of them that another namespace \
           with critical pods is seen to hold; on these Namespaces; on ClusterRoles and their \
           bindings; on what kubeadm writes, if it upgrades the cluster; \
           or on a write of the API server that it starts without, such as its Lease. \
           It is an error if a match condition raises an error for every such write.",
    why: "Upgrades rewrite these objects, and joining nodes do on some distributions. That fails \
          whenever the backend is itself being moved.",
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
  rules: [{apiGroups: [''], apiVersions: [v1], resources: [secrets], operations: [UPDATE]}]
",
        good: "\
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: guard}
webhooks:
- name: check.example.com
  clientConfig: {service: {namespace: guard, name: webhook}}
  rules: [{apiGroups: [''], apiVersions: [v1], resources: [secrets], operations: [UPDATE]}]
  namespaceSelector:
    matchExpressions:
    - {key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system]}
",
    },
    check: Check::Object(&Kind::WEBHOOKS, |context, subject| {
        faults::of_rule(context, subject, WebhookRule::SystemObjects)
    }),
};
