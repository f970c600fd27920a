use crate::{
    analysis::{
        context::Context,
        fault::Fault,
        releases::{options, volumes},
    },
    finding::Severity,
    rules::rule::{Check, Example, Rule},
};

pub static RULE: Rule = Rule {
    name: "removed-feature",
    severity: Severity::Error,
    summary: "A volume type, flag or feature gate in use is gone in the target",
    what: "A manifest, a pod or a claimed PersistentVolume with a volume type that the target's \
           kubelet does not mount. A component in `kube-system` with a flag or feature gate that \
           the target refuses; with `--read-kubelets`, a kubelet's gates too. It is a warning \
           where a provider or installer writes those flags.",
    why: "The API server still accepts such a volume, but no pod with it starts on an upgraded \
          node. A component exits on a flag or gate that it does not know, or that is locked to \
          the other value.",
    example: Example::Manifests {
        config: "",
        existing: "",
        bad: "\
apiVersion: v1
kind: PersistentVolume
metadata: {name: archive}
spec:
  glusterfs: {endpoints: gluster, path: archive}
",
        good: "\
apiVersion: v1
kind: PersistentVolume
metadata: {name: archive}
spec:
  nfs: {server: files.example.com, path: /archive}
",
    },
    check: Check::Install { object: volumes::in_manifest, live: Some(check_cluster) },
};

fn check_cluster(context: &Context<'_>) -> Vec<Fault> {
    let mut faults = volumes::in_cluster(context);
    faults.extend(options::check(context, RULE.name));
    faults
}

#[cfg(test)]
mod tests;
