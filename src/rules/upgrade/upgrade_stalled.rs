use crate::{
    analysis::{
        fault::Fault,
        upgrade::stalls::{self, Stall},
    },
    finding::Severity,
    rules::rule::{Check, Example, Rule},
    text::list,
};

pub static RULE: Rule = Rule {
    name: "upgrade-stalled",
    severity: Severity::Error,
    summary: "The upgrade has stalled",
    what: "Two minutes without progress on a cordoned node that still has pods to lose, on an \
           upgraded node that does not become Ready, or on a pod of the control plane. There is \
           one finding for each root cause, with the chain that leads to it. An audit looks only \
           while releases differ, and `upgate status` always does.",
    why: "The tool that drains only says that a budget holds a pod. The cause is usually that \
          pod's replacement, or something beneath it.",
    example: Example::Cluster {
        bad: "a budget holds a pod on a cordoned node, because its replacement lacks a Secret.",
        good: "the replacement was created a few seconds ago.",
    },
    check: Check::Live(|context| stalls::find(context).into_iter().map(fault).collect()),
};

fn fault(Stall { cause, nodes, others }: Stall) -> Fault {
    let more = list(others.iter().chain(&nodes[1..]).filter(|id| **id != cause.object), 5);
    let more = if more.is_empty() { more } else { format!(" The same cause holds up {more}.") };
    let message = format!("{}.{more}", cause.chain.join(" → "));
    let related = others.into_iter().chain(nodes).filter(|id| *id != cause.object);
    Fault::new(&cause.object, "stalls the upgrade", message, cause.fix.clone()).hurting(related)
}
