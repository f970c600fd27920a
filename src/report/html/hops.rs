//! What stands in the way of each step from one minor release to the next.

use maud::{Markup, html};

use super::{addons::AddonFit, links, pieces::Badge};
use crate::{
    finding::{
        Finding,
        report::{FoundAddon, Report},
    },
    k8s::version::KubeVersion,
    knowledge::upgrade_path::UpgradePath,
    report::{
        digest::{DigestEntry, FindingGroup},
        grouping::distinct,
    },
    text::{counted, list},
};

/// Only an audit has any.
pub fn hops_of(report: &Report) -> Vec<KubeVersion> {
    match (&report.audited, &report.progress) {
        (Some(audited), None) => {
            UpgradePath { running: audited.release, target: audited.target }.hops()
        }
        _ => Vec::new(),
    }
}

/// A finding that belongs to no one hop stands in the way of the first.
pub fn hop_of(report: &Report, finding: &Finding) -> Option<KubeVersion> {
    let hops = hops_of(report);
    finding.release.filter(|release| hops.contains(release)).or(hops.first().copied())
}

pub fn has_findings(report: &Report, hop: KubeVersion) -> bool {
    report.findings.iter().any(|finding| hop_of(report, finding) == Some(hop))
}

/// An add-on has one finding, at one hop, but stays out of its range for the later hops too.
fn unfit_addons(report: &Report, hop: KubeVersion) -> Vec<&FoundAddon> {
    report.addons.iter().filter(|addon| AddonFit::of(addon, hop) <= AddonFit::TooNew).collect()
}

fn addon_trouble(report: &Report, hop: KubeVersion) -> Option<Badge> {
    let unfit = unfit_addons(report, hop);
    let broken = unfit.iter().filter(|addon| AddonFit::of(addon, hop) == AddonFit::Breaks).count();
    match (broken, unfit.len()) {
        (0, 0) => None,
        (0, all) => Some(Badge::new("warning", format!("{} out of range", counted(all, "add-on")))),
        _ => Some(Badge::new("error", format!("{} broken", counted(broken, "add-on")))),
    }
}

/// Of one hop of one cluster.
pub fn status(report: &Report, hop: KubeVersion) -> Badge {
    let here = report.findings.iter().filter(|finding| hop_of(report, finding) == Some(hop));
    let (errors, warnings): (Vec<_>, Vec<_>) = here.partition(|finding| finding.is_error());
    let is_behind_an_error = (report.findings.iter())
        .any(|finding| finding.is_error() && hop_of(report, finding) < Some(hop));

    let mut status = if !errors.is_empty() {
        Badge::new("error", counted(errors.len(), "error"))
    } else if let Some(trouble) = addon_trouble(report, hop) {
        trouble
    } else if !report.is_complete() {
        Badge::new("unknown", "cannot tell")
    } else if !warnings.is_empty() {
        return Badge::new("warning", counted(warnings.len(), "warning"));
    } else if report.scope.is_some() {
        // Another team may have an error here.
        Badge::new("unknown", "nothing for this team")
    } else if is_behind_an_error {
        Badge::new("unknown", "nothing more")
    } else {
        Badge::new("safe", "clear")
    };
    if !warnings.is_empty() {
        status.words += &format!(", {}", counted(warnings.len(), "warning"));
    }
    status
}

/// A card for each of one cluster's hops.
pub fn cards(report: &Report, groups: &[FindingGroup<'_, '_>]) -> Markup {
    let hops = hops_of(report);
    html! { @if !hops.is_empty() { ol.cards { @for hop in hops { (card(report, groups, hop)) } } } }
}

fn card(report: &Report, groups: &[FindingGroup<'_, '_>], hop: KubeVersion) -> Markup {
    let status = status(report, hop);
    let from = KubeVersion(hop.0.saturating_sub(1));
    let is_here = |entry: &DigestEntry<'_>| hop_of(report, entry.finding) == Some(hop);
    let unfit = list(distinct(unfit_addons(report, hop).iter().map(|addon| &addon.name)), 5);
    let title = format!("{from} → {hop}: {}", status.words);
    html! {
        li {
            h3.(status.class) {
                @if has_findings(report, hop) { a href="#findings" data-hop=(hop) { (title) } }
                @else { (title) }
            }
            (links::to_findings(groups, None, Some(hop), is_here))
            @if !unfit.is_empty() { p { "Not made for it: " a href="#addons" { (unfit) } } }
        }
    }
}
