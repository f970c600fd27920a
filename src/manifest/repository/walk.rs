//! Lists the manifests, kustomizations and charts under the paths that the user gave.

use std::{
    collections::HashSet,
    io,
    path::{Path, PathBuf},
};

use walkdir::{DirEntry, WalkDir};
use wildmatch::WildMatch;

use super::{boundary::Boundary, kustomization};
use crate::manifest::{
    chart,
    error::ManifestError,
    file,
    place::shown,
    reader::Contents,
    unfollowed::{self, PIPE_IT, PassedOver},
};

pub const STDIN: &str = "-";
const LEADS_OUTSIDE: &str = "the target is outside the repository; name it to check it too";

#[derive(Clone)]
pub struct File {
    /// As the user would write it.
    pub path: PathBuf,
    pub contents: Contents,
}

#[derive(Default)]
pub struct Found {
    pub files: Vec<File>,
    /// Canonical folders, as are `charts`.
    pub kustomizations: Vec<PathBuf>,
    pub charts: Vec<PathBuf>,
    pub passed_over: PassedOver,
}

/// The patterns of `--exclude`.
pub struct Excluded(Vec<WildMatch>);

fn tidy(path: &str) -> &str {
    path.trim_start_matches("./").trim_end_matches('/')
}

impl Excluded {
    pub fn new(patterns: &[String]) -> Self {
        Self(patterns.iter().map(|pattern| WildMatch::new(tidy(pattern))).collect())
    }

    pub fn has_name(&self, name: &str) -> bool {
        self.0.iter().any(|pattern| pattern.matches(tidy(name)))
    }

    /// As it was typed, by its last part, or as reports show it.
    fn has(&self, path: &Path) -> bool {
        if self.0.is_empty() {
            return false;
        }
        self.has_name(&path.to_string_lossy())
            || path.file_name().is_some_and(|name| self.has_name(&name.to_string_lossy()))
            || path.canonicalize().is_ok_and(|canonical| self.has_name(&shown(&canonical)))
    }

    /// The same for a canonical path, or any folder above it inside `root`.
    pub fn covers(&self, path: &Path, root: &Path) -> bool {
        path.ancestors().take_while(|folder| *folder != root).any(|folder| self.has(folder))
    }
}

pub fn walk(
    paths: &[PathBuf],
    excluded: &Excluded,
    boundary: &Boundary,
) -> Result<Found, ManifestError> {
    let mut walker = Walker { excluded, boundary, seen: HashSet::new(), found: Found::default() };
    for path in paths {
        if path == Path::new(STDIN) {
            walker.found.files.push(File { path: path.clone(), contents: Contents::Manifests });
        } else {
            walker.walk(path)?;
        }
    }
    Ok(walker.found)
}

struct Walker<'a> {
    excluded: &'a Excluded,
    boundary: &'a Boundary,
    /// Canonical paths, so that nothing is read twice however many links lead to it.
    seen: HashSet<PathBuf>,
    found: Found,
}

impl Walker<'_> {
    fn walk(&mut self, root: &Path) -> Result<(), ManifestError> {
        // A hook that checks changed files names a patch alone.
        if kustomization::file_in(root).is_none() {
            self.found.kustomizations.extend(kustomization::patched_by(root));
        }
        let excluded = self.excluded;
        let walk = WalkDir::new(root).follow_links(true).sort_by_file_name().into_iter();
        let mut entries =
            walk.filter_entry(|entry| file::is_visible(entry) && !excluded.has(entry.path()));
        while let Some(entry) = entries.next() {
            match entry {
                Ok(folder) if folder.file_type().is_dir() => {
                    if !self.enters(&folder)? {
                        entries.skip_current_dir();
                    }
                }
                Ok(file) => self.add_file(&file)?,
                Err(error) => self.pass_over_broken_link(root, error)?,
            }
        }
        Ok(())
    }

    /// A chart is noted and not entered, since its templates are no manifests.
    fn enters(&mut self, folder: &DirEntry) -> Result<bool, ManifestError> {
        let path = folder.path();
        if self.passes_over_link_to_outside(folder) || !self.is_new(path) {
            return Ok(false);
        }
        let is_chart = path.join(chart::FILE_NAME).is_file();
        if is_chart {
            self.found.charts.push(canonical(path)?);
        }
        Ok(!is_chart)
    }

    fn add_file(&mut self, entry: &DirEntry) -> Result<(), ManifestError> {
        let path = entry.path();
        let is_named = entry.depth() == 0;
        if !is_named && !entry.file_type().is_file() {
            // Opening a FIFO would wait for ever.
        } else if kustomization::is_kustomization(path) {
            let folder = Path::new(".").join(path).with_file_name("");
            self.found.kustomizations.push(canonical(&folder)?);
        } else if let Some(sort) = unfollowed::sort_of_file(path) {
            self.found.passed_over.add_install(sort, tidy(&path.to_string_lossy()), PIPE_IT);
        } else if (is_named || is_manifest(path))
            && !self.passes_over_link_to_outside(entry)
            && self.is_new(path)
        {
            let contents = if is_named { Contents::Manifests } else { Contents::Anything };
            self.found.files.push(File { path: path.into(), contents });
        }
        Ok(())
    }

    /// A pipe from `<(command)` has no canonical path, and is always new.
    fn is_new(&mut self, path: &Path) -> bool {
        path.canonicalize().map_or(true, |canonical| self.seen.insert(canonical))
    }

    fn passes_over_link_to_outside(&mut self, entry: &DirEntry) -> bool {
        let leads_outside =
            entry.depth() > 0 && entry.path_is_symlink() && self.boundary.is_left_by(entry.path());
        if leads_outside {
            self.found.passed_over.add("link", entry.path().display(), LEADS_OUTSIDE);
        }
        leads_outside
    }

    /// Any other error ends the walk.
    fn pass_over_broken_link(
        &mut self,
        root: &Path,
        error: walkdir::Error,
    ) -> Result<(), ManifestError> {
        // The walk is already in the folder that such a link leads to.
        if error.loop_ancestor().is_some() {
            return Ok(());
        }
        let path = error.path().unwrap_or(root).to_owned();
        if error.depth() == 0 || !path.is_symlink() {
            let cause = error.into_io_error().unwrap_or(io::ErrorKind::Other.into());
            return Err(ManifestError::Read(path.display().to_string(), cause));
        }
        if is_manifest(&path) && !self.excluded.has(&path) {
            self.found.passed_over.add("link", path.display(), "it leads nowhere");
        }
        Ok(())
    }
}

fn is_manifest(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    ["yaml", "yml", "json"].iter().any(|known| extension.eq_ignore_ascii_case(known))
}

fn canonical(path: &Path) -> Result<PathBuf, ManifestError> {
    path.canonicalize().map_err(file::unreadable(path))
}
