//! One play of one pool's roll against the clock: its drains, with the waits for nodes in between.

use super::{
    pace::{BudgetId, Paces},
    stopwatch::{Stopwatch, TimedDrain},
};
use crate::{
    analysis::rollout::{node_pools::NodePool, roll::itinerary::Batch},
    finding::time_range::{Bound, TimeRange},
};

/// All that decides how long a pool's batches take, apart from the pods that they move.
#[derive(Clone, Copy)]
pub struct Conditions<'p> {
    pub paces: &'p Paces<'p, 'p>,
    pub pool: &'p NodePool<'p>,
    pub node_time: TimeRange,
    /// One budget that is taken to have another room than it has.
    pub changed_room: Option<(BudgetId, u32)>,
}

#[derive(Default)]
pub struct Timeline {
    pub seconds: u64,
    pub node_waits: usize,
    pub pause_seconds: u64,
    /// One for each batch.
    pub batches: Vec<TimedBatch>,
}

#[derive(Clone, Copy)]
pub struct TimedBatch {
    /// These two are seconds since the start of the roll.
    pub drain_began_at: u64,
    pub nodes_ready_at: u64,
    pub drain: TimedDrain,
}

impl Timeline {
    pub fn of(batches: &[Batch], conditions: Conditions<'_>, bound: Bound) -> Self {
        let Conditions { paces, pool, node_time, changed_room } = conditions;
        let mut timeline = Self::default();
        let mut stopwatch = Stopwatch::new(paces, bound, changed_room);
        let mut wait_for_nodes = |stopwatch: &mut Stopwatch<'_>| {
            stopwatch.now += node_time.at(bound);
            timeline.node_waits += 1;
        };

        let is_blue_green = pool.policy.is_blue_green();
        if is_blue_green || !pool.extras.is_empty() {
            wait_for_nodes(&mut stopwatch);
        }
        for batch in batches {
            let gets_new_nodes = !is_blue_green && !batch.is_of_extras;
            let surges = pool.policy.replaces_nodes() && pool.surges_for_each_batch();
            if gets_new_nodes && surges {
                wait_for_nodes(&mut stopwatch);
            }
            let drain_began_at = stopwatch.now;
            let drain = stopwatch.drain(&batch.pods);
            if !batch.is_of_extras {
                stopwatch.now += u64::from(pool.policy.pause_seconds);
                timeline.pause_seconds += u64::from(pool.policy.pause_seconds);
            }
            if gets_new_nodes && !surges {
                wait_for_nodes(&mut stopwatch);
            }
            stopwatch.open_nodes();
            timeline.batches.push(TimedBatch {
                drain_began_at,
                nodes_ready_at: stopwatch.now,
                drain,
            });
        }
        stopwatch.now += u64::from(pool.policy.soak_seconds);
        timeline.pause_seconds += u64::from(pool.policy.soak_seconds);
        timeline.seconds = stopwatch.end();
        timeline
    }

    pub fn drain_seconds(&self) -> u64 {
        self.batches.iter().map(|batch| batch.drain.seconds).sum()
    }

    /// With the position of its batch.
    pub fn slowest_drain(&self) -> Option<(usize, TimedDrain)> {
        let drains = self.batches.iter().map(|batch| batch.drain).enumerate();
        drains.max_by_key(|(_, drain)| drain.seconds)
    }

    pub fn slowest_drain_seconds(&self) -> u64 {
        self.slowest_drain().map_or(0, |(_, drain)| drain.seconds)
    }
}
