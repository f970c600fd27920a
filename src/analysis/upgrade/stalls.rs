//! What has made no progress for too long, and why.

use std::collections::{BTreeMap, HashSet};

use jiff::SignedDuration;

use super::{
    budgets::Budgets,
    causes::CauseFinder,
    chain::{Cause, Chain},
    drains::Drains,
    karpenter,
    survey::{Standing, Survey, SurveyedNode},
};
use crate::{
    analysis::{
        context::Context,
        node_services::{NodeService, down_for},
        rollout::{budget_state::BudgetStates, pod_summary::PodSummary},
    },
    k8s::identity::{Kind, ObjectRef},
};

/// All that one root cause holds up.
pub struct Stall {
    /// The chain on the first of `nodes`.
    pub chain: Chain,
    pub nodes: Vec<ObjectRef>,
    /// The objects at the root of the other chains, which the same fix mends.
    pub others: Vec<ObjectRef>,
}

struct StalledNode {
    node: ObjectRef,
    chain: Chain,
}

pub fn find(
    survey: &Survey<'_>,
    context: &Context<'_>,
    summary: &PodSummary,
    states: &BudgetStates,
) -> Vec<Stall> {
    let finder = CauseFinder::new(context, survey.clock);
    let drains = Drains::new(survey, &finder, Budgets::new(&finder, summary, states));
    let coming_up = nodes_coming_up(&finder);

    let mut stalled = broken_components(survey, &finder);
    for surveyed in &survey.nodes {
        let chains = match surveyed.standing {
            Standing::Down if coming_up.contains(&*surveyed.id.name) => Vec::new(),
            Standing::Down if is_overdue(survey, surveyed) => {
                Vec::from_iter(finder.of_node(surveyed.id, surveyed.node))
            }
            Standing::Down | Standing::Cordoned => drains.stalls_on(surveyed),
            Standing::SwitchedOff => Vec::from_iter(staying_off(survey, surveyed)),
            Standing::InService
            | Standing::LeftCordoned
            | Standing::Replaced
            | Standing::Excused => Vec::new(),
        };
        let on_node = |chain| StalledNode { node: surveyed.id.clone(), chain };
        stalled.extend(chains.into_iter().map(on_node));
    }
    // In an audit, the rules on budgets and on pools report these nodes.
    if survey.question.is_some() {
        let skipped = karpenter::skipped_nodes(context, survey.clock, &drains).into_iter();
        stalled.extend(skipped.map(|(node, chain)| StalledNode { node: node.clone(), chain }));
    }
    by_root_cause(stalled)
}

/// Whether a node that is down has been so for too long.
fn is_overdue(survey: &Survey<'_>, surveyed: &SurveyedNode<'_>) -> bool {
    let clock = survey.clock;
    let down_since = surveyed.node.down_since();
    let has_had_its_turn = surveyed.node.is_being_drained() || surveyed.lag.is_none();
    if survey.leaves_down_nodes_to_comparison() {
        false
    } else if has_had_its_turn {
        clock.has_stalled(down_since)
    } else {
        // It may be rebooting without a drain. To an audit it is no part of the upgrade at all.
        survey.question.is_some() && clock.is_older(down_since, clock.reboot_time())
    }
}

/// The nodes whose kubelet reports, and whose CNI is still starting.
fn nodes_coming_up<'a>(finder: &CauseFinder<'a, '_>) -> HashSet<&'a str> {
    let starting = down_for(finder.context, SignedDuration::ZERO).into_iter().filter(|down| {
        down.service == NodeService::Cni && finder.startups.is_starting(down.set, down.pod)
    });
    starting.filter_map(|down| down.pod.node()).collect()
}

fn staying_off(survey: &Survey<'_>, surveyed: &SurveyedNode<'_>) -> Option<Chain> {
    if !survey.clock.is_older(surveyed.node.down_since(), survey.clock.unseen_work_time()) {
        return None;
    }
    let message = surveyed.node.unready()?.message.clone();
    Some(Cause::NodeStaysOff { node: surveyed.id.clone(), message }.into())
}

/// The pods of the control plane that are stuck. `status` waits for kube-proxy too, and so must
/// say when that is stuck; in an audit, `cluster-unhealthy` does.
fn broken_components(survey: &Survey<'_>, finder: &CauseFinder<'_, '_>) -> Vec<StalledNode> {
    let view = &finder.context.view;
    let mut stalled = Vec::new();
    for set in view.pod_sets().iter().filter(|set| set.is_control_plane()) {
        for pod in set.active().filter(|pod| finder.startups.is_stuck(set, pod)) {
            let Some(name) = pod.node() else { continue };
            // Nothing is known of the pods on a node that has stopped reporting.
            if view.node(name).is_some_and(|node| !node.is_silent()) {
                let node = ObjectRef::global(Kind::NODE, name);
                let effect = Cause::ControlPlaneBroken { node: node.clone() };
                stalled
                    .push(StalledNode { node, chain: finder.of_unready(set, pod).causing(effect) });
            }
        }
    }
    if survey.question.is_some() {
        for down in finder.down_services.iter().filter(|down| down.service == NodeService::Proxy) {
            let Some(name) = down.pod.node() else { continue };
            if view.node(name).is_some_and(|node| node.is_ready) {
                let on_node =
                    |chain| StalledNode { node: ObjectRef::global(Kind::NODE, name), chain };
                stalled.extend(finder.of_service(down).map(on_node));
            }
        }
    }
    stalled
}

fn by_root_cause(stalled: Vec<StalledNode>) -> Vec<Stall> {
    let mut stalls = BTreeMap::new();
    for StalledNode { node, chain } in stalled {
        let object = chain.root.object().clone();
        let key = chain.root.fix_key();
        let stall =
            stalls.entry(key).or_insert(Stall { chain, nodes: Vec::new(), others: Vec::new() });
        if !stall.nodes.contains(&node) {
            stall.nodes.push(node);
        }
        let is_named = object == *stall.chain.root.object()
            || stall.others.contains(&object)
            || stall.nodes.contains(&object);
        if !is_named {
            stall.others.push(object);
        }
    }
    stalls.into_values().collect()
}
