//! Whether kubeadm upgrades this cluster, and with which settings.

use serde::Deserialize;
use serde_json::Value;

use crate::{
    cluster::{
        api::{ApiError, found},
        reader::Reader,
    },
    input::small_yaml,
    k8s::{identity::Kind, keeper::Keeper, owner::Owner, wire::Metadata},
    knowledge::pool_managers::PoolManager,
    snapshot::{Snapshot, inputs::Input, node_tools::KubeadmSettings, view::View},
};

const DEFAULT_IMAGE_REPOSITORY: &str = "registry.k8s.io";

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ClusterConfiguration {
    image_repository: Option<String>,
    certificates_dir: String,
    dns: Addon,
    proxy: Addon,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Addon {
    disabled: bool,
}

/// `None` unless `kubeadm upgrade` is what upgrades the cluster.
pub async fn settings(reader: &Reader<'_>) -> Result<Option<KubeadmSettings>, ApiError> {
    if is_upgraded_otherwise(reader.known) {
        return Ok(None);
    }
    let Some(stored) = config_map(reader, "kubeadm-config").await? else { return Ok(None) };
    let yaml = stored["data"]["ClusterConfiguration"].as_str().unwrap_or_default();
    let config: ClusterConfiguration = small_yaml(yaml).unwrap_or_default();

    let mut addons = Vec::new();
    for (name, addon) in [("coredns", config.dns), ("kube-proxy", config.proxy)] {
        if !addon.disabled && is_left_to_kubeadm(reader, name).await? {
            addons.push(name.into());
        }
    }
    let image_repository = config.image_repository.unwrap_or(DEFAULT_IMAGE_REPOSITORY.into());
    Ok(Some(KubeadmSettings {
        image_repository,
        addons,
        certificates_dir: config.certificates_dir,
    }))
}

/// Platforms that build on kubeadm keep its ConfigMaps, but never run its upgrade. A hosted control
/// plane has no nodes of its own.
fn is_upgraded_otherwise(known: &Snapshot) -> bool {
    let were_nodes_read = known.read_at(&Input::Objects(Kind::NODE)).is_some();
    let mut control_plane = View::new(known).nodes().filter(|(_, node)| node.is_control_plane());
    were_nodes_read && !control_plane.any(|(_, node)| PoolManager::of(node).is_unknown())
}

/// kubeadm passes over an add-on that has no ConfigMap. Where another tool deploys the add-on, the
/// user tells kubeadm to pass over it.
async fn is_left_to_kubeadm(reader: &Reader<'_>, addon: &str) -> Result<bool, ApiError> {
    let Some(config_map) = config_map(reader, addon).await? else { return Ok(false) };
    let Ok(metadata) = Metadata::of_object(config_map) else { return Ok(false) };
    Ok(Keeper::of(&metadata).is_none() && Owner::of(&metadata).is_none())
}

async fn config_map(reader: &Reader<'_>, name: &str) -> Result<Option<Value>, ApiError> {
    let path = format!("/api/v1/namespaces/kube-system/configmaps/{name}");
    found(reader.api.get(&path).json().await)
}
