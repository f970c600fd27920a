//! `upgate check` and `upgate post-render`.

use std::{
    io::{self, Read},
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
};

use super::{
    check_args::{CheckArgs, Existing, InstallArgs},
    check_failures::FailureNotes,
    outcome::{CliError, Exit},
    output::{self, Printer},
    repo,
    session::Session,
};
use crate::{
    cluster::{argo_clusters, gather::Needs},
    config::Config,
    finding::report::{Report, Unchecked},
    k8s::{identity::Kind, object::Object},
    manifest::{
        ManifestError, Manifests,
        origins::{catalog::Catalog, pointing},
        repository::{
            self, Repository,
            install::Install,
            recipe::{ClusterSecrets, RenderOptions},
        },
        unfollowed::{self, PassedOver},
    },
    report::subject::{Checked, InstallOutcome, Subject},
    snapshot::{Snapshot, inputs::Input},
    text::{list, printable, with_causes},
    verdict::Judge,
};

pub fn check(session: &Session, args: &CheckArgs) -> Result<Exit, CliError> {
    let all_paths = args.paths.iter().chain(&args.install.existing.against);
    if all_paths.filter(|path| *path == Path::new("-")).count() > 1 {
        return Err(CliError::Input("standard input can be read only once".into()));
    }
    if args.output.is_diff() {
        repo::refuse_streams(&args.paths)?;
    }
    let printer = Printer::new(&args.install.threshold, &args.output)?;
    let options = RenderOptions {
        exclude: args.exclude.clone(),
        allow_remote: args.allow_remote,
        kubernetes: args.install.target.version,
        cluster_secrets: args.install.existing.cluster.then(|| cluster_secrets(session)),
        ..RenderOptions::offline(&args.install.namespace)
    };
    let mut checker = Checker::new(session, &args.install, &options)?;
    let options = checker.with_capabilities(options);
    let mut checked = Checked { target: args.install.target.version, ..Checked::default() };
    let paths_at_once = if args.each { 1 } else { args.paths.len() };
    let path_groups = Vec::from_iter(args.paths.chunks(paths_at_once));
    let mut to_patch = Vec::new();
    for paths in &path_groups {
        let Repository { installs, passed_over, unchecked_files } =
            repository::build(paths, &options, &output::progress())?;
        let installs = worth_a_report(installs, &passed_over, paths, args.each)?;
        // Plain files that are all there is need no name.
        let is_named = args.each
            || installs.len() > 1
            || installs.iter().any(|install| install.recipe.is_some());
        let failures = FailureNotes::of(&installs);
        failures.print();
        let catalog = Catalog::new(&installs, &options);
        for (position, install) in installs.iter().enumerate() {
            let mut outcome = checker.outcome_of(install, &failures, is_named)?;
            pointing::point_at_values(&catalog, position, &mut outcome.report);
            checked.installs.push(outcome);
        }
        if args.output.is_diff() {
            to_patch.extend(installs);
        }
        checked.rest.unchecked.extend(passed_over.entries());
        checked.not_checked.installs.extend(passed_over.installs);
        checked.not_checked.files.extend(unchecked_files);
    }
    if args.output.is_diff() {
        repo::add_patch(&mut checked, &Catalog::new(&to_patch, &options), &path_groups);
    }
    printer.print(Subject::Check(&checked))
}

/// They are read at most once, and only if an ApplicationSet asks: few users may list Secrets.
fn cluster_secrets(session: &Session) -> ClusterSecrets {
    let session = session.clone();
    let listed = OnceLock::new();
    let list = move || {
        let secrets = session.with_cluster(async |api| Ok(argo_clusters::secrets(&api).await?));
        secrets.map_err(|error| with_causes(&error))
    };
    Arc::new(move || listed.get_or_init(&list).clone())
}

/// Fails if a report would have nothing to say.
fn worth_a_report(
    mut installs: Vec<Install>,
    passed_over: &PassedOver,
    paths: &[PathBuf],
    is_one_of_several: bool,
) -> Result<Vec<Install>, CliError> {
    if let [only] = &mut installs[..]
        && !is_one_of_several
        && !only.failures.is_empty()
    {
        // In a folder, one file that cannot be read must not hide the findings of the others.
        let names_only_files = !paths.iter().any(|path| path.is_dir());
        if only.manifests.seen == 0 || names_only_files {
            return Err(only.failures.remove(0).error.into());
        }
    }
    installs.retain(|install| !install.is_empty());
    if installs.is_empty() && !passed_over.has(unfollowed::ENCRYPTED_FILE) {
        return Err(no_objects(paths, passed_over));
    }
    Ok(installs)
}

