//! Markdown, for pull request comments and job summaries.

use super::{
    digest::{Digest, FindingGroup, Label},
    notes::{Note, Topic},
    paragraphs::{Paragraph, paragraphs},
    summary,
    table::Table,
    tables,
};
use crate::{
    finding::fix::Fix,
    text::{list, printable},
};

pub fn render(digest: &Digest<'_>) -> String {
    let findings: String = digest.groups().iter().map(|group| section(digest, group)).collect();
    opening(digest) + &findings + &closing(digest)
}

/// The verdict, and the tables that come before the findings.
pub fn opening(digest: &Digest<'_>) -> String {
    let mut page = format!("## upgate\n\n**{}**\n", escape(&summary::sentence(digest)));
    page += &label_line(&summary::facts(digest.subject));
    page.extend(tables::opening(digest.subject, tables::MOST_NODES_IN_TEXT).iter().map(table));
    page
}

/// The notes.
pub fn closing(digest: &Digest<'_>) -> String {
    let mut page = String::new();
    for topic in Topic::ALL {
        let items: String = digest.notes_on(topic).map(list_item).collect();
        if !items.is_empty() {
            page += &format!("\n### {}\n\n{items}", topic.heading());
        }
    }
    page
}

/// No markup, HTML, mention or automatic link survives.
pub fn escape(text: &str) -> String {
    let mut escaped = String::new();
    for character in printable(text).chars() {
        if "\\`*_[]<>|&~#!$".contains(character) {
            escaped.push('\\');
        }
        escaped.push(character);
        // GitHub notifies `@name` even after a backslash.
        if character == '@' {
            escaped += "<!-- -->";
        }
    }
    escaped.replace("://", "\\://").replace("www.", "www\\.")
}

fn label_line(labels: &[Label]) -> String {
    if labels.is_empty() {
        return String::new();
    }
    let pairs: Vec<String> =
        labels.iter().map(|Label { name, value }| format!("{name}: {}", escape(value))).collect();
    format!("\n{}\n", pairs.join(" · "))
}

fn table(table: &Table) -> String {
    let mut text = format!("\n| {} |\n", table.headings.join(" | "));
    text += &format!("|{}\n", "---|".repeat(table.headings.len()));
    for row in &table.rows {
        let cells: Vec<String> = row.cells.iter().map(|cell| escape(cell)).collect();
        text += &format!("| {} |\n", cells.join(" | "));
    }
    text
}

fn section(digest: &Digest<'_>, group: &FindingGroup<'_, '_>) -> String {
    let first = group.first.finding;
    let title = escape(&group.title());
    let mut section = format!("\n### {}: `{}`\n\n*{title}*\n", first.severity.name(), first.rule);
    for entries in &group.by_fix {
        for finding in entries.iter().map(|entry| entry.finding) {
            if let Some(source) = &finding.source {
                section += &format!("\nIn {}, line {}.\n", escape(&source.file), source.line);
            }
            section += &format!("\n{}\n", escape(&finding.message));
        }
        let entry = entries[0];
        section += &label_line(&digest.labels(entry));
        section += &format!("\n**Fix:**\n{}", fix_lines(&entry.finding.fix, ""));
        section += entry.hint_for_other_clusters().unwrap_or_default();
        section = format!("{}\n", section.trim_end());
    }
    section
}

pub fn fix_lines(fix: &Fix, indent: &str) -> String {
    let lines = paragraphs(fix).into_iter().map(|paragraph| match paragraph {
        Paragraph::Prose(prose) => format!("{indent}{}\n", escape(&prose.to_string())),
        // A command is one line, so indenting it makes a block that nothing in it can end.
        Paragraph::Command(command) => format!("\n{indent}    {command}\n\n"),
    });
    lines.collect()
}

fn list_item(note: &Note<'_>) -> String {
    let rules = list(note.rules.iter().map(|rule| format!("`{rule}`")), usize::MAX);
    let start = match (&note.subject, note.rules.is_empty()) {
        (Some(subject), false) => format!("{rules} on {}: ", escape(subject)),
        (Some(subject), true) => format!("{}: ", escape(subject)),
        (None, false) => format!("{rules}: "),
        (None, true) => String::new(),
    };
    let remedy: String = note.named_remedies().map(|fix| fix_lines(&fix, "  ")).collect();
    format!("- {start}{}\n{remedy}", escape(&note.text))
}
