use super::{fixes::fix, words::sentence};
use crate::{
    analysis::{
        fault::Fault,
        upgrade::{
            stalls::{self, Stall},
            survey::{STALL_RULE, Survey},
        },
    },
    finding::Severity,
    rules::{
        rule::{Check, Example, Rule},
        rule_context::RuleContext,
    },
    text::list,
};

pub static RULE: Rule = Rule {
    name: STALL_RULE,
    severity: Severity::Error,
    summary: "The upgrade has stalled",
    what: "Two minutes without progress on a cordoned node that still has pods to lose, on a node \
           that is not Ready, or on a pod of the control plane. A pod that is starting also gets \
           the time that its probes allow, or that its peers took. There is one finding for each \
           root cause, with the chain that leads to it. An audit looks only while releases \
           differ. `upgate status` always looks, and its `--stall-after` sets the time.",
    why: "The tool that drains only says that a budget holds a pod. The cause is usually that \
          pod's replacement, or something beneath it.",
    example: Example::Cluster {
        bad: "a budget holds a pod on a cordoned node, because its replacement lacks a Secret.",
        good: "the replacement was created a few seconds ago.",
    },
    check: Check::Live(check),
};

fn check(context: &RuleContext<'_>) -> Vec<Fault> {
    let survey = Survey::of(context);
    // An audit looks only while releases differ, since a node may be cordoned for other work.
    if survey.question.is_none() && !survey.is_under_way() {
        return Vec::new();
    }
    let Some(summary) = context.pod_summary() else { return Vec::new() };
    let Some(budgets) = context.budget_states() else { return Vec::new() };
    let stalls = stalls::find(&survey, context, summary, budgets);
    stalls.into_iter().map(|stall| fault(context, stall)).collect()
}

fn fault(context: &RuleContext<'_>, Stall { chain, nodes, others }: Stall) -> Fault {
    let object = chain.root.object();
    let mut message = sentence(context, &chain);
    // The chain itself names the first node.
    let also_held_up = others.iter().chain(nodes.iter().skip(1)).filter(|id| *id != object);
    let also_held_up = list(also_held_up, 3);
    if !also_held_up.is_empty() {
        message += &format!(" The same cause holds up {also_held_up}.");
    }
    let related = others.into_iter().chain(nodes).filter(|id| id != object);
    Fault::new(object, "stalls the upgrade", message, fix(context, &chain.root)).hurting(related)
}
