//! The add-ons, as a table against the hops.

use maud::{Markup, html};

use super::{hops::hops_of, pieces::Badge};
use crate::{
    finding::report::{FoundAddon, Report},
    k8s::version::KubeVersion,
    text::printable,
};

const UPGRADE_TO: &str = "Upgrade to";

pub fn table(report: &Report) -> Markup {
    let hops = hops_of(report);
    html! {
        @if !report.addons.is_empty() {
            table {
                thead {
                    tr {
                        th { "Add-on" } th { "Its makers state" }
                        th { "Hops" } th { (UPGRADE_TO) }
                    }
                }
                tbody { @for addon in &report.addons { (row(addon, &hops)) } }
            }
        }
    }
}

fn row(addon: &FoundAddon, hops: &[KubeVersion]) -> Markup {
    html! {
        tr {
            td {
                (addon.name) " " (addon.version.as_deref().unwrap_or_default())
                div.place { (printable(&addon.object.to_string())) }
            }
            td { (addon.stated) }
            td.chips {
                @for &hop in hops {
                    @let status = status_at(addon, hop);
                    span.badge.(status.class) { (hop) ": " (status.words) } " "
                }
            }
            td data-label=(UPGRADE_TO) { (addon.upgrade_to.as_deref().unwrap_or("-")) }
        }
    }
}

fn status_at(addon: &FoundAddon, hop: KubeVersion) -> Badge {
    if addon.breaks_from.is_some_and(|release| release <= hop) {
        Badge::new("error", "breaks")
    } else if addon.upgraded_by.is_some() {
        Badge::new("safe", "bundled")
    } else if addon.newest_release.is_some_and(|release| release < hop) {
        Badge::new("warning", "untested")
    } else if addon.has_range {
        Badge::new("safe", "stated")
    } else {
        Badge::new("unknown", "not known")
    }
}
