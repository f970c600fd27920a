//! Everything that talks to the API server.

pub mod api;
pub mod backoff;
mod body;
pub mod cache;
mod connection;
mod error;
pub mod gate_config;
pub mod gather;
pub mod helm;
mod kinds;
pub mod list;
pub mod openapi;
pub mod own_binding;
mod page;
pub mod path;
pub mod reader;
pub mod readiness;
mod rehearsal;
mod replacements;
mod sources;
pub mod typed;
pub mod watch;
