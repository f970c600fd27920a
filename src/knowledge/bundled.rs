//! The workloads that a platform ships and upgrades itself: the rows of `bundled.yaml`.

use std::sync::LazyLock;

use serde::Deserialize;

use super::table;
use crate::k8s::{
    labels::{LabelTest, Labels},
    pod::PodSet,
    pod_template::PodTemplate,
};

static ALL: LazyLock<Vec<Bundle>> = LazyLock::new(|| table::read(include_str!("bundled.yaml")));

/// A workload is the platform's if it has every sign that the row names.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Bundle {
    platform: String,
    #[serde(rename = "source")]
    _source: table::SourceUrl,
    #[serde(default)]
    server_version_has: String,
    #[serde(default)]
    namespace_prefix: String,
    pod_label: Option<LabelTest>,
    /// One of its images has one of these.
    image_has: Option<Vec<String>>,
}

/// The pods of one workload.
#[derive(Clone, Copy)]
pub struct WorkloadPods<'a> {
    pub namespace: &'a str,
    pub labels: &'a Labels,
    pub template: &'a PodTemplate,
}

impl<'a> WorkloadPods<'a> {
    pub fn of(set: &'a PodSet) -> Self {
        Self { namespace: &set.namespace, labels: &set.labels, template: &set.template }
    }
}

/// The name of the platform that ships these pods, if one does.
pub fn platform_of(pods: WorkloadPods<'_>, server_version: &str) -> Option<&'static str> {
    let has_an_image_with = |word: &String| {
        pods.template.containers.iter().any(|container| container.image.contains(word))
    };
    let bundle = ALL.iter().find(|bundle| {
        server_version.contains(&bundle.server_version_has)
            && pods.namespace.starts_with(&bundle.namespace_prefix)
            && bundle.pod_label.as_ref().is_none_or(|label| label.holds(pods.labels))
            && bundle.image_has.as_ref().is_none_or(|words| words.iter().any(has_an_image_with))
    });
    Some(&bundle?.platform)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_row_takes_a_workload_for_its_namespace_alone() {
        assert!(!ALL.is_empty());
        assert!(ALL.iter().all(|bundle| bundle.pod_label.is_some() || bundle.image_has.is_some()));
    }
}
