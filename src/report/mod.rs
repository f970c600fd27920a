//! Renders reports.
//!
//! A `Subject` holds the reports of the installs or clusters that were judged. The `Digest` is made
//! from that: findings and notes, merged and in order. Each format is one module that lays it out.

pub mod baseline;
mod brief;
mod command_json;
pub mod comparison;
mod diff;
mod digest;
mod fleet_progress;
mod grouping;
mod html;
mod json;
mod junit;
mod markdown;
mod notes;
mod paragraphs;
mod plan;
pub mod progress;
mod sarif;
mod script;
mod shareable;
pub mod stored;
pub mod subject;
pub mod summary;
mod table;
mod tables;
mod team_lists;
pub mod teams;
#[cfg(test)]
mod tests;
pub mod text;
pub mod threshold;
mod wrap;

use self::{
    digest::Digest, plan::outline::Outline, shareable::without_local_paths, subject::Subject,
    text::Style, threshold::Threshold,
};
use crate::finding::report::Report;

#[derive(Clone, Copy, Debug, Default, clap::ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
    Sarif,
    Junit,
    Markdown,
    Html,
    Script,
    Diff,
}

impl Format {
    /// Of a file in this format.
    pub fn extension(self) -> &'static str {
        match self {
            Self::Text => "txt",
            Self::Json => "json",
            Self::Sarif => "sarif",
            Self::Junit => "xml",
            Self::Markdown => "md",
            Self::Html => "html",
            Self::Script => "sh",
            Self::Diff => "patch",
        }
    }
}

/// For a file that goes to someone else, in any format.
pub fn render_for_others(subject: Subject<'_>, format: Format, threshold: &Threshold) -> String {
    without_local_paths(subject, |subject| {
        lay_out(&Digest::of(subject, threshold), format, Style::PLAIN)
    })
}

pub fn render(subject: Subject<'_>, format: Format, threshold: &Threshold, style: Style) -> String {
    let lay_out = |subject: Subject<'_>| lay_out(&Digest::of(subject, threshold), format, style);
    match format {
        Format::Markdown | Format::Html => without_local_paths(subject, lay_out),
        _ => lay_out(subject),
    }
}

fn lay_out(digest: &Digest<'_>, format: Format, style: Style) -> String {
    match format {
        Format::Text => match Outline::of(digest) {
            Some(outline) => plan::text::render(digest, &outline, style),
            None => text::render(digest, style),
        },
        Format::Json => json::render(digest),
        Format::Sarif => sarif::render(digest),
        Format::Junit => junit::render(digest),
        Format::Markdown => match Outline::of(digest) {
            Some(outline) => plan::markdown::render(digest, &outline),
            None => markdown::render(digest),
        },
        Format::Html => html::render(digest),
        Format::Script => script::render(digest),
        Format::Diff => diff::render(digest),
    }
}

/// What `upgate audit -o json` prints of this report.
pub fn audit_json(report: &Report) -> String {
    json(Subject::Audit(report))
}

pub fn json(subject: Subject<'_>) -> String {
    render(subject, Format::Json, &Threshold::default(), Style::PLAIN)
}
