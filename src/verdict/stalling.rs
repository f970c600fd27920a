//! At which nodes a report's errors and risks would stall the roll.

use std::collections::{BTreeMap, HashMap};

use crate::{
    finding::{Finding, Gravity},
    k8s::identity::{Kind, ObjectRef},
    rules::{
        rollout::{self, pod_cannot_schedule},
        rule_context::RuleContext,
    },
};

/// By a node's name, the gravest finding that holds up its drain.
pub fn nodes(context: &RuleContext<'_>, findings: &[Finding]) -> BTreeMap<String, Gravity> {
    StallingNodes::of(context, findings).0
}

#[derive(Default)]
struct StallingNodes(BTreeMap<String, Gravity>);

impl StallingNodes {
    fn of(context: &RuleContext<'_>, findings: &[Finding]) -> Self {
        let mut nodes = Self::default();
        let mut unplaced = HashMap::new();
        // The budgets and workloads whose pods hold up whichever node they are on.
        let mut holders: HashMap<&ObjectRef, Gravity> = HashMap::new();
        for finding in findings {
            let gravity = finding.gravity();
            if gravity == Gravity::Advice
                || rollout::RULES.iter().all(|rule| rule.name != finding.rule)
            {
                continue;
            }
            let mut named_nodes =
                finding.related.iter().filter(|id| id.kind == Kind::NODE).peekable();
            if finding.rule == pod_cannot_schedule::RULE.name {
                unplaced.insert(&finding.object, gravity);
            } else if named_nodes.peek().is_some() {
                named_nodes.for_each(|node| nodes.add(&node.name, gravity));
            } else {
                // Errors come first in a report, so the gravest finding is the one that is kept.
                for id in finding.related.iter().chain([&finding.object]) {
                    holders.entry(id).or_insert(gravity);
                }
            }
        }
        if !unplaced.is_empty() {
            nodes.add_stalls_of_plays(context, &unplaced);
        }
        if !holders.is_empty() {
            nodes.add_nodes_of_held_pods(context, &holders);
        }
        nodes
    }

    fn add(&mut self, node: &str, gravity: Gravity) {
        let known = self.0.entry(node.into()).or_insert(gravity);
        *known = gravity.min(*known);
    }

    /// A finding names one node, and the plays know them all.
    fn add_stalls_of_plays(
        &mut self,
        context: &RuleContext<'_>,
        workloads: &HashMap<&ObjectRef, Gravity>,
    ) {
        let Some(roll) = context.roll() else { return };
        for unplaced in &roll.unplaced {
            if let Some(&gravity) = workloads.get(&unplaced.workload) {
                unplaced.stalled_nodes.iter().for_each(|node| self.add(node, gravity));
            }
        }
    }

    fn add_nodes_of_held_pods(
        &mut self,
        context: &RuleContext<'_>,
        holders: &HashMap<&ObjectRef, Gravity>,
    ) {
        let Some(summary) = context.pod_summary() else { return };
        for (set, ownership) in context.view.pod_sets().iter().zip(&summary.sets) {
            if ownership.budgets.is_empty() || set.stays_on_node() {
                continue;
            }
            let ids = ownership.budgets.iter().chain(&ownership.workload);
            if let Some(&gravity) = ids.filter_map(|id| holders.get(id)).min() {
                set.active().filter_map(|pod| pod.node()).for_each(|node| self.add(node, gravity));
            }
        }
    }
}
