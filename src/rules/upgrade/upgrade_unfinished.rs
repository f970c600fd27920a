use std::collections::BTreeMap;

use crate::{
    analysis::{
        context::Context,
        fault::Fault,
        upgrade::progress::{behind, goal, platform_says},
    },
    finding::{
        Severity,
        fix::{Command, Effect, Fix},
    },
    k8s::identity::{Kind, ObjectRef},
    rules::rule::{Check, Example, Rule},
    text::{counted, list},
};

pub static RULE: Rule = Rule {
    name: "upgrade-unfinished",
    severity: Severity::Warning,
    summary: "The last upgrade is not finished",
    what: "A kubelet, kube-proxy or control-plane component on an earlier release than the API \
           server, or a platform that says it is upgrading.",
    why: "The audit judges the next release all the same, since many clusters let their nodes lag. \
          If an upgrade is under way, finish that one first.",
    example: Example::Cluster {
        bad: "the API server runs 1.34, and the kubelets 1.33.",
        good: "all run 1.34.",
    },
    check: Check::Live(check),
};

fn check(context: &Context<'_>) -> Vec<Fault> {
    let (view, mut counts) = (&context.view, BTreeMap::<_, usize>::new());
    behind(view).into_iter().for_each(|(what, _)| *counts.entry(what).or_default() += 1);
    let left = counts.iter().map(|((name, release), &count)| {
        format!("{name} is {release} on {}", counted(count, "node"))
    });
    let message = match (goal(view), platform_says(view)) {
        (Some(goal), _) if !counts.is_empty() => {
            format!("An upgrade is unfinished: the API server is {goal}, but {}.", list(left, 6))
        }
        (_, Some(words)) => format!("An upgrade is under way (\"{words}\")."),
        _ => return Vec::new(),
    };
    let fix = Fix::new("Finish it first, unless nodes lag on purpose. To see how far, run ")
        .run(Command::new(Effect::Reads, ["upgate", "status"]))
        .say(".");
    vec![Fault::new(&ObjectRef::global(Kind::CLUSTER, "upgrade"), "is not finished", message, fix)]
}
