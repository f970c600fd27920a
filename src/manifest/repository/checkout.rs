//! The repository that a deployer may mean, with the folders and objects that it can refer to.

use std::{
    fs,
    path::{Path, PathBuf},
};

use walkdir::{DirEntry, WalkDir};

use super::{
    boundary::{self, Boundary},
    deployer::{Deployer, DeployerKind, NamedObject},
    extent,
    object_index::ObjectIndex,
    pattern::{self, FilePattern, Star},
    spec::{ELSEWHERE, NO_SUCH_PATH, Reason},
};
use crate::manifest::{
    file,
    place::{Place, shown},
    reader::{self, Contents, Manifest},
};

/// A scan holds a whole file in memory. A larger one is a dump, and is only streamed.
const MAX_SCANNED_BYTES: u64 = 8 << 20;
const DEPLOYER_MARKS: [&str; 2] = [".fluxcd.io/", "argoproj.io/v1alpha1"];

#[derive(Default)]
pub struct Checkout {
    /// `None` for standard input.
    root: Option<PathBuf>,
    boundary: Boundary,
    /// The last parts of its remotes' addresses, and its folder's name.
    names: Vec<String>,
    has_remote: bool,
    objects: ObjectIndex,
}

/// What the files hold, as they are written.
#[derive(Default)]
pub struct Scanned {
    pub deployers: Vec<Deployer>,
    /// The files that look as if they held Kubernetes objects.
    pub object_files: Vec<PathBuf>,
}

/// Whether an address means this repository.
#[derive(Clone, Copy, PartialEq)]
pub enum Sameness {
    Same,
    /// The address is not known, or this is a copy that may have lost its name.
    Possible,
    Other,
}

/// `shop`, for `git@example.com:team/Shop.git`.
fn repository_name(address: &str) -> String {
    let address = address.trim().trim_end_matches('/').trim_end_matches(".git");
    address.rsplit(['/', ':']).next().unwrap_or_default().to_lowercase()
}

impl Checkout {
    pub fn around(path: &Path) -> Self {
        let Some(folder) = extent::folder_of(path) else { return Self::default() };
        let root = boundary::root_around(&folder);
        let remotes = Self::remote_names(&root);
        Self {
            boundary: Boundary::around(&root),
            has_remote: !remotes.is_empty(),
            names: remotes.into_iter().chain(root.to_str().map(repository_name)).collect(),
            root: Some(root),
            objects: ObjectIndex::default(),
        }
    }

    pub fn remote_names(root: &Path) -> Vec<String> {
        let git_config = fs::read_to_string(root.join(".git/config")).unwrap_or_default();
        let addresses = git_config.lines().filter_map(|line| line.trim().strip_prefix("url ="));
        addresses.map(repository_name).collect()
    }

    pub fn root(&self) -> Option<&Path> {
        self.root.as_deref()
    }

    pub fn objects(&self) -> &ObjectIndex {
        &self.objects
    }

    /// Also keeps the objects that deployers can refer to.
    pub fn scan(&mut self, files: &[PathBuf]) -> Scanned {
        let mut scanned = Scanned::default();
        let mut data_files = Vec::new();
        for path in files {
            if !path.metadata().is_ok_and(|metadata| metadata.len() <= MAX_SCANNED_BYTES) {
                scanned.object_files.push(path.clone());
                continue;
            }
            let text = text_of(path);
            if !text.contains("apiVersion") || !text.contains("kind") {
                continue;
            }
            scanned.object_files.push(path.clone());
            if DEPLOYER_MARKS.iter().any(|mark| text.contains(mark)) {
                scanned.deployers.extend(self.read_objects(path, &text));
            } else if text.contains("ConfigMap") || text.contains("Secret") {
                data_files.push(path);
            }
        }
        // An Application refers to none of these, and a repository can have many.
        if scanned.deployers.iter().any(|deployer| deployer.kind != DeployerKind::Application) {
            for path in data_files {
                self.read_objects(path, &text_of(path));
            }
        }
        scanned
    }

