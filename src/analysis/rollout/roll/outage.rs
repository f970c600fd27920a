//! The workloads that the roll leaves without a ready pod for a while, and why.

use std::collections::BTreeSet;

use jiff::SignedDuration;

use super::{
    model::RollModel,
    plays::Plays,
    scenario::{NodeId, OnDrain, Protection, ReplicaGroup},
};
use crate::{
    analysis::rollout::pools::PodTreatment, analysis::rollout::scheduler::inputs::ShapeId,
    k8s::identity::ObjectRef,
};

/// The least time between the drains of two batches of nodes. It is about what a node takes to
/// restart or to join.
const PAUSE_BETWEEN_DRAINS: SignedDuration = SignedDuration::from_secs(60);

pub struct Outage {
    pub workload: ObjectRef,
    pub cause: OutageCause,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum OutageCause {
    /// More replicas would not help, since they would all be on that node.
    OnlyOneEligibleNode,
    SingleReplica,
    BudgetAllowsAll,
    /// Nothing makes the drain of their node take them one by one.
    AllOnOneNode,
    /// Nothing makes the roll wait for a replacement before it takes the next pod.
    NoBudget,
}

pub fn all(model: &RollModel<'_, '_>, plays: &Plays<'_>) -> Vec<Outage> {
    let mut outages = Vec::new();
    for (&workload, &plays_down) in model.workloads.keys().zip(&plays.outages) {
        let groups = Vec::from_iter(model.groups_of(workload));
        // The rules on budgets and on scheduling report the others.
        let is_left_to_itself = !plays.failures.contains_key(workload)
            && groups.iter().any(|group| {
                group.on_drain == OnDrain::Returns && !matches!(group.protection, Protection::Shut)
            });
        if is_left_to_itself
            && (plays_down == plays.count || may_all_go_before_one_is_back(model, &groups))
        {
            outages.push(Outage {
                workload: workload.clone(),
                cause: cause(model, workload, &groups),
            });
        }
    }
    outages
}

fn nodes_with_a_ready_pod(groups: &[&ReplicaGroup<'_>]) -> BTreeSet<NodeId> {
    let pods = groups.iter().flat_map(|group| &group.pods);
    pods.filter(|pod| pod.is_ready).map(|pod| pod.node()).collect()
}

fn ready_pods(groups: &[&ReplicaGroup<'_>]) -> usize {
    groups.iter().map(|group| group.ready_pods()).sum()
}

/// A play takes a replacement to be ready at once. Only a budget makes a real roll wait for that.
fn may_all_go_before_one_is_back(model: &RollModel<'_, '_>, groups: &[&ReplicaGroup<'_>]) -> bool {
    let start_time = groups.iter().map(|group| group.start_time).min().unwrap_or_default();
    let lets_all_go = |group: &&ReplicaGroup<'_>| match group.protection {
        Protection::None => true,
        Protection::Budget { room, .. } => room as usize >= ready_pods(groups),
        Protection::Shut => false,
    };
    if start_time < PAUSE_BETWEEN_DRAINS || !groups.iter().all(lets_all_go) {
        return false;
    }
    let nodes = nodes_with_a_ready_pod(groups);
    let pools = || nodes.iter().map(|&node| model.scenario.nodes[node].pool);
    if pools().any(|pool| !pool.policy.drains()) {
        return false;
    }
    let Some(widest_batch) = pools().map(|pool| pool.pace.at_once).max() else { return false };
    let pauses = nodes.len().div_ceil(widest_batch) - 1;
    start_time >= PAUSE_BETWEEN_DRAINS * pauses as i32
}

fn cause(
    model: &RollModel<'_, '_>,
    workload: &ObjectRef,
    groups: &[&ReplicaGroup<'_>],
) -> OutageCause {
    let hosts = &model.scheduler.hosts;
    let is_one_node = hosts.iter().all(|host| host.name == hosts[0].name);
    // A pod that its volume ties to a node can have a sibling with a volume elsewhere.
    let has_one_host = |shape: ShapeId| {
        // A node that is reimaged is two hosts of one name.
        let hosts = model.scheduler.eligible(shape).iter().take(3);
        let names = BTreeSet::from_iter(hosts.map(|&host| &model.scheduler.hosts[host].name));
        model.scheduler.shapes[shape].volumes.is_empty() && names.len() == 1
    };
    let asks_its_budget = |shape: ShapeId| {
        let group = model.group(shape);
        let mut treatments = group.pods.iter().map(|pod| model.treatment(shape, pod.node()));
        group.protection.budget().is_some()
            && treatments.any(|treatment| treatment == PodTreatment::Evicted)
    };
    if is_one_node || model.replacements_of(workload).all(has_one_host) {
        OutageCause::OnlyOneEligibleNode
    } else if ready_pods(groups) == 1 {
        OutageCause::SingleReplica
    } else if model.replacements_of(workload).any(asks_its_budget) {
        OutageCause::BudgetAllowsAll
    } else if nodes_with_a_ready_pod(groups).len() == 1 {
        OutageCause::AllOnOneNode
    } else {
        OutageCause::NoBudget
    }
}
