//! What a drain would run into.

use super::tally::AnyTally;
use crate::{
    analysis::rollout::pod_summary::PodSummary,
    snapshot::{Snapshot, pod_tally::PodTally},
};

crate::cluster::reader::declare![replacements, rehearsal];

pub fn tallies(snapshot: &Snapshot) -> Vec<Box<dyn AnyTally>> {
    vec![Box::new(PodSummary::new(snapshot))]
}
