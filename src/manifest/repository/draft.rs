//! A copy of the repository, in which edits are tried. The repository is never written to.

use std::{
    cell::RefCell,
    collections::HashSet,
    env, fs, io,
    os::unix::fs::{PermissionsExt, symlink},
    path::{Path, PathBuf},
};

use tempfile::{Builder, TempDir};
use walkdir::{DirEntry, WalkDir};

use super::{
    boundary::{self, Boundary},
    checkout::Checkout,
    extent,
    install::Install,
    recipe::RenderOptions,
};
use crate::manifest::{error::ManifestError, file};

const MOST_FILES: usize = 200_000;
const MOST_BYTES: u64 = 1 << 30;
/// A larger file is no part of a chart or a kustomization.
const LARGEST_UNUSED_FILE: u64 = 16 << 20;

/// Each file has its whole path below the draft's folder, so relative paths lead where they did.
pub struct Draft {
    folder: PathBuf,
    /// The originals of the files that are edited.
    edited: RefCell<Vec<PathBuf>>,
    _removed_on_drop: TempDir,
}

/// The top of the repository of the first path.
pub fn root_of(paths: &[PathBuf]) -> PathBuf {
    let folder = paths.first().and_then(|path| extent::folder_of(path));
    boundary::root_around(&folder.unwrap_or_default())
}

impl Draft {
    /// `installs` are those that were built from `paths`.
    pub fn of(paths: &[PathBuf], installs: &[Install]) -> Result<Self, ManifestError> {
        // The repository may hold secrets that only its owner can read.
        let temporary = Builder::new().permissions(fs::Permissions::from_mode(0o700)).tempdir();
        let temporary = temporary.map_err(file::unreadable(&env::temp_dir()))?;
        let folder = temporary.path().canonicalize().map_err(file::unreadable(temporary.path()))?;
        let draft = Self { folder, edited: RefCell::default(), _removed_on_drop: temporary };

        let boundary = extent::boundary_of(paths)?;
        let named = Vec::from_iter(paths.iter().filter_map(|path| path.canonicalize().ok()));
        let used = installs.iter().flat_map(|install| &install.ingredients).chain(&named);
        let mut copier = Copier {
            draft: &draft,
            boundary: &boundary,
            needed: used.clone().flat_map(|path| path.ancestors()).collect(),
            files: 0,
            bytes: 0,
        };
        // Only a kustomization, a chart or a deployer can lead to a file that was not named.
        if installs.iter().all(|install| install.recipe.is_none()) {
            used.into_iter().try_for_each(|path| copier.copy_all(path))?;
        } else {
            boundary.roots().try_for_each(|root| copier.copy_all(root))?;
        }
        for path in paths {
            draft.mark_root(path).map_err(file::unreadable(&draft.folder))?;
        }
        Ok(draft)
    }

    /// The copy must end where the repository does, and go by the same addresses.
    fn mark_root(&self, path: &Path) -> io::Result<()> {
        let Some(folder) = extent::folder_of(path) else { return Ok(()) };
        let root = boundary::root_around(&folder);
        if boundary::git_root(&folder).is_none() && root == folder {
            return Ok(());
        }
        let git = self.copy_of(&root).join(".git");
        fs::create_dir_all(&git)?;
        // The real file can hold a token.
        let remotes = Checkout::remote_names(&root).into_iter();
        fs::write(
            git.join("config"),
            String::from_iter(remotes.map(|name| format!("url = {name}\n"))),
        )
    }

    pub fn copy_of(&self, original: &Path) -> PathBuf {
        self.folder.join(original.strip_prefix("/").unwrap_or(original))
    }

    /// Afterwards just these files differ from the repository's. Their paths are canonical.
    pub fn edit<'e>(
        &self,
        edits: impl Iterator<Item = (PathBuf, &'e str)>,
    ) -> Result<(), ManifestError> {
        for original in self.edited.take() {
            file::copy(&original, &self.copy_of(&original))?;
        }
        for (original, text) in edits {
            fs::write(self.copy_of(&original), text).map_err(file::unreadable(&original))?;
            self.edited.borrow_mut().push(original);
        }
        Ok(())
    }

    /// The options that mean for the copy what these mean for the repository.
    pub fn adapt(&self, options: &RenderOptions) -> RenderOptions {
        // A pattern may be a path from the working folder.
        let here = env::current_dir().and_then(fs::canonicalize).unwrap_or_default();
        let moved = options.exclude.iter().filter_map(|pattern| {
            Some(self.copy_of(&boundary::cleaned(&here.join(pattern))?).display().to_string())
        });
        let exclude = options.exclude.iter().cloned().chain(moved).collect();
        RenderOptions { exclude, ..options.clone() }
    }
}

struct Copier<'a> {
    draft: &'a Draft,
    boundary: &'a Boundary,
    /// What the installs are known to use, and the folders above it.
    needed: HashSet<&'a Path>,
    files: usize,
    bytes: u64,
}

impl Copier<'_> {
    fn copy_all(&mut self, top: &Path) -> Result<(), ManifestError> {
        let mut entries = WalkDir::new(top).into_iter();
        while let Some(entry) = entries.next() {
            // What cannot be read was in no build either.
            let Ok(entry) = entry else { continue };
            if self.is_worth_copying(&entry) {
                self.copy(&entry).map_err(file::unreadable(entry.path()))?;
            } else if entry.file_type().is_dir() {
                entries.skip_current_dir();
            }
        }
        Ok(())
    }

    fn is_worth_copying(&self, entry: &DirEntry) -> bool {
        let path = entry.path();
        if self.needed.contains(path) {
            true
        } else if entry.file_type().is_dir() {
            let is_cache = path.join("CACHEDIR.TAG").exists() || path.ends_with("node_modules");
            file::is_visible(entry) && !is_cache && path != self.draft.folder
        } else {
            let is_small = entry.metadata().is_ok_and(|file| file.len() <= LARGEST_UNUSED_FILE);
            is_small && !path.ends_with(".git")
        }
    }

    fn copy(&mut self, entry: &DirEntry) -> io::Result<()> {
        let copy = self.draft.copy_of(entry.path());
        if copy.symlink_metadata().is_ok() {
            return Ok(());
        }
        fs::create_dir_all(copy.parent().unwrap_or(&copy))?;
        if entry.file_type().is_dir() {
            fs::create_dir(&copy)?;
        } else if entry.file_type().is_symlink() {
            // A link that leaves the repository must leave the copy too, and be refused alike.
            match entry.path().canonicalize() {
                Ok(target) if self.boundary.contains(&target) => {
                    symlink(self.draft.copy_of(&target), &copy)?;
                }
                Ok(target) => symlink(target, &copy)?,
                Err(_) => {}
            }
        } else if entry.file_type().is_file()
            && let Ok(mut original) = fs::File::open(entry.path())
        {
            self.files += 1;
            self.bytes += io::copy(&mut original, &mut fs::File::create(&copy)?)?;
        }
        if self.files > MOST_FILES || self.bytes > MOST_BYTES {
            let limits = format!("{MOST_FILES} files or {} GiB", MOST_BYTES >> 30);
            return Err(io::Error::other(format!("the repository is over the limit of {limits}")));
        }
        Ok(())
    }
}
