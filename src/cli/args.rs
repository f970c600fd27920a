//! Commands and flags. Their doc comments are the help text and the reference page.

use std::{path::PathBuf, time::Duration};

use clap::{Parser, Subcommand};

use super::{
    audit::AuditArgs,
    check_args::{CheckArgs, InstallArgs},
    diff::DiffArgs,
    plan::PlanArgs,
    policy::PolicyArgs,
    status::StatusArgs,
    target::TargetArgs,
};
use crate::{cluster::api::Connection, duration::parse_duration, server};

/// A pre-upgrade admission gate for Kubernetes
#[derive(Debug, Parser)]
#[command(name = "upgate", version)]
pub struct Cli {
    #[command(subcommand)]
    pub command: CliCommand,
    #[command(flatten, next_help_heading = "Options of every command")]
    pub connection: Connection,
    /// The config file: severities, exemptions and critical pods
    #[arg(long, global = true, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// The deadline of each request to the API server
    #[arg(long, global = true, default_value = "60s", value_name = "DURATION")]
    #[arg(value_parser = parse_duration)]
    pub request_timeout: Duration,
}

#[derive(Debug, Subcommand)]
pub enum CliCommand {
    /// Judge manifests as one install: is it safe to apply them?
    Check(CheckArgs),
    /// Judge the live cluster, read-only: is it safe to upgrade now?
    Audit(AuditArgs),
    /// Print the whole upgrade as steps in order, read-only: what to do, and how long it takes
    Plan(PlanArgs),
    /// Follow an upgrade, read-only: how far is it, why has it stalled, did everything come back?
    Status(StatusArgs),
    /// Compare two audits, by team: what is fixed, what is new, and what remains?
    Diff(DiffArgs),
    /// Run the admission webhook and the background audit
    Serve {
        #[command(flatten)]
        options: server::ServeOptions,
        #[command(flatten)]
        target: TargetArgs,
    },
    /// Check standard input and pass it on unchanged, as a Helm post-renderer
    PostRender(InstallArgs),
    /// Print the admission policies and their bindings, for use without the server
    Policy(PolicyArgs),
    /// List the rules, or explain one
    Explain {
        /// The rule's name
        rule: Option<String>,
    },
    /// Print a shell's completion script
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}
