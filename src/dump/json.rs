//! Reads a stream of JSON documents, with one item of a list in memory at a time.

use std::io::Read;

use serde::de::Error;

use super::contents::FileContents;
use crate::{cluster::body::MAX_OBJECT_BYTES, json_window::JsonWindow};

pub fn read(
    input: &mut dyn Read,
    first_line: usize,
    contents: &mut FileContents<'_>,
) -> Result<(), String> {
    let mut window = JsonWindow::new(input, MAX_OBJECT_BYTES);
    documents(&mut window, contents).map_err(|error| {
        // The parser counts from the start of the value that it was given.
        let line = first_line + window.lines_passed() + error.line().saturating_sub(1);
        let cause = error.to_string();
        let cause = cause.rsplit_once(" at line ").map_or(&*cause, |(cause, _)| cause);
        format!("line {line}: {cause}")
    })
}

pub fn documents(
    window: &mut JsonWindow<&mut dyn Read>,
    contents: &mut FileContents<'_>,
) -> serde_json::Result<()> {
    while !window.is_at_end()? {
        match window.peek()? {
            b'{' => object(window, contents)?,
            b'[' => {
                items(window, contents)?;
                contents.end_list("{}").map_err(Error::custom)?;
            }
            // Go writes an empty list so.
            b'n' => {
                b"null".iter().try_for_each(|&letter| window.expect(letter))?;
                contents.end_list("{}").map_err(Error::custom)?;
            }
            _ => return Err(Error::custom("this is neither an object nor a list")),
        }
    }
    Ok(())
}

fn items(
    window: &mut JsonWindow<&mut dyn Read>,
    contents: &mut FileContents<'_>,
) -> serde_json::Result<()> {
    window.each_between(*b"[]", |window| {
        window.value(|json| contents.add_item(json).map_err(Error::custom))
    })
}

/// A list, or one object.
fn object(
    window: &mut JsonWindow<&mut dyn Read>,
    contents: &mut FileContents<'_>,
) -> serde_json::Result<()> {
    let mut is_list = false;
    let mut other_members = String::new();
    window.each_between(*b"{}", |window| {
        if window.peek()? != b'"' {
            return Err(Error::custom("expected a key in quotes"));
        }
        let key = window.value(|json| Ok(json.to_owned()))?;
        window.expect(b':')?;
        if key == "\"items\"" {
            is_list = true;
            return match window.peek()? {
                b'[' => items(window, contents),
                b'n' => window.value(|_| Ok(())),
                _ => Err(Error::custom("the list's items are not a sequence")),
            };
        }
        window.value(|json| {
            let comma = if other_members.is_empty() { "" } else { "," };
            other_members.extend([comma, &key, ":", json]);
            Ok(())
        })?;
        if other_members.len() > MAX_OBJECT_BYTES {
            return Err(Error::custom(super::contents::too_large()));
        }
        Ok(())
    })?;
    let rest = format!("{{{other_members}}}");
    let outcome = if is_list { contents.end_list(&rest) } else { contents.add_document(&rest) };
    outcome.map_err(Error::custom)
}
