//! Reads manifests from files, folders and standard input, one document at a time.

mod documents;
mod error;
#[cfg(test)]
mod tests;
mod yaml;

use std::{
    collections::HashMap,
    fs::File,
    io::{self, Read},
    path::Path,
    sync::Arc,
};

use serde::Deserialize;
use serde_json::value::RawValue;
use walkdir::WalkDir;

pub use self::{documents::decoded, error::ManifestError, yaml::cause_of};
use self::{
    documents::{Document, Documents},
    error::Problem,
};
use crate::{
    model::{
        finding::{Report, Source},
        identity::{Kind, ObjectRef, group_of},
        object::Object,
        view::View,
    },
    stack::with_deep_stack,
    verdict::Judge,
};

const MAX_LIST_NESTING: usize = 8;

pub struct Manifests {
    namespace: String,
    objects: Vec<Object>,
    /// Where each object, and each webhook within one, was read.
    sources: HashMap<(ObjectRef, Option<String>), Source>,
    /// Kubernetes objects of any kind, kept or not.
    pub seen: usize,
    pub saw_list: bool,
}

#[derive(Clone, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Header<'a> {
    api_version: Option<String>,
    kind: Option<String>,
    #[serde(borrow)]
    metadata: Option<&'a RawValue>,
    #[serde(borrow)]
    items: Option<Vec<&'a RawValue>>,
}

/// One object, or list, within a document.
struct Entry<'a> {
    json: &'a str,
    line: usize,
    /// The items of a YAML list, which are no longer in `json`.
    items: Vec<Entry<'a>>,
}

#[derive(Clone, Copy)]
struct Place<'a> {
    file: &'a Arc<str>,
    document: &'a Document,
    /// A file that was only found in a folder may well be some other YAML or JSON.
    is_named: bool,
    nesting: usize,
}

impl Manifests {
    /// `namespace` is given to namespaced objects that name none.
    pub fn new(namespace: &str) -> Self {
        Self {
            namespace: namespace.into(),
            objects: Vec::new(),
            sources: HashMap::new(),
            seen: 0,
            saw_list: false,
        }
    }

