//! Where the repository ends.
//!
//! `check` runs on pull requests from anyone, and its report quotes what it reads. So whatever a
//! file of the repository names, or a link in it leads to, must be in the repository too.

use std::{
    env, fs,
    path::{Component, Path, PathBuf},
};

use walkdir::WalkDir;

use crate::manifest::{error::ManifestError, file, place::shown};

/// Git's own folder is no part of the repository: a CI job keeps its token in `.git/config`.
const GIT_FOLDER: &str = ".git";

/// The folders below which `check` may read. All are canonical.
#[derive(Clone, Default)]
pub struct Boundary {
    roots: Vec<PathBuf>,
}

/// What a program that follows links would find in a folder.
pub struct FolderContents {
    folder: PathBuf,
    /// Relative to the folder.
    files: Vec<PathBuf>,
    /// Whether hidden entries, such as `.git` or `.venv`, were left out for being outside.
    pub is_partial: bool,
}

/// The top of the Git checkout that this canonical path is in.
pub fn git_root(path: &Path) -> Option<&Path> {
    path.ancestors().find(|folder| folder.join(GIT_FOLDER).exists())
}

/// The top of the repository around a canonical folder: that of its Git checkout, or else the
/// working folder if that holds it, or else the folder itself.
pub fn root_around(folder: &Path) -> PathBuf {
    if let Some(root) = git_root(folder) {
        return root.to_owned();
    }
    let home = env::home_dir().and_then(|home| home.canonicalize().ok());
    let could_be_a_repository =
        |working: &PathBuf| working.parent().is_some() && Some(working) != home.as_ref();
    match env::current_dir().and_then(fs::canonicalize) {
        Ok(working) if folder.starts_with(&working) && could_be_a_repository(&working) => working,
        _ => folder.to_owned(),
    }
}

/// Takes out each `..` with the part before it, as Go's `filepath.Join` does, and so kustomize and
/// Helm. The system would first follow that part. `None` if the path climbs above `/`.
pub fn cleaned(absolute: &Path) -> Option<PathBuf> {
    let mut clean = PathBuf::new();
    for component in absolute.components() {
        if component != Component::ParentDir {
            clean.push(component);
        } else if !clean.pop() {
            return None;
        }
    }
    Some(clean)
}

/// A pull request can turn the very folder that a pipeline names into a link.
pub fn refuse_links_out_of_git(named: &Path) -> Result<(), ManifestError> {
    let mut path = PathBuf::from(".");
    for component in named.components() {
        let folder = path.canonicalize().unwrap_or_default();
        path.push(component);
        if path.is_symlink()
            && let Some(root) = git_root(&folder)
            && Boundary::around(root).is_left_by(&path)
        {
            return Err(ManifestError::LinkOutside(shown(&folder.join(component)).to_string()));
        }
    }
    Ok(())
}

impl Boundary {
    pub fn around(root: &Path) -> Self {
        Self { roots: vec![root.to_owned()] }
    }

    pub fn add(&mut self, root: PathBuf) {
        if !self.contains(&root) {
            self.roots.push(root);
        }
    }

    pub fn roots(&self) -> impl Iterator<Item = &PathBuf> {
        self.roots.iter()
    }

    /// For a path with no links in it.
    pub fn contains(&self, path: &Path) -> bool {
        let is_in_git_folder =
            |below: &Path| below.iter().any(|part| part.eq_ignore_ascii_case(GIT_FOLDER));
        let mut below_roots = self.roots.iter().filter_map(|root| path.strip_prefix(root).ok());
        below_roots.any(|below| !is_in_git_folder(below))
    }

    /// Whether `path` exists, and is outside once its links are followed.
    pub fn is_left_by(&self, path: &Path) -> bool {
        path.canonicalize().is_ok_and(|target| !self.contains(&target))
    }

    /// Fails if a link in `folder` leads outside, unless it is hidden, and so no part of a chart.
    pub fn contents_of(&self, folder: &Path) -> Result<FolderContents, ManifestError> {
        let mut contents =
            FolderContents { folder: folder.to_owned(), files: Vec::new(), is_partial: false };
        let mut entries = WalkDir::new(folder).follow_links(true).into_iter();
        while let Some(entry) = entries.next() {
            // Nothing can be read through a dangling link, and nothing new through a loop.
            let Ok(entry) = entry else { continue };
            let relative = entry.path().strip_prefix(folder).unwrap_or(entry.path());
            if self.is_left_by(entry.path()) {
                if !relative.iter().any(|part| part.as_encoded_bytes().starts_with(b".")) {
                    return Err(ManifestError::LinkOutside(shown(entry.path()).to_string()));
                }
                contents.is_partial = true;
                if entry.file_type().is_dir() {
                    entries.skip_current_dir();
                }
            } else if entry.file_type().is_file() {
                contents.files.push(relative.to_owned());
            }
        }
        Ok(contents)
    }
}

impl FolderContents {
    /// The copy has no links, so nothing that is written to it can reach the repository.
    pub fn copy_to(&self, target: &Path) -> Result<(), ManifestError> {
        self.files
            .iter()
            .try_for_each(|name| file::copy(&self.folder.join(name), &target.join(name)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_is_cleaned_without_looking_at_the_disk() {
        assert_eq!(cleaned(Path::new("/a/gone/.././../b")), Some("/b".into()));
        assert_eq!(cleaned(Path::new("/a/../../b")), None);
    }

    #[test]
    fn gits_own_folder_and_a_neighbour_of_a_longer_name_are_outside() {
        let boundary = Boundary::around(Path::new("/shop"));
        assert!(boundary.contains(Path::new("/shop/.github/values.yaml")));
        for path in ["/shop/.git/config", "/shop/vendored/.GIT", "/shop-secrets/a", "/"] {
            assert!(!boundary.contains(Path::new(path)), "{path}");
        }
    }
}
