//! The budgets under which the drain of one node, as it is now, outlasts the platform's limit.
//!
//! This needs no play, so every audit works it out. A node that is drained beside others, or that
//! gets more pods before its turn, only takes longer.

use std::collections::BTreeMap;

use super::{pace::Paces, stopwatch::Stopwatch};
use crate::{
    analysis::{
        context::Context,
        rollout::{
            budget_state::BudgetStates,
            node_drains::{DrainKind, NodeDrains},
            pod_summary::PodSummary,
            roll::itinerary::DrainedPod,
        },
    },
    finding::{
        time_range::{Bound, TimeRange},
        window::DrainCause,
    },
    k8s::identity::ObjectRef,
    knowledge::pool_settings::{AtDrainLimit, DrainLimit},
};

pub struct OverlongDrain<'a> {
    pub budget: &'a ObjectRef,
    /// Of the budget's nodes, the one whose drain is furthest past its limit.
    pub node: &'a str,
    pub time: TimeRange,
    pub cause: DrainCause,
    pub then: AtDrainLimit,
    /// The least room with which that drain ends in time, if the budget can keep a pod with it.
    pub enough_room: Option<u32>,
}

/// The ready pods that one budget has on one node.
struct NodeShare {
    limit: u64,
    then: AtDrainLimit,
    pods: Vec<DrainedPod>,
}

pub fn all<'a>(
    context: &Context<'a>,
    summary: &'a PodSummary,
    states: &BudgetStates,
) -> Vec<OverlongDrain<'a>> {
    let drains = NodeDrains::of(context);
    if !drains.has_a_limit() {
        return Vec::new();
    }
    // The rules on budgets report those without room.
    let has_room = |id: &&ObjectRef| states.get(id).is_some_and(|state| state.room().is_some());
    let mut sets_by_budget: BTreeMap<&ObjectRef, Vec<usize>> = BTreeMap::new();
    for (position, ownership) in summary.sets.iter().enumerate() {
        if let Some(budget) = ownership.budgets.first().filter(has_room) {
            sets_by_budget.entry(budget).or_default().push(position);
        }
    }

    let mut paces = Paces::new(&context.view, states);
    let mut found = Vec::new();
    for (budget, positions) in sets_by_budget {
        let mut shares: BTreeMap<&str, NodeShare> = BTreeMap::new();
        for position in positions {
            let set = &context.view.pod_sets()[position];
            let group = paces.add(set, &summary.sets[position]);
            for pod in set.active().filter(|pod| pod.ready && drains.evicts(set, pod)) {
                let Some((node, drain)) = pod.node().zip(drains.meeting(pod)) else { continue };
                if let DrainLimit::After { seconds: limit, then } = drain.limit
                    && drain.kind != DrainKind::NotDrained
                {
                    let share =
                        shares.entry(node).or_insert(NodeShare { limit, then, pods: Vec::new() });
                    let pod = DrainedPod {
                        group,
                        is_ready: true,
                        is_evicted: true,
                        waits_for_node: false,
                    };
                    share.pods.push(pod);
                }
            }
        }
        found.extend(worst_of(&paces, budget, &shares));
        paces.sets.clear();
    }
    found
}

fn worst_of<'a>(
    paces: &Paces<'_, '_>,
    budget: &'a ObjectRef,
    shares: &BTreeMap<&'a str, NodeShare>,
) -> Option<OverlongDrain<'a>> {
    let (budget_id, _, pace) = paces.budgets.get_full(budget)?;
    let drain = |share: &NodeShare, bound: Bound, room: u32| {
        Stopwatch::new(paces, bound, Some((budget_id, room))).drain(&share.pods)
    };
    let held_up = shares.iter().filter(|(_, share)| share.pods.len() > pace.room as usize);
    let timed = held_up.map(|(&node, share)| (node, share, drain(share, Bound::Least, pace.room)));
    let overlong = timed.filter(|(_, share, quick)| quick.seconds > share.limit);
    let (node, share, quick) =
        overlong.max_by_key(|(_, share, quick)| quick.seconds - share.limit)?;
    quick.holding_budget(paces)?;

    let most_room = (share.pods.len() as u32).min(pace.pods.saturating_sub(1));
    let ends_in_time = |&room: &u32| drain(share, Bound::Most, room).seconds <= share.limit;
    Some(OverlongDrain {
        budget,
        node,
        time: TimeRange {
            least: quick.seconds,
            most: drain(share, Bound::Most, pace.room).seconds,
        },
        cause: quick.cause(paces, &share.pods)?,
        then: share.then,
        enough_room: (pace.room + 1..=most_room).find(ends_in_time),
    })
}
