use super::drain_words::if_drained;
use std::collections::{BTreeMap, BTreeSet};

use super::{
    refusal_words::{daemon_may_run_on, named_by_running_pod},
    volume_fix::retain_first,
};
use crate::{
    analysis::{
        fault::Fault,
        rollout::{
            pod_groups::pod_groups,
            replacement::{Replacement, replacements},
            unmet_needs::{Lack, StartDoubt, UnmetNeed, outdated_controllers, unmet_needs},
        },
    },
    finding::{
        Caveat, Severity,
        fix::{Culprit, Fix},
    },
    k8s::{identity::ObjectRef, object::Object, pod_template::PodTemplate},
    knowledge::platform_table::{ClosedRegistry, closed_registry_of},
    rules::{
        rule::{Check, Example, Rule},
        rule_context::RuleContext,
    },
    text::list,
};

pub static RULE: Rule = Rule {
    name: "pod-cannot-start",
    severity: Severity::Error,
    summary: "A replacement pod needs something that is gone",
    what: "A Secret, a ConfigMap or one of their keys that a container needs and that is gone, or \
           a claim that is gone or being deleted. It is a risk for an image from a registry \
           that has closed, also in `check`, and for a StatefulSet or DaemonSet whose template is \
           newer than its pods.",
    why: "A running pod has what it needs already, and its node has the image. Its replacement \
          never becomes ready, so the workload is lost or its budget stalls the next drain.",
    example: Example::Cluster {
        bad: "a Deployment's `envFrom` names a Secret that has since been deleted.",
        good: "the Secret exists, or the reference is `optional`.",
    },
    check: Check::Install { object: in_manifest, live: Some(in_cluster) },
};

/// Workloads that agree in all of this share one finding.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct SharedNeed {
    subject: ObjectRef,
    object: ObjectRef,
    lack: Lack,
    doubt: Option<StartDoubt>,
}

fn in_manifest(_: &RuleContext<'_>, object: &Object) -> Vec<Fault> {
    let Some(workload) = object.workload() else { return Vec::new() };
    Vec::from_iter(closed_registry(&object.id, &workload.template))
}

fn in_cluster(context: &RuleContext<'_>) -> Vec<Fault> {
    let Some(summary) = context.pod_summary() else { return Vec::new() };
    let groups = pod_groups(&context.view, summary);
    let replacements = replacements(&context.view, &groups);
    let mut faults = lacking(context, &replacements);
    faults.extend(closed_registries(&replacements));
    faults.extend(outdated_controllers(context).into_iter().map(outdated));
    faults
}

fn lacking(context: &RuleContext<'_>, replacements: &[Replacement<'_>]) -> Vec<Fault> {
    let mut by_need: BTreeMap<SharedNeed, BTreeSet<ObjectRef>> = BTreeMap::new();
    for UnmetNeed { workload, object, lack, doubt } in unmet_needs(context, replacements) {
        // An exempt workload gets a finding of its own, which leaves the others' standing.
        let is_exempt = context.is_exempt(RULE.name, &workload);
        let subject = if is_exempt { workload.clone() } else { object.clone() };
        by_need.entry(SharedNeed { subject, object, lack, doubt }).or_default().insert(workload);
    }
    by_need.into_iter().map(|(need, workloads)| lack_fault(context, need, workloads)).collect()
}

fn lack_fault(
    context: &RuleContext<'_>,
    need: SharedNeed,
    workloads: BTreeSet<ObjectRef>,
) -> Fault {
    let SharedNeed { subject, object, lack, doubt } = need;
    let state = match &lack {
        Lack::Object => "does not exist".into(),
        Lack::Keys(keys) => format!("has no key {}", list(keys, 3)),
        Lack::Claim => "is gone or being deleted".into(),
    };
    let message = format!(
        "No new pod of {} can start, because {object} {state}. A drain then stalls on their \
         budget, or loses them.",
        list(&workloads, 3)
    );
    let mut fix =
        Fix::new(format!("Restore what is missing, or take {object} out of the pod template."));
    if lack == Lack::Claim {
        fix = retain_first(&context.view, [object.clone()], fix);
    }
    let related = workloads.into_iter().chain([object]).filter(|id| *id != subject);
    let fault = if_drained(context, Fault::new(&subject, state, message, fix).hurting(related));
    match doubt {
        Some(doubt) => fault.only_a_warning(caveat(doubt)),
        None => fault,
    }
}

fn caveat(doubt: StartDoubt) -> Caveat {
    match doubt {
        StartDoubt::NoReadyPod => Caveat::tolerable("it has no ready pod to lose"),
        StartDoubt::NamedByRunningPod => named_by_running_pod(),
        StartDoubt::JobMayFinish => {
            Caveat::risk("the Job may have finished by then", "let the Job finish first")
        }
        StartDoubt::DaemonMayRunOn => daemon_may_run_on(),
    }
}

/// At most one for each workload, which can have several ReplicaSets.
fn closed_registries(replacements: &[Replacement<'_>]) -> impl Iterator<Item = Fault> + use<> {
    let mut by_workload = BTreeMap::new();
    for Replacement { workload, template, group, .. } in replacements {
        let Some(template) = *template else { continue };
        // Admission may have pointed the running pod at a mirror.
        let running = group.map_or(template, |group| &group.template);
        if let Some(fault) = closed_registry(workload, running) {
            by_workload.entry(workload.clone()).or_insert(fault);
        }
    }
    by_workload.into_values()
}

fn closed_registry(workload: &ObjectRef, template: &PodTemplate) -> Option<Fault> {
    let mut containers = template.containers.iter();
    let (image, ClosedRegistry { what: closure, instead, .. }) = containers
        .find_map(|container| Some((&container.image, closed_registry_of(container)?)))?;
    let message =
        format!("{workload} runs {image}, which a node without a copy cannot pull: {closure}.");
    let fix = Fix::new(format!("Take the image from {instead}, or from a mirror of your own."))
        .blaming(Culprit::ImageName(image.to_string()));
    let risk = Caveat::risk(
        "your nodes may pull through a mirror",
        "pull the image on a node that has no copy",
    );
    let fault = Fault::new(workload, "has an image from a closed registry", message, fix);
    Some(fault.only_a_warning(risk))
}

fn outdated(controller: &ObjectRef) -> Fault {
    let message = format!(
        "The template of {controller} is newer than some of its pods, so the roll would start it \
         there for the first time."
    );
    let fix = Fix::new("Finish its rollout before the upgrade, or put the old template back.");
    let risk = Caveat::risk("the new template may well work", "replace one of its pods now");
    Fault::new(controller, "has outdated pods", message, fix).only_a_warning(risk)
}
