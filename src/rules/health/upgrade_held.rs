use crate::{
    finding::Severity,
    rules::rule::{Check, Example, Rule},
};

pub static RULE: Rule = Rule {
    name: "upgrade-held",
    severity: Severity::Error,
    summary: "A write would start an upgrade while the audit has errors",
    what: "A write that makes Cluster API, Rancher, OpenShift, k3s, RKE2, k0s, kubeadm or a tool \
           in the config's `triggers` begin an upgrade to a later minor release, while an audit of \
           that cluster against that release has errors. Only the gate raises it, and denies the \
           write only with `hold: deny`.",
    why: "Once the first API server has been replaced there is no way back, and the errors stop \
          the upgrade halfway.",
    example: Example::Cluster {
        bad: "A Plan asks for the next release while a PodDisruptionBudget allows no eviction.",
        good: "The same Plan, once the budget has been fixed.",
    },
    check: Check::Server,
};
