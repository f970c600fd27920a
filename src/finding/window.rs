//! How long one pool's roll takes, and why. It has the shape of the JSON output.

use std::fmt;

use serde::Serialize;

use super::time_range::TimeRange;
use crate::{k8s::identity::ObjectRef, knowledge::pool_settings::AtDrainLimit, text::printable};

#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Window {
    /// From the start of the roll until the last node and the last pod are ready.
    #[serde(rename = "minutes", serialize_with = "TimeRange::serialize_minutes")]
    pub time: TimeRange,
    pub batches: usize,
    /// What a new or restarted node takes to be ready.
    #[serde(rename = "nodeSeconds")]
    pub node_time: TimeRange,
    /// How often the roll waits for that.
    pub node_waits: usize,
    /// All of its drains together.
    #[serde(rename = "drainSeconds")]
    pub drain_time: TimeRange,
    /// All the time that the platform waits on purpose, such as for a soak.
    pub pause_seconds: u64,
    pub slowest_drain: Option<SlowDrain>,
    /// Set if the slowest drain can outlast the platform's limit.
    pub overrun: Option<Overrun>,
    /// The changes that would each halve it.
    pub faster: Vec<FasterRoll>,
    /// The certain ones come first, and then the longest.
    pub downtime: Vec<WorkloadDowntime>,
}

#[derive(Clone, Debug, Serialize)]
pub struct SlowDrain {
    #[serde(rename = "seconds")]
    pub time: TimeRange,
    /// `None` in the report of a team whose pods it is not about.
    pub cause: Option<DrainCause>,
}

#[derive(Clone, Debug, Serialize)]
#[serde(tag = "type", rename_all = "kebab-case", rename_all_fields = "camelCase")]
pub enum DrainCause {
    /// Each eviction waits until the replacement of an earlier pod is ready.
    Budget {
        budget: ObjectRef,
        /// How many of its pods it lets go at a time.
        room: u32,
        pods: u32,
        /// How many of those pods the drain has to move.
        moved: usize,
        /// From an eviction until the replacement is ready.
        #[serde(rename = "secondsEach")]
        each: TimeRange,
    },
    /// The drain waits for one pod to stop.
    Shutdown {
        workload: ObjectRef,
        #[serde(rename = "seconds")]
        time: TimeRange,
    },
}

#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Overrun {
    pub limit_seconds: u64,
    pub then: AtDrainLimit,
    /// True if it does so even at the least.
    pub is_certain: bool,
}

/// The same roll with more nodes at once, a wider budget, or both.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct FasterRoll {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub at_once: Option<usize>,
    #[serde(flatten)]
    pub budget: Option<WiderBudget>,
    #[serde(rename = "minutes", serialize_with = "TimeRange::serialize_minutes")]
    pub time: TimeRange,
}

#[derive(Clone, Debug, Serialize)]
pub struct WiderBudget {
    pub budget: ObjectRef,
    pub room: u32,
}

/// A workload that has no ready pod for a while.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct WorkloadDowntime {
    pub workload: ObjectRef,
    /// For each time that it goes down.
    #[serde(rename = "seconds")]
    pub time: TimeRange,
    /// False if the order of the nodes or the scheduler's choices may spare it.
    pub is_certain: bool,
}

impl DrainCause {
    pub fn object(&self) -> &ObjectRef {
        match self {
            Self::Budget { budget, .. } => budget,
            Self::Shutdown { workload, .. } => workload,
        }
    }
}

/// A printable clause.
impl fmt::Display for DrainCause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let clause = match self {
            Self::Budget { budget, room, pods, moved, each } => format!(
                "{budget} lets {room} of its {pods} pods go at a time, {moved} have to move, and \
                 each takes {each} to be ready again"
            ),
            Self::Shutdown { workload, time } => {
                format!("a pod of {workload} takes {time} to stop")
            }
        };
        f.write_str(&printable(&clause))
    }
}
