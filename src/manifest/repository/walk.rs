//! Lists the manifests, kustomizations and charts under the paths that the user gave.

use std::{
    io,
    path::{Path, PathBuf},
};

use walkdir::{DirEntry, WalkDir};
use wildmatch::WildMatch;

use super::{chart, file, kustomization};
use crate::manifest::{error::ManifestError, reader::Contents, unfollowed};

pub const STDIN: &str = "-";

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
    /// Other tools' sources, each with its sort.
    pub unfollowed: Vec<(&'static str, String)>,
}

pub fn walk(paths: &[PathBuf], exclude: &[String]) -> Result<Found, ManifestError> {
    let tidy = |path: &str| path.trim_start_matches("./").trim_end_matches('/').to_owned();
    let exclude: Vec<_> = exclude.iter().map(|pattern| WildMatch::new(&tidy(pattern))).collect();
    let is_wanted = |entry: &DirEntry| {
        let names = [entry.path().as_os_str(), entry.file_name()];
        let is_excluded = |name: &str| exclude.iter().any(|pattern| pattern.matches(name));
        file::is_visible(entry) && !names.iter().any(|it| is_excluded(&tidy(&it.to_string_lossy())))
    };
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
            let entry = entry.map_err(|error| unreadable(path, error))?;
            if !entry.file_type().is_dir() {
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
        let (path, extension) = (entry.path(), entry.path().extension().unwrap_or_default());
        if kustomization::FILE_NAMES.iter().any(|name| entry.file_name() == *name) {
            self.kustomizations.push(canonical(&Path::new(".").join(path).with_file_name(""))?);
        } else if let Some(sort) = unfollowed::sort_of_file(path) {
            self.unfollowed.push((sort, path.display().to_string()));
        } else if entry.depth() == 0 {
            self.files.push(File { path: path.into(), contents: Contents::Manifests });
        } else if ["yaml", "yml", "json"].iter().any(|it| extension.eq_ignore_ascii_case(it)) {
            self.files.push(File { path: path.into(), contents: Contents::Anything });
        }
        Ok(())
    }
}

fn canonical(path: &Path) -> Result<PathBuf, ManifestError> {
    path.canonicalize().map_err(file::unreadable(path))
}

fn unreadable(root: &Path, error: walkdir::Error) -> ManifestError {
    let name = error.path().unwrap_or(root).display().to_string();
    let cause = error.into_io_error().unwrap_or_else(|| io::Error::other("a symbolic link loops"));
    ManifestError::Read(name, cause)
}
