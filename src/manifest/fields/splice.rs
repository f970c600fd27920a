//! Changes one value in a file's text, and leaves every other byte as it is.
//!
//! Nothing here is trusted to be right: whoever uses the new text builds it again, and compares.

use std::ops::Range;

use serde_json::{Value, json};
use serde_saphyr::granit_parser::ScalarStyle;

use super::{
    emit::{self, Indents},
    path::{FieldAction, FieldChange, PathStep},
    tree::{Cursor, MappingEntry, NodeShape, Tree, YamlNode, line_end, line_start},
};

/// Completes "in FILE, …".
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum Unwritable {
    #[error("a template action writes the field")]
    Action,
    #[error("a variable sets the field")]
    Variable,
    #[error("a comment would be lost")]
    Comment,
    #[error("the field is written in a form that upgate does not edit")]
    Form,
}

struct Splice {
    range: Range<usize>,
    text: String,
}

impl Splice {
    fn insert(at: usize, text: impl Into<String>) -> Self {
        Self { range: at..at, text: text.into() }
    }
}

/// Whether the change can be made, to this text as it is.
pub fn check(tree: &Tree, change: &FieldChange) -> Result<(), Unwritable> {
    TextWriter::of(tree).splices(change).map(drop)
}

/// The file's new text. The changes' paths are addresses in `tree`, each in another object.
/// One that cannot be made is left out.
pub fn changed(tree: &Tree, changes: &[&FieldChange]) -> String {
    let writer = TextWriter::of(tree);
    let writable = changes.iter().filter_map(|change| writer.splices(change).ok());
    let mut splices = Vec::from_iter(writable.flatten());
    splices.sort_by_key(|splice| splice.range.start);
    let mut text = String::with_capacity(writer.text.len());
    let mut copied_to = 0;
    for splice in splices {
        let Some(between) = writer.text.get(copied_to..splice.range.start) else { continue };
        text.extend([between, &splice.text]);
        copied_to = splice.range.end;
    }
    text + &writer.text[copied_to..]
}

type Splices = Result<Vec<Splice>, Unwritable>;

struct TextWriter<'t> {
    tree: &'t Tree,
    text: &'t str,
}

impl<'t> TextWriter<'t> {
    fn of(tree: &'t Tree) -> Self {
        Self { tree, text: &tree.text.text }
    }

    fn splices(&self, change: &FieldChange) -> Splices {
        match &change.action {
            FieldAction::Set(value) => self.set(&change.path, value),
            FieldAction::Append(item) => self.append(&change.path, item),
            FieldAction::RemoveItem => self.remove(&change.path),
        }
    }

    fn set(&self, address: &[PathStep], value: &Value) -> Splices {
        let mut deepest = self.tree.root();
        let mut missing = address;
        while let [step, rest @ ..] = missing
            && let Some(child) = deepest.own(step)
        {
            deepest = child;
            missing = rest;
        }
        match (missing, deepest.shape()) {
            ([], _) => self.replace(&deepest, value),
            ([PathStep::Key(key), rest @ ..], NodeShape::Mapping { is_flow, entries }) => {
                let value = nested(rest, value)?;
                if *is_flow {
                    let last = entries.last().map(|last| last.key_span.start..last.value.span.end);
                    Ok(self.add_to_flow(&deepest, last, Some(key), &value))
                } else {
                    self.add_to_block(&deepest, entries, key, &value)
                }
            }
            _ if is_null(&deepest) => self.replace(&deepest, &nested(missing, value)?),
            _ if deepest.has_action() => Err(Unwritable::Action),
            _ => Err(Unwritable::Form),
        }
    }

    fn replace(&self, old: &Cursor<'_>, value: &Value) -> Splices {
        let span = old.node.span.clone();
        // After a key without a value, a template goes on with an action on the next line.
        if old.has_action() || (self.tree.is_template && span.is_empty()) {
            return Err(Unwritable::Action);
        }
        if old.written().contains("${") {
            return Err(Unwritable::Variable);
        }
        let style = match &old.node.shape {
            NodeShape::Scalar { style, .. } => *style,
            NodeShape::Alias(_) => ScalarStyle::Plain,
            _ => return Err(Unwritable::Form),
        };
        let text = match (style, value) {
            (ScalarStyle::Literal | ScalarStyle::Folded, Value::String(new)) => {
                // A folded block needs an empty line for each line break.
                let breaks = if style == ScalarStyle::Folded { 2 } else { 1 };
                let between = self.line_break(span.start).repeat(breaks) + &self.margin(span.start);
                Vec::from_iter(new.lines()).join(&between)
            }
            (ScalarStyle::Literal | ScalarStyle::Folded, _) => return Err(Unwritable::Form),
            (ScalarStyle::DoubleQuoted, Value::String(new)) => emit::double_quoted(new),
            (ScalarStyle::SingleQuoted, Value::String(new)) if !new.contains(char::is_control) => {
                format!("'{}'", new.replace('\'', "''"))
            }
            _ => emit::flow(value, self.is_json(old)),
        };
        if span.is_empty() {
            let colon = self.text[span.start..].find(':').ok_or(Unwritable::Form)?;
            return Ok(vec![Splice::insert(span.start + colon + 1, format!(" {text}"))]);
        }
        Ok(vec![Splice { range: span, text }])
    }

