//! Cuts a stream at its `---` lines, so that only one document is in memory at a time.

use std::io::{BufRead, BufReader, Read};

use encoding_rs_io::{DecodeReaderBytes, DecodeReaderBytesBuilder};
use serde_json::value::RawValue;

use super::{Entry, error::Problem};
use crate::text::{printable, shorten};

/// A dump of a large cluster is a single List.
pub const MAX_DOCUMENT_BYTES: usize = 256 << 20;
const SNIPPET_LINES: usize = 4;
const BOM: &[u8] = "\u{feff}".as_bytes();

/// UTF-8 without a BOM, from that or from UTF-8 or UTF-16 with one.
pub fn decoded<R: Read>(input: R) -> DecodeReaderBytes<R, Vec<u8>> {
    DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(input)
}

pub struct Documents<R> {
    input: BufReader<DecodeReaderBytes<R, Vec<u8>>>,
    /// The `---` line that ended the last document and begins the next.
    carried: Vec<u8>,
    next_line: usize,
}

pub struct Document {
    pub text: String,
    first_line: usize,
    line_starts: Vec<usize>,
}

impl<R: Read> Documents<R> {
    pub fn new(input: R) -> Self {
        Self {
            input: BufReader::with_capacity(64 << 10, decoded(input)),
            carried: Vec::new(),
            next_line: 1,
        }
    }

    pub fn next(&mut self) -> Result<Option<Document>, Problem> {
        let mut bytes = std::mem::take(&mut self.carried);
        let first_line = self.next_line;
        // Comments and directives before a `---` belong to the document that it begins.
        let mut has_begun = !bytes.is_empty();
        loop {
            let start = bytes.len();
            let mut input = (&mut self.input).take((MAX_DOCUMENT_BYTES + 1 - start) as u64);
            let read = input.read_until(b'\n', &mut bytes);
            if read.map_err(|error| Problem { line: first_line, cause: error.to_string() })? == 0 {
                break;
            }
            if bytes.len() > MAX_DOCUMENT_BYTES {
                return Err(Problem {
                    line: first_line,
                    cause: "the document is larger than 256 MiB".into(),
                });
            }
            // Concatenated files each bring their BOM.
            if bytes[start..].starts_with(BOM) {
                bytes.drain(start..start + BOM.len());
            }
            let line = &bytes[start..];
            if has_begun
                && line.starts_with(b"---")
                && line.get(3).is_none_or(u8::is_ascii_whitespace)
            {
                self.carried = bytes.split_off(start);
                break;
            }
            has_begun = has_begun || !matches!(line.trim_ascii().first(), None | Some(b'#' | b'%'));
        }
        if bytes.is_empty() {
            return Ok(None);
        }
        let document = Document::new(bytes, first_line)?;
        self.next_line += document.line_starts.len() - 1;
        Ok(Some(document))
    }
}

impl Document {
    fn new(mut bytes: Vec<u8>, first_line: usize) -> Result<Self, Problem> {
        // A lone CR is a line break to YAML too.
        let mut from = 0;
        while let Some(at) = memchr::memchr(b'\r', &bytes[from..]).map(|at| from + at) {
            if bytes.get(at + 1) != Some(&b'\n') {
                bytes[at] = b'\n';
            }
            from = at + 1;
        }
        let line_starts: Vec<usize> =
            [0].into_iter().chain(memchr::memchr_iter(b'\n', &bytes).map(|at| at + 1)).collect();
        let problem = |at: usize, cause: &str| Problem {
            line: first_line + line_starts.partition_point(|&start| start <= at) - 1,
            cause: cause.into(),
        };
        if bytes.starts_with(&[0x1f, 0x8b]) {
            return Err(problem(
                0,
                "this is a gzip file; unpack it, or render the chart with `helm template`",
            ));
        }
        if let Some(at) = memchr::memchr(0, &bytes) {
            return Err(problem(
                at,
                "a NUL byte: this is a binary file, or UTF-16 without a byte order mark",
            ));
        }
        match String::from_utf8(bytes) {
            Ok(text) => Ok(Self { text, first_line, line_starts }),
            Err(error) => Err(problem(
                error.utf8_error().valid_up_to(),
                "the text is not UTF-8; save the file as UTF-8",
            )),
        }
    }

    /// The line of the file, for a line of this document.
    pub fn file_line(&self, line: u64) -> usize {
        self.first_line + usize::try_from(line).unwrap_or(1).max(1) - 1
    }

    fn lines_from(&self, line: usize) -> impl Iterator<Item = (usize, &str)> {
        let start = self.line_starts.get(line.saturating_sub(self.first_line));
        (line..).zip(start.map_or("", |&start| &self.text[start..]).lines())
    }

    /// `Some` if the document is one or more JSON objects.
    pub fn json_values(&self) -> Option<Vec<&str>> {
        let values = serde_json::Deserializer::from_str(&self.text).into_iter::<&RawValue>();
        let values = self.text.trim_start().starts_with('{').then_some(values)?;
        values.map(|value| value.ok().map(RawValue::get)).collect()
    }

    /// Locates `json` if it is a slice of this document's text.
    pub(super) fn entry<'a>(&self, json: &'a str, otherwise: usize) -> Entry<'a> {
        let offset = json
            .as_ptr()
            .addr()
            .checked_sub(self.text.as_ptr().addr())
            .filter(|&at| at < self.text.len());
        let line = offset
            .map(|at| self.first_line + self.line_starts.partition_point(|&start| start <= at) - 1);
        Entry { json, line: line.unwrap_or(otherwise), items: Vec::new() }
    }

    pub fn snippet(&self, line: usize) -> String {
        let lines = self.lines_from(line).take(SNIPPET_LINES);
        lines
            .map(|(_, text)| {
                printable(&shorten(text.trim_end(), 120).replace('\t', "  ")).into_owned()
            })
            .collect::<Vec<_>>()
            .join("\n")
    }

    /// The line that gives a webhook its name, looking on from line `from`.
    pub fn find_name(&self, name: &str, from: usize) -> Option<usize> {
        let mut in_metadata = None;
        let is_name = |text: &str| {
            // A configuration is often named like its webhook.
            let indent = text.len() - text.trim_start_matches([' ', '-']).len();
            let mut words = text
                .split([' ', ':', ',', '"', '\'', '{', '}', '-'].as_slice())
                .filter(|word| !word.is_empty());
            in_metadata = in_metadata
                .filter(|&outer| indent > outer)
                .or((words.next() == Some("metadata")).then_some(indent));
            let value = text
                .split_once("name")
                .map_or("", |(_, rest)| rest.trim_start_matches([' ', ':', '"', '\'']));
            in_metadata.is_none() && value.split([' ', ',', '"', '\'', '}']).next() == Some(name)
        };
        self.lines_from(from)
            .map(|(_, text)| text)
            .take(5000)
            .position(is_name)
            .map(|offset| from + offset)
    }

    /// Blames a template if the document has Go template actions where YAML expects structure.
    pub fn problem(&self, line: usize, cause: String) -> Problem {
        let is_action = |&(number, text): &(usize, &str)| {
            let Some((before, _)) =
                text.split_once("{{").filter(|_| !text.trim_start().starts_with('#'))
            else {
                return false;
            };
            let is_helm = ["{{-", ".Values", ".Release", ".Chart", "include "]
                .iter()
                .any(|word| text.contains(word));
            (number == line && !before.contains(['"', '\''])) || is_helm
        };
        self.lines_from(self.first_line)
            .find(is_action)
            .map_or(Problem { line, cause }, |(line, _)| Problem::template(line))
    }
}
