//! Which of the files behind an object has the last word on one of its fields.

use std::{rc::Rc, sync::Arc};

use super::{
    files::{ParsedFile, ParsedFiles},
    path::{FieldAction, FieldChange, PathStep, segments},
    tree::{Cursor, NodeShape},
};
use crate::{
    finding::Source,
    k8s::identity::ObjectRef,
    manifest::place::{Alteration, AlterationForm, Place, source},
};

/// An object as it is written, one of its patches, or a file of values.
#[derive(Clone)]
pub struct WrittenDocument {
    pub file: Rc<ParsedFile>,
    address: Vec<PathStep>,
}

/// Where a field is written, or would be.
pub struct WrittenField {
    document: WrittenDocument,
    /// From the top of the document.
    path: Vec<PathStep>,
}

/// A change to one file. Its path is an address in that file's tree.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct FileChange {
    pub file: Arc<str>,
    pub is_template: bool,
    pub change: FieldChange,
}

impl WrittenDocument {
    fn at(file: &Rc<ParsedFile>, cursor: &Cursor<'_>) -> Self {
        Self { file: file.clone(), address: cursor.address.clone() }
    }

    /// Of a file that has only one.
    pub fn first_in(file: &Rc<ParsedFile>) -> Option<Self> {
        Some(Self::at(file, &file.tree.root().own(&PathStep::at(0))?))
    }

    /// The object that is written at `line`, perhaps as an item of a list.
    pub fn of_object(file: &Rc<ParsedFile>, line: usize, id: &ObjectRef) -> Option<Self> {
        Some(Self::at(file, &file.find_object(line, id)?))
    }

    /// `None` for a change that is no document, such as an entry of `replicas`.
    pub fn of_patch(files: &ParsedFiles, patch: &Alteration) -> Option<Self> {
        let Source { file, line, .. } = &patch.place.object;
        let file = files.get(file)?;
        let document = file.tree.root().items_from(*line).next()?;
        let found = match &patch.form {
            AlterationForm::PatchFile => document,
            AlterationForm::InlinePatch(text) => {
                document.find(&|value| value.line() >= *line && value.text() == Some(text))?
            }
            AlterationForm::Replicas | AlterationForm::Image(_) => return None,
        };
        Some(Self::at(&file, &found))
    }

    fn top(&self) -> Option<Cursor<'_>> {
        self.file.tree.at(&self.address)
    }

    pub fn name(&self) -> Option<&str> {
        self.top()?.field("metadata")?.text_of("name")
    }

    pub fn field(&self, path: &[PathStep]) -> WrittenField {
        WrittenField { document: self.clone(), path: path.to_vec() }
    }

    /// The field, if this document sets it.
    pub fn setting(&self, path: &[PathStep]) -> Option<WrittenField> {
        let top = self.top()?;
        if !matches!(top.shape(), NodeShape::Sequence { .. }) {
            return top.descend(path).1.is_empty().then(|| self.field(path));
        }
        // It is a JSON patch.
        top.children().iter().rev().find_map(|operation| {
            let within_value = [&[PathStep::key("value")], steps_past(operation, path)?].concat();
            Some(Self::at(&self.file, operation).field(&within_value))
        })
    }

    /// Whether the field could be added here: a key can be, but not an item that holds it.
    pub fn has_room_for(&self, path: &[PathStep]) -> bool {
        self.top().is_some_and(|top| {
            matches!(top.shape(), NodeShape::Mapping { .. })
                && top.descend(path).1.iter().all(|step| step.as_key().is_some())
        })
    }
}

/// If this operation of a JSON patch writes the field or a parent of it, the way on from there.
fn steps_past<'p>(operation: &Cursor<'_>, path: &'p [PathStep]) -> Option<&'p [PathStep]> {
    if !matches!(operation.text_of("op")?, "add" | "replace") {
        return None;
    }
    let added_name = operation.field("value")?.text_of("name");
    let mut rest = path;
    for segment in segments(operation.text_of("path")?) {
        let (step, later) = rest.split_first()?;
        let is_appended = match step {
            PathStep::Item { name: Some(name), .. } => segment == "-" && added_name == Some(name),
            _ => false,
        };
        if segment != step.segment() && !is_appended {
            return None;
        }
        rest = later;
    }
    Some(rest)
}

impl WrittenField {
    pub fn document(&self) -> &WrittenDocument {
        &self.document
    }

    /// Its line, or that of its nearest parent that is written. `None` if there is no such parent.
    pub fn source(&self) -> Option<Source> {
        let (deepest, missing) = self.document.top()?.descend(&self.path);
        let ParsedFile { name, tree, .. } = &*self.document.file;
        (missing.len() < self.path.len()).then(|| source(name, &tree.text, deepest.line()))
    }

    /// As the file has it.
    pub fn written(&self) -> Option<&str> {
        let (deepest, missing) = self.document.top()?.descend(&self.path);
        missing.is_empty().then(|| deepest.resolved().written())
    }

    pub fn change(&self, action: &FieldAction) -> Option<FileChange> {
        // A new value replaces an alias, or overrides a merged key, and leaves the anchor alone.
        let kept_back = if matches!(action, FieldAction::Append(_)) { 0 } else { 1 };
        let (followed, last) = self.path.split_at(self.path.len().checked_sub(kept_back)?);
        let (deepest, missing) = self.document.top()?.descend(followed);
        let path = [&deepest.resolved().address[..], missing, last].concat();
        let ParsedFile { name, tree, .. } = &*self.document.file;
        let change = FieldChange { path, action: action.clone() };
        Some(FileChange { file: name.clone(), is_template: tree.is_template, change })
    }
}

/// The first line from `place` on that has a value which ends in `text`.
pub fn line_with(files: &ParsedFiles, place: &Place, text: &str) -> Option<Source> {
    let Source { file, line, .. } = &place.object;
    let file = files.get(file)?;
    let document = file.tree.root().items_from(*line).next()?;
    let found = document.find(&|value| {
        value.line() >= *line && value.text().is_some_and(|written| written.ends_with(text))
    })?;
    Some(source(&file.name, &file.tree.text, found.line()))
}