    /// Reads a file, every `.yaml`, `.yml` and `.json` file under a folder, or `-`.
    pub fn read_path(&mut self, path: &Path) -> Result<(), ManifestError> {
        if path == Path::new("-") {
            return self.read("<stdin>", io::stdin());
        }
        let is_visible = |entry: &walkdir::DirEntry| {
            entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".")
        };
        for entry in WalkDir::new(path)
            .follow_links(true)
            .sort_by_file_name()
            .into_iter()
            .filter_entry(is_visible)
        {
            let entry = entry.map_err(|error| {
                let file = error.path().unwrap_or(path).display().to_string();
                let cause = error
                    .into_io_error()
                    .unwrap_or_else(|| io::Error::other("a symbolic link loops"));
                ManifestError::Read(file, cause)
            })?;
            let is_named = entry.depth() == 0;
            let extension = entry.path().extension().unwrap_or_default();
            let is_manifest =
                ["yaml", "yml", "json"].iter().any(|known| extension.eq_ignore_ascii_case(known));
            if !entry.file_type().is_dir() && (is_named || is_manifest) {
                let name = entry.path().display().to_string();
                let file = File::open(entry.path())
                    .map_err(|error| ManifestError::Read(name.clone(), error))?;
                self.read_stream(&name, file, is_named)?;
            }
        }
        Ok(())
    }

    pub fn read(&mut self, name: &str, input: impl Read + Send) -> Result<(), ManifestError> {
        self.read_stream(name, input, true)
    }

    fn read_stream(
        &mut self,
        name: &str,
        input: impl Read + Send,
        is_named: bool,
    ) -> Result<(), ManifestError> {
        let file: Arc<str> = name.into();
        let read_all = || {
            let mut documents = Documents::new(input);
            while let Some(document) = documents.next()? {
                self.add_document(Place {
                    file: &file,
                    document: &document,
                    is_named,
                    nesting: 0,
                })?;
            }
            Ok(())
        };
        let outcome: Result<(), Problem> =
            with_deep_stack(read_all).map_err(|error| ManifestError::Read(name.into(), error))?;
        outcome.map_err(|problem| ManifestError::Invalid(name.into(), problem))
    }

    fn add_document(&mut self, place: Place<'_>) -> Result<(), Problem> {
        let document = place.document;
        if let Some(values) = document.json_values() {
            return values
                .into_iter()
                .try_for_each(|json| self.add(place, document.entry(json, 0), &Header::default()));
        }
        for node in yaml::parse(document)? {
            let items = node.items.iter().map(|(line, json)| Entry {
                json,
                line: *line,
                items: Vec::new(),
            });
            let entry = Entry { json: &node.json, line: node.line, items: items.collect() };
            self.add(place, entry, &Header::default())?;
        }
        Ok(())
    }

    /// Items of a typed list, such as a `ServiceList`, take their kind from `list`.
    fn add(
        &mut self,
        place: Place<'_>,
        entry: Entry<'_>,
        list: &Header<'_>,
    ) -> Result<(), Problem> {
        let problem = |cause: String| place.document.problem(entry.line, cause);
        let header = serde_json::from_str::<Header<'_>>(entry.json)
            .ok()
            .filter(|_| entry.json.starts_with('{'));
        let Some(header) = header else {
            let is_foreign =
                entry.json == "null" || (!place.is_named && !entry.json.contains("\"apiVersion\""));
            return if is_foreign {
                Ok(())
            } else {
                Err(problem("this is not a Kubernetes object".into()))
            };
        };
        let inherited = list
            .kind
            .as_deref()
            .and_then(|kind| kind.strip_suffix("List"))
            .filter(|kind| !kind.is_empty());
        let api_version =
            header.api_version.as_deref().or(inherited.and(list.api_version.as_deref()));
        let kind = header.kind.as_deref().or(inherited);

        if let Some(items) = header.items.as_ref().filter(|_| kind.is_some()) {
            if place.nesting >= MAX_LIST_NESTING {
                return Err(problem(format!("lists are nested more than {MAX_LIST_NESTING} deep")));
            }
            self.saw_list = true;
            let json_items = items.iter().map(|item| place.document.entry(item.get(), entry.line));
            let place = Place { nesting: place.nesting + 1, ..place };
            return json_items
                .chain(entry.items)
                .try_for_each(|item| self.add(place, item, &header));
        }
        let (api_version, kind) = match (api_version, kind) {
            (Some(api_version), Some(kind)) => (api_version, kind),
            (Some(_), None) if header.metadata.is_some() => {
                return Err(problem("the object has no kind".into()));
            }
            (None, Some(_)) if header.metadata.is_some() => {
                return Err(problem("the object has no apiVersion".into()));
            }
            _ => return Ok(()),
        };
        self.seen += 1;
        let group = group_of(api_version);
        if let Some(meant) = Kind::misspelt(group, kind) {
            return Err(problem(format!("there is no kind {kind}; write {}", meant.name())));
        }
        let Some(kind) = Kind::kept(group, kind) else { return Ok(()) };
        let object = Object::from_manifest(kind, entry.json, &self.namespace)
            .map_err(|error| problem(format!("invalid {}: {error}", kind.name())))?;
        if object.id.name.contains("{{") || object.id.namespace().contains("{{") {
            return Err(Problem::template(entry.line));
        }
        self.keep(place, entry.line, object);
        Ok(())
    }

    fn keep(&mut self, place: Place<'_>, line: usize, object: Object) {
        let source =
            |line| Source { file: place.file.clone(), line, snippet: place.document.snippet(line) };
        let mut from = line;
        for webhook in object.webhooks() {
            let Some(found) = place.document.find_name(&webhook.name, from) else { break };
            self.sources.insert((object.id.clone(), Some(webhook.name.clone())), source(found));
            from = found;
        }
        self.sources.insert((object.id.clone(), None), source(line));
        self.objects.push(object);
    }

    pub fn into_view(self) -> View {
        let mut view = View::default();
        for object in self.objects {
            view.apply(object);
        }
        view
    }

    /// Judges these manifests as one install, and points each finding at its place in them.
    pub fn check(&self, judge: &Judge<'_>, existing: &View) -> Report {
        let mut report = judge.check(existing, self.objects.clone());
        for finding in report.findings.iter_mut().chain(&mut report.exempted) {
            let own = [finding.part.clone(), None].map(|part| (finding.object.clone(), part));
            let mut places =
                own.into_iter().chain(finding.related.iter().map(|id| (id.clone(), None)));
            finding.source = places.find_map(|place| self.sources.get(&place)).cloned();
        }
        report.sort();
        report
    }
}
