//! Reads a section as YAML, and gives each entry as JSON.

use std::{
    collections::BTreeMap,
    fmt,
    sync::atomic::{AtomicUsize, Ordering},
};

use serde::{
    Deserialize, Deserializer,
    de::{MapAccess, SeqAccess, Visitor},
};
use serde_json::Value;
use serde_saphyr::{DuplicateKeyPolicy, NonFiniteFloatPolicy, Options, Spanned};

use super::{entry::Entry, error::Problem, json_text::JsonText, section::Section};
use crate::input::{MAX_ALIASED_BYTES, cause_of, hidden_cause, yaml_options};

/// Quotes and escapes alone can make JSON this many times as long as its YAML.
const GROWTH_WITHOUT_ALIASES: usize = 8;

pub fn parse(section: &Section) -> Result<Vec<Entry<'static>>, Problem> {
    parse_text(&section.text, section.first_line).map_err(|mut error| {
        error.cause += &hidden_cause(error.line, |at| section.line(at));
        error
    })
}

pub fn parse_text(text: &str, first_line: usize) -> Result<Vec<Entry<'static>>, Problem> {
    match serde_saphyr::from_multiple_with_options::<Spanned<Node>>(text, as_kubernetes()) {
        Ok(roots) => {
            let entries = Vec::from_iter(roots.into_iter().map(|root| entry(root, first_line)));
            count_expansion(text, &entries).map_err(|cause| Problem::new(first_line, cause))?;
            Ok(entries)
        }
        Err(error) => Err(problem_of(&error, first_line)),
    }
}

/// One document, of which no lines are needed. An error begins with its line.
pub fn yaml_as_json(text: &str, first_line: usize) -> Result<String, String> {
    match serde_saphyr::from_str_with_options::<Option<JsonText>>(text, as_kubernetes()) {
        Ok(json) => Ok(json.map_or_else(|| "null".into(), |json| json.0)),
        Err(error) => {
            let problem = problem_of(&error, first_line);
            let line_of = |number: usize| text.lines().nth(number.checked_sub(first_line)?);
            Err(format!("{problem}{}", hidden_cause(problem.line, line_of)))
        }
    }
}

fn problem_of(error: &serde_saphyr::Error, first_line: usize) -> Problem {
    let (line, column) = error.location().map_or((1, 1), |at| (at.line(), at.column()));
    let cause = format!("invalid YAML at column {column}: {}", cause_of(error));
    Problem::new(stream_line(line, first_line), cause)
}

/// The parser's limits hold for one document, and an input can have any number of those.
fn count_expansion(text: &str, entries: &[Entry<'_>]) -> Result<(), String> {
    static IN_THIS_RUN: AtomicUsize = AtomicUsize::new(0);
    fn size(entry: &Entry<'_>) -> usize {
        entry.json.len() + entry.items.iter().flatten().map(size).sum::<usize>()
    }
    let gained =
        entries.iter().map(size).sum::<usize>().saturating_sub(GROWTH_WITHOUT_ALIASES * text.len());
    if gained > 0 && IN_THIS_RUN.fetch_add(gained, Ordering::Relaxed) + gained > MAX_ALIASED_BYTES {
        let limit = MAX_ALIASED_BYTES >> 20;
        return Err(format!(
            "the aliases of all documents together expand past the limit of {limit} MiB"
        ));
    }
    Ok(())
}

/// Reads as kubectl does: the last of two equal keys wins, and `010` is octal.
pub(super) fn as_kubernetes() -> Options {
    let mut options = yaml_options();
    options.duplicate_keys = DuplicateKeyPolicy::LastWins;
    options.legacy_octal_numbers = true;
    options.non_finite_float_policy = NonFiniteFloatPolicy::AsString;
    options
}

/// The parser counts lines from the start of the section, and findings from that of the stream.
fn stream_line(line: u64, first_line: usize) -> usize {
    first_line + usize::try_from(line).unwrap_or(1).max(1) - 1
}

fn entry(node: Spanned<Node>, first_line: usize) -> Entry<'static> {
    let line = stream_line(node.referenced.line(), first_line);
    let Node::Mapping(mapping) = node.value else {
        return Entry { line, json: node.value.into_json().into(), ..Entry::default() };
    };
    let Mapping { json, items, webhook_lines, .. } = mapping;
    Entry {
        line,
        json: json.into(),
        items: items.map(|items| items.into_iter().map(|item| entry(item, first_line)).collect()),
        webhook_lines: webhook_lines
            .into_iter()
            .map(|(name, at)| (name, stream_line(at, first_line)))
            .collect(),
    }
}

/// A value with the lines that findings point at. Each mapping turns into text at once: as trees,
/// the items of a cluster's dump would not fit in memory.
enum Node {
    Mapping(Mapping),
    Sequence(Vec<Spanned<Node>>),
    Scalar(Value),
}

#[derive(Default)]
struct Mapping {
    /// Without `items`, if that is a sequence.
    json: String,
    items: Option<Vec<Spanned<Node>>>,
    name_line: Option<(String, u64)>,
    webhook_lines: Vec<(String, u64)>,
}

impl Node {
    fn into_json(self) -> String {
        match self {
            Self::Mapping(mapping) => mapping.json,
            Self::Sequence(items) => {
                JsonText::array(items.into_iter().map(|item| item.value.into_json()).collect()).0
            }
            Self::Scalar(value) => value.to_string(),
        }
    }

    fn name_lines(&self) -> Vec<(String, u64)> {
        match self {
            Self::Mapping(mapping) => mapping.name_line.iter().cloned().collect(),
            Self::Sequence(items) => {
                items.iter().flat_map(|item| item.value.name_lines()).collect()
            }
            Self::Scalar(_) => Vec::new(),
        }
    }
}

impl<'de> Deserialize<'de> for Node {
    fn deserialize<D: Deserializer<'de>>(yaml: D) -> Result<Self, D::Error> {
        yaml.deserialize_any(NodeVisitor)
    }
}

struct NodeVisitor;

macro_rules! scalars {
    ($($visit:ident: $scalar:ty),*) => {$(
        fn $visit<E>(self, value: $scalar) -> Result<Node, E> {
            Ok(Node::Scalar(value.into()))
        }
    )*};
}

impl<'de> Visitor<'de> for NodeVisitor {
    type Value = Node;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value that JSON can hold")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Node, A::Error> {
        let mut mapping = Mapping::default();
        let mut fields = BTreeMap::new();
        while let Some(key) = map.next_key::<String>()? {
            let json = match key.as_str() {
                "items" => match map.next_value()? {
                    Node::Sequence(items) => {
                        mapping.items = Some(items);
                        continue;
                    }
                    other => other.into_json(),
                },
                "webhooks" => {
                    let webhooks: Node = map.next_value()?;
                    mapping.webhook_lines = webhooks.name_lines();
                    webhooks.into_json()
                }
                "name" => {
                    let name: Spanned<Value> = map.next_value()?;
                    mapping.name_line =
                        name.value.as_str().map(|text| (text.into(), name.referenced.line()));
                    name.value.to_string()
                }
                _ => map.next_value::<JsonText>()?.0,
            };
            fields.insert(key, json);
        }
        mapping.json = JsonText::object(&fields).0;
        Ok(Node::Mapping(mapping))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut sequence: A) -> Result<Node, A::Error> {
        let items = std::iter::from_fn(|| sequence.next_element().transpose());
        items.collect::<Result<_, _>>().map(Node::Sequence)
    }

    fn visit_unit<E>(self) -> Result<Node, E> {
        Ok(Node::Scalar(Value::Null))
    }

    scalars!(visit_str: &str, visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64);
}
