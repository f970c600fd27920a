//! AKS, through `az`. In its answers, any field may be absent or null.
//! <https://learn.microsoft.com/azure/aks/upgrade-aks-node-pools-rolling>

use std::collections::{BTreeMap, BTreeSet};

use futures::{future::join_all, join};
use jiff::Timestamp;
use serde::{Deserialize, de::IgnoredAny};

use super::{
    asker::{Asker, CloudCall, CloudDepth, CloudProgram, Flag},
    values::{self, ANOTHER_CLUSTER, CloudTime},
};
use crate::{
    cluster::{api::Api, kubeconfig_entry::KubeconfigEntry, path},
    k8s::{identity::Kind, labels::Labels, placement::Taint, version::KubeVersion},
    knowledge::pool_settings::{AtDrainLimit, DrainLimit, NodeCount, PoolSettings},
    snapshot::cloud::{AddressRange, CloudCondition, CloudPool, CloudState, CloudTrouble},
};

const LIST: CloudCall = CloudCall {
    words: "aks list",
    permission: "Microsoft.ContainerService/managedClusters/read",
    subject: "AKS's settings and health",
};
const GET_UPGRADES: CloudCall = CloudCall {
    words: "aks get-upgrades",
    permission: "Microsoft.ContainerService/managedClusters/upgradeProfiles/read",
    subject: "the releases that AKS offers",
};
const SHOW_SUBNET: CloudCall = CloudCall {
    words: "network vnet subnet show",
    permission: "Microsoft.Network/virtualNetworks/subnets/read",
    subject: "free addresses",
};

const POOL_LABEL: &str = "kubernetes.azure.com/agentpool";
const DEFAULT_DRAIN_MINUTES: u32 = 30;
/// Azure keeps these of each subnet for itself.
const RESERVED_ADDRESSES: u64 = 5;

/// `az aks get-credentials` names the user `clusterUser_GROUP_NAME` or `clusterAdmin_GROUP_NAME`.
/// Both parts can have underscores, so the cluster is found by its address.
pub fn recognises(entry: &KubeconfigEntry) -> bool {
    ["clusterUser_", "clusterAdmin_"].iter().any(|start| entry.user_name.starts_with(start))
}

/// A kubeconfig does not say which subscription a cluster is in, but each of its nodes does.
pub async fn subscription_of_nodes(api: &Api) -> Option<String> {
    let nodes = path::with_query(&path::all(&Kind::NODE), "labelSelector", POOL_LABEL);
    let page = api.get(&path::with_query(&nodes, "limit", "1")).json().await.ok()?;
    let provider_id = page["items"][0]["spec"]["providerID"].as_str()?;
    let (subscription, _) = provider_id.strip_prefix("azure:///subscriptions/")?.split_once('/')?;
    Some(subscription.into())
}

pub async fn read(
    asker: &Asker,
    entry: &KubeconfigEntry,
    subscription: Option<&str>,
    depth: CloudDepth,
) -> Option<CloudState> {
    let mut flags = vec![Flag::new("--output", "json")];
    flags.extend(subscription.map(|id| Flag::new("--subscription", id)));
    let program = CloudProgram {
        name: "az",
        path: "az".into(),
        flags,
        environment: entry.environment.clone(),
        settings: &[
            ("AZURE_CORE_ONLY_SHOW_ERRORS", "true"),
            ("AZURE_CORE_COLLECT_TELEMETRY", "false"),
            ("AZURE_EXTENSION_USE_DYNAMIC_INSTALL", "no"),
        ],
        refusal_signs: &["AuthorizationFailed"],
    };
    let clusters: Vec<AksCluster> = asker.ask(&program, &LIST, &[]).await?;
    let is_the_one = |cluster: &AksCluster| {
        cluster.fqdn.iter().chain(&cluster.private_fqdn).any(|host| entry.leads_to(host))
    };
    let Some(cluster) = clusters.into_iter().find(is_the_one) else {
        // A list leaves out what the caller may not read.
        let problem = format!("{ANOTHER_CLUSTER}, or lack the permission {}", LIST.permission);
        asker.note(&program, &LIST, &problem);
        return None;
    };
    if depth == CloudDepth::Pools {
        return Some(cluster.state(&BTreeMap::new()));
    }

    let named = [
        Flag::new("--resource-group", &cluster.resource_group),
        Flag::new("--name", &cluster.name),
    ];
    let (upgrades, free_addresses) = join!(
        asker.ask::<Upgrades>(&program, &GET_UPGRADES, &named),
        free_addresses(asker, &program, &cluster),
    );
    let mut place = vec!["--resource-group", &cluster.resource_group];
    place.extend(subscription.into_iter().flat_map(|id| ["--subscription", id]));
    Some(CloudState {
        place: place.into_iter().map(String::from).collect(),
        offered: upgrades.map(Upgrades::releases),
        ..cluster.state(&free_addresses)
    })
}

