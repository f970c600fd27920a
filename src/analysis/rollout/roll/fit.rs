//! The filters' answers by themselves, which a test compares with the real scheduler's.

use std::collections::BTreeMap;

use super::{model::RollModel, reading};
use crate::analysis::{
    context::Context,
    rollout::{
        budget_state::BudgetStates, node_drains::NodeDrains, node_pools::NodePools,
        pod_summary::PodSummary, scheduler::attempt::Attempt,
    },
};

/// By workload and then by node, why one more of its pods would not fit there now.
pub type Misfits = BTreeMap<String, BTreeMap<String, Option<String>>>;

pub fn misfits(context: &Context<'_>) -> Option<Misfits> {
    let summary = PodSummary::of(&context.view, &NodeDrains::of(context));
    let pools = NodePools::of(context);
    let budgets = BudgetStates::of(&context.view, &summary);
    let scenario = reading::scenario(context, &pools, &summary, &budgets);
    let model = RollModel::new(&scenario);
    let layout = model.starting_layout();
    let mut by_workload = Misfits::new();
    for workload in model.workloads.keys() {
        let attempt =
            Attempt::new(&model.scheduler, &layout, model.replacements_of(workload).next()?);
        let by_node = scenario
            .nodes
            .iter()
            .zip(&model.node_hosts)
            .filter(|(node, _)| node.extra.is_none())
            .map(|(node, hosts)| {
                let failure = attempt.failure(hosts.original());
                (node.host.original.to_owned(), failure.map(|failure| failure.to_string()))
            });
        by_workload.insert(workload.to_string(), by_node.collect());
    }
    Some(by_workload)
}
