//! What adds and upgrades a cluster's nodes, as far as its objects tell.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{
    k8s::{
        identity::ObjectRef,
        labels::{Labels, Selector},
        placement::Toleration,
        shared::SharedList,
    },
    knowledge::pool_settings::PoolSettings,
};

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct NodeTools {
    /// Whether the Cluster Autoscaler has left its status.
    pub has_autoscaler: bool,
    /// `None` if there is no status, or it is the plain text that was written before 1.30.
    #[serde(default)]
    pub autoscaler_groups: Option<Vec<AutoscalerGroup>>,
    /// When it last wrote that status, if it says so.
    #[serde(default)]
    pub autoscaler_seen_at: Option<Timestamp>,
    pub plans: Vec<UpgradePlan>,
    /// Cluster API's, by the name of a node's MachineSet or control plane.
    #[serde(default)]
    pub machine_pools: BTreeMap<String, PoolSettings>,
    /// Those of them that are paused, by the same names.
    #[serde(default)]
    pub paused_machine_pools: BTreeMap<String, PausedPool>,
    /// `None` unless `kubeadm upgrade` is what upgrades the cluster.
    pub kubeadm: Option<KubeadmSettings>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct KubeadmSettings {
    pub image_repository: String,
    /// Those of `coredns` and `kube-proxy` that it upgrades.
    pub addons: Vec<String>,
    /// It tells some installers that build on kubeadm.
    #[serde(default)]
    pub certificates_dir: String,
}

/// A Plan of the system-upgrade-controller that upgrades Kubernetes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct UpgradePlan {
    pub nodes: Selector,
    #[serde(default)]
    pub settings: PoolSettings,
    /// `None` in a file from before upgate read that.
    pub jobs: Option<PlanJobs>,
}

/// What a Plan decides of the Job that it runs on each node.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PlanJobs {
    pub plan: ObjectRef,
    pub labels: Labels,
    pub image: String,
    pub tolerations: SharedList<Toleration>,
    pub service_account: String,
    pub priority_class: String,
}

/// A MachineDeployment or a control plane that Cluster API leaves as it is.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PausedPool {
    pub id: ObjectRef,
    /// By `spec.paused`.
    pub by_field: bool,
    /// By `cluster.x-k8s.io/paused`, with any value.
    pub by_annotation: bool,
}

/// A group of nodes that the Cluster Autoscaler scales.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct AutoscalerGroup {
    pub name: String,
    /// With the nodes that have been asked for and have not joined yet.
    pub size: u32,
    pub max_size: u32,
    /// True while the autoscaler leaves it alone, because it has failed to add a node to it.
    #[serde(default)]
    pub is_backed_off: bool,
}
