//! Admission webhooks and policies that stand in the way of an upgrade.

mod faults;
pub mod installer_blocked;
mod installer_pods;
#[cfg(test)]
mod tests;
pub mod vks_listed_webhook;
pub mod webhook_blocks_control_plane;
pub mod webhook_blocks_critical_pods;
pub mod webhook_deadlock;
pub mod webhook_on_system_objects;
pub mod webhook_timeout;

use super::rule::Rule;

pub static RULES: &[&Rule] = &[
    &webhook_blocks_critical_pods::RULE,
    &webhook_deadlock::RULE,
    &webhook_blocks_control_plane::RULE,
    &webhook_on_system_objects::RULE,
    &webhook_timeout::RULE,
    &vks_listed_webhook::RULE,
    &installer_blocked::RULE,
];
