//! What a cloud's own API says of a cluster, in terms that are the same for every cloud.

use std::{collections::BTreeMap, fmt};

use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use crate::{
    k8s::{
        identity::{Kind, ObjectRef},
        node::Node,
        version::KubeVersion,
    },
    knowledge::pool_settings::PoolSettings,
};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct CloudState {
    /// Such as `EKS`.
    pub provider: String,
    /// The cluster's name in the cloud.
    pub cluster: String,
    /// The arguments that tell the cloud's program where the cluster is, such as its region.
    pub place: Vec<String>,
    /// `None` if the cloud finds nothing wrong with the cluster as a whole.
    pub trouble: Option<CloudTrouble>,
    /// Set where the upgrade of the control plane takes addresses from the user's network.
    pub control_plane_addresses: Option<ControlPlaneAddresses>,
    /// The key of the node label whose value is the name of a pool.
    pub pool_label: String,
    pub pools: Vec<CloudPool>,
    pub addons: Vec<ManagedAddon>,
    pub opinions: Vec<CloudOpinion>,
    /// The releases that the cloud would upgrade to. `None` if it did not say.
    pub offered: Option<Vec<KubeVersion>>,
    pub support: BTreeMap<KubeVersion, SupportDates>,
    /// Whether this cluster is signed up for support past the standard date.
    pub has_extended_support: Option<bool>,
    /// Whether the user has told the cloud to skip the checks that it makes before an upgrade.
    pub skips_validation: bool,
}

impl CloudState {
    /// For a finding about the cluster as the cloud sees it.
    pub fn id(&self) -> ObjectRef {
        ObjectRef::global(Kind::CLUSTER, &self.cluster)
    }

    pub fn pool_of(&self, node: &Node) -> Option<&CloudPool> {
        let name = node.labels.get(&self.pool_label)?;
        self.pools.iter().find(|pool| pool.name == name)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct CloudPool {
    pub name: String,
    pub release: Option<KubeVersion>,
    pub settings: PoolSettings,
    pub trouble: Option<CloudTrouble>,
    /// The cloud's name for the family of its node image, such as `AL2_x86_64`.
    pub image: Option<String>,
    /// Its image is the user's own, so the cloud has none to upgrade it to.
    pub has_custom_image: bool,
    /// Where its new nodes get their addresses. Empty if that is not known.
    pub address_ranges: Vec<AddressRange>,
    /// If it cannot add a node, it drains one first instead.
    pub can_do_without_surge: bool,
}

impl CloudPool {
    pub fn id(&self) -> ObjectRef {
        pool_id(&self.name)
    }
}

/// For a finding about a pool that is no object of the cluster.
pub fn pool_id(name: &str) -> ObjectRef {
    ObjectRef::global(Kind::new("", "Pool"), name)
}

/// A subnet, or a range for pods.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct AddressRange {
    pub name: String,
    /// Set if only the nodes of one zone can use it.
    pub zone: Option<String>,
    pub free: u64,
    /// How many a node takes as it joins.
    pub per_node: u64,
    /// Whether each of the node's pods may take one more.
    pub may_serve_pods: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ControlPlaneAddresses {
    pub free: u64,
    pub most_needed: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CloudTrouble {
    pub condition: CloudCondition,
    /// As the cloud spells it, such as `DEGRADED`.
    pub status: String,
    /// The cloud's own explanations.
    pub issues: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum CloudCondition {
    /// Another operation is under way.
    Busy,
    /// Something is wrong, and an upgrade may go through all the same.
    Impaired,
    /// It must be mended before it can be upgraded.
    Broken,
}

/// Such as `DEGRADED ("IamNodeRoleNotFound: the role is gone")`.
impl fmt::Display for CloudTrouble {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.status)?;
        if self.issues.is_empty() { Ok(()) } else { write!(f, " (\"{}\")", self.issues.join("; ")) }
    }
}

/// An add-on that the cloud installs, and that the user upgrades through the cloud.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ManagedAddon {
    pub name: String,
    pub version: String,
    pub trouble: Option<CloudTrouble>,
    /// The releases for which the cloud lists that version.
    pub listed_for: Vec<KubeVersion>,
    /// The version that the cloud installs on each release.
    pub default_versions: BTreeMap<KubeVersion, String>,
    /// By the same releases, all those for which the cloud lists that version.
    pub default_listed_for: BTreeMap<KubeVersion, Vec<KubeVersion>>,
}

impl ManagedAddon {
    /// For a finding about it, since it is no object of the cluster.
    pub fn id(&self) -> ObjectRef {
        ObjectRef::global(Kind::new("", "AddOn"), &self.name)
    }
}

/// One of the cloud's own checks that has not passed. It does not stop an upgrade.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CloudOpinion {
    pub check: String,
    pub release: KubeVersion,
    pub status: String,
    pub reason: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct SupportDates {
    pub standard_ends: Option<Date>,
    pub extended_ends: Option<Date>,
}
