//! Works out how long each pool's roll takes, and what goes down in it.
//!
//! The simulated roll has no clock. It gives an *itinerary*: the batches of one pool in one play,
//! with the pods that each has to move. That includes the pods which an earlier drain has put
//! there. This module puts times to it:
//!
//! - A pod's *pace* is how long it takes to stop, and its replacement to be ready.
//! - The *stopwatch* evicts a batch's pods side by side. A budget with room for two lets a third
//!   go once the first replacement is ready, be that from this drain or from the one before.
//! - A *timeline* adds the waits for new or restarted nodes, and the platform's own pauses.
//!
//! Each play is timed twice: with everything at its quickest, and at its slowest. The window is
//! that of the middle play. The slowest drain and the outages are the worst of any play.

mod faster;
mod outages;
pub mod overruns;
mod pace;
mod stopwatch;
mod timed_roll;
mod timeline;

use std::{
    cmp::Reverse,
    collections::{BTreeMap, HashSet},
};

use self::{
    pace::{Paces, WorkloadId},
    timed_roll::TimedRoll,
    timeline::{Conditions, Timeline},
};
use super::{
    budget_state::BudgetStates,
    downtime,
    node_pools::{NodePool, NodePools, PoolId},
    pod_summary::PodSummary,
    roll::{Roll, itinerary},
};
use crate::{
    analysis::context::Context,
    finding::{
        time_range::TimeRange,
        window::{Window, WorkloadDowntime},
    },
    k8s::identity::ObjectRef,
};

/// What is assumed without `--node-time`. OpenShift's makers reckon with about five minutes.
const NODE_TIME: TimeRange = TimeRange { least: 3 * 60, most: 5 * 60 };
/// The same where only the kubelet is restarted, with its pods left running.
const RESTART_TIME: TimeRange = TimeRange { least: 30, most: 60 };

/// What the audit has worked out about the cluster's pods.
pub struct PodAnalyses<'a> {
    pub summary: &'a PodSummary,
    pub budgets: &'a BudgetStates,
    pub roll: &'a Roll,
}

/// By pool.
pub fn all(
    context: &Context<'_>,
    pods: &PodAnalyses<'_>,
    pools: &NodePools<'_>,
    node_time: Option<TimeRange>,
) -> BTreeMap<PoolId, Window> {
    let PodAnalyses { summary, budgets, roll } = *pods;
    let itineraries = itinerary::play_all(context, pools, summary, budgets);
    let mut paces = Paces::new(&context.view, budgets);
    let mut spared = HashSet::new();
    for (set, ownership) in itinerary::grouped_sets(&context.view, summary) {
        let group = paces.add(set, ownership);
        if let Some(workload) = &ownership.workload
            && downtime::is_seen_to_by_others(&context.view, workload, set)
        {
            spared.extend(paces.sets[group].workload);
        }
    }
    let workloads = Workloads {
        ready_pods: outages::ready_pods(&paces),
        always_down: roll.outages.iter().map(|outage| &outage.workload).collect(),
        spared,
    };

    let window_of = |pool: &NodePool<'_>| {
        let conditions = Conditions {
            paces: &paces,
            pool,
            node_time: node_time.unwrap_or(NODE_TIME),
            changed_room: None,
        };
        match itineraries.get(&pool.id).and_then(|plays| TimedRoll::of(plays, conditions)) {
            Some(timed) => with_drains(&timed, &workloads),
            None => without_drains(pool, node_time),
        }
    };
    pools.all.iter().map(|pool| (pool.id, window_of(pool))).collect()
}

struct Workloads<'a> {
    /// By workload.
    ready_pods: Vec<usize>,
    /// Those that the audit says go down.
    always_down: HashSet<&'a ObjectRef>,
    /// Those whose outages the audit leaves out.
    spared: HashSet<WorkloadId>,
}

fn with_drains(roll: &TimedRoll<'_>, workloads: &Workloads<'_>) -> Window {
    // The plays differ in their order and in their extra nodes, and in none of these counts.
    let any_play = &roll.plays[0];
    Window {
        time: roll.time(),
        batches: any_play.batches.iter().filter(|batch| !batch.is_of_extras).count(),
        node_time: roll.conditions.node_time,
        node_waits: any_play.slow.node_waits,
        drain_time: roll.usual_range_of(Timeline::drain_seconds),
        pause_seconds: any_play.slow.pause_seconds,
        slowest_drain: roll.slowest_drain(),
        overrun: roll.overrun(),
        faster: faster::all(roll, &workloads.ready_pods),
        downtime: downtimes(roll, workloads),
    }
}

fn downtimes(roll: &TimedRoll<'_>, workloads: &Workloads<'_>) -> Vec<WorkloadDowntime> {
    let mut downtimes = Vec::new();
    for (id, outage) in outages::all(roll, &workloads.ready_pods) {
        if workloads.spared.contains(&id) {
            continue;
        }
        let workload = roll.conditions.paces.workloads[id];
        downtimes.push(WorkloadDowntime {
            workload: workload.clone(),
            time: outage.time,
            is_certain: outage.plays == roll.plays.len()
                && workloads.always_down.contains(workload),
        });
    }
    downtimes.sort_by_key(|downtime| Reverse((downtime.is_certain, downtime.time.most)));
    downtimes
}

fn without_drains(pool: &NodePool<'_>, node_time: Option<TimeRange>) -> Window {
    let size = pool.nodes.len();
    // A serverless pod gets a node of its own, and its workload's update decides how many at once.
    let (at_once, usual_time) = if pool.policy.manager.is_serverless {
        (size, NODE_TIME)
    } else {
        (pool.policy.unavailable.value.of(size), RESTART_TIME)
    };
    let batches = size.div_ceil(at_once.max(1));
    let node_time = node_time.unwrap_or(usual_time);
    Window {
        time: std::iter::repeat_n(node_time, batches).sum(),
        batches,
        node_time,
        node_waits: batches,
        ..Window::default()
    }
}
