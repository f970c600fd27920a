//! Common add-ons: how to recognise each, and what its makers state for each of its versions.

use std::{collections::BTreeMap, fmt, sync::LazyLock};

use jiff::civil::Date;
use serde::Deserialize;

use super::table;
use crate::k8s::{
    labels::LabelTest,
    pod_template::Container,
    version::{KubeVersion, Version, parse_version},
    workload::Workload,
};

pub static BUILT_IN: LazyLock<Vec<Addon>> =
    LazyLock::new(|| table::read(include_str!("addons.yaml")));

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Addon {
    pub name: String,
    /// The ends of its images' paths, which a mirror leaves as they are.
    images: Vec<String>,
    with_label: Option<LabelTest>,
    without_label: Option<LabelTest>,
    #[serde(default)]
    version_from_label: bool,
    pub source: Option<String>,
    pub read: Option<Date>,
    pub note: Option<String>,
    /// Each holds from its version up to the next one.
    #[serde(default)]
    ranges: BTreeMap<AddonVersion, ReleaseRange>,
    #[serde(default)]
    breaks: Vec<KnownBreak>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct KnownBreak {
    pub before: AddonVersion,
    pub from: KubeVersion,
    pub why: String,
    pub evidence: String,
    /// A variable that tells it the version of Kubernetes works around it.
    #[serde(default)]
    unless_version_is_set: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub struct AddonVersion(pub Version);

/// Such as `1.31-1.34`. Either end may be left open.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub struct ReleaseRange {
    pub oldest: Option<KubeVersion>,
    pub newest: Option<KubeVersion>,
}

impl TryFrom<String> for AddonVersion {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        parse_version(&text)
            .map(Self)
            .ok_or_else(|| format!("{text:?} is not a version such as 1.2"))
    }
}

impl TryFrom<String> for ReleaseRange {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let end =
            |end: &str| Some(end.trim()).filter(|it| !it.is_empty()).map(str::parse).transpose();
        let (oldest, newest) = (text.split_once('-'))
            .ok_or_else(|| format!("{text:?} is not a range such as 1.31-1.34, 1.31- or -1.34"))?;
        Ok(Self { oldest: end(oldest)?, newest: end(newest)? })
    }
}

impl ReleaseRange {
    pub fn ends_before(self, release: KubeVersion) -> bool {
        self.newest.is_some_and(|newest| newest < release)
    }
}

impl fmt::Display for ReleaseRange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.oldest, self.newest) {
            (Some(oldest), Some(newest)) if oldest == newest => write!(f, "{newest}"),
            (Some(oldest), Some(newest)) => write!(f, "{oldest} to {newest}"),
            (Some(oldest), None) => write!(f, "{oldest} or later"),
            (None, Some(newest)) => write!(f, "up to {newest}"),
            (None, None) => f.write_str("any release"),
        }
    }
}

/// Some mirrors turn `cilium/cilium` into `mirrored-cilium-cilium`.
fn has_tail(path: &str, tail: &str) -> bool {
    let ends_with = |tail: &str, boundaries: &[char]| {
        path.strip_suffix(tail).is_some_and(|rest| rest.is_empty() || rest.ends_with(boundaries))
    };
    ends_with(tail, &['/'])
        || (tail.contains('/') && ends_with(&tail.replace('/', "-"), &['/', '-']))
}

impl Addon {
    /// The container with which `workload` runs this add-on.
    pub fn container_in<'a>(&self, workload: &'a Workload) -> Option<&'a Container> {
        let labels = &workload.pod_labels;
        let mut containers = workload.template.containers.iter().filter(|it| !it.is_init);
        containers
            .find(|it| self.images.iter().any(|tail| has_tail(it.path_and_tag().0, tail)))
            .filter(|_| self.with_label.as_ref().is_none_or(|test| test.holds(labels)))
            .filter(|_| !self.without_label.as_ref().is_some_and(|test| test.holds(labels)))
    }

    pub fn version(&self, workload: &Workload, container: &Container) -> Option<Version> {
        let text = match self.version_from_label {
            true => workload.version_label.as_deref()?,
            false => container.path_and_tag().1,
        };
        // Charts in a source tree have this in place of a version.
        parse_version(text).filter(|version| *version != Version::new(0, 0, 0))
    }

    pub fn states_ranges(&self) -> bool {
        !self.ranges.is_empty()
    }

    /// A version before the table's first ends no later than that one does. Of one after the
    /// table's last, nothing is known.
    pub fn range_of(&self, version: &Version) -> Option<ReleaseRange> {
        let ((_, first), (last, _)) =
            self.ranges.first_key_value().zip(self.ranges.last_key_value())?;
        let Some((_, range)) = self.ranges.iter().rfind(|(from, _)| from.0 <= *version) else {
            return first.newest.map(|newest| ReleaseRange { oldest: None, newest: Some(newest) });
        };
        let is_newer = (version.major, version.minor) > (last.0.major, last.0.minor);
        (!is_newer || range.newest.is_none()).then_some(*range)
    }

    /// The first version from `version` on that is stated for `release`, and not known to break.
    pub fn first_for(&self, version: &Version, release: KubeVersion) -> Option<Version> {
        let mended = self.breaks.iter().filter(|it| it.from <= release).map(|it| &it.before.0);
        let least = mended.chain([version]).max()?;
        let later = self.ranges.keys().map(|from| &from.0).filter(|from| *from > least);
        let fits =
            |it: &&Version| self.range_of(it).is_some_and(|range| !range.ends_before(release));
        [least].into_iter().chain(later).find(fits).cloned()
    }

    pub fn break_of(&self, version: &Version, container: &Container) -> Option<&KnownBreak> {
        let applying = self.breaks.iter().filter(|it| {
            *version < it.before.0 && !(it.unless_version_is_set && container.is_told_the_version)
        });
        applying.min_by_key(|it| it.from)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_row_has_a_source_and_a_date() {
        assert!(BUILT_IN.len() >= 25);
        for Addon { name, source, read, breaks, .. } in &*BUILT_IN {
            assert!(source.as_ref().is_some_and(|it| it.starts_with("https://")), "{name}");
            assert!(read.is_some(), "{name}");
            assert!(breaks.iter().all(|it| it.evidence.starts_with("https://")), "{name}");
        }
    }

    #[test]
    fn a_mirror_keeps_the_end_of_a_path_and_a_namesake_does_not() {
        for (path, tail, is_it) in [
            ("mirror.example:5000/quay.io/cilium/cilium", "cilium/cilium", true),
            ("rancher/mirrored-cilium-cilium", "cilium/cilium", true),
            ("traefik", "traefik", true),
            ("quay.io/cilium/cilium-envoy", "cilium/cilium", false),
            ("example/not-traefik", "traefik", false),
            ("public.ecr.aws/karpenter/controller", "ingress-nginx/controller", false),
        ] {
            assert_eq!(has_tail(path, tail), is_it, "{path}");
        }
    }
}
