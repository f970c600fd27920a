//! `upgate status`.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use clap::Args;
use tokio::time::{Instant, sleep, timeout};

use super::{
    outcome::{CliError, Exit},
    output::{self, Output, Printer, ThresholdArgs},
    session::Session,
    ticker::Ticker,
};
use crate::{
    analysis::upgrade::regressions::GRACE,
    cluster::{
        api::Api,
        gather::{Needs, gather},
        live::{self, LiveCluster},
        readiness::Readiness,
    },
    config::Config,
    finding::{progress::UpgradeState, report::Report},
    k8s::{identity::Kind, version::KubeVersion},
    report::subject::Subject,
    snapshot::{Snapshot, file, inputs::Input},
    verdict::Judge,
};

const TICK: Duration = Duration::from_secs(1);
/// kubeadm gives an API server five minutes, and then takes as long to roll it back.
const LONGEST_OUTAGE: Duration = Duration::from_mins(10);
/// Between two reads of what cannot be watched.
const REST: Duration = Duration::from_secs(10);
/// What `--since` compares, and no watch reports.
const COMPARED: [Input; 3] = [Input::Endpoints, Input::OpenApiV2, Input::OpenApiV3];

#[derive(Debug, Args)]
pub struct StatusArgs {
    /// Follow the upgrade until it has ended or stalled
    #[arg(long)]
    watch: bool,
    /// Compare with a file from `audit --save`, and wait up to five minutes for what is missing
    #[arg(long, value_name = "FILE")]
    since: Option<PathBuf>,
    /// The release to wait for, if the upgrade may not have begun [default: the API server's]
    #[arg(long, value_name = "1.N")]
    target_version: Option<KubeVersion>,
    #[command(flatten)]
    threshold: ThresholdArgs,
    #[command(flatten)]
    output: Output,
}

struct Observer<'a> {
    args: &'a StatusArgs,
    session: &'a Session,
    api: Api,
    config: Config,
    before: Option<&'a Snapshot>,
}

pub fn status(session: &Session, args: &StatusArgs) -> Result<Exit, CliError> {
    let printer = Printer::new(&args.threshold, &args.output)?;
    let before = args.since.as_deref().map(|path| saved(session, path)).transpose()?;
    let report = session.with_cluster(async |api| {
        let mut ticker = Ticker::new(&printer);
        if args.watch && api.once().get("/readyz").discard().await.is_err() {
            ticker.show_outage();
            timeout(LONGEST_OUTAGE, Readiness::new(&api).wait()).await.map_err(|_| outage())?;
        }
        let mut first =
            gather(&api, &needs(session, args), &output::progress(), Snapshot::default()).await?;
        let config = session.config_in(&mut first);
        let observer = Observer { args, session, api, config, before: before.as_ref() };
        let report = observer.judge(&first, true);
        // A restart may have cut the first read short, and the watches will make up for that.
        if observer.is_final(&report)
            && (report.is_complete() || !args.watch || !report.refused.is_empty())
        {
            return Ok(report);
        }
        observer.follow(first, &mut ticker).await
    })?;
    printer.print(Subject::Audit(&report))
}

fn outage() -> CliError {
    let minutes = LONGEST_OUTAGE.as_secs() / 60;
    CliError::Input(format!(
        "the API server has not been ready, or could not be watched, for {minutes} minutes"
    ))
}

fn needs(session: &Session, args: &StatusArgs) -> Needs {
    let kinds = live::KINDS.iter().chain([&Kind::POD, &Kind::CRD]).cloned().map(Input::Objects);
    Needs::only(kinds)
        .and([Input::Version, Input::Replacements, Input::PodEvents, Input::Platform])
        .and(session.config_input())
        .and(COMPARED.into_iter().filter(|_| args.since.is_some()))
}

