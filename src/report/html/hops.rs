//! What stands in the way of each step from one minor release to the next.

use maud::{Markup, html};

use super::pieces::folded;
use crate::{
    finding::{
        Finding,
        report::{FoundAddon, Report},
    },
    k8s::version::KubeVersion,
    knowledge::upgrade_path::UpgradePath,
    report::digest::{DigestEntry, FindingGroup},
    text::{counted, printable},
};

pub fn hops_of(report: &Report) -> Vec<KubeVersion> {
    let audited = report.audited.as_ref().filter(|_| report.progress.is_none());
    audited
        .map(|it| UpgradePath { running: it.release, target: it.target }.hops())
        .unwrap_or_default()
}

/// A finding that belongs to no one hop stands in the way of the first.
pub fn hop_of(report: &Report, finding: &Finding) -> Option<KubeVersion> {
    let hops = hops_of(report);
    finding.release.filter(|release| hops.contains(release)).or(hops.first().copied())
}

/// The class and words for one hop of one cluster.
pub fn state(report: &Report, hop: KubeVersion) -> (&'static str, String) {
    let here = report.findings.iter().filter(|finding| hop_of(report, finding) == Some(hop));
    let (errors, warnings): (Vec<_>, Vec<_>) = here.partition(|finding| finding.is_error());
    let is_behind_an_error =
        report.findings.iter().any(|it| it.is_error() && hop_of(report, it) < Some(hop));
    let (class, first) = match errors.len() {
        0 if !report.is_complete() => ("unknown", "cannot tell".into()),
        0 if !warnings.is_empty() => return ("warning", counted(warnings.len(), "warning")),
        0 if is_behind_an_error => ("unknown", "nothing more".into()),
        0 => ("safe", "clear".into()),
        errors => ("error", counted(errors, "error")),
    };
    match warnings.len() {
        0 => (class, first),
        count => (class, format!("{first}, {}", counted(count, "warning"))),
    }
}

/// A link to each group that has findings for which `is_meant`.
pub fn links(
    causes: &[FindingGroup<'_, '_>],
    is_meant: impl Fn(&DigestEntry<'_>) -> bool,
) -> Markup {
    let link = |(index, cause): (usize, &FindingGroup<'_, '_>)| {
        let count = cause.by_fix.iter().flatten().filter(|entry| is_meant(entry)).count();
        let Finding { rule, severity, .. } = cause.first.finding;
        let words = counted(count, severity.name());
        (count > 0).then(|| html! { div { a href={ "#cause-" (index) } { (rule) } ": " (words) } })
    };
    html! { div.links { (folded(causes.iter().enumerate().filter_map(link).collect(), "rules")) } }
}

/// One cluster's hops.
pub fn steps(report: &Report, causes: &[FindingGroup<'_, '_>]) -> Markup {
    let hops = hops_of(report);
    html! {
        @if !hops.is_empty() {
            ol.cards {
                @for hop in hops {
                    @let (class, words) = state(report, hop);
                    li {
                        h3.(class) {
                            a href="#findings" data-hop=(hop) {
                                (KubeVersion(hop.0.saturating_sub(1))) " → " (hop) ": " (words)
                            }
                        }
                        (links(causes, |entry| hop_of(report, entry.finding) == Some(hop)))
                    }
                }
            }
        }
    }
}

fn cell(addon: &FoundAddon, hop: KubeVersion) -> (&'static str, &'static str) {
    match (addon.breaks_from, addon.newest_release) {
        (Some(from), _) if from <= hop => ("error", "breaks"),
        (_, Some(newest)) if newest < hop => ("warning", "untested"),
        _ if addon.has_range => ("safe", "stated"),
        _ => ("unknown", "not known"),
    }
}

pub fn addons(report: &Report) -> Markup {
    const FIRST: &str = "First for the target";
    let hops = hops_of(report);
    html! {
        @if !report.addons.is_empty() {
            table {
                thead {
                    tr { th { "Add-on" } th { "Its makers state" } th { "Hops" } th { (FIRST) } }
                }
                tbody {
                    @for addon in &report.addons {
                        tr {
                            td {
                                (addon.name) " " (addon.version.as_deref().unwrap_or_default())
                                div.place { (printable(&addon.object.to_string())) }
                            }
                            td { (addon.stated) }
                            td.chips {
                                @for &hop in &hops {
                                    @let (class, words) = cell(addon, hop);
                                    span.badge.(class) { (hop) ": " (words) } " "
                                }
                            }
                            td data-label=(FIRST) {
                                (addon.first_for_target.as_deref().unwrap_or("-"))
                            }
                        }
                    }
                }
            }
        }
    }
}
