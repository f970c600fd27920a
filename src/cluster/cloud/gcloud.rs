//! GKE, through `gcloud`. Its answers leave out each field that is zero, false or empty.
//! <https://cloud.google.com/kubernetes-engine/docs/reference/rest/v1/projects.locations.clusters>

use serde::Deserialize;

use super::{
    asker::{Asker, CloudCall, CloudDepth, CloudProgram, Flag},
    values::{self, ANOTHER_CLUSTER, CloudTaint, CloudTime},
};
use crate::{
    cluster::kubeconfig_entry::KubeconfigEntry,
    k8s::labels::Labels,
    knowledge::{
        platform_table::Strategy,
        pool_settings::{AtDrainLimit, DrainLimit, NodeCount, PoolSettings},
    },
    snapshot::cloud::{
        AddressRange, CloudCondition, CloudPool, CloudState, CloudTrouble, SupportDates,
    },
};

const DESCRIBE: CloudCall = CloudCall {
    words: "container clusters describe",
    permission: "container.clusters.get",
    subject: "GKE's settings and health",
};
const GET_UPGRADE_INFO: CloudCall = CloudCall {
    words: "container clusters get-upgrade-info",
    permission: "container.clusters.get",
    subject: "GKE's dates of support",
};

// <https://cloud.google.com/kubernetes-engine/docs/concepts/node-pool-upgrade-strategies>
const DEFAULT_SOAK_SECONDS: u32 = 3600;
const AUTOSCALED_BATCH: u32 = 20;

#[derive(Clone, Debug)]
pub struct GkeCluster {
    project: String,
    location: String,
    name: String,
}

/// `gcloud container clusters get-credentials` names the cluster `gke_PROJECT_LOCATION_NAME`. None
/// of the three can have an underscore.
pub fn recognise(entry: &KubeconfigEntry) -> Option<GkeCluster> {
    match Vec::from_iter(entry.cluster_name.split('_'))[..] {
        ["gke", project, location, name] if entry.runs("gke-gcloud-auth-plugin") => {
            Some(GkeCluster {
                project: project.into(),
                location: location.into(),
                name: name.into(),
            })
        }
        _ => None,
    }
}

pub async fn read(
    asker: &Asker,
    entry: &KubeconfigEntry,
    cluster: &GkeCluster,
    depth: CloudDepth,
) -> Option<CloudState> {
    let program = signed_in(entry, cluster);
    let name = Some(cluster.name.as_str());
    let described: DescribedCluster = asker.ask_about(&program, &DESCRIBE, name, &[]).await?;
    if !described.endpoints().any(|endpoint| entry.leads_to(endpoint)) {
        asker.note(&program, &DESCRIBE, ANOTHER_CLUSTER);
        return None;
    }

    let mut state = CloudState {
        provider: "GKE".into(),
        cluster: cluster.name.clone(),
        place: Vec::from(
            ["--project", &cluster.project, "--location", &cluster.location].map(String::from),
        ),
        trouble: trouble(&described.status, &described.conditions),
        pool_label: "cloud.google.com/gke-nodepool".into(),
        pools: described.node_pools.iter().map(GkePool::pool).collect(),
        has_extended_support: Some(described.release_channel.channel == "EXTENDED"),
        ..CloudState::default()
    };
    if depth == CloudDepth::Everything
        && let Ok(running) = described.current_master_version.parse()
        && let Some(info) =
            asker.ask_about::<UpgradeInfo>(&program, &GET_UPGRADE_INFO, name, &[]).await
    {
        let dates = SupportDates {
            standard_ends: info.end_of_standard_support_timestamp.and_then(CloudTime::date),
            extended_ends: info.end_of_extended_support_timestamp.and_then(CloudTime::date),
        };
        state.support.insert(running, dates);
    }
    Some(state)
}

