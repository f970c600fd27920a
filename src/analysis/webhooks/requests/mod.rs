//! Requests that an upgrade depends on, and whether a webhook would be called for them.

mod components;
pub mod fields;
pub mod matcher;
pub mod pods;
mod recorded;
pub mod remedy;
mod repair;
pub mod request;
pub mod shapes;
pub mod startup;
pub mod table;
