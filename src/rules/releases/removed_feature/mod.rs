mod options;
mod volumes;

use crate::{
    analysis::{
        fault::Fault,
        releases::{self, options::lost_options},
    },
    finding::{Caveat, Severity, fix::Fix},
    rules::{
        group,
        rule::{Check, Example, Rule},
        rule_context::RuleContext,
    },
    snapshot::platform::{OutdatedObjects, PlatformState},
};

pub static RULE: Rule = Rule {
    name: "removed-feature",
    severity: Severity::Error,
    summary: "A volume type, flag or feature gate in use is gone in the target",
    what: "A manifest, a pod or a claimed PersistentVolume with a volume type that the target's \
           kubelet does not mount. A component in `kube-system` with a flag or feature gate that \
           the target refuses; with `--read-kubelets`, a kubelet's gates too. It is a warning \
           where a provider or installer writes those flags, and for objects of an alpha API that \
           the target may be unable to decode.",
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
    check: Check::Install {
        object: |context, subject| volumes::in_manifest(context, subject),
        live: Some(check_cluster),
    },
};

fn check_cluster(context: &RuleContext<'_>) -> Vec<Fault> {
    let dropped_volumes = releases::volumes::in_cluster(context);
    let mut faults = Vec::from_iter(dropped_volumes.into_iter().map(volumes::of_live));
    for (lost, objects) in group::by_cause(context, RULE.name, lost_options(context)) {
        faults.extend(options::fault(lost, objects));
    }
    let state = context.view.observed::<PlatformState>();
    let outdated = state.into_iter().flat_map(|state| &state.outdated);
    let reached =
        outdated.filter(|objects| Some(objects.undecodable_from) <= context.path().target);
    faults.extend(reached.map(undecodable));
    faults
}

fn undecodable(
    OutdatedObjects { first, count, written_as, undecodable_from }: &OutdatedObjects,
) -> Fault {
    let message = format!(
        "{first} was written as {written_as} ({count} of its kind in all). An API server of \
         {undecodable_from} cannot decode what is stored in that version."
    );
    let fix = Fix::new(format!("Delete them before {undecodable_from}, and have them made anew."));
    let fault =
        Fault::new(first, "may be stored as alpha", message, fix).biting_in(*undecodable_from);
    fault.only_a_warning(Caveat::risk(
        "no API shows how an object is stored",
        "look the objects up in etcd",
    ))
}

#[cfg(test)]
mod tests;
