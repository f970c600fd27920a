//! The fields that upgate reads of what `aws` prints, and what they mean.
//! <https://docs.aws.amazon.com/eks/latest/APIReference/API_Operations.html>

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;

use crate::{
    cluster::cloud::values::{self, CloudTaint, CloudTime},
    k8s::{labels::Labels, version::KubeVersion},
    knowledge::pool_settings::{NodeCount, PoolSettings},
    snapshot::cloud::{
        AddressRange, CloudCondition, CloudOpinion, CloudPool, CloudState, CloudTrouble,
        ControlPlaneAddresses, ManagedAddon, SupportDates,
    },
};

/// <https://docs.aws.amazon.com/eks/latest/userguide/update-cluster.html>
const MOST_CONTROL_PLANE_ADDRESSES: u64 = 5;
/// Such an issue stays until the group next adds a node, however long ago its cause has gone:
/// <https://github.com/aws/containers-roadmap/issues/2326>.
const FAILED_LAUNCHES: [&str; 3] =
    ["AsgInstanceLaunchFailures", "InstanceLimitExceeded", "InsufficientFreeAddresses"];

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct AssumedRole {
    credentials: Credentials,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Credentials {
    access_key_id: String,
    secret_access_key: String,
    session_token: String,
}

impl AssumedRole {
    pub fn environment(self) -> [(String, String); 4] {
        let Credentials { access_key_id, secret_access_key, session_token } = self.credentials;
        [
            ("AWS_ACCESS_KEY_ID".into(), access_key_id),
            ("AWS_SECRET_ACCESS_KEY".into(), secret_access_key),
            // `aws` prefers this older name, so the user's own token must not stay in it.
            ("AWS_SECURITY_TOKEN".into(), session_token.clone()),
            ("AWS_SESSION_TOKEN".into(), session_token),
        ]
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Health {
    issues: Vec<Issue>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Issue {
    code: String,
    message: String,
}

/// Clusters, node groups and add-ons share their words for a status.
fn trouble(status: &str, health: &Health) -> Option<CloudTrouble> {
    let may_be_stale = |issue: &Issue| FAILED_LAUNCHES.contains(&issue.code.as_str());
    let condition = match status {
        "DEGRADED" if health.issues.iter().all(may_be_stale) => CloudCondition::Impaired,
        "ACTIVE" if health.issues.is_empty() => return None,
        "CREATING" | "PENDING" | "UPDATING" | "DELETING" => CloudCondition::Busy,
        "DEGRADED" | "FAILED" | "CREATE_FAILED" | "DELETE_FAILED" => CloudCondition::Broken,
        _ => CloudCondition::Impaired,
    };
    let issues = health.issues.iter().map(|issue| format!("{}: {}", issue.code, issue.message));
    Some(values::trouble(condition, status, issues))
}

#[derive(Deserialize)]
pub struct ClusterAnswer {
    pub cluster: DescribedCluster,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DescribedCluster {
    pub endpoint: Option<String>,
    status: String,
    #[serde(default)]
    health: Health,
    #[serde(default)]
    resources_vpc_config: VpcConfig,
    #[serde(default)]
    kubernetes_network_config: NetworkConfig,
    upgrade_policy: Option<UpgradePolicy>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct VpcConfig {
    subnet_ids: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct NetworkConfig {
    ip_family: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct UpgradePolicy {
    support_type: Option<String>,
}

impl DescribedCluster {
    pub fn state(&self, name: &str) -> CloudState {
        let support = self.upgrade_policy.as_ref().and_then(|policy| policy.support_type.as_ref());
        CloudState {
            provider: "EKS".into(),
            cluster: name.into(),
            trouble: trouble(&self.status, &self.health),
            pool_label: "eks.amazonaws.com/nodegroup".into(),
            has_extended_support: support.map(|support| support == "EXTENDED"),
            ..CloudState::default()
        }
    }

    pub fn subnets(&self) -> &[String] {
        &self.resources_vpc_config.subnet_ids
    }

    pub fn has_ipv6_pods(&self) -> bool {
        self.kubernetes_network_config.ip_family == "ipv6"
    }

    pub fn control_plane_addresses(&self, known: &[Subnet]) -> Option<ControlPlaneAddresses> {
        let subnets = all_of(self.subnets(), known)?;
        Some(ControlPlaneAddresses {
            free: subnets.iter().map(|subnet| u64::from(subnet.available_ip_address_count)).sum(),
            most_needed: MOST_CONTROL_PLANE_ADDRESSES,
        })
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Subnets {
    pub subnets: Vec<Subnet>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Subnet {
    subnet_id: String,
    availability_zone: String,
    available_ip_address_count: u32,
}

/// `None` unless each is known. A sum over some of them would look like a shortage.
fn all_of<'a>(ids: &[String], known: &'a [Subnet]) -> Option<Vec<&'a Subnet>> {
    if ids.is_empty() {
        return None;
    }
    ids.iter().map(|id| known.iter().find(|subnet| subnet.subnet_id == *id)).collect()
}

#[derive(Deserialize)]
pub struct NodeGroupNames {
    pub nodegroups: Vec<String>,
}

#[derive(Deserialize)]
pub struct NodeGroupAnswer {
    pub nodegroup: NodeGroup,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct NodeGroup {
    nodegroup_name: String,
    status: String,
    version: Option<String>,
    ami_type: Option<String>,
    #[serde(default)]
    pub subnets: Vec<String>,
    #[serde(default)]
    labels: Labels,
    #[serde(default)]
    taints: Vec<CloudTaint>,
    #[serde(default)]
    health: Health,
    #[serde(default)]
    update_config: UpdateConfig,
    #[serde(default)]
    scaling_config: ScalingConfig,
    #[serde(default)]
    resources: Resources,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct UpdateConfig {
    max_unavailable: Option<u32>,
    max_unavailable_percentage: Option<u32>,
    update_strategy: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ScalingConfig {
    max_size: Option<u32>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Resources {
    auto_scaling_groups: Vec<AutoScalingGroup>,
}

#[derive(Deserialize)]
struct AutoScalingGroup {
    name: String,
}

impl NodeGroup {
    pub fn pool(&self, known_subnets: &[Subnet]) -> CloudPool {
        let subnets = all_of(&self.subnets, known_subnets);
        let range = |subnet: &&Subnet| AddressRange {
            name: subnet.subnet_id.clone(),
            zone: Some(subnet.availability_zone.clone()),
            free: subnet.available_ip_address_count.into(),
            per_node: 1,
            may_serve_pods: true,
        };
        CloudPool {
            name: self.nodegroup_name.clone(),
            release: self.version.as_ref().and_then(|version| version.parse().ok()),
            settings: self.settings(subnets.as_deref()),
            trouble: trouble(&self.status, &self.health),
            image: self.ami_type.clone(),
            has_custom_image: self.ami_type.as_deref() == Some("CUSTOM"),
            address_ranges: subnets.iter().flatten().map(range).collect(),
            can_do_without_surge: false,
        }
    }

    /// <https://docs.aws.amazon.com/eks/latest/userguide/managed-node-update-behavior.html>
    fn settings(&self, subnets: Option<&[&Subnet]>) -> PoolSettings {
        let zones_of = |subnets: &[&Subnet]| {
            let zones = subnets.iter().map(|subnet| subnet.availability_zone.clone());
            Vec::from_iter(BTreeSet::from_iter(zones))
        };
        let groups = &self.resources.auto_scaling_groups;
        let mut settings = PoolSettings {
            source: "aws eks describe-nodegroup".into(),
            labels: Some(self.labels.clone()),
            taints: Some(self.taints.iter().filter_map(CloudTaint::taint).collect()),
            zones: subnets.map(zones_of),
            max_nodes: self.scaling_config.max_size,
            autoscaler_groups: groups.iter().map(|group| group.name.clone()).collect(),
            ..PoolSettings::default()
        };
        // How a percentage rounds is not published. Up is the harder case for the pods.
        let config = &self.update_config;
        let at_once = match config.max_unavailable_percentage {
            Some(percent) => NodeCount::Percent(percent),
            None => NodeCount::Nodes(config.max_unavailable.unwrap_or(1)),
        };
        if config.update_strategy == "MINIMAL" {
            settings.surge = Some(NodeCount::Nodes(0));
            settings.unavailable = Some(at_once);
        } else {
            // The nodes that EKS adds for each zone are the same for every group.
            settings.surge = Some(at_once);
            settings.unavailable = Some(NodeCount::Nodes(0));
        }
        settings
    }
}

#[derive(Deserialize)]
pub struct AddonNames {
    pub addons: Vec<String>,
}

#[derive(Deserialize)]
pub struct AddonAnswer {
    pub addon: DescribedAddon,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DescribedAddon {
    addon_name: String,
    addon_version: String,
    status: String,
    #[serde(default)]
    health: Health,
}

#[derive(Default, Deserialize)]
pub struct AddonVersionsAnswer {
    addons: Vec<AddonVersions>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct AddonVersions {
    addon_versions: Vec<AddonVersion>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct AddonVersion {
    addon_version: String,
    #[serde(default)]
    compatibilities: Vec<Compatibility>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Compatibility {
    cluster_version: String,
    #[serde(default)]
    default_version: bool,
}

impl DescribedAddon {
    pub fn among(self, published: &AddonVersionsAnswer) -> ManagedAddon {
        let mut addon = ManagedAddon {
            trouble: trouble(&self.status, &self.health),
            name: self.addon_name,
            version: self.addon_version,
            ..ManagedAddon::default()
        };
        for version in published.addons.iter().flat_map(|addon| &addon.addon_versions) {
            for compatibility in &version.compatibilities {
                let Ok(release) = compatibility.cluster_version.parse() else { continue };
                if version.addon_version == addon.version {
                    addon.listed_for.push(release);
                }
                if compatibility.default_version {
                    addon.default_versions.insert(release, version.addon_version.clone());
                    let releases = version.compatibilities.iter();
                    let releases = releases.filter_map(|each| each.cluster_version.parse().ok());
                    addon.default_listed_for.insert(release, releases.collect());
                }
            }
        }
        addon
    }
}

#[derive(Deserialize)]
pub struct Insights {
    insights: Vec<Insight>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Insight {
    name: String,
    category: String,
    kubernetes_version: String,
    insight_status: InsightStatus,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct InsightStatus {
    status: String,
    reason: String,
}

impl Insights {
    pub fn opinions(self) -> Vec<CloudOpinion> {
        let opinion = |insight: Insight| {
            let InsightStatus { status, reason } = insight.insight_status;
            if insight.category != "UPGRADE_READINESS" || !matches!(&*status, "ERROR" | "WARNING") {
                return None;
            }
            Some(CloudOpinion {
                check: values::message(&insight.name),
                release: insight.kubernetes_version.parse().ok()?,
                status,
                reason: values::message(&reason),
            })
        };
        self.insights.into_iter().filter_map(opinion).collect()
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ClusterVersions {
    cluster_versions: Vec<ClusterVersion>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ClusterVersion {
    cluster_version: String,
    end_of_standard_support_date: Option<CloudTime>,
    end_of_extended_support_date: Option<CloudTime>,
}

impl ClusterVersions {
    pub fn support(self) -> BTreeMap<KubeVersion, SupportDates> {
        let dates_of = |version: ClusterVersion| {
            let dates = SupportDates {
                standard_ends: version.end_of_standard_support_date.and_then(CloudTime::date),
                extended_ends: version.end_of_extended_support_date.and_then(CloudTime::date),
            };
            Some((version.cluster_version.parse().ok()?, dates))
        };
        self.cluster_versions.into_iter().filter_map(dates_of).collect()
    }
}
