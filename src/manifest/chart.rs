//! A chart on disk, and the template behind a rendered object.

use std::{
    cell::OnceCell,
    path::{Path, PathBuf},
};

use serde::Deserialize;
use walkdir::WalkDir;

use super::{
    error::ManifestError,
    file,
    place::{TemplateFile, shown, source},
};
use crate::finding::Source;

pub const FILE_NAME: &str = "Chart.yaml";
/// What Helm calls a release that has no name.
pub const DEFAULT_RELEASE: &str = "release-name";
pub const LONGEST_RELEASE_NAME: usize = 53;
/// Bounds on the search for a piped chart, which may start in a home folder.
const SEARCH_DEPTH: usize = 5;
const SEARCH_ENTRIES: usize = 20_000;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Chart {
    name: String,
    r#type: Option<String>,
    #[serde(skip)]
    pub folder: PathBuf,
}

impl Chart {
    pub fn load(folder: &Path) -> Result<Self, ManifestError> {
        let path = folder.join(FILE_NAME);
        Ok(Self { folder: folder.into(), ..file::parse(&path, &file::text(&path)?)? })
    }

    pub fn is_library(&self) -> bool {
        self.r#type.as_deref() == Some("library")
    }

    /// The chart's own name, if Helm takes that for a release.
    pub fn release(&self) -> &str {
        let is_word = |word: &str| {
            !word.is_empty() && word.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit())
        };
        let fits = self.name.len() <= LONGEST_RELEASE_NAME && self.name.split('-').all(is_word);
        if fits { &self.name } else { DEFAULT_RELEASE }
    }
}

/// Finds templates on disk.
#[derive(Default)]
pub struct Templates {
    below_working_folder: OnceCell<Vec<Chart>>,
}

/// What to look for in a template.
pub struct TemplateQuery<'a> {
    pub kind: &'a str,
    pub name: &'a str,
    pub webhook: Option<&'a str>,
}

impl Templates {
    pub fn locate(&self, template: &TemplateFile, wanted: &TemplateQuery<'_>) -> Option<Source> {
        let (chart, within) = template.name.split_once('/')?;
        let folder = template.chart.as_deref().or_else(|| self.only_chart_named(chart))?;
        let path = folder.join(within).canonicalize().ok()?;
        // A template can write its own `# Source:` comment, and name any file there.
        let in_chart = path.strip_prefix(folder).ok()?;
        if in_chart.iter().any(|part| part.as_encoded_bytes().starts_with(b".")) {
            return None;
        }
        let text = file::text(&path).ok()?;
        // An object that an `include` writes has no line of its own.
        let line = match line_in(&text.text, wanted) {
            Some(line) => line,
            None if template.chart.is_some() => 1,
            // The chart was only guessed by its name, and may be another.
            None => return None,
        };
        Some(source(&shown(&path), &text, line))
    }

    fn only_chart_named(&self, name: &str) -> Option<&Path> {
        let charts = self.below_working_folder.get_or_init(|| {
            let walk = WalkDir::new(".").max_depth(SEARCH_DEPTH).into_iter();
            let entries = walk.filter_entry(file::is_visible).flatten().take(SEARCH_ENTRIES);
            let files = entries.filter(|entry| entry.file_name() == FILE_NAME);
            let folders = files.filter_map(|file| file.path().parent()?.canonicalize().ok());
            folders.filter_map(|folder| Chart::load(&folder).ok()).collect()
        });
        let mut named = charts.iter().filter(|chart| chart.name == name);
        match (named.next(), named.next()) {
            (Some(only), None) => Some(&only.folder),
            _ => None,
        }
    }
}

/// A template is no YAML, so this goes by how its lines begin.
fn line_in(template: &str, wanted: &TemplateQuery<'_>) -> Option<usize> {
    let lines: Vec<&str> = template.lines().collect();
    let rest_of_document =
        |from: usize| (from..lines.len()).take_while(|&index| !lines[index].starts_with("---"));
    let has_name = |index: usize, name: &str| has_field(lines[index], "name:", name);

    let kind_lines: Vec<usize> = (0..lines.len())
        .filter(|&index| lines[index].starts_with("kind:"))
        .filter(|&index| has_field(lines[index], "kind:", wanted.kind))
        .collect();
    // Most names are templated. The first object of the kind is then the best guess.
    let named = (kind_lines.iter())
        .find(|&&kind_line| rest_of_document(kind_line).any(|index| has_name(index, wanted.name)));
    let kind_line = *named.or(kind_lines.first())?;

    let webhook_line = wanted.webhook.and_then(|name| {
        rest_of_document(kind_line)
            .skip_while(|&index| !lines[index].starts_with("webhooks:"))
            .find(|&index| has_name(index, name))
    });
    let line_above = kind_line.checked_sub(1);
    let api_version_line = line_above.filter(|&index| lines[index].starts_with("apiVersion:"));
    let index = webhook_line.or(api_version_line).unwrap_or(kind_line);
    Some(index + 1)
}

/// Whether the line is `KEY VALUE`, perhaps indented, as an item of a list, or with quotes.
fn has_field(line: &str, key: &str, value: &str) -> bool {
    let rest = line.trim_start_matches([' ', '-']).strip_prefix(key);
    rest.is_some_and(|rest| rest.trim().trim_matches(['"', '\'']) == value)
}
