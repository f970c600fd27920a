//! The rows of `platforms.yaml`, whose comments say what they mean.

use std::{fmt, sync::LazyLock};

use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use super::table;
use crate::k8s::{image::Image, pod_template::Container, version::KubeVersion};

pub static PLATFORMS: LazyLock<PlatformTable> =
    LazyLock::new(|| table::read(include_str!("platforms.yaml")));

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct PlatformTable {
    pub read: Date,
    pub vendor_labels: Vec<String>,
    pub passing_labels: Vec<String>,
    pub passing_images: Vec<String>,
    self_set_domains: Vec<String>,
    self_set_label_prefixes: Vec<String>,
    pub cgroup_v1_images: Vec<String>,
    pub refusals: Vec<RefusalRow>,
    pub undecodable: Vec<UndecodableRow>,
    closed_registries: Vec<ClosedRegistry>,
    crds_that_share_an_api: Vec<String>,
}

impl PlatformTable {
    /// Whether a new node gets a label or a taint with this key without its pool's definition.
    pub fn is_self_set_label(&self, key: &str) -> bool {
        let (domain, _name) = key.split_once('/').unwrap_or_default();
        let is_within = |known: &String| {
            domain.strip_suffix(known).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
        };
        self.self_set_domains.iter().any(is_within)
            || self.self_set_label_prefixes.iter().any(|prefix| key.starts_with(prefix))
    }

    pub fn may_share_an_api(&self, crd: &str) -> bool {
        self.crds_that_share_an_api.iter().any(|name| name == crd)
    }
}

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    clap::ValueEnum,
)]
#[serde(rename_all = "kebab-case")]
pub enum Strategy {
    /// Drained, upgraded and uncordoned
    InPlace,
    /// Drained after a copy of it has joined, and then removed
    Replace,
    /// Not drained
    None,
}

impl fmt::Display for Strategy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::InPlace => "in-place",
            Self::Replace => "replace",
            Self::None => "none",
        })
    }
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RefusalRow {
    pub platform: String,
    pub group: String,
    pub kind: String,
    pub condition: String,
    /// True while it upgrades this cluster.
    pub progress_condition: Option<String>,
    #[serde(default)]
    pub is_of_another_cluster: bool,
    /// Where that other cluster is, for a platform that the config names.
    pub elsewhere: Option<Elsewhere>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Elsewhere {
    pub platform: Platform,
    pub cluster: String,
}

/// A platform that shows no sign of itself in a cluster, so that the config has to name it.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Platform {
    Vks,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct UndecodableRow {
    pub from: KubeVersion,
    pub stored_as: String,
    pub served_as: Vec<String>,
    pub kinds: Vec<String>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ClosedRegistry {
    prefixes: Vec<String>,
    pub what: String,
    pub instead: String,
    #[serde(default)]
    except: Vec<String>,
    #[serde(default)]
    keeps_latest: bool,
}

pub fn closed_registry_of(container: &Container) -> Option<&'static ClosedRegistry> {
    let image = Image::parse(&container.image);
    PLATFORMS.closed_registries.iter().find(|row| {
        let name = row.prefixes.iter().find_map(|prefix| image.repository.strip_prefix(prefix));
        name.is_some_and(|name| !row.except.iter().any(|kept| name.starts_with(kept)))
            && !(row.keeps_latest && matches!(image.tag, None | Some("latest")))
    })
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;

    #[test]
    fn every_row_has_a_source() {
        let [platforms, operators] =
            [include_str!("platforms.yaml"), include_str!("operators.yaml")]
                .map(|yaml| serde_saphyr::from_str::<Value>(yaml).unwrap());
        let lists = ["refusals", "undecodable", "closedRegistries"].map(|key| &platforms[key]);
        let listed =
            lists.into_iter().chain([&operators]).flat_map(|list| list.as_array().unwrap());
        for row in listed {
            assert!(row["source"].as_str().is_some_and(|url| url.starts_with("https://")), "{row}");
        }
    }

    #[test]
    fn only_what_has_moved_counts_as_closed() {
        for (image, is_closed) in [
            ("gcr.io/kubebuilder/kube-rbac-proxy:v0.13.1", true),
            ("docker.io/bitnami/redis:7.2", true),
            ("bitnami/redis:7.2@sha256:00", true),
            ("bitnami/redis", false),
            ("bitnami/redis:latest", false),
            ("bitnami/sealed-secrets-controller:0.27.1", false),
            ("mirror.example/bitnami/redis:7.2", false),
        ] {
            let container = Container { image: image.into(), ..Container::default() };
            assert_eq!(closed_registry_of(&container).is_some(), is_closed, "{image}");
        }
    }
}
