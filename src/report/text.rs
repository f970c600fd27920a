//! For people at a terminal.

use annotate_snippets::{Annotation, AnnotationKind, Group, Level, Padding, Renderer, Snippet};
use textwrap::core::display_width;

use super::{
    brief,
    digest::{Digest, FindingGroup},
    notes::Note,
    paragraphs::{Paragraph, paragraphs},
    summary,
    table::Table,
    tables,
    wrap::wrapped,
};
use crate::{
    finding::{
        Finding, Source,
        fix::{Effect, Fix},
    },
    text::{list, printable},
};

/// Of more findings than this with one fix, the rest are only named.
const MOST_TOLD: usize = 5;
const PATCH_HINT: &str =
    "With -o diff, check and audit --repo print such fixes as a patch for git apply.";
const COLUMN_GAP: usize = 2;
/// Of a line that goes on from the one above.
const INDENT: &str = "  ";

#[derive(Clone, Copy)]
pub struct Style {
    pub colour: bool,
    /// `None` leaves each message on one line, for logs and `grep`.
    pub width: Option<usize>,
    /// Whether advice and notes are folded.
    pub is_brief: bool,
}

impl Style {
    pub const PLAIN: Style = Style { colour: false, width: None, is_brief: false };

    /// Printable `text`, for a place that is `margin` columns in.
    fn fit(self, text: &str, margin: usize) -> String {
        match self.width {
            Some(width) => wrapped(text, width.saturating_sub(margin), ""),
            None => text.into(),
        }
    }

    /// Where text wraps, each command stands unbroken on a line of its own.
    fn fit_fix(self, fix: &Fix, margin: usize) -> String {
        if self.width.is_none() {
            return fix.to_string();
        }
        let lines = paragraphs(fix).into_iter().map(|paragraph| match paragraph {
            Paragraph::Prose(prose) => self.fit(&prose.to_string(), margin),
            Paragraph::Command(command) => format!("  {command}"),
        });
        lines.collect::<Vec<_>>().join("\n")
    }

    fn fit_line(self, text: &str) -> String {
        self.width.map_or_else(|| text.into(), |width| wrapped(text, width, INDENT)) + "\n"
    }

    fn fit_note(self, note: &Note<'_>) -> String {
        if self.width.is_none() {
            return format!("{note}\n");
        }
        let mut lines = self.fit_line(&format!("{}: {}", note.prefix(), note.text));
        for remedy in note.named_remedies() {
            lines += &textwrap::indent(&(self.fit_fix(&remedy, INDENT.len()) + "\n"), INDENT);
        }
        lines
    }

    fn renderer(self) -> Renderer {
        let renderer = if self.colour { Renderer::styled() } else { Renderer::plain() };
        match self.width {
            Some(width) => renderer.term_width(width),
            None => renderer,
        }
    }
}

pub(super) fn render(digest: &Digest<'_>, style: Style) -> String {
    let mut text = opening(digest);
    let is_folded =
        |group: &FindingGroup<'_, '_>| style.is_brief && brief::is_folded(digest, group);
    let (folded, in_full): (Vec<_>, Vec<_>) = digest.groups().into_iter().partition(is_folded);
    for group in &in_full {
        text += &format!("{}\n\n", diagnostic(digest, group, style));
    }
    if !folded.is_empty() {
        text.extend(folded.iter().map(|group| style.fit_line(&brief::advice_line(group))));
        text += &style.fit_line("Add --verbose to see that advice in full, with its fixes.");
        text.push('\n');
    }
    if digest.subject.parts().iter().flat_map(|part| &part.report.findings).any(may_have_a_patch) {
        text += &style.fit_line(PATCH_HINT);
        text.push('\n');
    }
    text + &closing(digest, style)
}

/// The tables that come before the findings.
pub(super) fn opening(digest: &Digest<'_>) -> String {
    let tables = tables::opening(digest.subject, tables::MOST_NODES_IN_TEXT);
    tables.iter().map(|table| format!("{}\n", columns(table))).collect()
}

