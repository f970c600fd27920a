//! The clusters of a fleet, or the installs of a repository.

use maud::{Markup, html};

use super::{
    hops::{self, hops_of},
    pieces::{definitions, tone},
    roll,
};
use crate::{
    finding::report::Report,
    report::{
        digest::FindingGroup,
        subject::{ClusterOutcome, Subject},
        table::{Row, Table},
    },
    text::printable,
};

fn clusters(subject: Subject<'_>) -> &[ClusterOutcome] {
    if let Subject::Fleet(clusters) = subject { clusters } else { &[] }
}

/// The verdict comes first, and a part's name leads to what is its own.
pub fn grid(subject: Subject<'_>, table: &Table) -> Markup {
    let verdict = table.headings.iter().position(|&heading| heading == "Verdict");
    let columns = || (1..table.headings.len()).filter(|&column| Some(column) != verdict);
    let (clusters, parts) = (clusters(subject), subject.parts());
    let row = |nth: usize, Row { verdict: own, cells }: &Row| {
        let cluster = clusters.get(nth);
        let is_part =
            parts.iter().any(|part| part.name.is_some_and(|it| printable(it) == cells[0]));
        html! {
            tr {
                @if let Some(column) = verdict { td.verdict.(tone(*own)) { (cells[column]) } }
                td.name {
                    @if cluster.is_some() { a href={ "#cluster-" (nth) } { (cells[0]) } }
                    @else if is_part { a href="#findings" data-part=(cells[0]) { (cells[0]) } }
                    @else { (cells[0]) }
                }
                @for column in columns() {
                    td data-label=(table.headings[column]) { (cells[column]) }
                }
                @if let Some(cluster) = cluster {
                    td.chips { @if let Ok(report) = &cluster.report { (chips(&cells[0], report)) } }
                }
            }
        }
    };
    html! {
        table {
            thead {
                tr {
                    @for column in verdict.into_iter().chain([0]).chain(columns()) {
                        th { (table.headings[column]) }
                    }
                    @if !clusters.is_empty() { th { "Hops" } }
                }
            }
            tbody { @for (nth, own) in table.rows.iter().enumerate() { (row(nth, own)) } }
        }
    }
}

fn chips(cluster: &str, report: &Report) -> Markup {
    html! {
        @for hop in hops_of(report) {
            @let (class, words) = hops::state(report, hop);
            a.badge.(class) href="#findings" data-part=(cluster) data-hop=(hop) {
                (hop) ": " (words)
            }
            " "
        }
    }
}

/// For each cluster of a fleet, its findings or why it has no verdict.
pub fn each_cluster(subject: Subject<'_>, causes: &[FindingGroup<'_, '_>]) -> Markup {
    html! {
        @for (nth, cluster) in clusters(subject).iter().enumerate() {
            @let name = printable(&cluster.context);
            article.cluster id={ "cluster-" (nth) } {
                h3 { (name) }
                @match &cluster.report {
                    Err(reason) => p { "No verdict: " (printable(reason)) },
                    Ok(report) => {
                        (definitions("notes", gaps(report)))
                        (hops::links(causes, |entry| {
                            entry.parts.iter().any(|it| it.0 == cluster.context)
                        }))
                        p { a href="#findings" data-part=(name) { "Its findings and commands" } }
                        details {
                            summary { "Its roll and its add-ons" }
                            (roll::picture(report))
                            (hops::addons(report))
                        }
                    }
                }
            }
        }
    }
}

fn gaps(report: &Report) -> Vec<(&'static str, String)> {
    let skipped = report.skipped.iter().map(|it| &it.reason);
    let blocking = report.unchecked.iter().filter(|it| it.blocks_verdict).map(|it| &it.reason);
    let reasons = std::collections::BTreeSet::from_iter(skipped.chain(blocking));
    reasons.into_iter().map(|reason| ("No verdict", reason.clone())).collect()
}
