//! All the plays of one pool's roll, each timed at its quickest and at its slowest.

use super::{
    pace::BudgetId,
    timeline::{Conditions, Timeline},
};
use crate::{
    analysis::rollout::roll::itinerary::{Batch, Itinerary},
    finding::{
        time_range::{Bound, TimeRange},
        window::{Overrun, SlowDrain},
    },
    knowledge::pool_settings::DrainLimit,
};

pub struct TimedRoll<'p> {
    pub conditions: Conditions<'p>,
    /// Never empty.
    pub plays: Vec<TimedPlay<'p>>,
}

pub struct TimedPlay<'p> {
    pub batches: &'p [Batch],
    pub quick: Timeline,
    pub slow: Timeline,
}

impl<'p> TimedRoll<'p> {
    /// `None` if there is no itinerary.
    pub fn of(itineraries: &'p [Itinerary], conditions: Conditions<'p>) -> Option<Self> {
        let plays = Vec::from_iter(itineraries.iter().map(|batches| TimedPlay {
            batches,
            quick: Timeline::of(batches, conditions, Bound::Least),
            slow: Timeline::of(batches, conditions, Bound::Most),
        }));
        (!plays.is_empty()).then_some(Self { conditions, plays })
    }

    /// From the least of the quickest play to the most of the slowest.
    fn range_of(&self, seconds: impl Fn(&Timeline) -> u64) -> TimeRange {
        let ranges = self
            .plays
            .iter()
            .map(|play| TimeRange { least: seconds(&play.quick), most: seconds(&play.slow) });
        ranges.reduce(TimeRange::or).unwrap_or_default()
    }

    /// That of the middle play. The worst order seldom comes together with the slowest pods.
    pub fn usual_range_of(&self, seconds: impl Fn(&Timeline) -> u64) -> TimeRange {
        let mut plays = Vec::from_iter(&self.plays);
        plays.sort_by_key(|play| play.quick.seconds + play.slow.seconds);
        let middle = plays[plays.len() / 2];
        TimeRange { least: seconds(&middle.quick), most: seconds(&middle.slow) }
    }

    pub fn time(&self) -> TimeRange {
        self.usual_range_of(|timeline| timeline.seconds)
    }

    fn play_with_slowest_drain(&self) -> &TimedPlay<'p> {
        let slowest = self.plays.iter().max_by_key(|play| play.slow.slowest_drain_seconds());
        slowest.unwrap_or(&self.plays[0])
    }

    /// `None` if no drain has a pod to wait for.
    pub fn slowest_drain(&self) -> Option<SlowDrain> {
        let play = self.play_with_slowest_drain();
        let (position, drain) = play.slow.slowest_drain()?;
        let cause = drain.cause(self.conditions.paces, &play.batches[position].pods)?;
        Some(SlowDrain { time: self.range_of(Timeline::slowest_drain_seconds), cause: Some(cause) })
    }

    /// The budget that makes the slowest drain slow, if one does.
    pub fn slowest_budget(&self) -> Option<BudgetId> {
        let (_, drain) = self.play_with_slowest_drain().slow.slowest_drain()?;
        drain.holding_budget(self.conditions.paces)
    }

    pub fn overrun(&self) -> Option<Overrun> {
        let policy = &self.conditions.pool.policy;
        let DrainLimit::After { seconds, then } = policy.drain_limit.value else { return None };
        let slowest = self.range_of(Timeline::slowest_drain_seconds);
        (slowest.most > seconds).then_some(Overrun {
            limit_seconds: seconds,
            then,
            is_certain: slowest.least > seconds,
        })
    }
}
