//! Works out the new text of the files that routes edit. It writes nothing.

use std::{
    collections::{BTreeMap, HashSet},
    fs,
    path::{Path, PathBuf},
    rc::Rc,
    sync::Arc,
};

use super::route::EditRoute;
use crate::{
    finding::source_patch::ChangedFile,
    manifest::{
        fields::{
            files::{ParsedFile, ParsedFiles},
            path::{FieldChange, PathStep},
            setter::FileChange,
            splice,
            tree::Tree,
        },
        section::Section,
    },
};

const BYTE_ORDER_MARK: &str = "\u{feff}";

pub struct Rewriter<'a> {
    files: &'a ParsedFiles,
    /// The top of the repository.
    pub root: &'a Path,
}

impl<'a> Rewriter<'a> {
    pub fn new(files: &'a ParsedFiles, root: &'a Path) -> Self {
        Self { files, root }
    }

    /// Git patches no file through a link, so this is the path of the file itself.
    pub fn path_in_repository(&self, name: &str) -> Result<PathBuf, String> {
        let path = Path::new(name).canonicalize().unwrap_or_default();
        match path.strip_prefix(self.root) {
            Ok(inside) => Ok(inside.to_owned()),
            Err(_) => Err(format!("{name} is outside the repository")),
        }
    }

    fn parsed(&self, edit: &FileChange) -> Option<Rc<ParsedFile>> {
        if edit.is_template { self.files.template(&edit.file) } else { self.files.get(&edit.file) }
    }

    /// The error says why the edit cannot be made.
    pub fn check(&self, edit: &FileChange) -> Result<(), String> {
        let name = &edit.file;
        self.path_in_repository(name)?;
        let file = self.parsed(edit).ok_or_else(|| format!("{name} cannot be read again"))?;
        // SOPS signs the values that it leaves readable too.
        if file.is_encrypted() {
            return Err(format!("{name} is encrypted"));
        }
        mark_before(name, &file.tree.text.text).ok_or_else(|| format!("{name} is not in UTF-8"))?;
        splice::check(&file.tree, &edit.change).map_err(|cause| format!("in {name}, {cause}"))
    }

    /// An edit that several routes share is made once.
    pub fn rewrite<'r>(&self, routes: impl Iterator<Item = &'r EditRoute>) -> Vec<ChangedFile> {
        let mut seen = HashSet::new();
        let mut by_file: BTreeMap<PathBuf, Vec<&FileChange>> = BTreeMap::new();
        for edit in routes.flat_map(|route| &route.0) {
            // A file can have several names, through links.
            if let Ok(path) = self.path_in_repository(&edit.file)
                && seen.insert((path.clone(), &edit.change))
            {
                by_file.entry(path).or_default().push(edit);
            }
        }
        by_file.into_iter().filter_map(|(path, edits)| self.changed_file(path, &edits)).collect()
    }

    fn changed_file(&self, path: PathBuf, edits: &[&FileChange]) -> Option<ChangedFile> {
        let file = self.parsed(edits.first()?)?;
        let before = &file.tree.text.text;
        let after = with_changes(&file.tree, edits.iter().map(|edit| &edit.change).collect());
        let mark = mark_before(&file.name, before)?;
        let [before, after] = [before, &after].map(|text| format!("{mark}{text}"));
        (before != after).then_some(ChangedFile { path, before, after })
    }
}

/// What the file has before its text. `None` if it has that text in another encoding.
fn mark_before(name: &Arc<str>, text: &str) -> Option<&'static str> {
    let length = usize::try_from(fs::metadata(&**name).ok()?.len()).ok()?;
    ["", BYTE_ORDER_MARK].into_iter().find(|mark| mark.len() + text.len() == length)
}

/// The text is parsed again between two changes to one object, since the first may add the second's
/// parent. A change that no longer fits is left out, which its trial then shows.
fn with_changes(original: &Tree, mut pending: Vec<&FieldChange>) -> String {
    let mut reparsed = None;
    loop {
        let tree = reparsed.as_ref().unwrap_or(original);
        let mut objects = HashSet::new();
        let (now, later): (Vec<_>, Vec<_>) =
            pending.into_iter().partition(|change| objects.insert(object_of(&change.path)));
        pending = later;
        let text = splice::changed(tree, &now);
        if pending.is_empty() {
            return text;
        }
        match Tree::parse(Section::new(text.clone(), 1), original.is_template) {
            Some(tree) => reparsed = Some(tree),
            None => return text,
        }
    }
}

/// The start of an address: its document, or its item of a `List`.
fn object_of(address: &[PathStep]) -> &[PathStep] {
    let is_in_list = address.get(1) == Some(&PathStep::key("items"));
    &address[..address.len().min(if is_in_list { 3 } else { 1 })]
}
