use super::drain_words::if_drained;
use std::collections::{BTreeMap, BTreeSet};

use super::refusal_words::{caveat, fix, harm, needs_privileged, reason};
use crate::{
    analysis::{
        fault::Fault,
        rollout::{
            pod_groups::pod_groups,
            refused_pods::{DrainEffect, PodRefusal, RefusedPods, Reservation, refused_pods},
        },
    },
    finding::Severity,
    k8s::identity::ObjectRef,
    rules::{
        rule::{Check, Example, Rule},
        rule_context::RuleContext,
    },
    text::list,
};

pub static RULE: Rule = Rule {
    name: "pod-cannot-return",
    severity: Severity::Error,
    summary: "A workload's replacement pod, or its eviction, would be refused",
    what: "By reading: a PriorityClass, ServiceAccount or RuntimeClass that is gone, a quota that \
           is exceeded, a pod that its namespace's Pod Security level forbids, or a controller \
           that reports `FailedCreate`. With `--rehearse`, also whatever the API server refuses in \
           a dry run of one new pod and one eviction, such as a limit range, a policy or a \
           webhook. It is a risk if the real controller could get another answer, and advice if \
           the workload has no pod to lose.",
    why: "Admission judges a pod only when it is created. Under a budget the first eviction \
          succeeds, no replacement comes, and the drain stalls. Without one the workload is lost.",
    example: Example::Cluster {
        bad: "a Deployment runs with a PriorityClass that has since been deleted.",
        good: "the class exists.",
    },
    check: Check::Live(check),
};

/// Workloads that agree in all of this share one finding.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct SharedCause {
    subject: ObjectRef,
    refuser: ObjectRef,
    harm: &'static str,
    reservation: Option<Reservation>,
}

fn check(context: &RuleContext<'_>) -> Vec<Fault> {
    let Some(summary) = context.pod_summary() else { return Vec::new() };
    let Some(budgets) = context.budget_states() else { return Vec::new() };
    let groups = pod_groups(&context.view, summary);
    let mut by_cause: BTreeMap<SharedCause, Vec<RefusedPods<'_>>> = BTreeMap::new();
    for refused in refused_pods(context, &groups, budgets) {
        // An exempt workload gets a finding of its own, which leaves the others' standing.
        let is_exempt = context.is_exempt(RULE.name, &refused.workload);
        let cause = SharedCause {
            subject: if is_exempt { refused.workload.clone() } else { refused.refuser.clone() },
            refuser: refused.refuser.clone(),
            harm: harm(&refused.refusal),
            reservation: refused.reservation.clone(),
        };
        by_cause.entry(cause).or_default().push(refused);
    }
    let faults = by_cause.iter().filter_map(|(cause, refused)| fault(cause, refused));
    faults.map(|fault| if_drained(context, fault)).collect()
}

fn fault(cause: &SharedCause, all: &[RefusedPods<'_>]) -> Option<Fault> {
    // One workload's fix stands for all. Of the Pod Security levels that they need, only the lowest
    // lets every pod in.
    let most_demanding = all.iter().find(|refused| needs_privileged(&refused.refusal));
    let example = most_demanding.or(all.first())?;

    let certainty = if cause.reservation.is_some() { "may refuse" } else { "refuses" };
    let state = format!("{certainty} {}", cause.harm);
    let named = all.iter().map(|refused| &refused.workload).chain([&cause.refuser]);
    let mut fault = Fault::new(&cause.subject, state, message(example, all), fix(example, all))
        .hurting(named.filter(|id| **id != cause.subject).cloned());

    if let PodRefusal::Insecure(refusal) = &example.refusal
        && let Some(tightening) = refusal.tightening
    {
        fault = fault.biting_in(tightening.first_refusing);
    }
    if let Some(reservation) = &cause.reservation {
        fault = fault.only_a_warning(caveat(reservation));
    }
    Some(fault)
}

fn message(example: &RefusedPods<'_>, all: &[RefusedPods<'_>]) -> String {
    let workloads: BTreeSet<&ObjectRef> = all.iter().map(|refused| &refused.workload).collect();
    let mut message = match example.effect {
        DrainEffect::NotEvicted => format!("No pod can be evicted from {}", list(&workloads, 3)),
        _ => format!("No new pod can be created for {}", list(&workloads, 3)),
    };
    if example.refuser != example.workload {
        message += &format!(", because of {}", example.refuser);
    }
    message += &format!(": {}.", reason(example, workloads.len()));

    let mut by_effect: BTreeMap<DrainEffect, BTreeSet<&ObjectRef>> = BTreeMap::new();
    for refused in all {
        by_effect.entry(refused.effect).or_default().insert(&refused.workload);
    }
    for (effect, affected) in &by_effect {
        let pods = match by_effect.len() {
            1 => "these pods".into(),
            _ => format!("the pods of {}", list(affected, 3)),
        };
        message += &match effect {
            DrainEffect::NotEvicted => format!(" A drain stalls on {pods}."),
            DrainEffect::Stalls => {
                format!(" A drain stalls on {pods}, as their budget never frees again.")
            }
            DrainEffect::Vanishes => format!(" A drain finishes, and loses {pods}."),
            DrainEffect::MissingOnFreshNodes => {
                format!(" A rollout loses {pods}: no fresh node gets one.")
            }
            DrainEffect::Unchanged => String::new(),
        };
    }
    message
}
