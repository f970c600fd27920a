//! How a node shows its platform and pool, and how that platform rolls its nodes by default.

use std::{fmt, time::Duration};

use super::platform_table::{NodePlatform, PLATFORMS, PlatformRow, Strategy};
use crate::k8s::node::Node;

impl NodePlatform {
    pub fn row(self) -> &'static PlatformRow {
        &PLATFORMS.platforms[&self]
    }

    /// With the name of the node's pool.
    pub fn of(node: &Node) -> (Self, &str) {
        if node.labels.get("eks.amazonaws.com/compute-type") == Some("fargate") {
            return (Self::Fargate, "fargate");
        }
        let role = if node.is_control_plane() { "control-plane" } else { "workers" };
        let version = &node.info.kubelet_version;
        let labelled = |(&platform, row): (&Self, &PlatformRow)| {
            Some((platform, node.labels.get(row.pool_label.as_ref()?)?))
        };
        if node.labels.get("node.openshift.io/os_id").is_some() {
            (Self::OpenShift, role)
        } else if let Some(pool) = PLATFORMS.platforms.iter().find_map(labelled) {
            pool
        } else if version.contains("+k3s") || version.contains("+rke2") {
            (Self::Rancher, role)
        } else if let Some(owner) = &node.machine_owner {
            (Self::ClusterApi, owner)
        } else if version.contains("-eks-") {
            (Self::Eks, "self-managed")
        } else {
            (Self::Unknown, role)
        }
    }

    pub fn strategy(self) -> Strategy {
        self.row().strategy
    }

    /// Whether a node's copy joins before the node is drained.
    pub fn surges(self, node: &Node) -> bool {
        let is_on_aws = || node.labels.iter().any(|(key, _)| key.contains("aws"));
        self != Self::Kops || (is_on_aws() && !node.is_control_plane())
    }

    /// How long it waits for one drain, and what it does then.
    pub fn patience(self) -> Option<(Duration, &'static str)> {
        self.row().patience.as_ref().map(|it| (Duration::from_mins(it.minutes), &*it.then))
    }

    /// What becomes of a drain that cannot finish, as a sentence.
    pub fn stall(self) -> String {
        let Some((time, then)) = self.patience() else {
            return "A node drain waits for ever.".into();
        };
        format!("{self} waits {} minutes for a node's drain, and then {then}.", time.as_secs() / 60)
    }
}

impl fmt::Display for NodePlatform {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.row().name)
    }
}
