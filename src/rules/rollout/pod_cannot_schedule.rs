use crate::{
    analysis::{
        context::Context,
        fault::Fault,
        rollout::roll::{Unplaced, roll},
    },
    finding::Severity,
    rules::rule::{Check, Example, Rule},
};

pub static RULE: Rule = Rule {
    name: "pod-cannot-schedule",
    severity: Severity::Error,
    summary: "A replacement pod would fit on no node",
    what: "upgate plays the node rollout through with every workload, budget and scheduler filter. \
           It is an error if a drain stalls, or the roll ends with fewer pods, whatever the order \
           of nodes and the scheduler's choices. It is a warning where those decide, or \
           preemption, an autoscaler, an operator or another scheduler. A pod that only waits for \
           its node to return, and holds up no drain, is no finding.",
    why: "The replacement stays Pending, so its budget never lets the next pod go.",
    example: Example::Cluster {
        bad: "six replicas under a budget are spread over three nodes in three zones, with \
              `DoNotSchedule`. The cordoned zone still counts.",
        good: "the constraint has `nodeTaintsPolicy: Honor`.",
    },
    check: Check::Live(check),
};

fn check(context: &Context<'_>) -> Vec<Fault> {
    roll(context).iter().flat_map(|roll| &roll.unplaced).map(fault).collect()
}

fn fault(Unplaced { workload, node, platform, budget, misfits, fix, caveat }: &Unplaced) -> Fault {
    let why = misfits.as_ref().map_or(String::new(), |words| format!(" (\"{words}\")"));
    let message = match budget {
        Some(budget) => format!(
            "The drain of {node} stalls: a replacement pod of {workload} fits on no node{why}, so \
             {budget} holds the next pod. {}",
            platform.stall()
        ),
        None => format!(
            "The roll ends with fewer pods of {workload}: the replacement for the one on {node} \
             fits on no node{why}."
        ),
    };
    let fault = Fault::new(workload, "fits on no node", message, fix.clone());
    let fault = fault.hurting(budget.iter().chain([node]).cloned());
    caveat.clone().into_iter().fold(fault, Fault::only_a_warning)
}
