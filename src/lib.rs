//! A pre-upgrade admission gate for Kubernetes. The interface is the `upgate` command.

#![deny(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    clippy::print_stdout,
    clippy::print_stderr
)]

mod buffer;
mod cli;
mod cluster;
mod config;
mod duration;
mod input;
mod lazy_json;
mod manifest;
mod model;
mod policy;
mod report;
mod requests;
mod rules;
mod server;
mod stack;
#[cfg(test)]
mod testing;
mod text;
mod verdict;

pub use cli::run;
