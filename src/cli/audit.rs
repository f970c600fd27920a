//! `upgate audit`.

use std::{path::PathBuf, sync::Arc};

use clap::Args;

use super::{
    fleet,
    outcome::{CliError, Exit},
    output::{self, Output, Printer, ThresholdArgs},
    repo::RepoArgs,
    session::Session,
    teams::TeamArgs,
};
use crate::{
    cluster::{
        cloud::CloudDepth,
        gather::{Needs, gather},
        reader::Progress,
    },
    dump::{Dump, Opened},
    finding::{fix::Destination, report::Report, time_range::TimeRange},
    k8s::version::KubeVersion,
    knowledge::platform_table::Strategy,
    report::{
        self,
        subject::{ClusterOutcome, Subject},
    },
    snapshot::{
        Snapshot,
        file::{self, SaveTarget, SavedAudit, SavedCluster, gaps},
        inputs::Input,
    },
    text::{list, printable, with_causes},
    verdict::{Judge, PlanQuestion},
};

#[derive(Debug, Args)]
pub struct AuditArgs {
    /// Audit every kubeconfig context that matches, side by side; takes * and ?, and commas
    #[arg(long, value_name = "PATTERN", value_delimiter = ',', conflicts_with = "context")]
    contexts: Vec<String>,
    /// Also save what was read, for --from; only a saved cluster is ever replaced
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,
    /// Judge a file from --save, or a dump, in place of a cluster; repeat it for a dump's parts
    #[arg(long, value_name = "PATH")]
    #[arg(conflicts_with_all = ["contexts", "save"])]
    #[arg(conflicts_with_all = ["rehearse", "read_kubelets", "skip_helm_releases", "skip_cloud"])]
    from: Vec<PathBuf>,
    /// The kinds that the dump was asked for; if it has no object of one, the cluster has none
    #[arg(long, value_name = "RESOURCES", value_delimiter = ',', requires = "from")]
    dumped: Vec<String>,
    #[command(flatten)]
    scope: Scope,
    #[command(flatten)]
    threshold: ThresholdArgs,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    repo: RepoArgs,
    #[command(flatten)]
    teams: TeamArgs,
    /// Show advice with its fixes, and each note on a line of its own
    #[arg(long, short)]
    verbose: bool,
}

/// What is asked of each cluster.
#[derive(Clone, Copy, Debug, Default, Args)]
struct Scope {
    /// The release to upgrade to, one minor release at a time [default: the next]
    #[arg(long, value_name = "1.N")]
    target_version: Option<KubeVersion>,
    /// How every node is upgraded [default: as its platform does]
    #[arg(long, value_name = "STRATEGY")]
    rollout: Option<Strategy>,
    /// Ask the API server, by dry runs, whether pods can be evicted and replaced
    #[arg(long)]
    rehearse: bool,
    /// Read each kubelet's cgroup version and settings, which takes `get` on nodes/proxy
    #[arg(long)]
    read_kubelets: bool,
    /// Read no Secret: neither Helm's releases, nor the names and keys that pods need
    #[arg(long)]
    skip_helm_releases: bool,
    /// Do not ask aws, gcloud or az for the pools' settings and health
    #[arg(long)]
    skip_cloud: bool,
    /// Exit with 2 if more access, or one of these flags, would have checked more
    #[arg(long)]
    strict: bool,
    /// Set by `upgate plan`.
    #[arg(skip)]
    plan: Option<PlanQuestion>,
}

impl AuditArgs {
    /// The same audit, with the steps of the upgrade.
    pub fn planning(mut self, node_time: Option<TimeRange>) -> Self {
        self.scope.plan = Some(PlanQuestion { node_time, rollout: self.scope.rollout });
        self
    }
}

impl Scope {
    fn needs(self) -> Needs {
        Needs::audit(self.target_version)
            .choosing(Input::Rehearsal, self.rehearse, "add --rehearse")
            .choosing(Input::Kubelets, self.read_kubelets, "add --read-kubelets")
            .choosing(Input::HelmReleases, !self.skip_helm_releases, "drop --skip-helm-releases")
            .choosing(Input::PodData, !self.skip_helm_releases, "drop --skip-helm-releases")
    }