    fn append(&self, address: &[PathStep], item: &Value) -> Splices {
        let Some(list) = self.tree.at(address).filter(|list| !is_null(list)) else {
            return self.set(address, &json!([item]));
        };
        match list.shape() {
            NodeShape::Sequence { is_flow: true, items } => {
                Ok(self.add_to_flow(&list, items.last().map(|last| last.span.clone()), None, item))
            }
            NodeShape::Sequence { items, .. } => {
                let last = items.last().ok_or(Unwritable::Form)?;
                let lines = emit::block_item(item, self.indents(&list));
                Ok(vec![self.lines_after(last.span.end, self.dash_of(last)?, lines)])
            }
            _ if list.has_action() => Err(Unwritable::Action),
            _ => Err(Unwritable::Form),
        }
    }

    fn remove(&self, address: &[PathStep]) -> Splices {
        let [list @ .., PathStep::Item { index, .. }] = address else {
            return Err(Unwritable::Form);
        };
        let list = self.tree.at(list).ok_or(Unwritable::Form)?;
        let NodeShape::Sequence { is_flow, items } = list.shape() else {
            return Err(Unwritable::Form);
        };
        let item = items.get(*index).ok_or(Unwritable::Form)?;
        let previous = index.checked_sub(1).map(|previous| &items[previous]);
        let range = match (is_flow, previous, items.get(index + 1)) {
            (true, _, Some(next)) => item.span.start..next.span.start,
            (true, Some(previous), None) => previous.span.end..item.span.end,
            (true, None, None) => item.span.clone(),
            (false, ..) => return self.remove_from_block(&list, item, items.len() == 1),
        };
        if self.text[range.clone()].contains('#') {
            return Err(Unwritable::Comment);
        }
        Ok(vec![Splice { range, text: String::new() }])
    }

    /// A comment on the item's line stays.
    fn remove_from_block(&self, list: &Cursor<'_>, item: &YamlNode, is_only: bool) -> Splices {
        let dash = self.dash_of(item)?;
        let end = line_end(self.text, item.span.end);
        let range = match self.text[item.span.end..end].find('#') {
            Some(comment) => dash..item.span.end + comment,
            None => {
                let start = line_start(self.text, dash);
                start.saturating_sub(self.line_break(start.saturating_sub(2)).len())..end
            }
        };
        let mut splices = Vec::new();
        if is_only && let Some(key) = &list.key_span {
            let colon = self.text[key.end..].find(':').ok_or(Unwritable::Form)?;
            splices.push(Splice::insert(key.end + colon + 1, " []"));
        }
        splices.push(Splice { range, text: String::new() });
        Ok(splices)
    }

    fn add_to_block(
        &self,
        mapping: &Cursor<'_>,
        entries: &[MappingEntry],
        key: &str,
        value: &Value,
    ) -> Splices {
        let is_scalar = |entry: &&MappingEntry| {
            matches!(entry.value.shape, NodeShape::Scalar { .. }) && !entry.value.span.is_empty()
        };
        // A field that takes another's place goes beside it. And a template's last lines may be
        // actions, or inside one.
        let is_taken_away = |entry: &&MappingEntry| self.text[entry.value.span.clone()] == *"null";
        let above = match entries.iter().rfind(is_taken_away) {
            Some(replaced) => Some(replaced),
            None if self.tree.is_template => entries.iter().find(is_scalar),
            None => entries.last(),
        };
        let above = above.ok_or(Unwritable::Action)?;
        let lines = emit::block_entry(key, value, self.indents(mapping));
        Ok(vec![self.lines_after(above.value.span.end, above.key_span.start, lines)])
    }

