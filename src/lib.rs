//! A pre-upgrade admission gate for Kubernetes. The interface is the `upgate` command.

#![deny(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    clippy::print_stdout,
    clippy::print_stderr
)]

mod analysis;
mod cli;
mod cluster;
mod config;
mod dump;
mod duration;
mod finding;
mod input;
mod json_window;
mod k8s;
mod knowledge;
mod lazy_json;
mod manifest;
mod mask;
mod program;
mod report;
mod rules;
mod server;
mod snapshot;
mod stack;
#[cfg(test)]
mod testing;
mod text;
mod verdict;

#[doc(hidden)]
pub use cli::misfits::misfits_in;
pub use cli::run;