    async fn read(self, session: &Session, is_saved: bool, progress: Progress<'_>) -> SavedCluster {
        // Whoever judges the file may give no config.
        let config = if is_saved { Some(Input::GateConfig) } else { session.config_input() };
        let needs = self.needs().and(config);
        let needs =
            needs.asking_cloud(&session.connection, CloudDepth::Everything, !self.skip_cloud);
        let snapshot = async {
            let api = session.connect().await?;
            Ok::<_, CliError>(gather(&api, &needs, progress, Snapshot::default()).await?)
        };
        let snapshot = snapshot.await.map_err(|error| with_causes(&error));
        let Destination { kubeconfig, context } = session.connection.destination();
        SavedCluster { kubeconfig, context, snapshot }
    }

    fn judge(self, session: &Session, cluster: &SavedCluster) -> ClusterOutcome {
        let destination = Destination {
            kubeconfig: cluster.kubeconfig.clone(),
            context: cluster.context.clone(),
        };
        let report = match &cluster.snapshot {
            Ok(snapshot) => Ok(self.report_on(session, snapshot.clone(), &destination)),
            Err(reason) => Err(printable(reason).into()),
        };
        ClusterOutcome { context: cluster.context.as_deref().unwrap_or_default().into(), report }
    }

    fn report_on(self, session: &Session, mut snapshot: Snapshot, cluster: &Destination) -> Report {
        let mut config = session.config_in(&mut snapshot);
        if let Some(strategy) = self.rollout {
            config.rollout.set_strategy(strategy);
        }
        let judge =
            Judge { target: self.target_version, is_strict: self.strict, ..Judge::new(&config) };
        let mut report = match self.plan {
            Some(question) => judge.plan(&snapshot, question),
            None => judge.audit(&snapshot),
        };
        report.aim_fixes_at(cluster);
        if let Some(audited) = &mut report.audited {
            audited.cluster = cluster.context.as_deref().map(String::from);
        }
        report
    }
}

struct Outcomes {
    /// Asked for with `--contexts`, even if that matched one.
    is_fleet: bool,
    clusters: Vec<ClusterOutcome>,
}

impl Outcomes {
    fn subject(&self) -> Result<Subject<'_>, CliError> {
        match &self.clusters[..] {
            [only] if !self.is_fleet => match &only.report {
                Ok(report) => Ok(Subject::Audit(report)),
                Err(reason) => Err(CliError::Input(reason.clone())),
            },
            clusters => Ok(Subject::Fleet(clusters)),
        }
    }
}

pub fn audit(session: &Session, args: &AuditArgs) -> Result<Exit, CliError> {
    let printer = Printer::new(&args.threshold, &args.output)?.brief_unless(args.verbose);
    args.repo.refuse_misuse(&args.output, &args.teams)?;
    let session = &args.teams.prepare(session)?;
    let mut outcomes =
        if args.from.is_empty() { audit_live(session, args)? } else { audit_files(session, args)? };
    args.repo.trace(&mut outcomes.clusters, &args.output)?;
    args.teams.print(&printer, outcomes.subject()?)
}

/// What `audit --from FILE -o json` prints of a saved file.
pub fn json_of_saved(
    session: &Session,
    target_version: Option<KubeVersion>,
    saved: SavedAudit,
) -> Result<String, CliError> {
    let outcomes = audit_saved(session, Scope { target_version, ..Scope::default() }, saved)?;
    Ok(report::json(outcomes.subject()?))
}

fn audit_files(session: &Session, args: &AuditArgs) -> Result<Outcomes, CliError> {
    if session.connection.is_chosen() {
        let problem = "--from reads no cluster; leave out --context and --kubeconfig";
        return Err(CliError::Input(problem.into()));
    }
    let mut parts =
        args.from.iter().map(|path| Opened::new(path)).collect::<Result<Vec<_>, _>>()?;
    let Some(position) = parts.iter().position(|part| file::begins_snapshot(part.head())) else {
        return audit_dump(session, args, parts);
    };
    let part = parts.swap_remove(position);
    let path = part.path().to_owned();
    match part.into_bytes() {
        Some(bytes) if parts.is_empty() && args.dumped.is_empty() => {
            audit_saved(session, args.scope, file::load_from(&path, bytes)?)
        }
        _ => Err(CliError::Input(format!(
            "{} is a saved cluster, which goes with neither --dumped nor another --from",
            path.display()
        ))),
    }
}