    /// `last` is the collection's last item or entry.
    fn add_to_flow(
        &self,
        collection: &Cursor<'_>,
        last: Option<Range<usize>>,
        key: Option<&str>,
        value: &Value,
    ) -> Vec<Splice> {
        let is_json = self.is_json(collection);
        let key = key.map_or(String::new(), |key| emit::key(key, is_json) + ": ");
        let one_line = key.clone() + &emit::flow(value, is_json);
        let opening = collection.node.span.start;
        let Some(last) = last else { return vec![Splice::insert(opening + 1, one_line)] };
        let margin = &self.text[line_start(self.text, last.start)..last.start];
        if !margin.trim().is_empty() {
            return vec![Splice::insert(last.end, format!(", {one_line}"))];
        }

        // Each item has a line of its own.
        let line_break = self.line_break(last.start);
        let between = format!("{line_break}{margin}");
        let mut new = between.clone() + &one_line;
        if is_json {
            let outer = self.text[line_start(self.text, opening)..].chars();
            let outer_width = outer.take_while(|c| [' ', '\t'].contains(c)).count();
            let unit = margin.get(outer_width..).unwrap_or("  ");
            new = between.clone() + &key + &emit::json_lines(value, unit).join(&between);
        }
        let end = line_end(self.text, last.end);
        let rest = self.text[last.end..end].split('#').next().unwrap_or_default().trim();
        match rest {
            "" => vec![Splice::insert(last.end, ","), Splice::insert(end, new)],
            "," => vec![Splice::insert(end, new + ",")],
            _ => vec![Splice::insert(last.end, format!(",{new}"))],
        }
    }

    /// New lines below the one that `after` is in, which begin in the column of `aligned_with`.
    fn lines_after(&self, after: usize, aligned_with: usize, lines: Vec<String>) -> Splice {
        let before_each = self.line_break(after).to_owned() + &self.margin(aligned_with);
        let text: String = lines.iter().flat_map(|line| [&before_each[..], line]).collect();
        Splice::insert(line_end(self.text, after), text)
    }

    /// The one that ends this line, or else the line above.
    fn line_break(&self, offset: usize) -> &'static str {
        let bytes = self.text.as_bytes();
        let next = memchr::memchr(b'\n', &bytes[offset..]).map(|length| offset + length);
        match next.or_else(|| memchr::memrchr(b'\n', bytes)) {
            Some(at) if bytes[..at].ends_with(b"\r") => "\r\n",
            None if bytes.contains(&b'\r') => "\r",
            _ => "\n",
        }
    }

    fn column(&self, offset: usize) -> usize {
        self.text[line_start(self.text, offset)..offset].chars().count()
    }

    fn margin(&self, offset: usize) -> String {
        " ".repeat(self.column(offset))
    }

    /// The `-` before an item of a block. It may stand on a line above, or before an anchor.
    fn dash_of(&self, item: &YamlNode) -> Result<usize, Unwritable> {
        let mut end = item.span.start;
        loop {
            let start = line_start(self.text, end);
            let line = &self.text[start..end];
            if line.trim_start().starts_with('-') {
                return Ok(end - line.trim_start().len());
            }
            end = start.checked_sub(1).ok_or(Unwritable::Form)?;
        }
    }

    /// As the same document has them elsewhere.
    fn indents(&self, near: &Cursor<'_>) -> Indents {
        let indent_of = |child: &Cursor<'_>| {
            let below = match &child.node.shape {
                NodeShape::Mapping { is_flow: false, .. } => child.node.span.start,
                NodeShape::Sequence { is_flow: false, items } => {
                    self.dash_of(items.first()?).ok()?
                }
                _ => return None,
            };
            self.column(below).checked_sub(self.column(child.key_span.as_ref()?.start))
        };
        let first = |is_sequence: bool| {
            let document = self.tree.at(near.address.get(..1)?)?;
            indent_of(&document.find(&|child| {
                matches!(child.node.shape, NodeShape::Sequence { .. }) == is_sequence
                    && indent_of(child).is_some()
            })?)
        };
        let mapping = first(false).unwrap_or(2);
        Indents { mapping, sequence: first(true).unwrap_or(mapping) }
    }

    /// Whether the braces around `value` are JSON's, which needs quotes around all text.
    fn is_json(&self, value: &Cursor<'_>) -> bool {
        let depths = (1..=value.address.len()).rev();
        let mut around = depths.filter_map(|depth| self.tree.at(&value.address[..depth]));
        let nearest_key = around.find_map(|parent| match parent.shape() {
            NodeShape::Mapping { is_flow, entries } => Some((*is_flow, entries.first()?)),
            _ => None,
        });
        nearest_key.is_some_and(|(is_flow, entry)| {
            is_flow && self.text[entry.key_span.start..].starts_with('"')
        })
    }
}

fn is_null(value: &Cursor<'_>) -> bool {
    ["", "~", "null"].contains(&value.written())
}

/// `value` inside a mapping for each of the `keys`.
fn nested(keys: &[PathStep], value: &Value) -> Result<Value, Unwritable> {
    keys.iter().rev().try_fold(value.clone(), |inner, step| {
        Ok(json!({step.as_key().ok_or(Unwritable::Form)?: inner}))
    })
}
