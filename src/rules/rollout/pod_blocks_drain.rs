use std::time::Duration;

use serde_json::json;

use super::{drain_words::if_it_stalls, volume_fix::retain_first};
use crate::{
    analysis::{
        addons::membership::Membership,
        fault::{Fault, Weight},
        harm::Harm,
        rollout::drain_problem::{AffectedPods, DrainProblem, GraceLimit, drain_problems},
    },
    finding::{
        Severity,
        fix::{Command, Effect, Fix, Patch},
    },
    k8s::{
        identity::{Kind, ObjectRef},
        volume::claim_id,
    },
    knowledge::bundled::{self, WorkloadPods},
    rules::{
        rule::{Check, Example, Rule},
        rule_context::RuleContext,
    },
    text::{counted, list},
};

pub static RULE: Rule = Rule {
    name: "pod-blocks-drain",
    severity: Severity::Warning,
    summary: "A pod makes a drain slow, needs it forced, or never goes away",
    what: "It is an error if a finalizer keeps a pod Terminating for ten minutes past its grace \
           period. These are warnings: a pod that stays Terminating as long without a finalizer; a \
           pod without a controller; one that is marked not to be disrupted; a grace period past \
           the drain limit of its node's pool (or an hour, if that has none); a Deployment \
           that tolerates the cordon; a Job with no failure to spare; and, in one finding, the \
           pods with an `emptyDir` on nodes that show no platform.",
    why: "A drain waits until each pod is gone, and a finalizer keeps a pod for as long as its \
          controller does not act. With the other pods, it depends on the tool that drains whether \
          the rollout waits, fails or destroys the pod.",
    example: Example::Cluster {
        bad: "a pod from `kubectl run` is running.",
        good: "the same pod belongs to a Deployment.",
    },
    check: Check::Live(check),
};

/// What a finding says of one problem.
struct Wording {
    /// Names the harm, and so is part of the fingerprint.
    state: &'static str,
    /// Follows the name of the pod.
    predicate: String,
    fix: Fix,
}

fn check(context: &RuleContext<'_>) -> Vec<Fault> {
    let Some(summary) = context.pod_summary() else { return Vec::new() };
    let mut faults = Vec::new();
    let mut with_empty_dir = Vec::new();
    let membership = Membership::new(context, context.installed_addons());
    for pods in drain_problems(context, summary) {
        if is_its_makers_choice(context, &membership, &pods) {
            continue;
        }
        match wording(&pods) {
            Some(wording) => faults.push(fault(context, &pods, wording)),
            None if context.is_exempt(RULE.name, &pods.subject) => {}
            None => with_empty_dir.push(pods.subject),
        }
    }
    faults.extend(empty_dirs(with_empty_dir));
    faults
}

/// A platform drains the pods that it ships in each of its upgrades, and an add-on tolerates the
/// cordon on purpose, so that it runs on a cluster that has no other node.
fn is_its_makers_choice(
    context: &RuleContext<'_>,
    membership: &Membership<'_>,
    affected: &AffectedPods<'_>,
) -> bool {
    let pods = WorkloadPods::of(affected.set);
    let is_the_platforms = || bundled::platform_of(pods, context.view.git_version()).is_some();
    match affected.problem {
        // These are no choice, and a drain by hand needs its flag for the platform's pods too.
        DrainProblem::HeldByFinalizer | DrainProblem::LongTerminating | DrainProblem::EmptyDir => {
            false
        }
        DrainProblem::ToleratesCordon => is_the_platforms() || membership.addon_of(pods).is_some(),
        _ => is_the_platforms(),
    }
}

fn fault(context: &RuleContext<'_>, pods: &AffectedPods<'_>, wording: Wording) -> Fault {
    let AffectedPods { subject, problem, count, pod, set, .. } = pods;
    let Wording { state, predicate, fix } = wording;
    let pod_id = set.id_of(pod);
    let owner = if subject.kind == Kind::POD { String::new() } else { format!(" of {subject}") };
    let mut message = format!("{pod_id}{owner} {predicate}");
    if *count > 1 {
        message += &format!(" The same goes for {}.", counted(count - 1, "other pod"));
    }

    // Most of these fixes end the pod, which may be all that keeps a deleted claim.
    let claims = set.claims.iter().map(|claim| claim_id(&set.namespace, claim));
    let fix = retain_first(&context.view, claims, fix);
    let fault =
        Fault::new(subject, state, message, fix).hurting((pod_id != *subject).then_some(pod_id));
    if *problem == DrainProblem::HeldByFinalizer {
        return if_it_stalls(context, pods.drain, Fault { weight: Weight::Raised, ..fault });
    }
    fault
}