fn audit_dump(
    session: &Session,
    args: &AuditArgs,
    parts: Vec<Opened>,
) -> Result<Outcomes, CliError> {
    let progress = output::progress();
    let dump = Dump::read(parts, &args.dumped, &progress)?;
    let needs = Needs::audit(args.scope.target_version).and(session.config_input());
    let snapshot = Session::run(dump.snapshot(needs, &progress))??;
    let mut report = args.scope.report_on(session, snapshot, &Destination::default());
    if let Some(audited) = &mut report.audited {
        let name = args.from.first().and_then(|path| path.file_name());
        audited.cluster = name.map(|name| printable(&name.to_string_lossy()).into());
    }
    let outcome = ClusterOutcome { context: String::new(), report: Ok(report) };
    Ok(Outcomes { is_fleet: false, clusters: vec![outcome] })
}

fn audit_saved(
    session: &Session,
    scope: Scope,
    mut saved: SavedAudit,
) -> Result<Outcomes, CliError> {
    let needs = Needs::audit(scope.target_version);
    for snapshot in saved.snapshots_mut() {
        gaps::note_never_read(snapshot, needs.inputs());
    }
    let clusters = saved.clusters.iter().map(|cluster| scope.judge(session, cluster)).collect();
    Ok(Outcomes { is_fleet: saved.is_fleet, clusters })
}

fn audit_live(session: &Session, args: &AuditArgs) -> Result<Outcomes, CliError> {
    let target = args.save.as_deref().map(SaveTarget::new).transpose()?;
    let scope = args.scope;
    let is_saved = target.is_some();
    let audit_one = move |session: Session, progress: Arc<dyn Fn(&str) + Send + Sync>| async move {
        let cluster = scope.read(&session, is_saved, &*progress).await;
        let outcome = tokio::task::block_in_place(|| scope.judge(&session, &cluster));
        // A fleet's snapshots stay in memory only if they are to be saved.
        (outcome, is_saved.then_some(cluster))
    };

    let is_fleet = !args.contexts.is_empty();
    let audits = if is_fleet {
        let contexts = fleet::matching(&session.connection, &args.contexts)?;
        let each = |context: &str| audit_one(session.in_context(context), Arc::new(|_| {}));
        Session::run(async { fleet::side_by_side(&contexts, &output::progress(), each).await })??
    } else {
        vec![Session::run(audit_one(session.clone(), Arc::new(output::progress())))?]
    };

    let (outcomes, read): (Vec<_>, Vec<_>) = audits.into_iter().unzip();
    if let Some(target) = target {
        let audit = SavedAudit { is_fleet, clusters: read.into_iter().flatten().collect() };
        save_unless_worse(&target, &audit, &outcomes)?;
    }
    Ok(Outcomes { is_fleet, clusters: outcomes })
}

/// The earlier file may be the only record of the cluster from before an upgrade that went wrong.
fn save_unless_worse(
    target: &SaveTarget,
    audit: &SavedAudit,
    outcomes: &[ClusterOutcome],
) -> Result<(), CliError> {
    let path = target.path().display();
    let incomplete: Vec<&str> = outcomes
        .iter()
        .filter(|outcome| !outcome.report.as_ref().is_ok_and(Report::is_complete))
        .map(|outcome| outcome.context.as_str())
        .collect();

    let notice = if target.has_earlier_snapshot()? && !incomplete.is_empty() {
        let clusters = if audit.is_fleet { list(incomplete, 5) } else { "the cluster".into() };
        format!(
            "kept the earlier {path}, because this audit could not check all of {clusters}; \
             to save it all the same, give --save another name"
        )
    } else if outcomes.iter().all(|outcome| outcome.report.is_err()) {
        format!("saved nothing to {path}, because no cluster could be read")
    } else {
        return Ok(target.save(audit)?);
    };
    output::to_stderr(&format!("upgate: {}\n", printable(&notice)));
    Ok(())
}
