use super::faults::{self, parameters, refused_writes};
use crate::{
    analysis::{fault::Fault, webhooks::webhook_rule::WebhookRule},
    k8s::{identity::Kind, object::Object},
    rules::{
        rule::{Check, Example, Rule},
        rule_context::RuleContext,
    },
};

pub static RULE: Rule = Rule {
    name: WebhookRule::ControlPlane.name(),
    severity: WebhookRule::ControlPlane.severity(),
    summary: "A fail-closed webhook covers the control plane's own requests",
    what: "A fail-closed webhook on a write that the next API server cannot start without, such \
           as its ClusterRoles; or on Nodes or their status, CSINodes, the Leases of nodes and \
           leaders, certificate signing requests, token or access reviews (before 1.37), or the \
           tokens, status and deletion of critical pods. A match condition that is certain to \
           raise an error for one of these counts too. It is a warning if the backend is a URL, a \
           match condition cannot be evaluated, or the release is one whose writes upgate has not \
           seen; and for a fail-closed admission policy on these writes that takes its parameters \
           from a CRD.",
    why: "While the backend is down, an upgraded API server exits or stays unready, nodes cannot \
          join, and controllers lose their leader election. Nothing is left that could bring the \
          backend up. A match condition that raises an error does the same while the backend is \
          up. A namespace selector does not spare cluster-scoped requests.",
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
  rules: [{apiGroups: [''], apiVersions: [v1], resources: [nodes], operations: [UPDATE]}]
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
  rules: [{apiGroups: [''], apiVersions: [v1], resources: [nodes], operations: [UPDATE]}]
  failurePolicy: Ignore
",
    },
    check: Check::Object(
        &[
            Kind::VALIDATING_WEBHOOKS,
            Kind::MUTATING_WEBHOOKS,
            Kind::ADMISSION_POLICY,
            Kind::MUTATING_POLICY,
        ],
        check,
    ),
};

fn check(context: &RuleContext<'_>, subject: &Object) -> Vec<Fault> {
    let mut faults = faults::of_rule(context, subject, WebhookRule::ControlPlane);
    faults.extend(parameters::fault(context, subject));
    faults.extend(refused_writes::fault(context, subject));
    faults
}
