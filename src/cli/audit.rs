//! `upgate audit`.

use std::{path::PathBuf, sync::Arc};

use clap::Args;

use super::{
    fleet,
    outcome::{CliError, Exit},
    output::{self, Output, Printer, ThresholdArgs},
    session::Session,
};
use crate::{
    cluster::{
        gather::{Needs, gather},
        reader::Progress,
    },
    finding::{fix::Destination, report::Report},
    k8s::version::KubeVersion,
    knowledge::platform_table::Strategy,
    report::subject::{ClusterOutcome, Subject},
    snapshot::{
        file::{self, SaveTarget, SavedAudit, SavedCluster},
        inputs::Input,
    },
    text::{printable, with_causes},
    verdict::Judge,
};

#[derive(Debug, Args)]
pub struct AuditArgs {
    /// Audit every kubeconfig context that matches, side by side; takes * and ?, and commas
    #[arg(long, value_name = "PATTERN", value_delimiter = ',', conflicts_with = "context")]
    contexts: Vec<String>,
    /// Also save what was read to this file, for --from
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,
    /// Judge a file from --save, in place of a cluster
    #[arg(long, value_name = "FILE")]
    #[arg(conflicts_with_all = ["contexts", "save"])]
    #[arg(conflicts_with_all = ["rehearse", "read_kubelets", "skip_helm_releases"])]
    from: Option<PathBuf>,
    #[command(flatten)]
    scope: Scope,
    #[command(flatten)]
    threshold: ThresholdArgs,
    #[command(flatten)]
    output: Output,
}

/// What is asked of each cluster.
#[derive(Clone, Copy, Debug, Args)]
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
    /// Exit with 2 if more access, or one of these flags, would have checked more
    #[arg(long)]
    strict: bool,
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
        let read = async {
            let (api, needs) = (session.connect().await?, self.needs().and(config));
            Ok::<_, CliError>(gather(&api, &needs, progress, Default::default()).await?)
        };
        let Destination { kubeconfig, context } = session.connection.destination();
        SavedCluster { kubeconfig, context, snapshot: read.await.map_err(|it| with_causes(&it)) }
    }

    fn judge(self, session: &Session, cluster: &SavedCluster) -> ClusterOutcome {
        let SavedCluster { kubeconfig, context, snapshot } = cluster;
        let name = context.as_deref().map(String::from);
        let report =
            snapshot.clone().map_err(|reason| printable(&reason).into()).map(|mut snapshot| {
                let mut config = session.config_in(&mut snapshot);
                config.rollout.strategy = self.rollout.or(config.rollout.strategy);
                let judge = Judge {
                    target: self.target_version,
                    is_strict: self.strict,
                    ..Judge::new(&config)
                };
                let mut report: Report = judge.audit(&snapshot);
                report.aim_fixes_at(&Destination {
                    kubeconfig: kubeconfig.clone(),
                    context: context.clone(),
                });
                if let Some(audited) = &mut report.audited {
                    audited.cluster = name.clone();
                }
                report
            });
        ClusterOutcome { context: name.unwrap_or_default(), report }
    }
}

pub fn audit(session: &Session, args: &AuditArgs) -> Result<Exit, CliError> {
    let printer = Printer::new(&args.threshold, &args.output)?;
    let (is_fleet, outcomes) = match &args.from {
        Some(_) if session.connection.is_chosen() => {
            return Err(CliError::Input(
                "--from reads no cluster; leave out --context and --kubeconfig".into(),
            ));
        }
        Some(path) => {
            let SavedAudit { is_fleet, clusters } = file::load(path)?;
            (is_fleet, clusters.iter().map(|it| args.scope.judge(session, it)).collect())
        }
        None => (!args.contexts.is_empty(), audit_live(session, args)?),
    };
    match &outcomes[..] {
        [ClusterOutcome { report, .. }] if !is_fleet => printer
            .print(Subject::Audit(report.as_ref().map_err(|it| CliError::Input(it.clone()))?)),
        _ => printer.print(Subject::Fleet(&outcomes)),
    }
}

fn audit_live(session: &Session, args: &AuditArgs) -> Result<Vec<ClusterOutcome>, CliError> {
    let target = args.save.as_deref().map(SaveTarget::new).transpose()?;
    let (scope, is_saved, is_fleet) = (args.scope, target.is_some(), !args.contexts.is_empty());
    let audit_one = move |session: Session, progress: Arc<dyn Fn(&str) + Send + Sync>| async move {
        let cluster = scope.read(&session, is_saved, &*progress).await;
        let outcome = tokio::task::block_in_place(|| scope.judge(&session, &cluster));
        (outcome, is_saved.then_some(cluster))
    };
    let audits = if is_fleet {
        let contexts = fleet::matching(&session.connection, &args.contexts)?;
        let each = |context: &str| audit_one(session.in_context(context), Arc::new(|_| {}));
        Session::run(async { fleet::side_by_side(&contexts, &output::progress(), each).await })??
    } else {
        vec![Session::run(audit_one(session.clone(), Arc::new(output::progress())))?]
    };
    let (outcomes, clusters): (Vec<_>, Vec<_>) = audits.into_iter().unzip();
    // An earlier file is worth more than one that has no cluster in it.
    if let Some(target) = target.filter(|_| outcomes.iter().any(|it| it.report.is_ok())) {
        target
            .save(&SavedAudit { is_fleet, clusters: clusters.into_iter().flatten().collect() })?;
    }
    Ok(outcomes)
}