/// The snapshot of this context. Another cluster's would make everything look deleted, and so well.
fn saved(session: &Session, path: &Path) -> Result<Snapshot, CliError> {
    let (context, clusters) = (session.connection.name(), file::load(path)?.clusters);
    let names = crate::text::list(clusters.iter().filter_map(|it| it.context.clone()), 10);
    let is_ours =
        |saved: Option<&str>| saved.zip(context.as_deref()).is_none_or(|(one, other)| one == other);
    let ours = clusters.into_iter().find(|it| is_ours(it.context.as_deref())).map(|it| it.snapshot);
    let problem = match ours {
        Some(Ok(snapshot)) if snapshot.gaps_in(&Input::PODS).is_empty() => return Ok(snapshot),
        Some(Ok(_)) => "was saved without its pods".into(),
        Some(Err(reason)) => format!("has no snapshot of this cluster: {reason}"),
        None => format!("is of the context {names}; give that as --context"),
    };
    Err(CliError::Input(format!("{} {problem}", path.display())))
}

impl Observer<'_> {
    fn judge(&self, snapshot: &Snapshot, is_patient: bool) -> Report {
        let judge = Judge { target: self.args.target_version, ..Judge::new(&self.config) };
        let mut report = judge.status(snapshot, self.before, is_patient);
        report.aim_fixes_at(&self.session.connection.destination());
        report.audited.iter_mut().for_each(|it| it.cluster = self.session.connection.name());
        report
    }

    fn is_final(&self, report: &Report) -> bool {
        report.progress.as_ref().is_none_or(|progress| match progress.state {
            UpgradeState::Stalled => true,
            UpgradeState::Upgrading if self.args.watch => false,
            _ => progress.returning.is_empty(),
        })
    }

    async fn follow(
        &self,
        mut known: Snapshot,
        ticker: &mut Ticker<'_>,
    ) -> Result<Report, CliError> {
        let live = LiveCluster::start(&self.api).await?;
        let (mut seen_at, mut patient_since, mut read_at) = (Instant::now(), Instant::now(), None);
        loop {
            sleep(TICK).await;
            let started = Instant::now();
            let Some(mut snapshot) = self.current(&live, &known).await else {
                ticker.show_outage();
                (seen_at.elapsed() < LONGEST_OUTAGE).then_some(()).ok_or_else(outage)?;
                continue;
            };
            seen_at = Instant::now();
            let is_patient = patient_since.elapsed() < GRACE.unsigned_abs();
            let mut report = self.judge(&snapshot, is_patient);
            let progress = report.progress.as_ref();
            // What cannot be watched is read again only when the end may turn on it.
            let is_rolling =
                progress.is_some_and(|it| it.pools.iter().any(|it| it.upgraded < it.total));
            let is_due =
                self.is_final(&report) || read_at.is_none_or(|at: Instant| at.elapsed() > REST);
            if is_due && !(is_rolling && self.args.watch) {
                let unwatched = COMPARED.into_iter().filter(|_| self.before.is_some());
                let needs = Needs::only(unwatched.chain([Input::Platform]));
                snapshot = gather(&self.api, &needs, &|_| {}, snapshot).await?;
                (known, read_at) = (snapshot.clone(), Some(Instant::now()));
                report = self.judge(&snapshot, is_patient);
            }
            if self.is_final(&report) {
                return Ok(report);
            }
            if self.args.watch
                && report.progress.as_ref().is_some_and(|it| it.state != UpgradeState::Idle)
            {
                patient_since = Instant::now();
            }
            ticker.show(&report);
            // However large the cluster is, judging it takes at most half a core.
            sleep(started.elapsed()).await;
        }
    }

    /// `known` has what is not watched. `None` while the API server is away.
    async fn current(&self, live: &LiveCluster, known: &Snapshot) -> Option<Snapshot> {
        let (release, _) = self.api.once().with_timeout(REST).version().await.ok()?;
        let mut snapshot = known.clone();
        snapshot.extend(live.snapshot()?);
        snapshot.release = Some(release);
        Some(snapshot)
    }
}
