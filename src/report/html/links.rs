//! Links from a hop or a cluster to its findings.

use maud::{Markup, html};

use super::pieces::folded;
use crate::{
    finding::Finding,
    k8s::version::KubeVersion,
    report::digest::{DigestEntry, FindingGroup},
    text::counted,
};

/// The id of the article of the group with this index.
pub fn anchor(index: usize) -> String {
    format!("cause-{index}")
}

/// A link to each group that has findings for which `is_meant`. Following a link also chooses the
/// `cluster` and the `hop` in the filter, so that no fold hides what it counts.
pub fn to_findings(
    groups: &[FindingGroup<'_, '_>],
    cluster: Option<&str>,
    hop: Option<KubeVersion>,
    is_meant: impl Fn(&DigestEntry<'_>) -> bool,
) -> Markup {
    let mut links = Vec::new();
    for (index, group) in groups.iter().enumerate() {
        let count = group.entries().filter(|entry| is_meant(entry)).count();
        if count == 0 {
            continue;
        }
        let Finding { rule, severity, .. } = group.first.finding;
        links.push(html! {
            div {
                a href={ "#" (anchor(index)) } data-part=[cluster] data-hop=[hop] { (rule) }
                ": " (counted(count, severity.name()))
            }
        });
    }
    html! { div.links { (folded(links, "rules")) } }
}
