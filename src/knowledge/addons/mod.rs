//! Common add-ons: how to recognise each, and what its makers state for each of its versions.

pub mod index;
pub mod ranges;
pub mod route;
mod upgrade;

use std::sync::LazyLock;

use jiff::civil::Date;
use serde::Deserialize;

use self::ranges::{AddonVersion, Ranges};
use super::table;
use crate::k8s::{
    image::Image,
    labels::{LabelTest, Labels},
    pod_template::Container,
    version::{KubeVersion, Version, parse_version},
    webhook::Webhook,
};

/// An image belongs to the first row that matches it.
pub static BUILT_IN: LazyLock<Box<[Addon]>> = LazyLock::new(|| {
    let files = [
        include_str!("databases.yaml"),
        include_str!("delivery.yaml"),
        include_str!("ingress.yaml"),
        include_str!("monitoring.yaml"),
        include_str!("network.yaml"),
        include_str!("nodes.yaml"),
        include_str!("security.yaml"),
        include_str!("storage.yaml"),
    ];
    files.into_iter().flat_map(table::read::<Vec<Addon>>).collect()
});

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Addon {
    pub name: String,
    /// The ends of its images' paths, which a mirror leaves as they are.
    images: Box<[String]>,
    /// Words in the images of its other workloads, whose tags say nothing of its version.
    #[serde(default)]
    parts: Box<[String]>,
    with_label: Option<LabelTest>,
    without_label: Option<LabelTest>,
    #[serde(default)]
    version_from_label: bool,
    /// What a tag may have before the version.
    #[serde(default)]
    tag_prefixes: Box<[String]>,
    #[serde(default)]
    stock_webhooks: Box<[StockWebhook]>,
    pub source: Option<String>,
    pub read: Option<Date>,
    pub note: Option<String>,
    pub ended: Option<Ended>,
    #[serde(default)]
    pub ranges: Ranges,
    #[serde(default)]
    breaks: Box<[KnownBreak]>,
}

/// A webhook that its makers ship with a reach or a timeout that upgate would advise against.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct StockWebhook {
    /// Also the start of longer names, up to a dot.
    name: String,
    /// What it covers as shipped. `None` if the add-on undoes any change to it.
    resources: Option<Vec<String>>,
}

impl StockWebhook {
    fn is(&self, webhook: &Webhook) -> bool {
        let rest = webhook.name.strip_prefix(&self.name);
        let mut covered = webhook.rules.iter().flat_map(|rule| &rule.resources);
        let shipped = self.resources.as_ref();
        rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
            && shipped.is_none_or(|shipped| covered.all(|resource| shipped.contains(resource)))
    }
}

/// Its makers publish no more versions.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Ended {
    /// What they tell their users to move to.
    pub successor: Option<String>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct KnownBreak {
    /// The first version that breaks, if earlier ones do not.
    since: Option<AddonVersion>,
    /// The first version that is mended.
    pub before: AddonVersion,
    pub from: KubeVersion,
    pub why: String,
    pub evidence: String,
    /// A variable that tells it the version of Kubernetes works around it.
    #[serde(default)]
    unless_version_is_set: bool,
}

impl KnownBreak {
    fn affects(&self, version: &Version) -> bool {
        self.since.as_ref().is_none_or(|since| since.0 <= *version) && *version < self.before.0
    }
}

impl Addon {
    fn fits(&self, pod_labels: &Labels) -> bool {
        let holds = |test: &LabelTest| test.holds(pod_labels);
        self.with_label.as_ref().is_none_or(holds)
            && !self.without_label.as_ref().is_some_and(holds)
    }

    pub fn ships(&self, webhook: &Webhook) -> bool {
        self.stock_webhooks.iter().any(|stock| stock.is(webhook))
    }

    pub fn has_part(&self, image: Image<'_>) -> bool {
        self.parts.iter().any(|word| image.repository.contains(word))
    }

    /// `label` is the workload's `app.kubernetes.io/version`.
    pub fn version(&self, image: Image<'_>, label: Option<&str>) -> Option<Version> {
        let text = if self.version_from_label { label? } else { image.tag? };
        let unprefixed = self.tag_prefixes.iter().find_map(|prefix| text.strip_prefix(prefix));
        let version = parse_version(unprefixed.unwrap_or(text))?;
        // Charts in a source tree have this in place of a version.
        (version != Version::new(0, 0, 0)).then_some(version)
    }

    pub fn break_of(&self, version: &Version, container: &Container) -> Option<&KnownBreak> {
        let applying = self.breaks.iter().filter(|known| {
            let is_worked_around = known.unless_version_is_set && container.is_told_the_version;
            known.affects(version) && !is_worked_around
        });
        applying.min_by_key(|known| known.from)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn every_row_has_a_name_of_its_own_a_source_and_a_date() {
        let names = BTreeSet::from_iter(BUILT_IN.iter().map(|row| &row.name));
        assert!(names.len() >= 100 && names.len() == BUILT_IN.len());
        for Addon { name, source, read, breaks, .. } in &*BUILT_IN {
            assert!(source.as_ref().is_some_and(|source| source.starts_with("https://")), "{name}");
            assert!(read.is_some(), "{name}");
            assert!(breaks.iter().all(|known| known.evidence.starts_with("https://")), "{name}");
        }
    }
}
