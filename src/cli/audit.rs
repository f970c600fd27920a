//! `upgate audit`.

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
    finding::report::Report,
    k8s::version::KubeVersion,
    report::subject::Subject,
    snapshot::{Snapshot, inputs::Input},
    verdict::Judge,
};

#[derive(Debug, Args)]
pub struct AuditArgs {
    /// Audit every kubeconfig context that matches, side by side; takes * and ?, and commas
    #[arg(long, value_name = "PATTERN", value_delimiter = ',', conflicts_with = "context")]
    contexts: Vec<String>,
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
    /// Ask the API server, by dry runs, whether pods can be evicted and replaced
    #[arg(long)]
    rehearse: bool,
    /// Read each kubelet's cgroup version and settings, which takes `get` on nodes/proxy
    #[arg(long)]
    read_kubelets: bool,
    /// Do not read Helm's release Secrets and ConfigMaps
    #[arg(long)]
    skip_helm_releases: bool,
    /// Exit with 2 if more access, or one of these flags, would have checked more
    #[arg(long)]
    strict: bool,
}

impl Scope {
    fn needs(self) -> Needs {
        Needs::audit(self.target_version)
            .choosing(Input::REHEARSAL, self.rehearse, "add --rehearse")
            .choosing(Input::KUBELETS, self.read_kubelets, "add --read-kubelets")
            .choosing(Input::HELM_RELEASES, !self.skip_helm_releases, "drop --skip-helm-releases")
    }

    async fn audit(self, session: &Session, progress: Progress<'_>) -> Result<Report, CliError> {
        let api = session.connect().await?;
        let mut snapshot = gather(&api, &self.needs(), progress, Snapshot::default()).await?;
        let config = session.config_in(&api, &mut snapshot).await;
        let judge =
            Judge { target: self.target_version, is_strict: self.strict, ..Judge::new(&config) };
        let mut report = tokio::task::block_in_place(|| judge.audit(&snapshot));
        report.aim_fixes_at(&session.connection.destination());
        if let Some(audited) = &mut report.audited {
            audited.cluster = session.connection.name();
        }
        Ok(report)
    }
}

pub fn audit(session: &Session, args: &AuditArgs) -> Result<Exit, CliError> {
    let (printer, scope) = (Printer::new(&args.threshold, &args.output)?, args.scope);
    if args.contexts.is_empty() {
        let report = Session::run(async { scope.audit(session, &output::progress()).await })??;
        return printer.print(Subject::Audit(&report));
    }
    let contexts = fleet::matching(&session.connection, &args.contexts)?;
    let audit_one = |context: &str| {
        let session = session.in_context(context);
        async move { scope.audit(&session, &|_| {}).await }
    };
    let clusters =
        Session::run(async { fleet::audit_each(contexts, &output::progress(), audit_one).await })?;
    printer.print(Subject::Fleet(&clusters))
}
