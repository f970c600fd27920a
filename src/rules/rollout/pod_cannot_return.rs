use std::collections::{BTreeMap, BTreeSet};

use crate::{
    analysis::{
        context::Context,
        fault::Fault,
        rollout::{
            pod_summary::pod_summary,
            pools::if_drained,
            refused_pods::{DrainEffect, Evidence, RefusedPods},
            replacement::replacements,
        },
    },
    finding::Severity,
    k8s::identity::ObjectRef,
    rules::rule::{Check, Example, Rule},
    text,
};

pub static RULE: Rule = Rule {
    name: "pod-cannot-return",
    severity: Severity::Error,
    summary: "A workload's replacement pod, or its eviction, would be refused",
    what: "By reading: a PriorityClass, ServiceAccount or RuntimeClass that is gone, a quota that \
           is exceeded, or a controller that reports `FailedCreate`. With `--rehearse`, whatever \
           the API server refuses in a dry run of one new pod and one eviction: Pod Security, \
           quotas, limit ranges, policies and webhooks. It is a warning where the answer could \
           differ for the real writer, or the workload has no pod to lose.",
    why: "Admission judges a pod only when it is created. Under a budget the first eviction \
          succeeds, no replacement comes, and the drain stalls. Without one the workload is lost.",
    example: Example::Cluster {
        bad: "a Deployment runs with a PriorityClass that has since been deleted.",
        good: "the class exists.",
    },
    check: Check::Live(check),
};

fn check(context: &Context<'_>) -> Vec<Fault> {
    let view = &context.view;
    let Some(summary) = &pod_summary(context) else { return Vec::new() };
    let replacements = &replacements(view, summary);
    let evidence = Evidence { view, summary, replacements, rehearsal: view.observed() };
    let mut by_cause: BTreeMap<_, Vec<RefusedPods>> = BTreeMap::new();
    for refused in evidence.refused_pods() {
        // An exempt workload gets a finding of its own, which leaves the others' standing.
        let is_exempt = context.is_exempt(RULE.name, &refused.workload);
        let subject = if is_exempt { &refused.workload } else { &refused.refuser };
        let cause =
            (subject.clone(), refused.refuser.clone(), refused.sort, refused.caveat.clone());
        by_cause.entry(cause).or_default().push(refused);
    }
    by_cause
        .into_iter()
        .filter_map(|((subject, ..), refused_pods)| fault(&subject, &refused_pods))
        .map(|fault| if_drained(context, fault))
        .collect()
}

fn fault(subject: &ObjectRef, refused_pods: &[RefusedPods]) -> Option<Fault> {
    let first = refused_pods.iter().rev().max_by_key(|it| it.needs_privileged)?;
    let mut effects: BTreeMap<DrainEffect, BTreeSet<&ObjectRef>> = BTreeMap::new();
    for refused in refused_pods {
        effects.entry(refused.effect).or_default().insert(&refused.workload);
    }
    let workloads: BTreeSet<&ObjectRef> = effects.values().flatten().copied().collect();
    let refused = match first.effect {
        DrainEffect::NotEvicted => "No pod can be evicted from",
        _ => "No new pod can be created for",
    };
    let behind = match first.refuser == first.workload {
        true => String::new(),
        false => format!(", because of {}", first.refuser),
    };
    let mut message = format!("{refused} {}{behind}: {}.", text::list(&workloads, 3), first.reason);
    for (effect, own) in &effects {
        let whose = match effects.len() {
            1 => "these pods".into(),
            _ => format!("the pods of {}", text::list(own, 3)),
        };
        message += &match effect {
            DrainEffect::NotEvicted => format!(" A drain stalls on {whose}."),
            DrainEffect::Stalls => {
                format!(" A drain stalls on {whose}, as their budget never frees again.")
            }
            DrainEffect::Vanishes => format!(" A drain finishes, and loses {whose}."),
            DrainEffect::MissingOnFreshNodes => {
                format!(" A rollout loses {whose}: no fresh node gets one.")
            }
            DrainEffect::Unchanged => String::new(),
        };
    }
    let proof = if first.caveat.is_some() { "may refuse" } else { "refuses" };
    let fault = Fault::new(subject, format!("{proof} {}", first.sort), message, first.fix.clone());
    let named = workloads.into_iter().chain([&first.refuser]);
    let fault = fault.hurting(named.filter(|id| *id != subject).cloned());
    Some(first.caveat.clone().into_iter().fold(fault, Fault::only_a_warning))
}
