//! Writes a new value in the style of the text around it.

use serde_json::{Map, Value};

/// Words that some YAML parser in the chain takes for something other than text.
const NOT_TEXT: [&str; 9] = ["y", "n", "yes", "no", "on", "off", "true", "false", "null"];

/// How far a file indents what is below a key.
#[derive(Clone, Copy)]
pub struct Indents {
    pub mapping: usize,
    pub sequence: usize,
}

pub fn double_quoted(text: &str) -> String {
    safe_for_yaml(&Value::from(text).to_string())
}

/// JSON's escapes are YAML's too, but YAML has more characters that need one.
fn safe_for_yaml(json: &str) -> String {
    let mut quoted = String::new();
    for character in json.chars() {
        if character.is_control() || matches!(character, '\u{2028}' | '\u{2029}' | '\u{feff}') {
            quoted += &format!("\\u{:04x}", u32::from(character));
        } else {
            quoted.push(character);
        }
    }
    quoted
}

fn string(text: &str) -> String {
    let is_plain = text.starts_with(|first: char| first.is_ascii_alphabetic() || first == '/')
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_./".contains(c))
        && !NOT_TEXT.contains(&text.to_ascii_lowercase().as_str());
    if is_plain { text.into() } else { double_quoted(text) }
}

/// As people write them: the name first.
fn in_order(fields: &Map<String, Value>) -> Vec<(&String, &Value)> {
    let mut fields = Vec::from_iter(fields);
    fields.sort_by_key(|(key, _)| !["name", "target", "op"].contains(&key.as_str()));
    fields
}

pub fn key(text: &str, is_json: bool) -> String {
    if is_json { double_quoted(text) } else { string(text) }
}

/// On one line.
pub fn flow(value: &Value, is_json: bool) -> String {
    match value {
        Value::String(text) => key(text, is_json),
        Value::Array(items) => {
            let items: Vec<String> = items.iter().map(|item| flow(item, is_json)).collect();
            format!("[{}]", items.join(", "))
        }
        Value::Object(fields) => {
            let entry = |(name, field): (&String, _)| {
                format!("{}: {}", key(name, is_json), flow(field, is_json))
            };
            format!("{{{}}}", Vec::from_iter(in_order(fields).into_iter().map(entry)).join(", "))
        }
        _ => value.to_string(),
    }
}

/// The lines of JSON with one value on each. `unit` is one level's indentation.
pub fn json_lines(value: &Value, unit: &str) -> Vec<String> {
    let reindented = |line: &str| {
        let content = line.trim_start();
        unit.repeat((line.len() - content.len()) / 2) + &safe_for_yaml(content)
    };
    format!("{value:#}").lines().map(reindented).collect()
}

/// The lines of block style, not yet indented as a whole.
pub fn block(value: &Value, indents: Indents) -> Vec<String> {
    match value {
        Value::Array(items) if !items.is_empty() => {
            items.iter().flat_map(|item| block_item(item, indents)).collect()
        }
        Value::Object(fields) if !fields.is_empty() => {
            let entries = in_order(fields).into_iter();
            entries.flat_map(|(name, field)| block_entry(name, field, indents)).collect()
        }
        _ => vec![flow(value, false)],
    }
}

pub fn block_item(item: &Value, indents: Indents) -> Vec<String> {
    let lines = block(item, indents).into_iter().enumerate();
    lines.map(|(index, line)| format!("{} {line}", if index == 0 { '-' } else { ' ' })).collect()
}

pub fn block_entry(name: &str, value: &Value, indents: Indents) -> Vec<String> {
    let name = string(name);
    let (header, indent, below) = match value {
        Value::Array(items) if !items.is_empty() => ("", indents.sequence, block(value, indents)),
        Value::Object(fields) if !fields.is_empty() => ("", indents.mapping, block(value, indents)),
        Value::String(text) if fits_a_block_of_text(text) => {
            (" |-", indents.mapping, text.lines().map(String::from).collect())
        }
        _ => return vec![format!("{name}: {}", flow(value, false))],
    };
    let below = below.into_iter().map(|line| " ".repeat(indent) + &line);
    [format!("{name}:{header}")].into_iter().chain(below).collect()
}

fn fits_a_block_of_text(text: &str) -> bool {
    text.contains('\n')
        && text.trim() == text
        && !text.contains(|c: char| c.is_control() && c != '\n')
}
