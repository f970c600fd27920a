//! Admission webhooks, matched against the requests that an upgrade depends on.

mod blocking;
pub mod conditions;
mod deadlocks;
pub mod fixes;
mod hits;
mod matcher;
pub mod matching;
pub mod parameters;
pub mod policy;
pub mod refused_steps;
pub mod refused_writes;
pub mod remedy;
mod repair;
pub mod requests;
pub mod timeouts;
pub mod webhook_rule;
