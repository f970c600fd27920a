//! Holds the write that starts an upgrade while that cluster's audit has errors.

mod answer;
pub mod audits;
mod decide;
pub mod handler;
mod request;
pub mod schedule;
mod subject;
mod summary;
#[cfg(test)]
mod tests;
mod triggers;
mod version;
mod write;
