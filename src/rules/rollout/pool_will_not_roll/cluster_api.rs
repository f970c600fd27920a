//! Cluster API's paused pools in words.

use std::collections::BTreeMap;

use serde_json::json;

use crate::{
    analysis::fault::Fault,
    finding::fix::{Command, Effect, Fix, Patch},
    k8s::identity::ObjectRef,
    rules::rule_context::RuleContext,
    snapshot::node_tools::{NodeTools, PausedPool},
    text::counted,
};

pub fn faults(context: &RuleContext<'_>) -> Vec<Fault> {
    let Some(tools) = context.view.consult::<NodeTools>() else { return Vec::new() };
    let mut nodes_by_pool: BTreeMap<&PausedPool, Vec<ObjectRef>> = BTreeMap::new();
    for (id, node) in context.view.nodes() {
        if let Some(owner) = node.machine_owner.as_deref()
            && let Some(pool) = tools.paused_machine_pools.get(owner)
        {
            nodes_by_pool.entry(pool).or_default().push(id.clone());
        }
    }
    nodes_by_pool.into_iter().map(|(pool, nodes)| fault(pool, nodes)).collect()
}

fn fault(pool: &PausedPool, nodes: Vec<ObjectRef>) -> Fault {
    let id = &pool.id;
    let mut patch = json!({});
    if pool.by_field {
        patch["spec"] = json!({"paused": false});
    }
    if pool.by_annotation {
        patch["metadata"] = json!({"annotations": {"cluster.x-k8s.io/paused": null}});
    }
    let fix = Fix::new("Resume it, which rolls out any change that has been waiting: ")
        .run(Command::patch(id, Patch::Merge(patch)).having(Effect::NeedsDecision))
        .say(". If it is to sit this upgrade out, exempt it from this rule.");
    let count = counted(nodes.len(), "node");
    let message = format!("Cluster API will not replace the {count} of {id}, which is paused.");
    Fault::new(id, "is paused", message, fix).hurting(nodes)
}
