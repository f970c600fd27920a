//! A plan as a checklist for a ticket.

use super::{
    outline::{ClusterPlan, NumberedStep, Outline},
    words,
};
use crate::{
    finding::{Finding, fix::Fix},
    report::{
        digest::{Digest, DigestEntry},
        markdown::{closing, escape, fix_lines, opening},
    },
};

/// Of the workloads that go down in one roll. A ticket's text has a limit.
const MOST_NAMED: usize = 50;
/// Of what belongs to an item of a list, and to an item within that.
const INDENT: &str = "  ";
const INNER_INDENT: &str = "    ";

pub fn render<'a>(digest: &Digest<'a>, outline: &Outline<'_, 'a>) -> String {
    let mut page = opening(digest) + "\n";
    if !outline.shared.is_empty() {
        page += &format!("### {}\n\n", words::SHARED_HEADING);
        for (position, entry) in outline.shared.iter().enumerate() {
            page += &shared_fix(position + 1, entry);
        }
    }
    for cluster in &outline.clusters {
        page += &format!("### {}\n\n", escape(&words::heading(cluster)));
        page += &format!("{}\n\n", escape(&words::summary(cluster)));
        for steps in cluster.hops() {
            page += &format!("#### {}\n\n", words::hop_heading(steps[0].hop));
            page.extend(steps.iter().map(|each| step(outline, cluster, each)));
        }
        page.extend(words::advice_left(cluster).map(|advice| format!("{advice}\n\n")));
    }
    format!("{}\n{}", page.trim_end(), closing(digest))
}

fn shared_fix(number: usize, entry: &DigestEntry<'_>) -> String {
    let mut item = format!("- **S{number}. {}**\n\n", escape(&words::shared_title(entry)));
    item += &format!("{INDENT}{}", finding(entry.finding, INDENT));
    item.extend(entry.hint_for_other_clusters().map(|hint| format!("{INDENT}{hint}\n\n")));
    item
}

fn step<'a>(
    outline: &Outline<'_, 'a>,
    cluster: &ClusterPlan<'a>,
    step: &NumberedStep<'a>,
) -> String {
    let mut item = format!("- [ ] **{}. {}**\n\n", step.number, escape(&words::title(step)));
    for due in step.fixes() {
        let text = match outline.shared_number(cluster, due) {
            Some(number) => format!("S{number}, above: {}\n\n", escape(&due.object.to_string())),
            None => finding(due, INNER_INDENT),
        };
        item += &format!("{INDENT}- [ ] {text}");
    }
    item.extend(step.planned().map(|planned| instructions(&planned.directions.how, INDENT)));
    for remark in words::remarks(step, MOST_NAMED) {
        item += &format!("{INDENT}**{}:** {}\n\n", remark.label, escape(&remark.text));
    }
    item + &instructions(&words::undo(step.undo()), INDENT)
}

/// Its first line is not indented.
fn finding(finding: &Finding, indent: &str) -> String {
    let Finding { severity, rule, message, .. } = finding;
    let mut text = format!("{} `{rule}`: {}", severity.name(), escape(message));
    if let Some(source) = &finding.source {
        text += &format!(" In {}, line {}.", escape(&source.file), source.line);
    }
    format!("{text}\n\n{}", instructions(&Fix::new("Fix: ").then(finding.fix.clone()), indent))
}

/// It ends in an empty line.
fn instructions(fix: &Fix, indent: &str) -> String {
    format!("{}\n\n", fix_lines(fix, indent).trim_end())
}
