//! The command line.

mod args;
mod audit;
mod check;
mod check_args;
mod check_failures;
mod diff;
mod explain;
mod fleet;
pub mod misfits;
mod outcome;
mod output;
mod plan;
mod policy;
#[cfg(test)]
mod reference;
mod repo;
mod session;
mod status;
mod target;
mod teams;
mod ticker;

use std::{io, process::ExitCode};

use clap::{CommandFactory, Parser};
use tracing_subscriber::EnvFilter;

use self::{
    args::{Cli, CliCommand},
    outcome::{CliError, Exit},
    session::Session,
};
use crate::{
    config::Config,
    rules, server,
    stack::with_deep_stack,
    text::{printable, with_causes},
};

/// Runs the `upgate` command with this process's arguments.
pub fn run() -> ExitCode {
    let exit = dispatch(Cli::parse()).unwrap_or_else(|error| {
        output::to_stderr(&format!("upgate: {}\n", printable(&with_causes(&error))));
        Exit::CouldNotCheck
    });
    ExitCode::from(exit as u8)
}

fn dispatch(cli: Cli) -> Result<Exit, CliError> {
    let config = cli
        .config
        .as_deref()
        .map(|path| Config::load(path, &rules::known_to_config()))
        .transpose()?
        .unwrap_or_default();
    let mut session = Session {
        config,
        connection: cli.connection,
        request_timeout: cli.request_timeout,
        team_label: None,
    };
    match cli.command {
        // On the parser's thread, the rules reuse the memory that it has freed.
        CliCommand::Check(args) => {
            with_deep_stack(|| check::check(&session, &args)).map_err(CliError::Stopped)?
        }
        CliCommand::PostRender(args) => check::post_render(&session, &args),
        CliCommand::Audit(args) => audit::audit(&session, &args),
        CliCommand::Plan(args) => plan::plan(&session, args),
        CliCommand::Status(args) => status::status(&session, &args),
        CliCommand::Diff(args) => diff::diff(&session, &args),
        CliCommand::Policy(args) => policy::print(&session, &args),
        CliCommand::Explain { rule } => explain::explain(rule.as_deref()),
        CliCommand::Serve { options, target } => {
            start_logging();
            let config = std::mem::take(&mut session.config);
            session.with_cluster(async |api| {
                let api = api.with_compression(false).freeing_buffers();
                Ok(server::serve(options, config, target.version, api).await?)
            })?;
            Ok(Exit::Clean)
        }
        CliCommand::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "upgate", &mut script);
            output::to_stdout(&script).map(|()| Exit::Clean)
        }
    }
}

/// The gate logs lines of JSON to standard error.
fn start_logging() {
    let filter =
        EnvFilter::try_from_env("UPGATE_LOG").unwrap_or_else(|_| EnvFilter::new("upgate=info"));
    tracing_subscriber::fmt()
        .json()
        .flatten_event(true)
        .with_env_filter(filter)
        .with_writer(io::stderr)
        .init();
}
