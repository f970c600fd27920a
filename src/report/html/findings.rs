//! The findings. Each carries what the page's filter asks of it.

use std::collections::BTreeSet;

use maud::{Markup, html};

use super::{
    fixes::{self, ClusterFix},
    hops::hop_of,
    links::anchor,
    pieces::{definitions, folded},
};
use crate::{
    finding::{Finding, Gravity},
    k8s::version::KubeVersion,
    report::{
        digest::{Digest, DigestEntry, FindingGroup},
        subject::{Part, within},
    },
    text::printable,
};

pub fn article(digest: &Digest<'_>, index: usize, group: &FindingGroup<'_, '_>) -> Markup {
    let Finding { rule, severity, .. } = group.first.finding;
    let instances = group.by_fix.iter().map(|entries| instance(digest, entries));
    html! {
        article id=(anchor(index)) {
            h3 {
                span.badge.(severity.name()) { (severity.name()) }
                " " (group.title()) " " code { (rule) }
            }
            (folded(instances.collect(), "findings"))
        }
    }
}

/// For the top of the page: while an upgrade has stalled, its cause is what the reader came for.
pub fn causes_of_stalls(groups: &[FindingGroup<'_, '_>]) -> Markup {
    let mut causes = Vec::new();
    for (index, group) in groups.iter().enumerate() {
        for entry in group.entries().filter(|entry| entry.is_a_stall) {
            causes.push(html! {
                p.cause {
                    (entry.finding.message) (printable(&within(&entry.parts()))) " "
                    a href={ "#" (anchor(index)) } { "To the fix" }
                }
            });
        }
    }
    folded(causes, "causes")
}

/// The findings that share one fix.
fn instance(digest: &Digest<'_>, entries: &[&DigestEntry<'_>]) -> Markup {
    let leader = entries[0];
    let mut copies = Vec::new();
    if digest.subject.is_fleet() {
        for occurrence in &leader.occurrences {
            copies.push(ClusterFix { cluster: occurrence.part, fix: occurrence.fix });
        }
    }
    let messages = entries.iter().map(|entry| message(digest, entry));
    html! {
        div.instance {
            (folded(messages.collect(), "with the same fix"))
            (definitions("labels", &digest.labels(leader)))
            div.fix { h4 { "Fix" } (fixes::render(&leader.finding.fix, &copies)) }
        }
    }
}

fn message(digest: &Digest<'_>, entry: &DigestEntry<'_>) -> Markup {
    let finding = entry.finding;
    let mut severities = vec![finding.severity.name()];
    if finding.gravity() == Gravity::Risk {
        severities.push("risk");
    }
    let objects = finding.related.iter().chain([&finding.object]);
    let namespaces = objects.filter_map(|id| id.namespace.as_ref());
    let related =
        finding.related.iter().map(|id| html! { span { (printable(&id.to_string())) } " " });
    html! {
        div.finding
            data-severity=(filter_values(severities))
            data-team=(filter_values(teams_concerned(digest, entry)))
            data-namespace=(filter_values(namespaces))
            data-owner=(filter_values(&finding.owner))
            data-part=(filter_values(entry.parts()))
            data-hop=(filter_values(hops_blocked_by(digest, entry)))
        {
            @if let Some(source) = &finding.source {
                p.place { (printable(&source.file)) ":" (source.line) }
            }
            p { (finding.message) }
            @if !finding.related.is_empty() {
                div.related { "Affects: " (folded(related.collect(), "objects")) }
            }
        }
    }
}

fn parts_with<'a>(digest: &Digest<'a>, entry: &DigestEntry<'_>) -> Vec<Part<'a>> {
    let names = entry.parts();
    let mut parts = digest.subject.parts();
    parts.retain(|part| part.name.is_none_or(|name| names.contains(&name)));
    parts
}

/// The clusters of a fleet run different releases, so one finding can belong to several hops.
fn hops_blocked_by(digest: &Digest<'_>, entry: &DigestEntry<'_>) -> Vec<KubeVersion> {
    parts_with(digest, entry).iter().filter_map(|part| hop_of(part.report, entry.finding)).collect()
}

fn teams_concerned<'a>(digest: &Digest<'a>, entry: &DigestEntry<'a>) -> Vec<&'a str> {
    let reports = parts_with(digest, entry).into_iter().map(|part| part.report);
    let reports = reports.filter(|report| report.lists_teams());
    reports.flat_map(|report| entry.finding.objects_by_team(&report.teams).into_keys()).collect()
}

/// The values of one attribute, a line each. No printable text has a line break.
fn filter_values(values: impl IntoIterator<Item = impl ToString>) -> String {
    let lines: BTreeSet<String> =
        values.into_iter().map(|value| printable(&value.to_string()).into_owned()).collect();
    Vec::from_iter(lines).join("\n")
}
