//! Everything that talks to the API server.

pub mod api;
pub mod argo_clusters;
pub mod backoff;
pub mod body;
pub mod cache;
pub mod cloud;
mod connection;
mod error;
mod failed_jobs;
pub mod gather;
pub mod helm;
mod kubeconfig_entry;
pub mod list;
pub mod live;
mod metrics;
#[cfg(test)]
pub mod mock;
pub mod openapi;
pub mod own_binding;
mod page;
pub mod path;
pub mod reader;
pub mod readiness;
pub mod recording;
mod rehearsal;
mod sources;
#[cfg(test)]
mod tests;
pub mod typed;
pub mod watch;
