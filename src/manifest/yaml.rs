//! Turns a YAML document into JSON, reading scalars as Kubernetes does.

use std::fmt;

use serde::{
    Deserialize, Deserializer,
    de::{IgnoredAny, MapAccess, SeqAccess, Visitor},
};
use serde_json::{Map, Value};
use serde_saphyr::{DuplicateKeyPolicy, NonFiniteFloatPolicy, Options, Spanned};

use super::{
    documents::{Document, MAX_DOCUMENT_BYTES},
    error::Problem,
};

/// Well above what real CRDs need.
const MAX_DEPTH: usize = 250;
const MAX_NODES: usize = 50_000_000;

pub struct Node {
    pub line: usize,
    pub json: String,
    /// A list's items with their lines. `json` has an empty `items` in their place.
    pub items: Vec<(usize, String)>,
}

fn options() -> Options {
    serde_saphyr::options! {
        budget: serde_saphyr::budget! {
            max_depth: MAX_DEPTH,
            flow_nesting_limit: MAX_DEPTH,
            max_nodes: MAX_NODES,
            max_events: 2 * MAX_NODES,
            max_documents: MAX_NODES,
            max_total_scalar_bytes: MAX_DOCUMENT_BYTES,
            enforce_alias_anchor_ratio: false,
        },
        duplicate_keys: DuplicateKeyPolicy::LastWins,
        legacy_octal_numbers: true,
        non_finite_float_policy: NonFiniteFloatPolicy::AsString,
        emit_comments: false,
        with_snippet: false,
    }
}

pub fn parse(document: &Document) -> Result<Vec<Node>, Problem> {
    let roots =
        serde_saphyr::from_multiple_with_options::<Spanned<Root>>(&document.text, options())
            .map_err(|error| {
                let location = error.location();
                let (line, column) =
                    location.map_or((1, 1), |location| (location.line(), location.column()));
                document.problem(
                    document.file_line(line),
                    format!("invalid YAML at column {column}: {}", cause_of(&error)),
                )
            })?;
    let node = |root: Spanned<Root>| {
        let items = root
            .value
            .items
            .into_iter()
            .map(|item| (document.file_line(item.referenced.line()), item.value.0));
        Node {
            line: document.file_line(root.referenced.line()),
            json: root.value.json,
            items: items.collect(),
        }
    };
    Ok(roots.into_iter().map(node).collect())
}

/// The message without the library's own position, which counts from the start of one document.
pub fn cause_of(error: &serde_saphyr::Error) -> String {
    let message =
        error.without_snippet().render_with_formatter(&serde_saphyr::UserMessageFormatter);
    let end =
        [" at line ", " (defined "].iter().filter_map(|position| message.find(position)).min();
    message[..end.unwrap_or(message.len())].into()
}

/// A list's item, turned into text at once: as trees, a dump's items would not fit in memory.
#[derive(Deserialize)]
#[serde(from = "Value")]
struct Item(String);

impl From<Value> for Item {
    fn from(value: Value) -> Self {
        Self(value.to_string())
    }
}

struct Root {
    json: String,
    items: Vec<Spanned<Item>>,
}

impl Root {
    fn other(json: &str) -> Self {
        Self { json: json.into(), items: Vec::new() }
    }
}

impl<'de> Deserialize<'de> for Root {
    fn deserialize<D: Deserializer<'de>>(yaml: D) -> Result<Self, D::Error> {
        yaml.deserialize_any(RootVisitor)
    }
}

struct RootVisitor;

impl<'de> Visitor<'de> for RootVisitor {
    type Value = Root;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a Kubernetes object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Root, A::Error> {
        let (mut fields, mut items) = (Map::new(), Vec::new());
        while let Some(key) = map.next_key::<String>()? {
            let value = if key == "items" {
                items = map.next_value::<Option<_>>()?.unwrap_or_default();
                Value::Array(Vec::new())
            } else {
                map.next_value()?
            };
            fields.insert(key, value);
        }
        Ok(Root { json: Value::Object(fields).to_string(), items })
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Root, A::Error> {
        while items.next_element::<IgnoredAny>()?.is_some() {}
        Ok(Root::other("[]"))
    }

    fn visit_str<E>(self, _: &str) -> Result<Root, E> {
        Ok(Root::other("\"\""))
    }

    fn visit_unit<E>(self) -> Result<Root, E> {
        Ok(Root::other("null"))
    }
}
