//! `upgate status`.

mod observer;
mod outage;
mod reads;
mod saved;

use std::{path::PathBuf, time::Duration};

use clap::Args;
use futures::{StreamExt, stream};
use jiff::SignedDuration;

use self::{observer::Observer, saved::SavedFile};
use super::{
    fleet,
    outcome::{CliError, Exit},
    output::{Output, Printer, ThresholdArgs},
    session::Session,
    ticker::Ticker,
};
use crate::{
    analysis::status_question::{StatusQuestion, StatusScope},
    cluster::cloud::CloudDepth,
    duration::parse_duration,
    finding::report::Report,
    k8s::version::{KubeVersion, Version, parse_version},
    report::subject::{ClusterOutcome, Subject},
    text::{printable, with_causes},
};

#[derive(Debug, Args)]
pub struct StatusArgs {
    /// Look at every kubeconfig context that matches, side by side; takes * and ?, and commas
    #[arg(long, value_name = "PATTERN", value_delimiter = ',', conflicts_with = "context")]
    contexts: Vec<String>,
    /// Follow the upgrade until it has ended or stalled
    #[arg(long)]
    watch: bool,
    /// Compare with a file from `audit --save`, and wait up to five minutes for what is missing
    #[arg(long, value_name = "FILE")]
    since: Option<PathBuf>,
    /// The release or patch to wait for, if the upgrade may not have begun [default: the API
    /// server's]
    #[arg(long, value_name = "1.N[.P]", value_parser = parse_target)]
    target_version: Option<Version>,
    /// Wait only for the control plane, while the nodes lag on purpose
    #[arg(long, conflicts_with = "pool")]
    control_plane: bool,
    /// Wait only for the control plane and this pool's nodes; repeat it for several pools
    #[arg(long, value_name = "NAME")]
    pool: Vec<String>,
    /// How long without progress is a stall. A pod that is starting gets the time that its probes
    /// allow, or that its peers took, on top
    #[arg(long, default_value = "2m", value_name = "DURATION", value_parser = parse_duration)]
    stall_after: Duration,
    /// Do not ask aws, gcloud or az for the pools' settings and health
    #[arg(long)]
    skip_cloud: bool,
    #[command(flatten)]
    threshold: ThresholdArgs,
    #[command(flatten)]
    output: Output,
}

impl StatusArgs {
    fn scope(&self) -> StatusScope {
        if self.control_plane || !self.pool.is_empty() {
            StatusScope::ControlPlaneAnd(self.pool.clone())
        } else {
            StatusScope::Everything
        }
    }
}

fn parse_target(text: &str) -> Result<Version, String> {
    let release: KubeVersion = text.parse()?;
    Ok(release.with_patch(parse_version(text).map_or(0, |version| version.patch)))
}

pub fn status(session: &Session, args: &StatusArgs) -> Result<Exit, CliError> {
    if args.output.is_diff() {
        return Err(CliError::Input("only check and audit --repo have -o diff".into()));
    }
    let printer = Printer::new(&args.threshold, &args.output)?;
    let saved_file = args.since.as_deref().map(SavedFile::load).transpose()?;
    let saved_file = saved_file.as_ref();
    if args.contexts.is_empty() {
        let report = Session::run(follow(session, args, saved_file, Ticker::new(&printer)))??;
        return printer.print(Subject::Audit(&report));
    }

    let contexts = fleet::matching(&session.connection, &args.contexts)?;
    // A watch that had to wait for its turn would miss its cluster's upgrade.
    let at_once = if args.watch { contexts.len() } else { fleet::AT_ONCE };
    let outcome_of = async |context: String| {
        let ticker = Ticker::of_context(&printer, &context);
        let report = follow(&session.in_context(&context), args, saved_file, ticker).await;
        let report = report.map_err(|error| printable(&with_causes(&error)).into());
        if args.watch {
            Ticker::of_context(&printer, &context).show_end(&report);
        }
        ClusterOutcome { context, report }
    };
    let outcomes = stream::iter(contexts).map(outcome_of).buffered(at_once).collect::<Vec<_>>();
    printer.print(Subject::Fleet(&Session::run(outcomes)?))
}

/// One cluster, until there is nothing left to wait for.
async fn follow(
    session: &Session,
    args: &StatusArgs,
    saved_file: Option<&SavedFile>,
    mut ticker: Ticker<'_>,
) -> Result<Report, CliError> {
    let api = session.connect().await?;
    let needs = reads::everything(session, saved_file.is_some());
    let needs = needs.asking_cloud(&session.connection, CloudDepth::Pools, !args.skip_cloud);
    let mut first = if args.watch {
        reads::first_when_ready(&api, &needs, &mut ticker).await?
    } else {
        reads::first(&api, &needs, &ticker).await?
    };
    let context = session.connection.name();
    let before = saved_file.map(|file| file.snapshot_of(&first, context.as_deref())).transpose()?;
    let observer = Observer {
        session,
        api,
        config: session.config_in(&mut first),
        is_watch: args.watch,
        question: StatusQuestion {
            before,
            target: args.target_version.clone(),
            scope: args.scope(),
            stall_after: args.stall_after.try_into().unwrap_or(SignedDuration::MAX),
            expects_the_end: before.is_some() && !args.watch,
            ..StatusQuestion::default()
        },
    };
    observer.observe(first, &mut ticker).await
}
