//! What the target release no longer supports.

pub mod addon_unsupported;
mod cloud_preconditions;
pub mod downgrade;
pub mod node_unsupported;
pub mod platform_not_upgradeable;
pub mod removed_api;
pub mod removed_feature;
#[cfg(test)]
mod testing;
mod timing;
pub mod version_skew;

use super::rule::Rule;

pub static RULES: &[&Rule] = &[
    &downgrade::RULE,
    &removed_api::RULE,
    &version_skew::RULE,
    &node_unsupported::RULE,
    &removed_feature::RULE,
    &addon_unsupported::RULE,
    &platform_not_upgradeable::RULE,
];
