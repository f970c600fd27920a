//! What a repository's folders are, before anything is built.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    path::{Path, PathBuf},
    sync::Arc,
};

use walkdir::WalkDir;

use super::{
    boundary::Boundary,
    kustomization::{Kustomization, Kustomizations},
    recipe::{ChartRelease, ChartSource, Form, Overlay, ValuesSource},
    walk::{File, Found},
};
use crate::manifest::{
    chart::{self, Chart},
    file,
    place::shown,
    reader::Contents,
    unfollowed::PassedOver,
};

#[derive(Default)]
pub struct RepositorySurvey {
    /// The kustomizations that no other includes, and the charts that none inflates.
    pub bare_builds: Vec<BareBuild>,
    pub plain_files: Vec<PlainFile>,
    /// The files beside a kustomization's pieces that none lists.
    pub unlisted_files: HashSet<PathBuf>,
    /// All of those and the kustomizations' pieces, by their canonical paths.
    pub all_files: Vec<PathBuf>,
    /// The components that no kustomization includes.
    pub components: Vec<PathBuf>,
    pub passed_over: PassedOver,
    kustomization_folders: BTreeSet<PathBuf>,
    plain_paths: HashSet<PathBuf>,
    /// The files that some kustomization lists as resources, and not only as patches.
    resources: HashSet<PathBuf>,
}

/// How a folder is built if nothing deploys it.
pub struct BareBuild {
    pub name: Arc<str>,
    pub folder: PathBuf,
    pub form: Form,
    /// Whether it is a chart whose templates have Applications or Flux's Kustomizations.
    pub renders_deployers: bool,
    /// The files that a kustomization and its bases list as resources.
    resources: Vec<PathBuf>,
}

impl BareBuild {
    fn new(folder: &Path, form: Form) -> Self {
        let name = shown(folder);
        Self { name, folder: folder.into(), form, renders_deployers: false, resources: Vec::new() }
    }

    pub fn lists_any_of(&self, files: &HashSet<PathBuf>) -> bool {
        self.resources.iter().any(|resource| files.contains(resource))
    }
}

/// A file that belongs to no kustomization.
pub struct PlainFile {
    pub file: File,
    pub canonical: PathBuf,
}

impl RepositorySurvey {
    /// A kustomization or a chart that cannot be read stays an install, and fails as one.
    pub fn of(found: Found, boundary: &Boundary) -> Self {
        let mut survey = Self {
            passed_over: found.passed_over,
            kustomization_folders: found.kustomizations.into_iter().collect(),
            ..Self::default()
        };
        let mut all = Kustomizations::default();
        for folder in &survey.kustomization_folders {
            all.load(folder, boundary).ok();
        }
        survey.add_kustomizations(&all);
        survey.add_charts(found.charts.into_iter().collect(), &all, boundary);
        survey.add_files(found.files, &all);
        survey
    }

    fn add_kustomizations(&mut self, all: &Kustomizations) {
        let included: HashSet<PathBuf> = all.all().flat_map(Kustomization::includes).collect();
        for layer in all.all() {
            self.resources.extend(layer.resources().filter_map(|entry| layer.resolve(entry)));
        }
        for folder in &self.kustomization_folders {
            // In a circle each is included by another, and none would be judged.
            let is_a_base = included.contains(folder) && all.layers(folder).is_ok();
            if is_a_base {
                continue;
            }
            if all.get(folder).is_some_and(Kustomization::is_component) {
                self.components.push(folder.clone());
            } else {
                let form = Form::Kustomization(Overlay::bare(folder.clone()));
                let mut bare = BareBuild::new(folder, form);
                for layer in all.layers(folder).unwrap_or_default() {
                    bare.resources
                        .extend(layer.resources().filter_map(|entry| layer.resolve(entry)));
                }
                self.bare_builds.push(bare);
            }
        }
    }

    fn add_charts(&mut self, charts: BTreeSet<PathBuf>, all: &Kustomizations, boundary: &Boundary) {
        let inflated: HashSet<PathBuf> =
            all.all().flat_map(Kustomization::charts).map(|chart| chart.folder).collect();
        for folder in charts {
            let is_library = !boundary.is_left_by(&folder.join(chart::FILE_NAME))
                && Chart::load(&folder).is_ok_and(|chart| chart.is_library());
            if !is_library && !inflated.contains(&folder) {
                self.add_chart(&folder, boundary);
            }
        }
    }

