//! Admission webhooks, matched against the requests that an upgrade depends on.

pub mod admission_policies;
pub mod deadlocks;
pub mod hits;
pub mod matcher;
pub mod matching;
pub mod policy;
pub mod remedy;
mod repair;
pub mod waits;
pub mod webhook_rule;
