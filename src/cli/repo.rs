//! `audit --repo` and `-o diff`: from findings to the files of a repository.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    slice,
    sync::Arc,
};

use clap::Args;

use super::{
    outcome::CliError,
    output::{self, Output},
    teams::TeamArgs,
};
use crate::{
    finding::{
        report::{Report, Unchecked},
        source_patch::SourcePatch,
    },
    manifest::{
        origins::{
            catalog::Catalog,
            pointing::{self, UntracedObjects},
        },
        patching::{self, PatchRequest},
        repository::{self, Repository, recipe::RenderOptions},
        unfollowed,
    },
    report::subject::{Checked, ClusterOutcome, Part},
    text::{counted, list, with_causes},
};

#[derive(Debug, Args)]
pub struct RepoArgs {
    /// Point each finding at its file and line in this repository, or in one cluster's folder of it
    #[arg(long, value_name = "FOLDER")]
    repo: Option<PathBuf>,
    /// Pass over the repository's paths and names that match, with * and ?; may be repeated
    #[arg(long, value_name = "PATTERN", requires = "repo")]
    exclude: Vec<String>,
    /// Let kustomize and Helm fetch the repository's remote bases, charts and dependencies
    #[arg(long, requires = "repo")]
    allow_remote: bool,
}

impl RepoArgs {
    /// Called before the work.
    pub fn refuse_misuse(&self, output: &Output, teams: &TeamArgs) -> Result<(), CliError> {
        let problem = match &self.repo {
            Some(folder) if !folder.is_dir() => {
                format!("--repo takes a folder, and {} is not one", folder.display())
            }
            None if output.is_diff() => {
                "-o diff patches the files that the cluster is deployed from; name them with --repo"
                    .into()
            }
            _ if output.is_diff() && teams.is_given() => {
                "-o diff is one patch for the whole repository; leave out --team and --split".into()
            }
            _ => return Ok(()),
        };
        Err(CliError::Input(problem))
    }

    /// Gives the findings their files and lines, and under `-o diff` their patch.
    pub fn trace(&self, clusters: &mut [ClusterOutcome], output: &Output) -> Result<(), CliError> {
        let Some(folder) = &self.repo else { return Ok(()) };
        let mut reports = Vec::from_iter(clusters.iter_mut().flat_map(|one| &mut one.report));
        if reports.iter().all(|report| report.findings.is_empty()) {
            return Ok(());
        }
        let options = RenderOptions {
            exclude: self.exclude.clone(),
            allow_remote: self.allow_remote,
            // The live objects were rendered for the release that runs now.
            kubernetes: reports.iter().filter_map(|report| report.audited.as_ref()?.release).min(),
            ..RenderOptions::offline("default")
        };
        let paths = slice::from_ref(folder);
        let repository = repository::build(paths, &options, &output::progress())?;
        let catalog = Catalog::new(&repository.installs, &options);
        for report in &mut reports {
            let untraced = pointing::point_at_manifests(&catalog, report);
            report.unchecked.extend(notes_on(&untraced, folder, &repository));
        }
        if output.is_diff() {
            let is_fleet = clusters.len() > 1;
            let parts = clusters.iter().filter_map(|cluster| {
                let name = is_fleet.then_some(&*cluster.context);
                Some((Part { name, report: cluster.report.as_ref().ok()? }, None))
            });
            let patch = patch_for(&catalog, &[paths], parts);
            let reports = clusters.iter_mut().flat_map(|cluster| &mut cluster.report);
            reports.for_each(|report: &mut Report| report.source_patch = Some(patch.clone()));
        }
        Ok(())
    }
}

/// None of them changes the verdict, which rests on the cluster alone.
fn notes_on(untraced: &UntracedObjects, folder: &Path, repository: &Repository) -> Vec<Unchecked> {
    let note = |objects: &BTreeSet<String>, reason: &str| {
        let subject =
            format!("the source of {} ({})", counted(objects.len(), "object"), list(objects, 3));
        (!objects.is_empty()).then(|| unfollowed::entry(&subject, reason, false))
    };
    let folder = folder.display();
    let in_several = "several installs have it; give --repo the folder of this cluster";
    let mut notes = Vec::from_iter(note(&untraced.ambiguous, in_several));
    if let Some(absent) = note(&untraced.absent, &format!("nothing in {folder} builds it")) {
        notes.push(absent);
        // It may be in one of these.
        notes.extend(repository.passed_over.entries());
        for failure in repository.installs.iter().flat_map(|install| &install.failures) {
            notes.push(unfollowed::entry(&failure.exclude, &with_causes(&failure.error), false));
        }
    }
    notes
}

/// A patch is tried out by reading the paths again.
pub fn refuse_streams(paths: &[PathBuf]) -> Result<(), CliError> {
    let is_stream = |path: &&PathBuf| {
        *path == Path::new("-") || (path.exists() && !path.is_file() && !path.is_dir())
    };
    match paths.iter().find(is_stream) {
        Some(path) => Err(CliError::Input(format!(
            "-o diff patches files, and {} is a stream; name the chart, kustomization or folder",
            path.display()
        ))),
        None => Ok(()),
    }
}

/// The catalog has the installs of `checked`, in the same order.
pub fn add_patch(checked: &mut Checked, catalog: &Catalog<'_>, path_groups: &[&[PathBuf]]) {
    let parts = checked.installs.iter().enumerate().map(|(position, install)| {
        (Part { name: install.name.as_deref(), report: &install.report }, Some(position))
    });
    checked.rest.source_patch = Some(patch_for(catalog, path_groups, parts));
}

/// Each part comes with the position of its install, unless it is a cluster.
fn patch_for<'a>(
    catalog: &Catalog<'_>,
    path_groups: &[&[PathBuf]],
    parts: impl Iterator<Item = (Part<'a>, Option<usize>)>,
) -> Arc<SourcePatch> {
    let mut requests = Vec::new();
    for (Part { name, report }, install) in parts {
        let request = |finding| PatchRequest { finding, part: name, install };
        requests.extend(report.findings.iter().map(request));
    }
    patching::patch(catalog, path_groups, &requests, &output::progress()).into()
}
