//! Reads a stream of YAML documents, with one item of a list in memory at a time.
//!
//! A dump of a large cluster is a single List, too large to parse at once. But kubectl and the
//! bundles' tools write it in block style, where each item begins with `- ` at one indentation.

use std::io::{BufRead, Read};

use super::{
    contents::{FileContents, too_large},
    json,
};
use crate::{cluster::body::MAX_OBJECT_BYTES, json_window::JsonWindow, manifest::yaml_as_json};

/// Troubleshoot's redactor writes this without quotes, and YAML takes it for an alias.
const REDACTED: &str = "***HIDDEN***";

pub fn read(
    input: &mut dyn BufRead,
    first_line: usize,
    contents: &mut FileContents<'_>,
) -> Result<(), String> {
    let mut document = Document::default();
    let mut line = String::new();
    for number in first_line.. {
        line.clear();
        let read = input.take(MAX_OBJECT_BYTES as u64 + 1).read_line(&mut line);
        if read.map_err(|error| format!("line {number}: {error}"))? == 0 {
            break;
        }
        if line.contains(REDACTED) {
            line = line.replace(REDACTED, "HIDDEN");
        }
        if line.trim_end() == "---" || line.starts_with("--- ") || line.trim_end() == "..." {
            std::mem::take(&mut document).finish(contents)?;
            line.drain(..3);
        }
        document.add_line(&line, number, contents)?;
    }
    document.finish(contents)
}

#[derive(Default)]
struct Document {
    /// All but the items.
    rest: Lines,
    /// The item that is being read.
    item: Lines,
    place: Place,
    /// True if the document is a sequence, and not a List.
    is_sequence: bool,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Place {
    #[default]
    Start,
    /// Just after the line `items:`.
    BeforeItems,
    /// With the column of their dashes.
    InItems(usize),
    Elsewhere,
}

#[derive(Default)]
struct Lines {
    text: String,
    first: usize,
}

impl Lines {
    fn push(&mut self, line: &str, number: usize) -> Result<(), String> {
        if self.text.is_empty() {
            self.first = number;
        }
        self.text += line;
        if self.text.len() > MAX_OBJECT_BYTES {
            return Err(format!("line {}: {}", self.first, too_large()));
        }
        Ok(())
    }
}

impl Document {
    fn add_line(
        &mut self,
        line: &str,
        number: usize,
        contents: &mut FileContents<'_>,
    ) -> Result<(), String> {
        let text = line.trim_start_matches(' ');
        let column = line.len() - text.len();
        let text = text.trim_end();
        let is_blank = text.is_empty() || text.starts_with('#');
        let begins_item = text == "-" || text.starts_with("- ");

        match self.place {
            Place::InItems(dashes) if is_blank || column > dashes => {
                return self.item.push(line, number);
            }
            Place::InItems(dashes) if begins_item && column == dashes => {
                self.end_item(contents)?;
            }
            Place::Start | Place::BeforeItems if begins_item => {
                self.is_sequence |= self.place == Place::Start;
                self.place = Place::InItems(column);
            }
            _ if is_blank => return self.rest.push(line, number),
            _ => {
                self.end_item(contents)?;
                let is_before_items = column == 0 && text == "items:";
                self.place = if is_before_items { Place::BeforeItems } else { Place::Elsewhere };
                return self.rest.push(line, number);
            }
        }
        // Without its dash, the item is a document of its own.
        self.item.push(&line.replacen('-', " ", 1), number)
    }

    fn end_item(&mut self, contents: &mut FileContents<'_>) -> Result<(), String> {
        let Lines { text, first } = std::mem::take(&mut self.item);
        if text.is_empty() {
            return Ok(());
        }
        let json = yaml_as_json(&text, first)?;
        contents.add_item(&json).map_err(|cause| format!("line {first}: {cause}"))
    }

    fn finish(mut self, contents: &mut FileContents<'_>) -> Result<(), String> {
        self.end_item(contents)?;
        let Lines { text, first } = self.rest;
        let at_start = |cause: String| format!("line {}: {cause}", first.max(1));
        if self.is_sequence {
            contents.end_list("{}").map_err(at_start)?;
        }
        let rest = yaml_as_json(&text, first)?;
        if rest == "null" {
            return Ok(());
        }
        let mut bytes = rest.as_bytes();
        let mut window = JsonWindow::new(&mut bytes as &mut dyn Read, MAX_OBJECT_BYTES);
        json::documents(&mut window, contents).map_err(|error| at_start(error.to_string()))
    }
}
