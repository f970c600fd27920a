use crate::{
    analysis::{
        context::Context,
        fault::Fault,
        harm::Harm,
        rollout::{
            drain_problem::{AffectedPods, DrainLimit, DrainProblem, drain_problems},
            pod_summary::pod_summary,
        },
    },
    finding::{Severity, fix::Fix},
    k8s::identity::{Kind, ObjectRef},
    knowledge::platform_table::NodePlatform,
    rules::rule::{Check, Example, Rule},
    text::{counted, list},
};

pub static RULE: Rule = Rule {
    name: "pod-blocks-drain",
    severity: Severity::Warning,
    summary: "A pod makes a drain slow, or needs it forced",
    what: "A pod without a controller; one that is marked not to be disrupted; one that has been \
           Terminating for ten minutes past its grace period; a grace period past the platform's \
           limit (15 minutes on EKS, 30 on AKS, and else an hour); a Deployment that tolerates the \
           cordon; a Job with no failure to spare; and, in one finding, the pods with an \
           `emptyDir` on nodes that show no platform.",
    why: "Whether the rollout then waits, fails or destroys the pod depends on the tool that \
          drains, so this is a warning.",
    example: Example::Cluster {
        bad: "a pod from `kubectl run` is running.",
        good: "the same pod belongs to a Deployment.",
    },
    check: Check::Live(check),
};

fn check(context: &Context<'_>) -> Vec<Fault> {
    let Some(summary) = pod_summary(context) else { return Vec::new() };
    let (problems, limit) =
        (drain_problems(&context.view, &summary), DrainLimit::of(&context.view));
    let (mut faults, mut with_empty_dir) = (Vec::new(), Vec::new());
    for ((subject, problem), pods) in &problems {
        match fault(subject, problem, pods, limit) {
            Some(fault) => faults.push(fault),
            None if context.is_exempt(RULE.name, subject) => {}
            None => with_empty_dir.push(subject),
        }
    }
    faults.extend(empty_dirs(&with_empty_dir));
    faults
}

/// Nearly every cluster has some, and one flag sees to them all.
fn empty_dirs(workloads: &[&ObjectRef]) -> Option<Fault> {
    let harm =
        Harm::Shared { first: (*workloads.first()?).clone(), state: "has an emptyDir".into() };
    let message = format!(
        "`kubectl drain` refuses the pods of {}, which keep data in an emptyDir.",
        list(workloads, 3)
    );
    let fix =
        Fix::new("Drain with --delete-emptydir-data, once you know that they can lose that data.");
    let fault =
        Fault::doing(&ObjectRef::global(Kind::CLUSTER, "emptyDir"), vec![harm], message, fix);
    Some(fault.hurting(workloads.iter().copied().cloned()))
}

/// `None` for a problem that is told once for all workloads.
fn fault(
    subject: &ObjectRef,
    problem: &DrainProblem,
    AffectedPods { first, pods }: &AffectedPods,
    DrainLimit { time, platform }: DrainLimit,
) -> Option<Fault> {
    let platform = match platform {
        NodePlatform::Unknown => "the most patient managed platform".into(),
        known => known.to_string(),
    };
    let (state, says, fix): (&str, String, String) = match problem {
        DrainProblem::NoController => (
            "has no controller",
            "has no controller. `kubectl drain` refuses it unless forced, and then it is gone."
                .into(),
            "Run it under a Deployment or a Job, or delete it before the upgrade.".into(),
        ),
        DrainProblem::Marked(mark) => (
            mark.text_and_tool().0,
            format!(
                "is marked {}, so {} will not evict it.",
                mark.text_and_tool().0,
                mark.text_and_tool().1
            ),
            "Remove the mark for the upgrade, or wait until the pod has finished.".into(),
        ),
        DrainProblem::LongTerminating => (
            "is stuck terminating",
            "is still Terminating long after its grace period. A drain waits until it is gone."
                .into(),
            "Look at its finalizers, and at its node's kubelet.".into(),
        ),
        DrainProblem::LongGracePeriod(grace) => (
            "has a long grace period",
            format!(
                "may take {} s to stop, and {platform} waits {} s for a node.",
                grace.as_secs(),
                time.as_secs()
            ),
            "Lower terminationGracePeriodSeconds, or stop the pod before the upgrade.".into(),
        ),
        DrainProblem::FailsJob => (
            "would fail its Job",
            "counts as a failure when it is evicted, and the Job has none to spare.".into(),
            "Let the Job finish first. In later ones, raise backoffLimit, or ignore \
             DisruptionTarget in a podFailurePolicy."
                .into(),
        ),
        DrainProblem::EmptyDir => return None,
        DrainProblem::ToleratesCordon => (
            "tolerates the cordon",
            "tolerates the cordon, so its replacement can land on the node being drained.".into(),
            "Name the taints that it tolerates, and leave out node.kubernetes.io/unschedulable."
                .into(),
        ),
    };
    let owner = if subject.kind == Kind::POD { String::new() } else { format!(" of {subject}") };
    let more = match *pods as usize - 1 {
        0 => String::new(),
        others => format!(" The same goes for {}.", counted(others, "other pod")),
    };
    let fault = Fault::new(subject, state, format!("{first}{owner} {says}{more}"), Fix::new(fix));
    Some(fault.hurting((first != subject).then(|| first.clone())))
}
