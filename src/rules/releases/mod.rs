//! What the target release no longer supports.

pub mod downgrade;
pub mod node_unsupported;
pub mod removed_api;
pub mod removed_feature;
#[cfg(test)]
mod testing;
pub mod version_skew;

use super::rule::Rule;

pub static RULES: &[&Rule] = &[
    &downgrade::RULE,
    &removed_api::RULE,
    &version_skew::RULE,
    &node_unsupported::RULE,
    &removed_feature::RULE,
];
