//! One object of an install, and the documents that it is made from.

use std::rc::Rc;

use internment::ArcIntern;
use serde_json::Value;

use super::{
    chart::{TemplateQuery, Templates},
    fields::{
        files::{ParsedFile, ParsedFiles},
        setter::WrittenDocument,
    },
    place::{Alteration, Origin},
    section::Section,
};
use crate::{finding::Source, k8s::object::Object};

/// What upgate asks kustomize to add, and no deployer would.
const ORIGIN_ANNOTATION: &str = "config.kubernetes.io/origin";

pub struct KeptObject {
    pub object: Object,
    pub origin: Origin,
    /// The object without kustomize's patches, if it has any.
    pub unpatched: Option<Box<Object>>,
    /// Its JSON, unless that can be read from its file again. Installs often share theirs.
    pub built: Option<ArcIntern<Box<str>>>,
    /// Of its JSON.
    pub hash: u64,
}

/// What has been read in order to find fields.
#[derive(Default)]
pub struct SourceFiles {
    pub parsed: ParsedFiles,
    templates: Templates,
}

impl KeptObject {
    pub fn without_patches(&self) -> &Object {
        self.unpatched.as_deref().unwrap_or(&self.object)
    }

    /// Its kind, namespace and name, which it keeps in another version of its API.
    pub fn identity(&self) -> (&str, &str, &str) {
        let id = &self.object.id;
        (id.kind.name(), id.namespace(), &id.name)
    }

    /// As it would be applied.
    pub fn json(&self, files: &SourceFiles) -> Option<Value> {
        let Some(built) = &self.built else { return self.section(files)?.object_json(self.hash) };
        let mut json: Value = serde_json::from_str(built).ok()?;
        if let Some(field) = json.pointer_mut("/metadata/annotations")
            && let Value::Object(annotations) = field
        {
            annotations.remove(ORIGIN_ANNOTATION);
            if annotations.is_empty() {
                *field = Value::Null;
            }
        }
        Some(json)
    }

    fn section(&self, files: &SourceFiles) -> Option<Rc<ParsedFile>> {
        let Source { file: name, line, .. } = &self.origin.written.object;
        match &self.origin.piped {
            Some(piped) => {
                ParsedFile::new(name, Section::new(piped.text.to_string(), piped.first_line), false)
            }
            None => files.parsed.section(name, *line),
        }
    }

    /// The start of the object or of one of its webhooks: in its template, if that can be found.
    pub fn written_at(&self, files: &SourceFiles, webhook: Option<&str>) -> Source {
        let in_template = self.in_template(files, webhook);
        in_template.unwrap_or_else(|| self.origin.written.of_webhook(webhook).clone())
    }

    fn in_template(&self, files: &SourceFiles, webhook: Option<&str>) -> Option<Source> {
        let id = &self.object.id;
        let wanted = TemplateQuery { kind: id.kind.name(), name: &id.name, webhook };
        files.templates.locate(self.origin.template.as_ref()?, &wanted)
    }

    /// The object as it is written in its file or template, before any patch.
    pub fn document(&self, files: &SourceFiles) -> Option<WrittenDocument> {
        self.document_in(files, || self.section(files))
    }

    /// The same with its whole file parsed, which an edit needs.
    pub fn document_to_edit(&self, files: &SourceFiles) -> Option<WrittenDocument> {
        self.document_in(files, || files.parsed.get(&self.origin.written.object.file))
    }

    fn document_in(
        &self,
        files: &SourceFiles,
        own_file: impl FnOnce() -> Option<Rc<ParsedFile>>,
    ) -> Option<WrittenDocument> {
        let (file, line) = match self.in_template(files, None) {
            Some(source) => (files.parsed.template(&source.file)?, source.line),
            None => (own_file()?, self.origin.written.object.line),
        };
        WrittenDocument::of_object(&file, line, &self.object.id)
    }

    /// What kustomize did to it, the last first.
    pub fn alterations(&self) -> impl Iterator<Item = &Alteration> {
        self.origin.patched.iter().flat_map(|patched| &patched.by)
    }

    /// The last applied first.
    pub fn patches(&self, files: &SourceFiles) -> Vec<WrittenDocument> {
        let document = |patch| WrittenDocument::of_patch(&files.parsed, patch);
        self.alterations().filter_map(document).collect()
    }
}
