use serde_json::json;

use super::drain_words::on_stall;
use crate::{
    analysis::{
        fault::Fault,
        rollout::window::overruns::{self, OverlongDrain},
    },
    finding::{
        Caveat, Severity,
        fix::{Command, Fix, Patch},
    },
    knowledge::pool_settings::AtDrainLimit,
    rules::{
        rule::{Check, Example, Rule},
        rule_context::RuleContext,
    },
};

pub static RULE: Rule = Rule {
    name: "drain-outlasts-limit",
    severity: Severity::Error,
    summary: "A drain takes longer than the platform waits",
    what: "A node has so many pods under one budget that its drain outlasts the pool's drain \
           limit, even if each replacement is ready as soon as the quicker of today's pods were. \
           Since new pods may start faster, it is only a risk where the update then fails. It is \
           advice where the pods are deleted.",
    why: "The budget has room, so nothing looks wrong. But each eviction waits until the \
          replacement of an earlier pod is ready, and the platform gives up before the last.",
    example: Example::Cluster {
        bad: "on EKS, a node has seven pods that take three minutes to start, under \
              `maxUnavailable: 1`.",
        good: "the budget has `maxUnavailable: 2`.",
    },
    check: Check::Live(check),
};

fn check(context: &RuleContext<'_>) -> Vec<Fault> {
    let (Some(summary), Some(budgets)) = (context.pod_summary(), context.budget_states()) else {
        return Vec::new();
    };
    let drains = overruns::all(context, summary, budgets);
    drains.iter().map(|drain| fault(context, drain)).collect()
}

fn fault(context: &RuleContext<'_>, drain: &OverlongDrain<'_>) -> Fault {
    let OverlongDrain { budget, node, time, cause, then, .. } = drain;
    let message =
        format!("The drain of Node {node} takes {time}: {cause}.{}", on_stall(context, Some(node)));
    let caveat = match then {
        AtDrainLimit::Fails => {
            Caveat::risk("the new pods may start faster than today's did", "apply the fix")
        }
        AtDrainLimit::DeletesPods => Caveat::tolerable("the roll goes on without the budget"),
    };
    Fault::new(budget, "outlasts the drain limit", message, fix(context, drain))
        .only_a_warning(caveat)
}

fn fix(context: &RuleContext<'_>, drain: &OverlongDrain<'_>) -> Fix {
    let spread = "Spread the pods over more nodes, or make them start faster";
    let budget = context.view.get(drain.budget).and_then(|object| object.pdb());
    let is_kept = budget.is_some_and(|budget| budget.keeper.is_some());
    match drain.enough_room {
        Some(room) if !is_kept => {
            let patch = json!({"spec": {"minAvailable": null, "maxUnavailable": room}});
            Fix::new(format!("{spread}, or use maxUnavailable: {room}; on a live budget: "))
                .run(Command::patch(drain.budget, Patch::Merge(patch)))
                .say(".")
        }
        _ => Fix::new(format!("{spread}.")),
    }
}
