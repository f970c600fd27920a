//! Divides files and folders into installs: what would be applied together.

pub mod chart;
mod file;
mod kustomization;
mod kustomize;
mod offline;
mod patches;
mod program;
mod walk;

use std::{
    collections::{BTreeSet, HashSet},
    io,
    path::{Path, PathBuf},
    sync::Arc,
};

use self::{
    chart::Chart,
    kustomization::{Kustomization, Kustomizations},
    walk::{File, STDIN},
};
use super::{
    error::ManifestError,
    place::shown,
    reader::Contents,
    stream::{self, Sink},
    unfollowed::{self, passed_over},
};
use crate::{finding::report::Unchecked, k8s::version::KubeVersion, text::list};

/// How installs are found and built.
#[derive(Clone, Default)]
pub struct RenderOptions {
    /// Patterns for the paths and names to pass over.
    pub exclude: Vec<String>,
    pub allow_remote: bool,
    /// What charts are rendered for.
    pub namespace: String,
    pub kubernetes: Option<KubeVersion>,
}

impl RenderOptions {
    pub fn offline(namespace: &str) -> Self {
        Self { namespace: namespace.into(), ..Self::default() }
    }
}

pub struct Repository<'a> {
    options: &'a RenderOptions,
    kustomizations: Kustomizations,
    pub installs: Vec<Install>,
    pub passed_over: Vec<Unchecked>,
}

pub struct Install {
    pub name: Arc<str>,
    form: Form,
}

enum Form {
    Files(Vec<File>),
    Kustomization(PathBuf),
    Chart(Chart),
}

#[derive(Default)]
pub struct InstallRead {
    pub saw_list: bool,
    pub passed_over: Vec<Unchecked>,
}

impl Install {
    pub fn is_built(&self) -> bool {
        !matches!(self.form, Form::Files(_))
    }
}

impl<'a> Repository<'a> {
    pub fn open(paths: &[PathBuf], options: &'a RenderOptions) -> Result<Self, ManifestError> {
        let found = walk::walk(paths, &options.exclude)?;
        let mut kustomizations = Kustomizations::default();
        found.kustomizations.iter().try_for_each(|folder| kustomizations.load(folder))?;
        let passed_over = unfollowed::entries(found.unfollowed.into_iter());
        let mut repository = Self { options, kustomizations, installs: Vec::new(), passed_over };
        repository.add_kustomizations(found.kustomizations.into_iter().collect())?;
        repository.add_charts(found.charts.into_iter().collect())?;
        repository.add_files(paths, found.files);
        Ok(repository)
    }

    fn add_kustomizations(&mut self, folders: BTreeSet<PathBuf>) -> Result<(), ManifestError> {
        let all = &self.kustomizations;
        let included: HashSet<PathBuf> = all.all().flat_map(Kustomization::includes).collect();
        for folder in folders {
            // In a circle each is included, and would go unjudged.
            all.layers(&folder)?;
            if included.contains(&folder) {
                continue;
            }
            let name = shown(&folder);
            if all.get(&folder).is_some_and(Kustomization::is_component) {
                let reason = "no kustomization includes this component";
                self.passed_over.push(passed_over(&name, reason));
            } else {
                self.installs.push(Install { name, form: Form::Kustomization(folder) });
            }
        }
        Ok(())
    }

    fn add_charts(&mut self, folders: BTreeSet<PathBuf>) -> Result<(), ManifestError> {
        let layers = self.kustomizations.all();
        let inflated: HashSet<PathBuf> =
            layers.flat_map(Kustomization::charts).map(|(folder, _)| folder).collect();
        for folder in folders.into_iter().filter(|folder| !inflated.contains(folder)) {
            let chart = Chart::load(&folder)?;
            if !chart.is_library() {
                self.installs.push(Install { name: shown(&folder), form: Form::Chart(chart) });
            }
        }
        Ok(())
    }

    /// A file among a kustomization's pieces may be a patch, and is never judged raw.
    fn add_files(&mut self, paths: &[PathBuf], mut files: Vec<File>) {
        let pieces: HashSet<PathBuf> =
            self.kustomizations.all().flat_map(Kustomization::pieces).collect();
        let folders: HashSet<&Path> = pieces.iter().filter_map(|piece| piece.parent()).collect();
        let mut unlisted = Vec::new();
        files.retain(|file| {
            let path = file.path.canonicalize().unwrap_or_default();
            if file.contents == Contents::Manifests {
                return !pieces.contains(&path);
            }
            let is_among_pieces = path.parent().is_some_and(|folder| folders.contains(folder));
            if is_among_pieces && !pieces.contains(&path) && may_hold_objects(&path) {
                unlisted.push(shown(&path));
            }
            !is_among_pieces
        });
        if !unlisted.is_empty() {
            let reason = "no kustomization lists them; name a file to check it as it is";
            self.passed_over.push(passed_over(&list(unlisted, 10), reason));
        }
        if !files.is_empty() {
            let name = list(paths.iter().map(|path| name_of(path)), 3).into();
            self.installs.push(Install { name, form: Form::Files(files) });
        }
    }

    pub fn read(
        &self,
        install: &Install,
        sink: &mut impl Sink,
    ) -> Result<InstallRead, ManifestError> {
        let mut outcome = InstallRead::default();
        match &install.form {
            Form::Files(files) => {
                files.iter().try_for_each(|file| read_file(file, sink, &mut outcome))?;
            }
            Form::Kustomization(folder) => {
                kustomize::read(&self.kustomizations, folder, self.options.allow_remote, sink)?;
            }
            Form::Chart(chart) => {
                chart.read(&self.helm_flags(), sink)?;
                let command = program::line(&chart.command());
                outcome.passed_over.push(passed_over(
                    &format!("{} with other values than its defaults", install.name),
                    &format!("run `{command} --values FILE | upgate check -`"),
                ));
            }
        }
        Ok(outcome)
    }

    fn helm_flags(&self) -> Vec<String> {
        let RenderOptions { namespace, kubernetes, allow_remote, .. } = self.options;
        let release = kubernetes.iter().map(|release| format!("--kube-version={release}.0"));
        // Helm fetches what a schema refers to.
        let offline = (!allow_remote).then(|| "--skip-schema-validation".to_owned());
        release.chain(offline).chain([format!("--namespace={namespace}")]).collect()
    }
}

fn name_of(path: &Path) -> String {
    if path == Path::new(STDIN) { "<stdin>".into() } else { path.display().to_string() }
}

fn read_file(
    file: &File,
    sink: &mut impl Sink,
    outcome: &mut InstallRead,
) -> Result<(), ManifestError> {
    let name = name_of(&file.path);
    let read = if file.path == Path::new(STDIN) {
        stream::read(io::stdin(), &name, file.contents, sink)
    } else {
        stream::read_file(&file.path, &name, file.contents, sink)
    };
    match read {
        Ok(summary) => outcome.saw_list |= summary.saw_list,
        Err(ManifestError::Invalid(subject, problem))
            if file.contents == Contents::Anything && !may_hold_objects(&file.path) =>
        {
            let reason = format!("it has no apiVersion, and cannot be read: {problem}");
            outcome.passed_over.push(passed_over(&subject, &reason));
        }
        Err(error) => return Err(error),
    }
    Ok(())
}

/// False only for text that is plainly another program's, such as JSON with comments.
fn may_hold_objects(path: &Path) -> bool {
    let is_foreign = |text: &str| ["apiVersion", "kind:", "\0"].iter().all(|it| !text.contains(it));
    !file::text(path).is_ok_and(|section| is_foreign(&section.text))
}
