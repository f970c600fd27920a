//! Markdown, for pull request comments and job summaries.

use super::{
    digest::{Digest, FindingGroup},
    notes::Brief,
    summary,
    table::Table,
    wrap::{Paragraph, paragraphs},
};
use crate::text::printable;

/// No markup, HTML, mention or automatic link survives.
fn escape(text: &str) -> String {
    let mut escaped = String::new();
    for c in printable(text).chars() {
        if "\\`*_[]<>|&~#!$".contains(c) {
            escaped.push('\\');
        }
        escaped.push(c);
        if c == '@' {
            escaped += "<!-- -->";
        }
    }
    escaped.replace("://", "\\://").replace("www.", "www\\.")
}

pub fn render(digest: &Digest<'_>) -> String {
    let mut page = format!("## upgate\n\n**{}**\n", summary::sentence(digest));
    page += &labelled(&summary::facts(digest.subject));
    page.extend(summary::tables(digest.subject).iter().map(table));
    page.extend(digest.causes().iter().map(|cause| section(digest, cause)));
    let exempted = digest.exempted.iter().map(|entry| {
        let reason = escape(entry.finding.exemption.as_deref().unwrap_or_default());
        format!("`{}` on {}: {reason}", entry.finding.rule, escape(&entry.name()))
    });
    let Brief { skipped, unchecked } = digest.notes.brief();
    let skipped =
        skipped.iter().map(|(rules, why)| format!("`{}`: {}", rules.join("`, `"), escape(why)));
    let unchecked = unchecked.iter().map(|(subject, why)| escape(&format!("{subject}: {why}")));
    page + &bullets("Exempted", exempted)
        + &bullets("Config", digest.notes.config.iter().map(|line| escape(line)))
        + &bullets("Rollout", digest.notes.rollout.iter().map(|line| escape(line)))
        + &bullets("Add-ons", digest.notes.addons.iter().map(|line| escape(line)))
        + &bullets("Support", digest.notes.support.iter().map(|line| escape(line)))
        + &bullets("Skipped", skipped)
        + &bullets("Not checked", unchecked)
}

fn labelled(labels: &[(impl AsRef<str>, String)]) -> String {
    let pairs = labels.iter().map(|(name, value)| format!("{}: {}", name.as_ref(), escape(value)));
    let line = pairs.collect::<Vec<_>>().join(" · ");
    if line.is_empty() { line } else { format!("\n{line}\n") }
}

fn table(table: &Table) -> String {
    let line = |cells: Vec<String>| format!("| {} |\n", cells.join(" | "));
    let rows = table.rows.iter().map(|row| line(row.cells.iter().map(|it| escape(it)).collect()));
    let (headings, rule) = (table.headings.join(" | "), "---|".repeat(table.headings.len()));
    format!("\n| {headings} |\n|{rule}\n{}", rows.collect::<String>())
}

fn section(digest: &Digest<'_>, cause: &FindingGroup<'_, '_>) -> String {
    let first = cause.first.finding;
    let title = escape(&cause.title());
    let mut section = format!("\n### {}: `{}`\n\n*{title}*\n", first.severity.name(), first.rule);
    for entries in &cause.by_fix {
        for finding in entries.iter().map(|entry| entry.finding) {
            if let Some(source) = &finding.source {
                section += &format!("\nIn {}, line {}.\n", escape(&source.file), source.line);
            }
            section += &format!("\n{}\n", escape(&finding.message));
        }
        section += &labelled(&digest.labels(entries[0]));
        section += "\n**Fix:**\n";
        section.extend(paragraphs(&entries[0].finding.fix).iter().map(|it| match it {
            Paragraph::Words(words) => format!("{}\n", escape(words)),
            // A command is one line, so indenting it makes a block that nothing in it can end.
            Paragraph::Command(command, _) => format!("\n    {command}\n\n"),
        }));
        section.extend(entries[0].for_the_others().map(|words| format!("{words}\n")));
        section.truncate(section.trim_end().len() + 1);
    }
    section
}

fn bullets(heading: &str, items: impl Iterator<Item = String>) -> String {
    let items: String = items.map(|item| format!("- {item}\n")).collect();
    if items.is_empty() { items } else { format!("\n### {heading}\n\n{items}") }
}
