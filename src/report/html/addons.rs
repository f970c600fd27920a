//! The add-ons, as a table against the hops.

use maud::{Markup, html};

use crate::{
    finding::report::{FoundAddon, Report},
    k8s::version::KubeVersion,
    text::printable,
};

const UPGRADE_TO: &str = "Upgrade to";

/// How an add-on's present version stands with one release. The gravest comes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum AddonFit {
    Breaks,
    /// The release is past the end of its range.
    Untested,
    /// The release comes before the start of its range.
    TooNew,
    NotKnown,
    Bundled,
    Stated,
}

impl AddonFit {
    pub fn of(addon: &FoundAddon, hop: KubeVersion) -> Self {
        if addon.breaks_from.is_some_and(|release| release <= hop) {
            Self::Breaks
        } else if addon.upgraded_by.is_some() {
            Self::Bundled
        } else if addon.newest_release.is_some_and(|release| release < hop) {
            Self::Untested
        } else if addon.oldest_release.is_some_and(|release| hop < release) {
            Self::TooNew
        } else if addon.has_range {
            Self::Stated
        } else {
            Self::NotKnown
        }
    }

    fn class_and_words(self) -> (&'static str, &'static str) {
        match self {
            Self::Breaks => ("error", "breaks"),
            Self::Untested => ("warning", "untested"),
            Self::TooNew => ("warning", "too new"),
            Self::NotKnown => ("unknown", "not known"),
            Self::Bundled => ("safe", "bundled"),
            Self::Stated => ("safe", "stated"),
        }
    }
}

/// Those that need attention first, and the soonest among them. Then by name.
pub fn table(report: &Report, hops: &[KubeVersion]) -> Markup {
    let mut addons = Vec::from_iter(&report.addons);
    addons.sort_by_cached_key(|addon| {
        let fits = hops.iter().map(|&hop| (AddonFit::of(addon, hop), hop));
        (fits.min(), addon.name.to_lowercase())
    });
    html! {
        @if !report.addons.is_empty() {
            table {
                thead {
                    tr {
                        th { "Add-on" } th { "Its makers state" }
                        th { "Hops" } th { (UPGRADE_TO) }
                    }
                }
                tbody { @for addon in addons { (row(addon, hops)) } }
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
                    @let (class, words) = AddonFit::of(addon, hop).class_and_words();
                    span.badge.(class) { (hop) ": " (words) } " "
                }
            }
            td data-label=(UPGRADE_TO) { (addon.upgrade_to.as_deref().unwrap_or("-")) }
        }
    }
}
