//! Renders reports, one file to a format.

pub mod baseline;
mod digest;
mod grouping;
mod html;
mod json;
mod junit;
mod markdown;
mod markup;
mod notes;
pub mod progress;
mod sarif;
mod script;
pub mod subject;
mod summary;
mod table;
#[cfg(test)]
mod tests;
pub mod text;
pub mod threshold;
mod wrap;

use self::{digest::Digest, subject::Subject, text::Style, threshold::Threshold};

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
}

pub fn render(subject: Subject<'_>, format: Format, threshold: &Threshold, style: Style) -> String {
    let pretty = |json: serde_json::Result<String>| json.unwrap_or_default() + "\n";
    let digest = Digest::of(subject, threshold);
    match format {
        Format::Text => text::render(&digest, style),
        Format::Json => pretty(json::render(&digest)),
        Format::Sarif => pretty(serde_json::to_string_pretty(&sarif::log(&digest))),
        Format::Junit => junit::render(&digest),
        Format::Markdown => markdown::render(&digest),
        Format::Html => html::render(&digest),
        Format::Script => script::render(subject),
    }
}
