//! `upgate check` and `upgate post-render`.

use std::{
    io::{self, Read},
    path::{Path, PathBuf},
    slice,
};

use super::{
    check_args::{CheckArgs, Existing, InstallArgs},
    outcome::{CliError, Exit},
    output::{self, Printer},
    session::Session,
};
use crate::{
    cluster::gather::Needs,
    config::Config,
    finding::report::{Report, Unchecked},
    manifest::{
        ManifestError, Manifests,
        repository::{RenderOptions, Repository},
    },
    report::subject::{Checked, InstallOutcome, Subject},
    snapshot::{Snapshot, inputs::Input},
    text::list,
    verdict::Judge,
};

pub fn check(session: &Session, args: &CheckArgs) -> Result<Exit, CliError> {
    let all_paths = args.paths.iter().chain(&args.install.existing.against);
    if all_paths.filter(|path| *path == Path::new("-")).count() > 1 {
        return Err(CliError::Input("standard input can be read only once".into()));
    }
    let printer = Printer::new(&args.install.threshold, &args.output)?;
    let options = RenderOptions {
        exclude: args.exclude.clone(),
        allow_remote: args.allow_remote,
        namespace: args.install.namespace.clone(),
        kubernetes: args.install.target.version,
    };
    let mut checker = Checker { session, args: &args.install, options: &options, existing: None };
    let mut checked = Checked::default();
    if args.each {
        for path in &args.paths {
            checker.check_paths(slice::from_ref(path), true, &mut checked)?;
        }
    } else {
        checker.check_paths(&args.paths, false, &mut checked)?;
    }
    printer.print(Subject::Check(&checked))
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
    let report = Checker { session, args, options, existing: None }.judge(&incoming)?;
    let is_worth_showing = !report.findings.is_empty() || !report.is_complete();
    let install = InstallOutcome { name: None, objects: incoming.seen, report };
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
    options: &'a RenderOptions,
    /// Read once, for the first install.
    existing: Option<(Snapshot, Config)>,
}

impl Checker<'_> {
    /// Holds one install's objects at a time.
    fn check_paths(
        &mut self,
        paths: &[PathBuf],
        is_named: bool,
        checked: &mut Checked,
    ) -> Result<(), CliError> {
        let repository = Repository::open(paths, self.options)?;
        let is_named = is_named || repository.installs.iter().any(|install| install.is_built());
        let judged_before = checked.installs.len();
        for install in &repository.installs {
            let mut incoming = Manifests::new(&self.args.namespace);
            let outcome = repository.read(install, &mut incoming)?;
            checked.rest.unchecked.extend(outcome.passed_over);
            if incoming.seen > 0 {
                let name = is_named.then(|| install.name.clone());
                let report = self.judge(&incoming)?;
                checked.installs.push(InstallOutcome { name, objects: incoming.seen, report });
            }
        }
        if checked.installs.len() == judged_before {
            return Err(no_objects(paths, &repository.passed_over));
        }
        checked.rest.unchecked.extend(repository.passed_over);
        Ok(())
    }

    fn judge(&mut self, incoming: &Manifests) -> Result<Report, CliError> {
        let Self { session, args, options, .. } = *self;
        let (mut snapshot, config) = match self.existing.take() {
            Some(existing) => existing,
            None => {
                let mut snapshot = read_existing(session, &args.existing, options)?;
                let config = match args.existing.cluster {
                    true => {
                        snapshot =
                            session.gather(&Needs::only(session.config_input()), snapshot)?;
                        session.config_in(&mut snapshot)
                    }
                    false => session.config.clone(),
                };
                (snapshot, config)
            }
        };
        let judge = Judge { target: args.target.version, ..Judge::new(&config) };
        let mut report = incoming.check(&judge, &snapshot);
        // These are read only once a rule has asked for them, as the OpenAPI document is costly.
        report.wanted.retain(|input| matches!(input, Input::OpenApiV2 | Input::NodeTools));
        if args.existing.cluster && !report.wanted.is_empty() {
            snapshot = session.gather(&Needs::only(report.wanted), snapshot)?;
            report = incoming.check(&judge, &snapshot);
        }
        self.existing = Some((snapshot, config));
        if args.existing.cluster || session.connection.is_chosen() {
            report.aim_fixes_at(&session.connection.destination());
        }
        Ok(report)
    }
}

fn no_objects(paths: &[PathBuf], passed_over: &[Unchecked]) -> CliError {
    let name = |path: &PathBuf| {
        if path == Path::new("-") { "standard input".into() } else { path.display().to_string() }
    };
    let places = list(paths.iter().map(name), 5);
    let hint = match passed_over.first() {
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
    let repository = Repository::open(&source.against, &options)?;
    let (mut dump, mut saw_list) = (Manifests::new(&options.namespace), false);
    for install in &repository.installs {
        saw_list |= repository.read(install, &mut dump)?.saw_list;
    }
    if !source.against.is_empty() && dump.seen == 0 && !saw_list {
        return Err(no_objects(&source.against, &repository.passed_over));
    }
    Ok(dump.into_snapshot())
}
