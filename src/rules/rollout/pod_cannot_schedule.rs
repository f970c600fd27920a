use super::{drain_words::on_stall, remedy_fix};
use crate::{
    analysis::{
        fault::Fault,
        rollout::new_nodes::LabelLoss,
        rollout::roll::{
            doubt::RollDoubt,
            proof::{Bottleneck, Evidence},
            unplaced::{LostLabel, Unplaced},
        },
    },
    finding::{Caveat, Severity, doubt::Doubt},
    rules::{
        rule::{Check, Example, Rule},
        rule_context::RuleContext,
    },
    text::{counted, list},
};

pub static RULE: Rule = Rule {
    name: "pod-cannot-schedule",
    severity: Severity::Error,
    summary: "A replacement pod would fit on no node",
    what: "upgate plays the node rollout through many times, with every workload, budget and \
           scheduler filter. It is an error if a drain stalls, or the roll ends with fewer pods, \
           in every play, and a search finds no order of nodes that gets through. It is a risk if \
           only some plays fail, or if preemption, an autoscaler, an operator or another \
           scheduler could help that pod. A pod that only waits for its node to return, and holds \
           up no drain, is no finding.",
    why: "The replacement stays Pending, so its budget never lets the next pod go.",
    example: Example::Cluster {
        bad: "six replicas under a budget are spread over three nodes in three zones, with \
              `DoNotSchedule`. The cordoned zone still counts.",
        good: "the constraint has `nodeTaintsPolicy: Honor`.",
    },
    check: Check::Live(check),
};

const MOST_REASONS_QUOTED: usize = 6;

fn check(context: &RuleContext<'_>) -> Vec<Fault> {
    let Some(roll) = context.roll() else { return Vec::new() };
    roll.unplaced.iter().map(|unplaced| fault(context, unplaced)).collect()
}

fn fault(context: &RuleContext<'_>, unplaced: &Unplaced) -> Fault {
    let Unplaced { workload, node, budget, remedy, .. } = unplaced;
    let fix = remedy_fix::of(remedy, workload, &context.view);
    let fault = Fault::new(workload, "fits on no node", message(context, unplaced), fix)
        .hurting(budget.iter().chain([node]).cloned());
    match unplaced.doubt {
        Some(doubt) => fault.only_a_warning(caveat(doubt, unplaced)),
        None => fault,
    }
}

fn message(context: &RuleContext<'_>, unplaced: &Unplaced) -> String {
    let Unplaced { workload, budget, .. } = unplaced;
    let node = if unplaced.is_extra_node {
        format!("the extra node that is like {}", unplaced.node)
    } else {
        unplaced.node.to_string()
    };
    let why = why_it_fits_nowhere(unplaced);
    let evidence =
        unplaced.lost_label.as_ref().map(lost_label).unwrap_or_default() + &evidence(unplaced);
    let is_certain = !matches!(unplaced.evidence, Evidence::Chance);
    match budget {
        Some(budget) => format!(
            "The drain of {node} {}: a replacement pod of {workload} fits on no node{why}, so \
             {budget} holds the next pod.{evidence}{}",
            if is_certain { "stalls" } else { "may stall" },
            on_stall(context, Some(&unplaced.node.name))
        ),
        None => format!(
            "The roll {} with fewer pods of {workload}: the replacement for the one on {node} \
             fits on no node{why}.{evidence}",
            if is_certain { "ends" } else { "may end" },
        ),
    }
}

/// As the scheduler would put it in the pod's Events, so that a search for those words finds both.
fn why_it_fits_nowhere(Unplaced { rejections, is_sampled, .. }: &Unplaced) -> String {
    if rejections.is_empty() {
        return String::new();
    }
    if *is_sampled {
        let reasons = rejections.iter().map(|rejection| &rejection.reason);
        return format!(" (\"{}\")", list(reasons, MOST_REASONS_QUOTED));
    }
    let nodes: usize = rejections.iter().map(|rejection| rejection.nodes).sum();
    let reasons =
        rejections.iter().map(|rejection| format!("{} {}", rejection.nodes, rejection.reason));
    format!(" (\"0/{nodes} nodes are available: {}\")", list(reasons, MOST_REASONS_QUOTED))
}