/// Empty input passes here: Helm calls no post-renderer for a chart that failed to render.
pub fn post_render(session: &Session, args: &InstallArgs) -> Result<Exit, CliError> {
    let mut rendered = Vec::new();
    io::stdin()
        .read_to_end(&mut rendered)
        .map_err(|error| ManifestError::Read("<stdin>".into(), error))?;
    let mut incoming = Manifests::new(&args.namespace);
    incoming.read("<rendered chart>", &rendered[..])?;
    let options = &RenderOptions::offline(&args.namespace);
    let report = Checker::new(session, args, options)?.judge(&incoming)?;
    let is_worth_showing = !report.findings.is_empty() || !report.is_complete();
    let install = InstallOutcome { name: None, objects: incoming.seen, failure: None, report };
    let checked = Checked { installs: vec![install], ..Checked::default() };
    let printer = Printer::of_text(&args.threshold);
    if is_worth_showing {
        printer.print_to_stderr(Subject::Check(&checked));
    }
    let exit = printer.exit_for(Subject::Check(&checked));
    if exit == Exit::Clean {
        output::to_stdout(&rendered)?;
    }
    Ok(exit)
}

struct Checker<'a> {
    session: &'a Session,
    args: &'a InstallArgs,
    existing: Snapshot,
    config: Config,
}

impl<'a> Checker<'a> {
    fn new(
        session: &'a Session,
        args: &'a InstallArgs,
        options: &RenderOptions,
    ) -> Result<Self, CliError> {
        let mut existing = read_existing(session, &args.existing, options)?;
        let mut config = session.config.clone();
        if args.existing.cluster {
            existing = session.gather(&Needs::only(session.config_input()), existing)?;
            config = session.config_in(&mut existing);
        }
        Ok(Self { session, args, existing, config })
    }

    /// Charts are rendered for what exists already.
    fn with_capabilities(&self, options: RenderOptions) -> RenderOptions {
        let mut apis = Vec::new();
        for crd in self.existing.all(&Kind::CRD).filter_map(Object::crd) {
            for version in crd.served() {
                let api_version = crd.api_version(&version.name);
                apis.extend([format!("{api_version}/{}", crd.names.kind), api_version]);
            }
        }
        let api_services = self.existing.all(&Kind::API_SERVICE).filter_map(Object::api_service);
        let aggregated = api_services.filter(|api| api.service.is_some());
        apis.extend(aggregated.map(|api| api.api_version()));
        RenderOptions { apis, kubernetes: options.kubernetes.or(self.existing.release), ..options }
    }

    fn outcome_of(
        &mut self,
        install: &Install,
        failures: &FailureNotes,
        is_named: bool,
    ) -> Result<InstallOutcome, CliError> {
        let mut report = self.judge(&install.manifests)?;
        report.unchecked.extend(failures.about(install));
        let first_failure = install.failures.first();
        Ok(InstallOutcome {
            name: is_named.then(|| install.name.clone()),
            objects: install.manifests.seen,
            failure: first_failure.map(|failure| printable(&with_causes(&failure.error)).into()),
            report,
        })
    }

    fn judge(&mut self, incoming: &Manifests) -> Result<Report, CliError> {
        let Self { session, args, .. } = *self;
        let judge = Judge { target: args.target.version, ..Judge::new(&self.config) };
        let mut report = incoming.check(&judge, &self.existing);
        // These are read only once a rule has asked for them, as the OpenAPI document is costly.
        report.wanted.retain(|input| matches!(input, Input::OpenApiV2 | Input::NodeTools));
        if args.existing.cluster && !report.wanted.is_empty() {
            self.existing = session.gather(&Needs::only(report.wanted), self.existing.clone())?;
            report = incoming.check(&judge, &self.existing);
        }
        if args.existing.cluster || session.connection.is_chosen() {
            report.aim_fixes_at(&session.connection.destination());
        }
        Ok(report)
    }
}

fn no_objects(paths: &[PathBuf], passed_over: &PassedOver) -> CliError {
    let name = |path: &PathBuf| {
        if path == Path::new("-") { "standard input".into() } else { path.display().to_string() }
    };
    let places = list(paths.iter().map(name), 5);
    let hint = match passed_over.entries().next() {
        Some(Unchecked { subject, reason, .. }) => format!("not checked: {subject}: {reason}"),
        None => "if a command such as `helm template` wrote it, did that fail?".into(),
    };
    CliError::Input(format!("no objects in {places}; {hint}"))
}

/// What exists already, and which parts of that could not be read.
pub fn existing(
    session: &Session,
    source: &Existing,
    namespace: &str,
) -> Result<Snapshot, CliError> {
    read_existing(session, source, &RenderOptions::offline(namespace))
}

fn read_existing(
    session: &Session,
    source: &Existing,
    options: &RenderOptions,
) -> Result<Snapshot, CliError> {
    if source.cluster {
        return session.gather(&Needs::objects(), Snapshot::default());
    }
    // A dump is often excluded from the check of the repository that holds it.
    let options = RenderOptions { exclude: Vec::new(), ..options.clone() };
    let Repository { installs, passed_over, .. } =
        repository::build(&source.against, &options, &|_| {})?;
    if !source.against.is_empty() && installs.is_empty() {
        return Err(no_objects(&source.against, &passed_over));
    }
    let mut dump = Snapshot::default();
    for mut install in installs {
        if let Some(failure) = install.failures.pop() {
            return Err(failure.error.into());
        }
        install.manifests.apply_to(&mut dump);
    }
    Ok(dump)
}
