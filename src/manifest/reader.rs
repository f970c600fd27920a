//! Finds the Kubernetes objects in a stream of YAML or JSON.

use std::{
    collections::BTreeMap,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    io::{BufReader, Read},
};

use serde_json::value::RawValue;

use super::{
    entry::{Entry, MAX_LIST_NESTING},
    error::Problem,
    json,
    section::{Section, Sections},
    template, yaml,
};
use crate::{input::decoded, stack::with_deep_stack};

/// How SOPS begins a value.
pub const ENCRYPTED: &str = "ENC[";

/// One object as it was written.
pub struct Manifest<'a> {
    pub api_version: &'a str,
    pub kind: &'a str,
    pub json: &'a str,
    pub line: usize,
    /// Each webhook's name and the line of it, if this is a webhook configuration.
    pub webhook_lines: &'a [(String, usize)],
    pub section: &'a Section,
    metadata: Option<&'a RawValue>,
}

impl<'a> Manifest<'a> {
    pub fn with_json(&self, json: &'a str) -> Self {
        Self { json, ..*self }
    }

    fn metadata(&self, key: &str) -> Option<&RawValue> {
        json::fields(self.metadata?).remove(key)
    }

    pub fn name(&self) -> Option<String> {
        serde_json::from_str(self.metadata("name")?.get()).ok()
    }

    pub fn namespace(&self) -> Option<String> {
        serde_json::from_str(self.metadata("namespace")?.get()).ok()
    }

    /// Whether it was exported from a cluster.
    pub fn is_live(&self) -> bool {
        self.metadata("uid").is_some()
    }

    /// Those whose values are text.
    pub fn annotations(&self) -> BTreeMap<String, String> {
        let all = self.metadata("annotations").map(json::fields).unwrap_or_default();
        let text =
            |(key, value): (_, &RawValue)| Some((key, serde_json::from_str(value.get()).ok()?));
        all.into_iter().filter_map(text).collect()
    }
}

/// What a stream is expected to hold.
#[derive(Clone, Copy, PartialEq)]
pub enum Contents {
    Manifests,
    /// A file that was only found in a folder may well be some other YAML or JSON.
    Anything,
}

#[derive(Default)]
pub struct Summary {
    /// An empty list is the dump of an empty cluster, where no input at all is a mistake.
    pub saw_list: bool,
}

/// Calls `visit` with each object in turn. An error that it returns is put at the object's line.
pub fn read(
    input: impl Read + Send,
    contents: Contents,
    visit: impl FnMut(Manifest<'_>) -> Result<(), String> + Send,
) -> Result<Summary, Problem> {
    let read_all = || {
        let mut reader = Reader { contents, visit, summary: Summary::default() };
        let mut sections = Sections::new(BufReader::with_capacity(64 << 10, decoded(input)));
        while let Some(section) = sections.next()? {
            reader.section(&section)?;
        }
        Ok(reader.summary)
    };
    with_deep_stack(read_all).map_err(|error| Problem::new(1, error))?
}

/// The same for a text with one section.
pub fn read_section(
    section: &Section,
    contents: Contents,
    visit: impl FnMut(Manifest<'_>) -> Result<(), String> + Send,
) -> Result<(), Problem> {
    let read_it = || Reader { contents, visit, summary: Summary::default() }.section(section);
    with_deep_stack(read_it).map_err(|error| Problem::new(section.first_line, error))?
}

/// Tells objects apart by their JSON.
pub fn hash_of(json: &str) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(json)
}

fn is_kind(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
}

struct Reader<Visit> {
    contents: Contents,
    visit: Visit,
    summary: Summary,
}

#[derive(Default)]
struct Header {
    api_version: Option<String>,
    kind: Option<String>,
}

impl Header {
    /// What the items of a typed list, such as a `ServiceList`, are unless they say otherwise.
    fn of_items(self) -> Self {
        match self.kind.as_deref().and_then(|kind| kind.strip_suffix("List")) {
            None | Some("") => Self::default(),
            Some(kind) => Self { kind: Some(kind.into()), api_version: self.api_version },
        }
    }
}

impl<Visit: FnMut(Manifest<'_>) -> Result<(), String>> Reader<Visit> {
    fn section(&mut self, section: &Section) -> Result<(), Problem> {
        let entries = match json::parse(section) {
            Some(entries) => entries,
            None => yaml::parse(section).map_err(|error| template::explain(section, error))?,
        };
        entries.into_iter().try_for_each(|entry| self.entry(section, entry, &Header::default(), 0))
    }

    fn entry(
        &mut self,
        section: &Section,
        entry: Entry<'_>,
        inherited: &Header,
        nesting: usize,
    ) -> Result<(), Problem> {
        let Entry { line, json, items, webhook_lines } = entry;
        let Ok(fields) = serde_json::from_str::<BTreeMap<String, &RawValue>>(&json) else {
            let is_harmless = json == "null" || self.contents == Contents::Anything;
            let problem = Problem::new(line, "this is not a Kubernetes object");
            return if is_harmless { Ok(()) } else { Err(problem) };
        };
        let text = |key: &str| serde_json::from_str::<String>(fields.get(key)?.get()).ok();
        let header = Header {
            api_version: text("apiVersion").or_else(|| inherited.api_version.clone()),
            kind: text("kind").or_else(|| inherited.kind.clone()),
        };
        if let (Some(items), Some(_)) = (items, &header.kind) {
            return self.list(section, line, items, &header.of_items(), nesting);
        }
        // What is left is an empty list, an object, or something with an incomplete header.
        let missing = match (&header.api_version, &header.kind) {
            (_, Some(kind)) if kind.ends_with("List") && fields.contains_key("items") => {
                return match fields["items"].get() {
                    "null" => self.list(section, line, Vec::new(), &header, nesting),
                    _ => Err(Problem::new(line, "the list's items are not a sequence")),
                };
            }
            (Some(_), Some(kind))
                if !is_kind(kind)
                    && !kind.starts_with(ENCRYPTED)
                    && fields.contains_key("metadata") =>
            {
                let cause =
                    format!("{kind:?} cannot be a kind: those are ASCII letters and digits");
                return Err(Problem::new(line, cause));
            }
            (Some(api_version), Some(kind)) => {
                let manifest = Manifest {
                    api_version,
                    kind,
                    json: &json,
                    line,
                    webhook_lines: &webhook_lines,
                    section,
                    metadata: fields.get("metadata").copied(),
                };
                return (self.visit)(manifest).map_err(|cause| Problem::new(line, cause));
            }
            (Some(_), None) => "kind",
            (None, Some(_)) => "apiVersion",
            (None, None) => return Ok(()),
        };
        // Other programs' files have a `kind` or an `apiVersion` too, but seldom a `metadata.name`.
        let is_object = fields.get("metadata").is_some_and(|metadata| {
            self.contents == Contents::Manifests || json::fields(metadata).contains_key("name")
        });
        let problem = Problem::new(line, format!("the object has no {missing}"));
        if is_object { Err(problem) } else { Ok(()) }
    }

    fn list(
        &mut self,
        section: &Section,
        line: usize,
        items: Vec<Entry<'_>>,
        header: &Header,
        nesting: usize,
    ) -> Result<(), Problem> {
        if nesting >= MAX_LIST_NESTING {
            let cause = format!("lists nest deeper than the limit of {MAX_LIST_NESTING} levels");
            return Err(Problem::new(line, cause));
        }
        self.summary.saw_list = true;
        items.into_iter().try_for_each(|item| self.entry(section, item, header, nesting + 1))
    }
}