    fn read_objects(&mut self, path: &Path, text: &str) -> Vec<Deployer> {
        let name = shown(path);
        let mut deployers = Vec::new();
        let keep = |manifest: Manifest<'_>| {
            deployers.extend(Deployer::of(&manifest, &Place::of(&name, &manifest)));
            if let Some(object) = NamedObject::referable(&manifest) {
                self.objects.add_in_file(path.to_owned(), object);
            }
            Ok(())
        };
        // Whatever cannot be read is reported with its install.
        reader::read(text.as_bytes(), Contents::Anything, keep).ok();
        deployers
    }

    /// The file or folder `path` of `folder`, unless that leaves the repository. A path that begins
    /// with `/` starts at the top of the repository.
    pub fn resolve(&self, folder: &Path, path: &str) -> Option<PathBuf> {
        let base = if path.starts_with('/') { self.root()? } else { folder };
        let resolved = base.join(path.trim_start_matches('/')).canonicalize().ok()?;
        self.boundary.contains(&resolved).then_some(resolved)
    }

    pub fn resolve_from_root(&self, path: &str) -> Option<PathBuf> {
        self.resolve(self.root()?, path)
    }

    /// A path of the repository, from its top.
    pub fn relative<'a>(&self, path: &'a Path) -> &'a Path {
        self.root().and_then(|root| path.strip_prefix(root).ok()).unwrap_or(path)
    }

    pub fn sameness(&self, address: &str) -> Sameness {
        if self.names.contains(&repository_name(address)) {
            Sameness::Same
        } else if self.has_remote && !address.is_empty() {
            Sameness::Other
        } else {
            Sameness::Possible
        }
    }

    /// The folder `path` of a repository, if that is this one.
    pub fn folder(&self, repository: Sameness, path: &str) -> Result<PathBuf, Reason> {
        let folder = self.resolve_from_root(path).filter(|folder| folder.is_dir());
        match repository {
            Sameness::Same => folder.ok_or(NO_SUCH_PATH),
            // A path of two levels is taken to be no coincidence.
            Sameness::Possible => {
                folder.filter(|folder| self.relative(folder).iter().count() > 1).ok_or(ELSEWHERE)
            }
            Sameness::Other => Err(ELSEWHERE),
        }
    }

    /// The files and folders below `folder` that are in the repository. Each folder's files come
    /// first, by name.
    pub fn walk(&self, folder: &Path, depth: usize) -> impl Iterator<Item = PathBuf> + use<'_> {
        let files_first = |entry: &DirEntry| (entry.file_type().is_dir(), entry.path().to_owned());
        let walk = WalkDir::new(folder).min_depth(1).max_depth(depth).sort_by_key(files_first);
        let is_inside = |entry: &DirEntry| {
            self.boundary.contains(entry.path())
                && !(entry.path_is_symlink() && self.boundary.is_left_by(entry.path()))
        };
        walk.into_iter().filter_entry(is_inside).flatten().map(DirEntry::into_path)
    }

    /// The files and folders that a pattern matches. It begins at `folder`, as a path does.
    pub fn matching(&self, folder: &Path, pattern: &str, star: Star) -> Vec<PathBuf> {
        let (start, rest) = pattern::split_at_wildcard(pattern);
        let Some(start) = self.resolve(folder, start) else { return Vec::new() };
        let is_deep = rest.contains("**") || (star == Star::AnyText && pattern::has_wildcard(rest));
        let depth = if is_deep { usize::MAX } else { rest.split('/').count() };
        let rest = FilePattern::new(rest, star);
        let is_match =
            |path: &PathBuf| path.strip_prefix(&start).is_ok_and(|below| rest.matches(below));
        self.walk(&start, depth).filter(is_match).collect()
    }
}

fn text_of(path: &Path) -> String {
    file::text(path).map(|section| section.text).unwrap_or_default()
}
