//! How each platform rolls its nodes by default, and how a node shows its platform and pool.
//! The defaults are those of each platform's documentation, or for kOps, Karpenter, Cluster API and
//! OpenShift those of their source.

use std::{fmt, time::Duration};

use serde::{Deserialize, Serialize};

use crate::k8s::node::Node;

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

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum NodePlatform {
    Fargate,
    Karpenter,
    Eks,
    Gke,
    Aks,
    OpenShift,
    /// k3s and RKE2, also where Rancher has made the machines with Cluster API.
    Rancher,
    Kops,
    ClusterApi,
    Unknown,
}

/// The labels whose values name a pool. The first that a node has decides.
const POOL_LABELS: [(&str, NodePlatform); 5] = [
    ("karpenter.sh/nodepool", NodePlatform::Karpenter),
    ("eks.amazonaws.com/nodegroup", NodePlatform::Eks),
    ("cloud.google.com/gke-nodepool", NodePlatform::Gke),
    ("kubernetes.azure.com/agentpool", NodePlatform::Aks),
    ("kops.k8s.io/instancegroup", NodePlatform::Kops),
];

impl NodePlatform {
    /// With the name of the node's pool.
    pub fn of(node: &Node) -> (Self, &str) {
        if node.labels.get("eks.amazonaws.com/compute-type") == Some("fargate") {
            return (Self::Fargate, "fargate");
        }
        let role = if node.is_control_plane() { "control-plane" } else { "workers" };
        let version = &node.info.kubelet_version;
        let labelled = |&(key, platform): &(&str, _)| Some((platform, node.labels.get(key)?));
        if node.labels.get("node.openshift.io/os_id").is_some() {
            (Self::OpenShift, role)
        } else if let Some(pool) = POOL_LABELS.iter().find_map(labelled) {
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
        match self {
            Self::Fargate => Strategy::None,
            Self::OpenShift | Self::Rancher | Self::Unknown => Strategy::InPlace,
            _ => Strategy::Replace,
        }
    }

    /// Whether a node's copy joins before the node is drained.
    pub fn surges(self, node: &Node) -> bool {
        let is_on_aws = || node.labels.iter().any(|(key, _)| key.contains("aws"));
        self != Self::Kops || (is_on_aws() && !node.is_control_plane())
    }

    /// How long it waits for one drain, and what it does then.
    pub fn patience(self) -> Option<(Duration, &'static str)> {
        let (minutes, then) = match self {
            Self::Eks | Self::Kops => (15, "fails the update"),
            Self::Aks => (30, "stops the upgrade"),
            Self::Gke => (60, "deletes the pods anyway"),
            _ => return None,
        };
        Some((Duration::from_mins(minutes), then))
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
        f.write_str(match self {
            Self::Fargate => "Fargate",
            Self::Karpenter => "Karpenter",
            Self::Eks => "EKS",
            Self::Gke => "GKE",
            Self::Aks => "AKS",
            Self::OpenShift => "OpenShift",
            Self::Rancher => "k3s or RKE2",
            Self::Kops => "kOps",
            Self::ClusterApi => "Cluster API",
            Self::Unknown => "no known platform",
        })
    }
}
