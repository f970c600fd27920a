use crate::{
    analysis::{
        context::Context,
        fault::Fault,
        rollout::{
            drain_problem::{AffectedPods, DrainLimit, DrainProblem, drain_problems},
            pod_summary::pod_summary,
        },
    },
    finding::{Severity, fix::Fix},
    k8s::identity::{Kind, ObjectRef},
    rules::rule::{Check, Example, Rule},
    text::counted,
};

pub static RULE: Rule = Rule {
    name: "pod-blocks-drain",
    severity: Severity::Warning,
    summary: "A pod makes a drain slow, or needs it forced",
    what: "A pod without a controller; one that is marked not to be disrupted; one that has been \
           Terminating for ten minutes past its grace period; a grace period past the platform's \
           limit (15 minutes on EKS, 30 on AKS, and else an hour); a replica under a budget that \
           a selector, an affinity or a local volume ties to one node; and a Deployment that \
           tolerates the cordon.",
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
    problems.iter().map(|((subject, problem), pods)| fault(subject, problem, pods, limit)).collect()
}

fn fault(
    subject: &ObjectRef,
    problem: &DrainProblem,
    AffectedPods { first, pods }: &AffectedPods,
    DrainLimit { time, platform }: DrainLimit,
) -> Fault {
    let waits = "Its replacement waits for that node, and holds its budget meanwhile.";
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
        DrainProblem::TiedToNode => (
            "is tied to a node",
            format!("fits one node only. {waits}"),
            "Select nodes by a label that their successors have too.".into(),
        ),
        DrainProblem::TiedByVolume => (
            "has a local volume",
            format!("lies on one node, and ties its pod there. {waits}"),
            "Upgrade that node in place, or move the data before it is replaced.".into(),
        ),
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
    fault.hurting((first != subject).then(|| first.clone()))
}