/// The notes, and the verdict.
pub(super) fn closing(digest: &Digest<'_>, style: Style) -> String {
    let notes = if style.is_brief { &brief::notes(digest) } else { &digest.notes };
    let text: String = notes.iter().map(|note| style.fit_note(note)).collect();
    // The verdict is the last line and is never wrapped, since scripts read it.
    format!("{text}{}\n", summary::sentence(digest))
}

/// The name of a stream is in angle brackets.
fn may_have_a_patch(finding: &Finding) -> bool {
    finding.source.as_ref().is_some_and(|source| !source.file.starts_with('<'))
        && finding.fix.manifest_edit().is_some_and(|edit| edit.effect == Effect::Changes)
}

fn columns(table: &Table) -> String {
    let headings: Vec<String> =
        table.headings.iter().map(|heading| heading.to_uppercase()).collect();
    let rows: Vec<_> =
        [&headings].into_iter().chain(table.rows.iter().map(|row| &row.cells)).collect();
    let widths: Vec<usize> = (0..headings.len())
        .map(|column| rows.iter().map(|row| display_width(&row[column])).max().unwrap_or(0))
        .collect();

    let mut text = String::new();
    for row in rows {
        let mut line = String::new();
        for (cell, width) in row.iter().zip(&widths) {
            line += cell;
            line += &" ".repeat(width + COLUMN_GAP - display_width(cell));
        }
        text += &format!("{}\n", line.trim_end());
    }
    text
}

/// One rule's findings, in the shape of a compiler's diagnostic.
fn diagnostic(digest: &Digest<'_>, group: &FindingGroup<'_, '_>, style: Style) -> String {
    let first = group.first.finding;
    let level = if first.is_error() { Level::ERROR } else { Level::WARNING };
    let title_margin = format!("{}[{}]: ", first.severity.name(), first.rule).len();
    let title = style.fit(&group.title(), title_margin);
    let mut diagnostic = Group::with_title(level.primary_title(title).id(first.rule));

    // The renderer indents each note by the width of the longest line number.
    let sources = group.entries().filter_map(|entry| entry.finding.source.as_ref());
    let last_line = sources.map(|source| source.line + source.snippet.lines().count()).max();
    let margin = |name: &str| format!("{} = {name}: ", last_line.unwrap_or(0)).len();
    let note = |name: &str, text: &str| {
        Level::NOTE.with_name(name.to_owned()).message(style.fit(text, margin(name)))
    };
    // Findings in files are all told, since each has its own line to edit.
    let most_told = if last_line.is_some() { usize::MAX } else { MOST_TOLD };

    for (index, entries) in group.by_fix.iter().enumerate() {
        let leader = entries[0];
        if index > 0 && leader.finding.source.is_none() {
            diagnostic = diagnostic.element(Padding);
        }
        let (told, only_named) = entries.split_at(entries.len().min(most_told));
        for entry in told {
            diagnostic = diagnostic
                .elements(entry.finding.source.as_ref().map(snippet))
                .element(note("note", &entry.finding.message));
        }
        if !only_named.is_empty() {
            let names = list(only_named.iter().map(|entry| &entry.finding.object), usize::MAX);
            diagnostic = diagnostic.element(note("also", &printable(&names)));
        }
        let fix = style.fit_fix(&leader.finding.fix, margin("fix"));
        diagnostic = diagnostic
            .elements(digest.labels(leader).iter().map(|label| note(&label.name, &label.value)))
            .element(Level::HELP.with_name("fix").message(fix))
            .elements(leader.hint_for_other_clusters().map(|hint| note("note", hint)));
    }
    style.renderer().render(&[diagnostic])
}

/// With its first line underlined.
fn snippet(source: &Source) -> Snippet<'_, Annotation<'_>> {
    let first_line = source.snippet.lines().next().unwrap_or_default();
    let indent = first_line.len() - first_line.trim_start().len();
    Snippet::source(&source.snippet)
        .line_start(source.line)
        .fold(false)
        .path(printable(&source.file))
        .annotation(AnnotationKind::Primary.span(indent..first_line.len()))
}
