//! The changes that would halve a pool's window: more nodes at once, or more room in one budget.

use super::{outages, pace::BudgetId, timed_roll::TimedRoll, timeline::Conditions};
use crate::{
    analysis::rollout::roll::itinerary::{Batch, Itinerary},
    finding::window::{FasterRoll, WiderBudget},
};

/// A shorter roll is not worth a change.
const SHORTEST_SECONDS: u64 = 20 * 60;
/// How many times as many nodes, or pods, are tried at once.
const FACTORS: [usize; 3] = [2, 3, 4];

/// The least change of each kind that is enough. Both together are tried only if neither is.
pub fn all(roll: &TimedRoll<'_>, ready_pods: &[usize]) -> Vec<FasterRoll> {
    if roll.time().most < SHORTEST_SECONDS {
        return Vec::new();
    }
    let trials = Trials { roll, ready_pods, outages: count_outages(roll, ready_pods) };
    let first_enough = |change: fn(usize) -> Change| {
        FACTORS.into_iter().find_map(|factor| trials.try_change(change(factor)))
    };
    let mut found = Vec::new();
    found.extend(first_enough(|factor| Change { nodes: factor, room: 1 }));
    found.extend(first_enough(|factor| Change { nodes: 1, room: factor }));
    if found.is_empty() {
        found.extend(first_enough(|factor| Change { nodes: factor, room: factor }));
    }
    found
}

/// Factors for the nodes that are drained at once, and for the room of the slowest budget.
#[derive(Clone, Copy)]
struct Change {
    nodes: usize,
    room: usize,
}

struct Trials<'r> {
    roll: &'r TimedRoll<'r>,
    ready_pods: &'r [usize],
    /// How many workloads go down without any change.
    outages: usize,
}

impl Trials<'_> {
    /// `None` unless the change halves the window, and does no harm.
    fn try_change(&self, change: Change) -> Option<FasterRoll> {
        let Conditions { paces, pool, .. } = self.roll.conditions;
        // At least half of the nodes, and of the budget's pods, stay in service.
        let at_once = pool.pace.at_once * change.nodes;
        if change.nodes > 1 && at_once * 2 > pool.nodes.len() {
            return None;
        }
        let changed_room = if change.room > 1 { Some(self.wider_room(change.room)?) } else { None };

        let plays = self.roll.plays.iter();
        let itineraries = Vec::from_iter(plays.map(|play| merged(play.batches, change.nodes)));
        let changed =
            TimedRoll::of(&itineraries, Conditions { changed_room, ..self.roll.conditions })?;
        let is_enough = changed.time().most * 2 <= self.roll.time().most;
        if !is_enough
            || changed.overrun().is_some()
            || count_outages(&changed, self.ready_pods) > self.outages
        {
            return None;
        }
        let budget = changed_room.and_then(|(budget, room)| {
            let (&id, _) = paces.budgets.get_index(budget)?;
            Some(WiderBudget { budget: id.clone(), room })
        });
        let at_once = (change.nodes > 1).then_some(at_once);
        Some(FasterRoll { at_once, budget, time: changed.time() })
    }

    fn wider_room(&self, factor: usize) -> Option<(BudgetId, u32)> {
        let budget = self.roll.slowest_budget()?;
        let pace = self.roll.conditions.paces.budgets[budget];
        let room = pace.room.saturating_mul(factor as u32);
        (room <= pace.pods / 2).then_some((budget, room))
    }
}

fn count_outages(roll: &TimedRoll<'_>, ready_pods: &[usize]) -> usize {
    outages::all(roll, ready_pods).len()
}

/// The same drains, with `factor` batches at a time.
fn merged(batches: &[Batch], factor: usize) -> Itinerary {
    let stages = batches.chunk_by(|one, next| one.stage == next.stage);
    let together = |batches: &[Batch]| Batch {
        pods: batches.iter().flat_map(|batch| &batch.pods).copied().collect(),
        ..batches[0]
    };
    stages.flat_map(|stage| stage.chunks(factor)).map(together).collect()
}
