//! A plan for people at a terminal.

use textwrap::indent;

use super::{
    outline::{ClusterPlan, NumberedStep, Outline},
    words,
};
use crate::{
    finding::{Finding, fix::Fix},
    report::{
        digest::{Digest, DigestEntry},
        paragraphs::{Paragraph, paragraphs},
        text::{Style, closing, opening},
        wrap::wrapped,
    },
    text::printable,
};

/// Of the workloads that go down in one roll, unless `--verbose` is given.
const MOST_NAMED: usize = 8;
const MARGIN: &str = "     ";
const HANGING: &str = "  ";

pub fn render<'a>(digest: &Digest<'a>, outline: &Outline<'_, 'a>, style: Style) -> String {
    let mut text = opening(digest);
    if !outline.shared.is_empty() {
        text += &format!("{}\n\n", words::SHARED_HEADING);
        for (position, entry) in outline.shared.iter().enumerate() {
            text += &shared_fix(position + 1, entry, style);
        }
    }
    for cluster in &outline.clusters {
        text += &format!("{}\n", words::heading(cluster));
        text += &format!("{}\n\n", fit(&words::summary(cluster), 0, "", style));
        for steps in cluster.hops() {
            text += &format!("== {} ==\n\n", words::hop_heading(steps[0].hop));
            text.extend(steps.iter().map(|each| step(outline, cluster, each, style)));
        }
        text.extend(words::advice_left(cluster).map(|advice| format!("{advice}\n\n")));
    }
    text + &closing(digest, style)
}

fn shared_fix(number: usize, entry: &DigestEntry<'_>, style: Style) -> String {
    let mut body = finding(entry.finding, style);
    body.extend(entry.hint_for_other_clusters().map(|hint| line(hint, style)));
    numbered(&format!("S{number}"), &words::shared_title(entry), &body)
}

fn step<'a>(
    outline: &Outline<'_, 'a>,
    cluster: &ClusterPlan<'a>,
    step: &NumberedStep<'a>,
    style: Style,
) -> String {
    let mut body = String::new();
    for due in step.fixes() {
        body += &match outline.shared_number(cluster, due) {
            Some(number) => line(&printable(&format!("S{number}, above: {}", due.object)), style),
            None => finding(due, style),
        };
    }
    body.extend(step.planned().map(|planned| instructions(&planned.directions.how, style)));
    let most_named = if style.is_brief { MOST_NAMED } else { usize::MAX };
    for remark in words::remarks(step, most_named) {
        body += &line(&format!("{}: {}", remark.label, remark.text), style);
    }
    body += &instructions(&words::undo(step.undo()), style);
    numbered(&step.number.to_string(), &words::title(step), &body)
}

fn numbered(number: &str, title: &str, body: &str) -> String {
    format!("{number:>3}. {title}\n{}\n", indent(body, MARGIN))
}

fn finding(finding: &Finding, style: Style) -> String {
    let Finding { severity, rule, message, .. } = finding;
    let mut text = line(&format!("{}[{rule}]: {message}", severity.name()), style);
    if let Some(source) = &finding.source {
        text += &line(&format!("In {}, line {}.", printable(&source.file), source.line), style);
    }
    text + &instructions(&Fix::new("Fix: ").then(finding.fix.clone()), style)
}

/// Each command stands unbroken on a line of its own.
fn instructions(fix: &Fix, style: Style) -> String {
    let lines = paragraphs(fix).into_iter().map(|paragraph| match paragraph {
        Paragraph::Prose(prose) => line(&prose.to_string(), style),
        Paragraph::Command(command) => format!("{HANGING}{HANGING}{command}\n"),
    });
    lines.collect()
}

fn line(text: &str, style: Style) -> String {
    fit(text, MARGIN.len(), HANGING, style) + "\n"
}

fn fit(text: &str, margin: usize, later_indent: &str, style: Style) -> String {
    match style.width {
        Some(width) => wrapped(text, width.saturating_sub(margin), later_indent),
        None => text.into(),
    }
}