/// By the ID of each subnet that the user has brought. Those that AKS makes are a /16.
async fn free_addresses<'a>(
    asker: &Asker,
    program: &CloudProgram,
    cluster: &'a AksCluster,
) -> BTreeMap<&'a str, u64> {
    let ids =
        BTreeSet::from_iter(cluster.pools().filter_map(|pool| pool.vnet_subnet_id.as_deref()));
    let free_in = |id: &'a str| async move {
        let subnet: Subnet = asker.ask(program, &SHOW_SUBNET, &[Flag::new("--ids", id)]).await?;
        Some((id, subnet.free()?))
    };
    join_all(ids.into_iter().map(free_in)).await.into_iter().flatten().collect()
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Subnet {
    address_prefix: Option<String>,
    address_prefixes: Option<Vec<String>>,
    /// One for each address in use.
    ip_configurations: Option<Vec<IgnoredAny>>,
}

impl Subnet {
    fn free(&self) -> Option<u64> {
        let prefixes = self.address_prefix.iter().chain(self.address_prefixes.iter().flatten());
        let sizes: Option<Vec<u64>> =
            prefixes.map(|prefix| values::size_of_range(prefix)).collect();
        // With an IPv6 prefix too, there is no telling which addresses in use are of which family.
        let sizes = sizes.filter(|sizes| !sizes.is_empty())?;
        let usable: u64 = sizes.iter().map(|size| size.saturating_sub(RESERVED_ADDRESSES)).sum();
        Some(usable.saturating_sub(self.ip_configurations.as_ref().map_or(0, Vec::len) as u64))
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Upgrades {
    control_plane_profile: UpgradeProfile,
}

#[derive(Deserialize)]
struct UpgradeProfile {
    upgrades: Option<Vec<OfferedUpgrade>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct OfferedUpgrade {
    kubernetes_version: String,
}

impl Upgrades {
    fn releases(self) -> Vec<KubeVersion> {
        let upgrades = self.control_plane_profile.upgrades.unwrap_or_default();
        let releases = upgrades.iter().filter_map(|offer| offer.kubernetes_version.parse().ok());
        Vec::from_iter(BTreeSet::from_iter(releases))
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct AksCluster {
    name: String,
    resource_group: String,
    location: String,
    fqdn: Option<String>,
    private_fqdn: Option<String>,
    support_plan: Option<String>,
    provisioning_state: Option<String>,
    status: Option<ProvisioningStatus>,
    network_profile: Option<NetworkProfile>,
    upgrade_settings: Option<ClusterUpgradeSettings>,
    agent_pool_profiles: Option<Vec<AksPool>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ProvisioningStatus {
    provisioning_error: Option<ProvisioningError>,
}

#[derive(Deserialize)]
struct ProvisioningError {
    message: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct NetworkProfile {
    network_plugin: Option<String>,
    network_plugin_mode: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ClusterUpgradeSettings {
    override_settings: Option<OverrideSettings>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct OverrideSettings {
    force_upgrade: Option<bool>,
    until: Option<CloudTime>,
}

fn trouble(state: Option<&str>, status: Option<&ProvisioningStatus>) -> Option<CloudTrouble> {
    let state = state?;
    let condition = match state {
        "Succeeded" => return None,
        // That is how the last operation ended. The next one takes it up, and may get further.
        "Failed" | "Canceled" => CloudCondition::Impaired,
        _ => CloudCondition::Busy,
    };
    let error = status.and_then(|status| status.provisioning_error.as_ref()?.message.clone());
    Some(values::trouble(condition, state, error))
}

impl AksCluster {
    fn pools(&self) -> impl Iterator<Item = &AksPool> {
        self.agent_pool_profiles.iter().flatten()
    }

    fn state(&self, free_addresses: &BTreeMap<&str, u64>) -> CloudState {
        CloudState {
            provider: "AKS".into(),
            cluster: self.name.clone(),
            trouble: trouble(self.provisioning_state.as_deref(), self.status.as_ref()),
            pool_label: POOL_LABEL.into(),
            pools: self.pools().map(|pool| pool.pool(self, free_addresses)).collect(),
            has_extended_support: Some(self.support_plan.as_deref() == Some("AKSLongTermSupport")),
            skips_validation: self.is_forced(),
            ..CloudState::default()
        }
    }

    /// A forced upgrade skips AKS's checks, and overrides budgets.
    fn is_forced(&self) -> bool {
        let settings = self.upgrade_settings.as_ref();
        settings.and_then(|settings| settings.override_settings.as_ref()).is_some_and(|settings| {
            let until = settings.until.as_ref().and_then(CloudTime::timestamp);
            settings.force_upgrade == Some(true) && until > Some(Timestamp::now())
        })
    }

    /// With Azure CNI and no overlay, a node takes all its pods' addresses as it joins.
    fn has_pods_in_node_subnets(&self) -> bool {
        self.network_profile.as_ref().is_some_and(|network| {
            network.network_plugin.as_deref() == Some("azure")
                && network.network_plugin_mode.is_none()
        })
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct AksPool {
    name: String,
    current_orchestrator_version: Option<String>,
    provisioning_state: Option<String>,
    status: Option<ProvisioningStatus>,
    os_sku: Option<String>,
    scale_set_priority: Option<String>,
    availability_zones: Option<Vec<String>>,
    enable_auto_scaling: Option<bool>,
    max_count: Option<u32>,
    max_pods: Option<u32>,
    node_labels: Option<Labels>,
    node_taints: Option<Vec<String>>,
    vnet_subnet_id: Option<String>,
    pod_subnet_id: Option<String>,
    upgrade_settings: Option<PoolUpgradeSettings>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct PoolUpgradeSettings {
    max_surge: Option<String>,
    max_unavailable: Option<String>,
    drain_timeout_in_minutes: Option<u32>,
    node_soak_duration_in_minutes: Option<u32>,
}

/// Of `key=value:Effect` or `key:Effect`.
fn parse_taint(text: &str) -> Option<Taint> {
    let (label, effect) = text.rsplit_once(':')?;
    let (key, value) = label.split_once('=').unwrap_or((label, ""));
    Some(Taint { key: key.into(), value: value.into(), effect: effect.into() })
}

fn is_zero(count: NodeCount) -> bool {
    count.of(100) == 0
}

impl AksPool {
    fn pool(&self, cluster: &AksCluster, free_addresses: &BTreeMap<&str, u64>) -> CloudPool {
        let upgrade = self.upgrade_settings.clone().unwrap_or_default();
        let unavailable = upgrade.max_unavailable.as_deref().and_then(NodeCount::parse);
        let version = self.current_orchestrator_version.as_ref();
        CloudPool {
            name: self.name.clone(),
            release: version.and_then(|version| version.parse().ok()),
            settings: self.with_definition(cluster, self.roll(cluster, &upgrade)),
            trouble: trouble(self.provisioning_state.as_deref(), self.status.as_ref()),
            image: self.os_sku.clone(),
            has_custom_image: false,
            address_ranges: self.subnet(cluster, free_addresses).into_iter().collect(),
            can_do_without_surge: unavailable.is_some_and(|count| !is_zero(count)),
        }
    }

    fn roll(&self, cluster: &AksCluster, upgrade: &PoolUpgradeSettings) -> PoolSettings {
        let mut roll = PoolSettings::default();
        // A Spot pool is neither surged nor drained, whatever it says.
        if self.scale_set_priority.as_deref() == Some("Spot") {
            return roll;
        }
        roll.surge = upgrade.max_surge.as_deref().and_then(NodeCount::parse);
        // Beside a surge, `maxUnavailable` is only a fallback.
        roll.unavailable = match roll.surge {
            Some(surge) if is_zero(surge) => {
                upgrade.max_unavailable.as_deref().and_then(NodeCount::parse)
            }
            _ => Some(NodeCount::Nodes(0)),
        };
        let soak_minutes = upgrade.node_soak_duration_in_minutes;
        roll.pause_seconds = soak_minutes.map(|minutes| minutes.saturating_mul(60));
        let minutes = upgrade.drain_timeout_in_minutes.unwrap_or(DEFAULT_DRAIN_MINUTES);
        roll.drain_limit = Some(DrainLimit::After {
            seconds: u64::from(minutes) * 60,
            then: if cluster.is_forced() { AtDrainLimit::DeletesPods } else { AtDrainLimit::Fails },
        });
        roll
    }

    fn with_definition(&self, cluster: &AksCluster, roll: PoolSettings) -> PoolSettings {
        let taints = self.node_taints.iter().flatten();
        let zones = self.availability_zones.iter().flatten();
        let zones = Vec::from_iter(zones.map(|zone| format!("{}-{zone}", cluster.location)));
        let is_scaled = self.enable_auto_scaling == Some(true);
        PoolSettings {
            source: "az aks list".into(),
            labels: Some(self.node_labels.clone().unwrap_or_default()),
            taints: Some(taints.filter_map(|taint| parse_taint(taint)).collect()),
            zones: (!zones.is_empty()).then_some(zones),
            max_nodes: if is_scaled { self.max_count } else { Some(0) },
            ..roll
        }
    }

    fn subnet(
        &self,
        cluster: &AksCluster,
        free_addresses: &BTreeMap<&str, u64>,
    ) -> Option<AddressRange> {
        let id = self.vnet_subnet_id.as_deref()?;
        let has_pods = cluster.has_pods_in_node_subnets() && self.pod_subnet_id.is_none();
        let for_pods = if has_pods { self.max_pods? } else { 0 };
        Some(AddressRange {
            name: id.rsplit('/').next()?.into(),
            zone: None,
            free: *free_addresses.get(id)?,
            per_node: 1 + u64::from(for_pods),
            may_serve_pods: false,
        })
    }
}