    /// A chart of Applications is usually installed from outside Git, with the values of one
    /// environment. Only those show what it deploys, so each `values-NAME.yaml` makes an install.
    fn add_chart(&mut self, folder: &Path, boundary: &Boundary) {
        let release = ChartRelease::from(ChartSource::Folder(folder.into()));
        let renders_deployers = has_templates_of_deployers(folder, boundary);
        let bare = |release| BareBuild {
            renders_deployers,
            ..BareBuild::new(folder, Form::Chart(release))
        };
        self.bare_builds.push(bare(release.clone()));
        if !renders_deployers {
            return;
        }
        for path in file::entries(folder).filter(|path| !boundary.is_left_by(path)) {
            let file_name = path.file_name().unwrap_or_default().to_string_lossy();
            if file_name.starts_with("values-") && file_name.ends_with(".yaml") && path.is_file() {
                let name = format!("{} ({file_name})", shown(folder)).into();
                let values = vec![ValuesSource::File(path.clone())];
                let release = ChartRelease { values, ..release.clone() };
                self.bare_builds.push(BareBuild { name, ..bare(release) });
            }
        }
    }

    /// A file among a kustomization's pieces may be a patch, and is never judged raw.
    fn add_files(&mut self, files: Vec<File>, all: &Kustomizations) {
        let pieces: HashSet<PathBuf> = all.all().flat_map(Kustomization::pieces).collect();
        let mut piece_folders: HashSet<&Path> =
            pieces.iter().filter_map(|piece| piece.parent()).collect();
        piece_folders.extend(self.kustomization_folders.iter().map(PathBuf::as_path));

        for file in files {
            // Standard input and a pipe have no canonical path.
            let canonical = file.path.canonicalize().unwrap_or_default();
            if canonical.is_file() {
                self.all_files.push(canonical.clone());
            }
            if pieces.contains(&canonical) {
                continue;
            }
            let folder = canonical.parent().unwrap_or(&canonical);
            let is_among_pieces = piece_folders.contains(folder)
                || (folder.ends_with("patches") && self.is_below_kustomization(folder));
            let was_named = file.contents == Contents::Manifests;
            if was_named || !is_among_pieces {
                self.plain_paths.insert(canonical.clone());
                self.plain_files.push(PlainFile { file, canonical });
            } else {
                self.unlisted_files.insert(canonical);
            }
        }
    }

    pub fn is_plain_file(&self, canonical: &Path) -> bool {
        self.plain_paths.contains(canonical)
    }

    pub fn is_resource(&self, canonical: &Path) -> bool {
        self.resources.contains(canonical)
    }

    pub fn is_below_kustomization(&self, path: &Path) -> bool {
        path.ancestors().any(|folder| self.kustomization_folders.contains(folder))
    }
}

fn has_templates_of_deployers(chart: &Path, boundary: &Boundary) -> bool {
    let is_deployer = |text: &str| {
        (text.contains("argoproj.io/v1alpha1") && text.contains("kind: Application"))
            || text.contains("apiVersion: kustomize.toolkit.fluxcd.io/")
    };
    let entries = WalkDir::new(chart.join("templates")).into_iter().flatten();
    entries
        .filter(|entry| entry.file_type().is_file() && !boundary.is_left_by(entry.path()))
        .any(|entry| file::text(entry.path()).is_ok_and(|section| is_deployer(&section.text)))
}

/// The files of each of Flux's clusters, by its folder, and all others under `None`.
pub fn by_cluster<'a>(
    files: impl Iterator<Item = &'a PlainFile>,
    root: Option<&Path>,
) -> BTreeMap<Option<&'a Path>, Vec<&'a PlainFile>> {
    let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for file in files {
        groups.entry(cluster_of(file, root)).or_default().push(file);
    }
    groups
}

fn cluster_of<'a>(plain: &'a PlainFile, root: Option<&Path>) -> Option<&'a Path> {
    // Files that the user names are meant to be judged together.
    if plain.file.contents == Contents::Manifests {
        return None;
    }
    cluster_around(&plain.canonical, root)
}

/// The folder of the Flux cluster that a file is in.
pub fn cluster_around<'a>(file: &'a Path, root: Option<&Path>) -> Option<&'a Path> {
    let mut folders = file.ancestors().skip(1).take_while(|folder| Some(*folder) != root);
    folders.find(|folder| {
        folder.parent().is_some_and(|parent| parent.ends_with("clusters"))
            || folder.join("flux-system/gotk-sync.yaml").exists()
    })
}
