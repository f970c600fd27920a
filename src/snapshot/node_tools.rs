//! What adds and upgrades a cluster's nodes, as far as its objects tell.

use serde::{Deserialize, Serialize};

use crate::k8s::labels::Selector;

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct NodeTools {
    /// Whether the Cluster Autoscaler has left its status.
    pub has_autoscaler: bool,
    pub plans: Vec<UpgradePlan>,
}

/// Of the system-upgrade-controller, which k3s and RKE2 use.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct UpgradePlan {
    pub nodes: Selector,
    pub drains: bool,
}
