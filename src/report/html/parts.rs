//! The clusters of a fleet, or the installs of a repository.

use std::collections::BTreeSet;

use maud::{Markup, html};

use super::{
    addons,
    fixes::{self, ClusterFix},
    hops::{self, hops_of},
    links,
    pieces::{definitions, tone},
    roll,
};
use crate::{
    finding::report::Report,
    report::{
        digest::{FindingGroup, Label},
        notes::grant_role,
        subject::{ClusterOutcome, Subject},
        table::{Row, Table},
        tables::VERDICT_HEADING,
    },
    text::printable,
};

/// The verdict comes first, then the name, which leads to that part's findings.
pub fn grid(subject: Subject<'_>, table: &Table) -> Markup {
    let verdict_column = table.headings.iter().position(|&heading| heading == VERDICT_HEADING);
    let other_columns: Vec<usize> =
        (1..table.headings.len()).filter(|&column| Some(column) != verdict_column).collect();
    html! {
        table {
            thead {
                tr {
                    @if verdict_column.is_some() { th { (VERDICT_HEADING) } }
                    th { (table.headings[0]) }
                    @for &column in &other_columns { th { (table.headings[column]) } }
                    @if subject.is_fleet() { th { "Hops" } }
                }
            }
            tbody {
                @for (index, row) in table.rows.iter().enumerate() {
                    tr {
                        @if let Some(column) = verdict_column {
                            td.verdict.(tone(row.verdict)) { (row.cells[column]) }
                        }
                        td.name { (linked_name(subject, index, row)) }
                        @for &column in &other_columns {
                            td data-label=(table.headings[column]) { (row.cells[column]) }
                        }
                        @if let Some(cluster) = subject.clusters().get(index) {
                            td.chips { (hop_chips(cluster)) }
                        }
                    }
                }
            }
        }
    }
}

fn cluster_anchor(index: usize) -> String {
    format!("cluster-{index}")
}

fn linked_name(subject: Subject<'_>, index: usize, row: &Row) -> Markup {
    let name = row.name();
    let with_findings = subject.parts().into_iter().filter(|part| !part.report.findings.is_empty());
    let mut part_names = with_findings.filter_map(|part| part.name);
    if subject.is_fleet() {
        html! { a href={ "#" (cluster_anchor(index)) } { (name) } }
    } else if part_names.any(|install| printable(install) == name) {
        html! { a href="#findings" data-part=(name) { (name) } }
    } else {
        html! { (name) }
    }
}

fn hop_chips(cluster: &ClusterOutcome) -> Markup {
    let Ok(report) = &cluster.report else { return html! {} };
    html! {
        @for hop in hops_of(report) {
            @let status = hops::status(report, hop);
            @let words = format!("{hop}: {}", status.words);
            @if hops::has_findings(report, hop) {
                a.badge.(status.class)
                    href="#findings" data-part=(printable(&cluster.context)) data-hop=(hop)
                    { (words) }
            } @else {
                span.badge.(status.class) { (words) }
            }
            " "
        }
    }
}

/// For each cluster of a fleet, its findings or why it has no verdict.
pub fn each_cluster(subject: Subject<'_>, groups: &[FindingGroup<'_, '_>]) -> Markup {
    html! {
        @for (index, cluster) in subject.clusters().iter().enumerate() {
            @let name = printable(&cluster.context);
            article.cluster id=(cluster_anchor(index)) data-part=(name) {
                h3 { (name) }
                @match &cluster.report {
                    Ok(report) => (audited_cluster(&cluster.context, report, groups)),
                    Err(reason) => p { "No verdict: " (printable(reason)) },
                }
            }
        }
    }
}

fn audited_cluster(context: &str, report: &Report, groups: &[FindingGroup<'_, '_>]) -> Markup {
    let name = printable(context);
    html! {
        (definitions("notes", &reasons_for_no_verdict(report)))
        @if report.lacks_role() {
            @let grant = &grant_role(&report.destination);
            div.fix { (fixes::render(grant, &[ClusterFix { cluster: context, fix: grant }])) }
        }
        (links::to_findings(groups, Some(&name), None, |entry| entry.parts().contains(&context)))
        @if report.findings.is_empty() { p { "It has no findings." } }
        @else { p { a href="#findings" data-part=(name) { "Its findings and commands" } } }
        @if !(report.rollout.is_empty() && report.addons.is_empty()) {
            details {
                summary { "Its roll and its add-ons" }
                (roll::picture(report))
                (addons::table(report, &hops_of(report)))
            }
        }
    }
}

fn reasons_for_no_verdict(report: &Report) -> Vec<Label> {
    let mut reasons: BTreeSet<_> = report.skipped.iter().map(|skipped| &skipped.reason).collect();
    let blocking = report.unchecked.iter().filter(|unchecked| unchecked.blocks_verdict);
    reasons.extend(blocking.map(|unchecked| &unchecked.reason));
    reasons.into_iter().map(|reason| Label::new("No verdict", reason)).collect()
}
