//! What stalls the drain of a node.

pub mod pdb_blocks_drain;
pub mod pdb_overlap;
pub mod pod_blocks_drain;
pub mod pod_cannot_return;
#[cfg(test)]
mod tests;

use super::rule::Rule;

pub static RULES: &[&Rule] = &[
    &pdb_blocks_drain::RULE,
    &pdb_overlap::RULE,
    &pod_cannot_return::RULE,
    &pod_blocks_drain::RULE,
];
