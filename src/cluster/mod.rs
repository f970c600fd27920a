//! Everything that talks to the API server.

pub mod api;
pub mod backoff;
mod body;
pub mod cache;
mod connection;
mod error;
pub mod gather;
pub mod helm;
pub mod list;
mod metrics;
pub mod openapi;
pub mod own_binding;
mod page;
pub mod path;
pub mod reader;
pub mod readiness;
mod rehearsal;
mod sources;
pub mod typed;
pub mod watch;
