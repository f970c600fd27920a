use std::collections::BTreeMap;

use crate::{
    analysis::{
        fault::{Fault, Weight},
        upgrade::{goal::Lag, survey::Survey},
    },
    finding::{
        Severity,
        fix::{Command, Effect, Fix},
    },
    k8s::identity::{Kind, ObjectRef},
    rules::{
        rule::{Check, Example, Rule},
        rule_context::RuleContext,
    },
    text::{counted, list},
};

pub static RULE: Rule = Rule {
    name: "upgrade-unfinished",
    severity: Severity::Warning,
    summary: "The last upgrade is not finished",
    what: "A kubelet, kube-proxy or control-plane component on an earlier release than the API \
           server, or a platform that says it is upgrading. In `upgate status --since` it is an \
           error, since the upgrade should be over by then, and an earlier patch counts too.",
    why: "The audit judges the next release all the same, since many clusters let their nodes lag. \
          If an upgrade is under way, finish that one first.",
    example: Example::Cluster {
        bad: "the API server runs 1.34, and the kubelets 1.33.",
        good: "all run 1.34.",
    },
    check: Check::Live(check),
};

fn check(context: &RuleContext<'_>) -> Vec<Fault> {
    let survey = Survey::of(context);
    let weight = match survey.question {
        None => Weight::Normal,
        Some(question) if question.expects_the_end => Weight::Raised,
        // The tables of `status` say as much.
        Some(_) => return Vec::new(),
    };
    let Some(message) = message(&survey) else { return Vec::new() };
    let fix = Fix::new("Finish it first, unless nodes lag on purpose. To see how far, run ")
        .run(Command::new(Effect::Reads, ["upgate", "status"]))
        .say(".");
    let object = ObjectRef::global(Kind::CLUSTER, "upgrade");
    vec![Fault { weight, ..Fault::new(&object, "is not finished", message, fix) }]
}

/// `None` if no upgrade is under way.
fn message(survey: &Survey<'_>) -> Option<String> {
    let mut counts = BTreeMap::<_, usize>::new();
    for name_and_lag in survey.lags() {
        *counts.entry(name_and_lag).or_default() += 1;
    }
    if counts.is_empty() {
        return survey.platform_says.map(|words| format!("An upgrade is under way (\"{words}\")."));
    }
    let behind = counts.into_iter().map(|((name, lag), count)| {
        let nodes = counted(count, "node");
        match lag {
            Lag::Release { running } => format!("{name} is {running} on {nodes}"),
            Lag::Patch { running, wanted } => {
                format!("{name} is {running}, not {wanted}, on {nodes}")
            }
        }
    });
    let goal = survey.goal?;
    let has_target = survey.question.is_some_and(|question| question.target.is_some());
    let subject = if has_target { "the goal" } else { "the API server" };
    Some(format!("An upgrade is unfinished: {subject} is {goal}, but {}.", list(behind, 6)))
}