/// `None` for an `emptyDir`, which gets one finding for all workloads.
fn wording(pods: &AffectedPods<'_>) -> Option<Wording> {
    Some(match &pods.problem {
        DrainProblem::EmptyDir => return None,
        DrainProblem::HeldByFinalizer => held_by_finalizer(pods),
        DrainProblem::LongGracePeriod(grace) => long_grace_period(*grace, pods.limit),
        DrainProblem::NoController => Wording {
            state: "has no controller",
            predicate: "has no controller. `kubectl drain` refuses it unless forced, and then it \
                        is gone."
                .into(),
            fix: Fix::new("Run it under a Deployment or a Job, or delete it before the upgrade."),
        },
        DrainProblem::Marked(mark) => {
            let (mark, tool) = mark.text_and_tool();
            Wording {
                state: mark,
                predicate: format!("is marked {mark}, so {tool} will not evict it."),
                fix: Fix::new(
                    "Remove the mark for the upgrade, or wait until the pod has finished.",
                ),
            }
        }
        DrainProblem::LongTerminating => Wording {
            state: "is stuck terminating",
            predicate: "is still Terminating long after its grace period. A drain may wait until \
                        it is gone."
                .into(),
            fix: Fix::new("Look at its finalizers, and at its node's kubelet."),
        },
        DrainProblem::FailsJob => Wording {
            state: "would fail its Job",
            predicate: "counts as a failure when it is evicted, and the Job has none to spare."
                .into(),
            fix: Fix::new(
                "Let the Job finish first. In later ones, raise backoffLimit, or ignore \
                 DisruptionTarget in a podFailurePolicy.",
            ),
        },
        DrainProblem::ToleratesCordon => Wording {
            state: "tolerates the cordon",
            predicate: "tolerates the cordon, so its replacement can land on the node being \
                        drained."
                .into(),
            fix: Fix::new(
                "Name the taints that it tolerates, and leave out \
                 node.kubernetes.io/unschedulable.",
            ),
        },
    })
}

fn held_by_finalizer(AffectedPods { pod, set, .. }: &AffectedPods<'_>) -> Wording {
    let finalizers = list(pod.trouble.iter().flat_map(|trouble| &trouble.finalizers), 3);
    let node = pod.node().unwrap_or_default();
    let strip = Patch::Merge(json!({"metadata": {"finalizers": null}}));
    let fix = Fix::new(
        "Repair the controller of that finalizer. If it is gone for good, skip its clean-up: ",
    )
    .run(Command::patch(&set.id_of(pod), strip).having(Effect::Destroys))
    .say(".");
    Wording {
        state: "is held by a finalizer",
        predicate: format!(
            "is still Terminating long after its grace period, held by the finalizer \
             {finalizers}. The drain of Node {node} waits until it is gone."
        ),
        fix,
    }
}

fn long_grace_period(grace: Duration, limit: GraceLimit) -> Wording {
    let platform = match limit.manager {
        Some(manager) => &manager.name,
        None => "the most patient managed platform",
    };
    let seconds = grace.as_secs();
    let limit = limit.time.as_secs();
    Wording {
        state: "has a long grace period",
        predicate: format!(
            "may take {seconds} s to stop, and {platform} waits {limit} s for a node."
        ),
        fix: Fix::new("Lower terminationGracePeriodSeconds, or stop the pod before the upgrade."),
    }
}

/// Nearly every cluster has some, and one flag sees to them all.
fn empty_dirs(workloads: Vec<ObjectRef>) -> Option<Fault> {
    let harm = Harm::Shared { first: workloads.first()?.clone(), state: "has an emptyDir".into() };
    let message = format!(
        "`kubectl drain` refuses the pods of {}, which keep data in an emptyDir.",
        list(&workloads, 3)
    );
    let fix =
        Fix::new("Drain with --delete-emptydir-data, once you know that they can lose that data.");
    let subject = ObjectRef::global(Kind::CLUSTER, "emptyDir");
    Some(Fault::doing(&subject, vec![harm], message, fix).hurting(workloads))
}
