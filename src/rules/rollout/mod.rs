//! What stalls the drain of a node.

pub mod budget_fix;
pub mod drain_outlasts_limit;
pub mod drain_words;
pub mod pdb_blocks_drain;
pub mod pdb_overlap;
pub mod pod_blocks_drain;
pub mod pod_cannot_return;
pub mod pod_cannot_schedule;
pub mod pod_cannot_start;
pub mod pool_will_not_roll;
pub mod refusal_fix;
mod refusal_words;
pub mod remedy_fix;
mod strict_budgets;
#[cfg(test)]
mod tests;
pub mod volume_fix;
pub mod volume_would_be_lost;
pub mod workload_goes_down;

use super::rule::Rule;

pub static RULES: &[&Rule] = &[
    // First, so that a script keeps the data before it lets any pod be evicted.
    &volume_would_be_lost::RULE,
    &pdb_blocks_drain::RULE,
    &pdb_overlap::RULE,
    &pod_cannot_return::RULE,
    &pod_cannot_schedule::RULE,
    &pod_cannot_start::RULE,
    &pool_will_not_roll::RULE,
    &pod_blocks_drain::RULE,
    &drain_outlasts_limit::RULE,
    &workload_goes_down::RULE,
];
