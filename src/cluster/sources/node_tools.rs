//! kubeadm's settings, the Cluster Autoscaler's status, and the system-upgrade-controller's Plans.

use k8s_openapi::api::core::v1::ConfigMap;
use serde::{Deserialize, de::IgnoredAny};

use super::operators::installed;
use crate::{
    cluster::{
        api::{ApiError, found},
        list::Paging,
        path,
        reader::Reader,
        typed::Typed,
    },
    input::small_yaml,
    k8s::{
        identity::Kind,
        keeper::Keeper,
        labels::Selector,
        metered,
        node::Node,
        owner::Owner,
        wire::{Metadata, Wire},
    },
    knowledge::platform_table::NodePlatform,
    snapshot::{
        inputs::Input,
        node_tools::{KubeadmSettings, NodeTools, UpgradePlan},
        view::View,
    },
};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PlanSpec {
    node_selector: Option<Selector>,
    drain: Option<IgnoredAny>,
}

pub async fn read(reader: &mut Reader<'_>) -> Result<(), ApiError> {
    let config_maps = Typed::<ConfigMap>::within(reader.api, "kube-system");
    let autoscaler = config_maps.get("cluster-autoscaler-status");
    let (autoscaler, kubeadm) = futures::try_join!(autoscaler, kubeadm(reader))?;
    let has_autoscaler = autoscaler.is_some();
    let add = |plans: &mut Vec<UpgradePlan>, json: &str| {
        let spec = metered::from_str::<Wire<Option<PlanSpec>>>(json, metered::NAMESPACED)?.spec;
        plans.extend(spec.and_then(|PlanSpec { node_selector, drain }| {
            Some(UpgradePlan { nodes: node_selector?, drains: drain.is_some() })
        }));
        Ok(())
    };
    let plans = match installed(reader, "upgrade.cattle.io", "Plan") {
        Some(kind) => reader.fold(&kind, (&path::all(&kind), Paging::WHOLE), add).await,
        None => None,
    };
    reader.found.observe(NodeTools { has_autoscaler, plans: plans.unwrap_or_default(), kubeadm });
    Ok(())
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ClusterConfiguration {
    image_repository: Option<String>,
    dns: Addon,
    proxy: Addon,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Addon {
    disabled: bool,
}

async fn kubeadm(reader: &Reader<'_>) -> Result<Option<KubeadmSettings>, ApiError> {
    // Cluster API and hosted control planes keep kubeadm's ConfigMaps, but never run its upgrade.
    let is_kubeadms = |(_, node): (_, &Node)| {
        node.is_control_plane() && NodePlatform::of(node).0 == NodePlatform::Unknown
    };
    let has_nodes = reader.known.read_at(&Input::Objects(Kind::NODE)).is_some();
    if has_nodes && !View::new(reader.known).nodes().any(is_kubeadms) {
        return Ok(None);
    }
    let get = async |name: &str| {
        let path = format!("/api/v1/namespaces/kube-system/configmaps/{name}");
        found(reader.api.get(&path).json().await)
    };
    let Some(stored) = get("kubeadm-config").await? else { return Ok(None) };
    let yaml = stored["data"]["ClusterConfiguration"].as_str().unwrap_or_default();
    let config: ClusterConfiguration = small_yaml(yaml).unwrap_or_default();

    let mut addons = Vec::new();
    for (name, addon) in [("coredns", config.dns), ("kube-proxy", config.proxy)] {
        // kubeadm passes over an add-on without its ConfigMap, and is told to where another tool
        // deploys it.
        let metadata = get(name).await?.and_then(|it| Metadata::of_object(it).ok());
        let is_own =
            metadata.is_some_and(|it| Keeper::of(&it).is_none() && Owner::of(&it).is_none());
        addons.extend((is_own && !addon.disabled).then(|| name.into()));
    }
    let image_repository = config.image_repository.unwrap_or_else(|| "registry.k8s.io".into());
    Ok(Some(KubeadmSettings { image_repository, addons }))
}
