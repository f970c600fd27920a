//! Everything that talks to the API server.

pub mod api;
mod body;
pub mod list;
pub mod mirror;
pub mod observe;
pub mod openapi;
pub mod path;
pub mod readiness;
pub mod watch;