/// A sentence with a space before it.
fn lost_label(LostLabel { key, pool, loss, is_for_volume }: &LostLabel) -> String {
    let needer = if *is_for_volume { "Its volume" } else { "It" };
    let fate = match loss {
        LabelLoss::SetByHand => {
            format!("was set with kubectl, so a new node of pool {pool} lacks it")
        }
        LabelLoss::NamesImage => format!("names the image that pool {pool} is leaving"),
        LabelLoss::NewestLacksIt => format!("the newest node of pool {pool} no longer has"),
        LabelLoss::MayBeSetByHand => format!("was set with kubectl on the nodes of {pool}"),
        LabelLoss::NotInDefinition => format!("is not in the definition of pool {pool}"),
        LabelLoss::NotOnEveryNode => format!("only some nodes of pool {pool} have"),
    };
    format!(" {needer} needs the label {key}, which {fate}.")
}

/// A sentence with a space before it, where the message alone does not show why it is certain.
fn evidence(unplaced: &Unplaced) -> String {
    match &unplaced.evidence {
        Evidence::Counted(Bottleneck { node, most_elsewhere, needed }) => format!(
            " Without {node}, the nodes can hold {most_elsewhere} of its pods, and the budget \
             needs {needed}."
        ),
        Evidence::OneOfRivalsFails(rivals) => format!(
            " Of {} that share these nodes, one failed in every play of the roll, and this one \
             most often.",
            counted(*rivals, "workload")
        ),
        Evidence::NoLastingNode
        | Evidence::FailsAlone
        | Evidence::FailsAmongRivals
        | Evidence::Chance => String::new(),
    }
}

fn caveat(doubt: RollDoubt, unplaced: &Unplaced) -> Caveat {
    let risk = |hangs_on: &str, settle: &str| {
        Caveat::Risk(Doubt::new(hangs_on, settle).seen_in(unplaced.plays))
    };
    match doubt {
        RollDoubt::AlreadyUnready => Caveat::tolerable("these pods are not ready now either"),
        RollDoubt::NotModelled => risk(
            "another scheduler, or a resource claim, decides where it runs",
            "drain that node now, and see where the pod goes",
        ),
        RollDoubt::UnknownController => risk(
            "its controller may make the next pod differently",
            "drain that node now, and see where the pod goes",
        ),
        RollDoubt::JobMayFinish => {
            risk("the Job may have finished by then", "let the Job finish first")
        }
        RollDoubt::Operator => risk(
            "its operator may change or remove it",
            "read what the operator does during a drain",
        ),
        RollDoubt::TemplateChanged => risk(
            "its template differs from the running pod",
            "run the audit with --rehearse, which shows the next pod",
        ),
        RollDoubt::Autoscaler => risk(
            "an autoscaler may add a node that fits",
            "see that the autoscaler's limits allow such a node, or apply the fix",
        ),
        RollDoubt::Preemption => risk(
            "it may preempt pods of a lower priority",
            "apply the fix, unless those pods may be lost",
        ),
        RollDoubt::Chance => risk(
            "the order of the nodes, the nodes that are added, or the scheduler's choices may \
             spare it",
            "apply the fix",
        ),
        RollDoubt::Surge => risk(
            "that depends on which nodes are added for the roll",
            "give the pool's surge under rollout in the config, or apply the fix",
        ),
        RollDoubt::LabelMayStay => risk(
            "a start-up script or a controller may give a new node that label",
            "add a node to the pool and look at its labels, or apply the fix",
        ),
        RollDoubt::UnreadNode => risk("a node could not be read", "mend that node's object"),
    }
}
