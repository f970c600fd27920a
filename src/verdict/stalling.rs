//! Where in the roll a report's errors would be felt.

use std::collections::{BTreeSet, HashSet};

use crate::{
    analysis::{context::Context, rollout::pod_summary::pod_summary},
    finding::Finding,
    k8s::identity::Kind,
    rules::rollout,
};

/// The node that an error names, or else each node with a pod that it leaves under a shut budget.
pub fn nodes<'a>(context: &Context<'a>, findings: &'a [Finding]) -> BTreeSet<&'a str> {
    let (mut nodes, mut holding) = (BTreeSet::new(), HashSet::new());
    let of_the_roll =
        |finding: &&Finding| rollout::RULES.iter().any(|rule| rule.name == finding.rule);
    for error in findings.iter().filter(|finding| finding.is_error()).filter(of_the_roll) {
        match error.related.iter().find(|id| id.kind == Kind::NODE) {
            Some(node) => drop(nodes.insert(&*node.name)),
            None => holding.extend(error.related.iter().chain([&error.object])),
        }
    }
    let Some(summary) = (!holding.is_empty()).then(|| pod_summary(context)).flatten() else {
        return nodes;
    };
    for (set, belonging) in context.view.pod_sets().iter().zip(&summary.sets) {
        let is_held =
            belonging.budgets.iter().chain(&belonging.workload).any(|id| holding.contains(id));
        if is_held && !belonging.budgets.is_empty() && !set.stays_on_node() {
            nodes.extend(set.active().filter_map(|pod| pod.node()));
        }
    }
    nodes
}