/// `gcloud` with the account that the credential plugin uses.
fn signed_in(entry: &KubeconfigEntry, cluster: &GkeCluster) -> CloudProgram {
    let mut flags = vec![
        Flag::new("--project", &cluster.project),
        Flag::new("--location", &cluster.location),
        Flag::new("--format", "json"),
    ];
    for (of_plugin, of_gcloud) in [
        ("--account", "--account"),
        ("--impersonate_service_account", "--impersonate-service-account"),
    ] {
        flags.extend(entry.flag(of_plugin).map(|account| Flag::new(of_gcloud, account)));
    }
    CloudProgram {
        name: "gcloud",
        path: "gcloud".into(),
        flags,
        environment: entry.environment.clone(),
        settings: &[
            ("CLOUDSDK_CORE_DISABLE_PROMPTS", "1"),
            ("CLOUDSDK_CORE_SHOULD_PROMPT_TO_ENABLE_API", "0"),
            ("CLOUDSDK_COMPONENT_MANAGER_DISABLE_UPDATE_CHECK", "1"),
        ],
        refusal_signs: &["code=403", "PERMISSION_DENIED", "does not have permission"],
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct DescribedCluster {
    status: String,
    #[serde(default)]
    conditions: Vec<StatusCondition>,
    #[serde(default)]
    current_master_version: String,
    #[serde(default)]
    endpoint: String,
    #[serde(default)]
    private_cluster_config: IpEndpoints,
    #[serde(default)]
    control_plane_endpoints_config: EndpointsConfig,
    #[serde(default)]
    release_channel: ReleaseChannel,
    #[serde(default)]
    node_pools: Vec<GkePool>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct IpEndpoints {
    private_endpoint: String,
    public_endpoint: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct EndpointsConfig {
    dns_endpoint_config: DnsEndpoint,
    ip_endpoints_config: IpEndpoints,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct DnsEndpoint {
    endpoint: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ReleaseChannel {
    channel: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct StatusCondition {
    message: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct UpgradeInfo {
    end_of_standard_support_timestamp: Option<CloudTime>,
    end_of_extended_support_timestamp: Option<CloudTime>,
}

impl DescribedCluster {
    /// `get-credentials` has flags that choose among these.
    fn endpoints(&self) -> impl Iterator<Item = &String> {
        let config = &self.control_plane_endpoints_config;
        let by_address = [&self.private_cluster_config, &config.ip_endpoints_config];
        let by_address = by_address.map(|both| [&both.private_endpoint, &both.public_endpoint]);
        let others = [&self.endpoint, &config.dns_endpoint_config.endpoint];
        by_address.into_iter().flatten().chain(others)
    }
}

fn trouble(status: &str, conditions: &[StatusCondition]) -> Option<CloudTrouble> {
    let condition = match status {
        "RUNNING" => return None,
        "PROVISIONING" | "RECONCILING" | "STOPPING" => CloudCondition::Busy,
        "ERROR" => CloudCondition::Broken,
        _ => CloudCondition::Impaired,
    };
    let issues = conditions.iter().map(|condition| condition.message.clone());
    Some(values::trouble(condition, status, issues))
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct GkePool {
    name: String,
    status: String,
    #[serde(default)]
    conditions: Vec<StatusCondition>,
    #[serde(default)]
    version: String,
    #[serde(default)]
    locations: Vec<String>,
    #[serde(default)]
    instance_group_urls: Vec<String>,
    #[serde(default)]
    config: NodeConfig,
    #[serde(default)]
    autoscaling: Autoscaling,
    #[serde(default)]
    upgrade_settings: UpgradeSettings,
    #[serde(default)]
    node_drain_config: DrainConfig,
    #[serde(default)]
    network_config: NetworkConfig,
    /// The length of the prefix that each node gets for its pods.
    pod_ipv4_cidr_size: Option<u32>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct NodeConfig {
    labels: Labels,
    taints: Vec<CloudTaint>,
    image_type: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Autoscaling {
    enabled: bool,
    /// In each zone.
    max_node_count: u32,
    total_max_node_count: Option<u32>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct UpgradeSettings {
    strategy: String,
    max_surge: u32,
    max_unavailable: u32,
    blue_green_settings: BlueGreenSettings,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct BlueGreenSettings {
    node_pool_soak_duration: String,
    standard_rollout_policy: StandardRollout,
    autoscaled_rollout_policy: Option<serde::de::IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct StandardRollout {
    batch_node_count: Option<u32>,
    /// A fraction of 1.
    batch_percentage: Option<f64>,
    batch_soak_duration: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct DrainConfig {
    pdb_timeout_duration: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct NetworkConfig {
    pod_ipv4_cidr_block: String,
    pod_ipv4_range_utilization: f64,
}

/// Of a duration such as `3600s`.
fn seconds_in(duration: &str) -> Option<u32> {
    let duration: jiff::SignedDuration = duration.parse().ok()?;
    duration.as_secs().try_into().ok()
}

fn deleting_pods_after(seconds: u32) -> DrainLimit {
    DrainLimit::After { seconds: seconds.into(), then: AtDrainLimit::DeletesPods }
}

impl GkePool {
    fn pool(&self) -> CloudPool {
        let upgrade = &self.upgrade_settings;
        CloudPool {
            name: self.name.clone(),
            release: self.version.parse().ok(),
            settings: self.with_definition(self.roll()),
            trouble: trouble(&self.status, &self.conditions),
            image: self.config.image_type.clone(),
            has_custom_image: false,
            address_ranges: self.pod_range().into_iter().collect(),
            can_do_without_surge: upgrade.strategy != "BLUE_GREEN" && upgrade.max_unavailable > 0,
        }
    }

    fn roll(&self) -> PoolSettings {
        let upgrade = &self.upgrade_settings;
        match upgrade.strategy.as_str() {
            "BLUE_GREEN" => upgrade.blue_green_settings.roll(),
            "SHORT_LIVED" => {
                PoolSettings { strategy: Some(Strategy::None), ..PoolSettings::default() }
            }
            _ => {
                // Both cannot be zero, so then neither was set.
                let is_default = upgrade.max_surge == 0 && upgrade.max_unavailable == 0;
                let timeout = seconds_in(&self.node_drain_config.pdb_timeout_duration);
                PoolSettings {
                    surge: Some(NodeCount::Nodes(if is_default { 1 } else { upgrade.max_surge })),
                    unavailable: Some(NodeCount::Nodes(upgrade.max_unavailable)),
                    drain_limit: timeout.filter(|&seconds| seconds > 0).map(deleting_pods_after),
                    ..PoolSettings::default()
                }
            }
        }
    }

    fn with_definition(&self, roll: PoolSettings) -> PoolSettings {
        let Autoscaling { enabled, max_node_count, total_max_node_count } = self.autoscaling;
        let zone_count = self.locations.len().try_into().unwrap_or(u32::MAX);
        let most = total_max_node_count.unwrap_or(max_node_count.saturating_mul(zone_count));
        // The autoscaler names each zone's group, and GKE that group's manager.
        let group_of = |url: &String| url.replace("/instanceGroupManagers/", "/instanceGroups/");
        PoolSettings {
            source: "gcloud container clusters describe".into(),
            labels: Some(self.config.labels.clone()),
            taints: Some(self.config.taints.iter().filter_map(CloudTaint::taint).collect()),
            zones: (!self.locations.is_empty()).then(|| self.locations.clone()),
            max_nodes: Some(if enabled { most } else { 0 }),
            autoscaler_groups: self.instance_group_urls.iter().map(group_of).collect(),
            ..roll
        }
    }

    /// Each node takes a whole block of the range as it joins.
    fn pod_range(&self) -> Option<AddressRange> {
        let NetworkConfig { pod_ipv4_cidr_block, pod_ipv4_range_utilization } =
            &self.network_config;
        let per_node = values::size_of_prefix(self.pod_ipv4_cidr_size?)?;
        let blocks = values::size_of_range(pod_ipv4_cidr_block)? / per_node;
        let free_share = (1.0 - pod_ipv4_range_utilization).clamp(0.0, 1.0);
        let free_blocks = (blocks as f64 * free_share).round() as u64;
        Some(AddressRange {
            name: pod_ipv4_cidr_block.clone(),
            zone: None,
            free: free_blocks * per_node,
            per_node,
            may_serve_pods: false,
        })
    }
}

impl BlueGreenSettings {
    fn roll(&self) -> PoolSettings {
        let policy = &self.standard_rollout_policy;
        let batch = if self.autoscaled_rollout_policy.is_some() {
            NodeCount::Nodes(AUTOSCALED_BATCH)
        } else if let Some(fraction) = policy.batch_percentage {
            NodeCount::PercentRoundedDown((fraction.clamp(0.0, 1.0) * 100.0).round() as u32)
        } else {
            NodeCount::Nodes(policy.batch_node_count.unwrap_or(1))
        };
        let soak = seconds_in(&self.node_pool_soak_duration).unwrap_or(DEFAULT_SOAK_SECONDS);
        PoolSettings {
            surge: Some(NodeCount::Percent(100)),
            unavailable: Some(NodeCount::Nodes(0)),
            batch: Some(batch),
            cordons_first: Some(true),
            drain_limit: Some(deleting_pods_after(soak)),
            pause_seconds: seconds_in(&policy.batch_soak_duration),
            soak_seconds: Some(soak),
            ..PoolSettings::default()
        }
    }
}
