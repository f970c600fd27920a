//! Lists the manifests, kustomizations and charts under the paths that the user gave.

use std::{
    io,
    path::{Path, PathBuf},
};

use walkdir::{DirEntry, WalkDir};
use wildmatch::WildMatch;

use super::kustomization;
use crate::manifest::{
    chart,
    error::ManifestError,
    file,
    place::shown,
    reader::Contents,
    unfollowed::{self, PIPE_IT, PassedOver},
};
use std::collections::HashSet;

pub const STDIN: &str = "-";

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

    /// As it was typed, as reports show it, or by its last part.
    fn has(&self, path: &Path) -> bool {
        let as_shown = || Some(shown(&path.canonicalize().ok()?));
        let names = [Some(path.as_os_str()), path.file_name()];
        !self.0.is_empty()
            && (names.into_iter().flatten().any(|name| self.has_name(&name.to_string_lossy()))
                || as_shown().is_some_and(|name| self.has_name(&name)))
    }

    /// The same for a canonical path, or any folder above it inside `root`.
    pub fn covers(&self, path: &Path, root: &Path) -> bool {
        path.ancestors().take_while(|folder| *folder != root).any(|folder| self.has(folder))
    }
}

pub fn walk(paths: &[PathBuf], excluded: &Excluded) -> Result<Found, ManifestError> {
    let is_wanted = |entry: &DirEntry| file::is_visible(entry) && !excluded.has(entry.path());
    let mut seen = HashSet::new();
    let mut found = Found::default();
    for path in paths {
        if path == Path::new(STDIN) {
            found.files.push(File { path: path.clone(), contents: Contents::Manifests });
            continue;
        }
        // A hook that checks changed files names a patch alone.
        if kustomization::file_in(path).is_none() {
            found.kustomizations.extend(kustomization::patched_by(path));
        }
        let walk = WalkDir::new(path).follow_links(true).sort_by_file_name();
        let mut entries = walk.into_iter().filter_entry(is_wanted);
        while let Some(entry) = entries.next() {
            let entry = match entry {
                Ok(entry) => entry,
                // The walk is in the folder that such a link leads to.
                Err(error) if error.loop_ancestor().is_some() => continue,
                Err(error) if error.depth() > 0 && error.path().is_some_and(Path::is_symlink) => {
                    let link = error.path().filter(|link| is_manifest(link) && !excluded.has(link));
                    link.inspect(|link| {
                        found.passed_over.add("link", link.display(), "it leads nowhere")
                    });
                    continue;
                }
                Err(error) => return Err(unreadable(path, error)),
            };
            // A pipe from `<(command)` has no canonical path.
            let is_wanted_once =
                entry.file_type().is_dir() || entry.depth() == 0 || is_manifest(entry.path());
            let own = entry
                .path()
                .canonicalize()
                .ok()
                .filter(|_| is_wanted_once && !is_kustomization(entry.path()));
            if own.is_some_and(|own| !seen.insert(own)) {
                if entry.file_type().is_dir() {
                    entries.skip_current_dir();
                }
            } else if !entry.file_type().is_dir() {
                found.add_file(&entry)?;
            } else if entry.path().join(chart::FILE_NAME).is_file() {
                found.charts.push(canonical(entry.path())?);
                entries.skip_current_dir();
            }
        }
    }
    Ok(found)
}

impl Found {
    fn add_file(&mut self, entry: &DirEntry) -> Result<(), ManifestError> {
        let path = entry.path();
        if entry.depth() > 0 && !entry.file_type().is_file() {
            // Opening a FIFO would wait for ever.
        } else if is_kustomization(path) {
            self.kustomizations.push(canonical(&Path::new(".").join(path).with_file_name(""))?);
        } else if let Some(sort) = unfollowed::sort_of_file(path) {
            self.passed_over.add(sort, tidy(&path.to_string_lossy()), PIPE_IT);
        } else if entry.depth() == 0 {
            self.files.push(File { path: path.into(), contents: Contents::Manifests });
        } else if is_manifest(path) {
            self.files.push(File { path: path.into(), contents: Contents::Anything });
        }
        Ok(())
    }
}

pub fn is_manifest(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    ["yaml", "yml", "json"].iter().any(|it| extension.eq_ignore_ascii_case(it))
}

fn is_kustomization(path: &Path) -> bool {
    kustomization::FILE_NAMES.iter().any(|name| path.file_name().is_some_and(|own| own == *name))
}

fn canonical(path: &Path) -> Result<PathBuf, ManifestError> {
    path.canonicalize().map_err(file::unreadable(path))
}

fn unreadable(root: &Path, error: walkdir::Error) -> ManifestError {
    let name = error.path().unwrap_or(root).display().to_string();
    ManifestError::Read(name, error.into_io_error().unwrap_or(io::ErrorKind::Other.into()))
}
