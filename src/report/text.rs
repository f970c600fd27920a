//! For people at a terminal.

use annotate_snippets::{Annotation, AnnotationKind, Group, Level, Padding, Renderer, Snippet};
use textwrap::core::display_width;

use super::{
    digest::{Digest, FindingGroup},
    notes::Brief,
    summary,
    table::Table,
    wrap::{Paragraph, paragraphs, wrapped},
};
use crate::{
    finding::{Source, fix::Fix},
    text::{list, printable},
};

/// Of more findings than this with one fix, the rest are only named.
const MOST_TOLD: usize = 5;

#[derive(Clone, Copy)]
pub struct Style {
    pub colour: bool,
    /// `None` leaves each message on one line, for logs and `grep`.
    pub width: Option<usize>,
}

impl Style {
    #[cfg(test)]
    pub const PLAIN: Style = Style { colour: false, width: None };

    /// Printable `text`, for a place that is `margin` columns in.
    fn fit(self, text: &str, margin: usize, later_indent: &str) -> String {
        let fitted = |width: usize| wrapped(text, width.saturating_sub(margin), later_indent);
        self.width.map_or_else(|| text.into(), fitted)
    }

    fn fit_fix(self, fix: &Fix, margin: usize) -> String {
        if self.width.is_none() {
            return fix.to_string();
        }
        let lines = paragraphs(fix).into_iter().map(|paragraph| match paragraph {
            Paragraph::Words(words) => self.fit(&words, margin, ""),
            Paragraph::Command(command, _) => format!("  {command}"),
        });
        lines.collect::<Vec<_>>().join("\n")
    }
}

/// The last line is the verdict, whole, since scripts read it.
pub(super) fn render(digest: &Digest<'_>, style: Style) -> String {
    let table =
        String::from_iter(summary::tables(digest.subject).iter().map(|it| columns(it) + "\n"));
    format!("{table}{}{}\n", body(digest, style), summary::sentence(digest))
}

fn columns(table: &Table) -> String {
    let headings: Vec<String> = table.headings.iter().map(|it| it.to_uppercase()).collect();
    let rows = || [&headings].into_iter().chain(table.rows.iter().map(|row| &row.cells));
    let widest = |column: usize| rows().map(|row| display_width(&row[column])).max().unwrap_or(0);
    let widths: Vec<usize> = (0..headings.len()).map(widest).collect();
    let line = |row: &Vec<String>| {
        let pad = |(cell, width): (&String, &usize)| {
            format!("{cell}{}", " ".repeat(width + 2 - display_width(cell)))
        };
        row.iter().zip(&widths).map(pad).collect::<String>().trim_end().to_owned() + "\n"
    };
    rows().map(line).collect()
}

fn body(digest: &Digest<'_>, style: Style) -> String {
    let causes = digest.causes();
    let diagnostics = causes.iter().map(|cause| diagnostic(digest, cause, style) + "\n\n");
    let exempted = digest.exempted.iter().map(|entry| {
        let reason = entry.finding.exemption.as_deref().unwrap_or_default();
        format!("exempted[{}]: {}: {reason}", entry.finding.rule, entry.name())
    });
    let config = digest.notes.config.iter().map(|line| format!("config: {line}"));
    let rollout = digest.notes.rollout.iter().map(|line| format!("rollout: {line}"));
    let addons = digest.notes.addons.iter().map(|line| format!("add-on: {line}"));
    let support = digest.notes.support.iter().map(|line| format!("support: {line}"));
    let Brief { skipped, unchecked } = digest.notes.brief();
    let skipped = skipped.iter().map(|(rules, why)| {
        format!("{}: {why}", list(rules.iter().map(|rule| format!("skipped[{rule}]")), usize::MAX))
    });
    let unchecked = unchecked.iter().map(|(subject, why)| format!("not checked: {subject}: {why}"));
    let notes = exempted
        .chain(config)
        .chain(rollout)
        .chain(addons)
        .chain(support)
        .chain(skipped)
        .chain(unchecked);
    diagnostics.chain(notes.map(|note| style.fit(&printable(&note), 0, "  ") + "\n")).collect()
}

fn diagnostic(digest: &Digest<'_>, cause: &FindingGroup<'_, '_>, style: Style) -> String {
    let first = cause.first.finding;
    let level = if first.is_error() { Level::ERROR } else { Level::WARNING };
    let title = style.fit(&cause.title(), first.severity.name().len() + first.rule.len() + 4, "");
    let mut group = Group::with_title(level.primary_title(title).id(first.rule));
    let sources = cause.by_fix.iter().flatten().filter_map(|entry| entry.finding.source.as_ref());
    let last_line = sources.map(|source| source.line + source.snippet.lines().count()).max();
    let margin = |name: &str| last_line.unwrap_or(0).to_string().len() + name.len() + 5;
    let note = |name: &str, text: &str| {
        Level::NOTE.with_name(name.to_owned()).message(style.fit(text, margin(name), ""))
    };
    for (index, entries) in cause.by_fix.iter().enumerate() {
        if index > 0 && entries[0].finding.source.is_none() {
            group = group.element(Padding);
        }
        // Findings in files are all told, since each has its own line to edit.
        let most = if last_line.is_some() { usize::MAX } else { MOST_TOLD };
        let (told, named) = entries.split_at(entries.len().min(most));
        for entry in told {
            group = group.elements(entry.finding.source.as_ref().map(snippet));
            group = group.element(note("note", &entry.finding.message));
        }
        if !named.is_empty() {
            let names = list(named.iter().map(|entry| &entry.finding.object), usize::MAX);
            group = group.element(note("also", &printable(&names)));
        }
        let labels = digest.labels(entries[0]);
        let fix = style.fit_fix(&entries[0].finding.fix, margin("fix"));
        group = group
            .elements(labels.iter().map(|(name, value)| note(name, value)))
            .element(Level::HELP.with_name("fix").message(fix))
            .elements(entries[0].for_the_others().map(|words| note("note", words)));
    }
    let renderer = if style.colour { Renderer::styled() } else { Renderer::plain() };
    style.width.into_iter().fold(renderer, Renderer::term_width).render(&[group])
}

fn snippet(source: &Source) -> Snippet<'_, Annotation<'_>> {
    let first = source.snippet.lines().next().unwrap_or_default();
    let marked = first.len() - first.trim_start().len()..first.len();
    let snippet = Snippet::source(&source.snippet).line_start(source.line).fold(false);
    snippet.path(printable(&source.file)).annotation(AnnotationKind::Primary.span(marked))
}
