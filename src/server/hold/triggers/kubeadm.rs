//! The Job with which `kubeadm upgrade` checks the cluster before it begins.

use super::tool::Tool;
use crate::server::hold::{subject::HeldCluster, version::WantedVersion};

pub const HEALTH_CHECK: Tool = Tool {
    group: "batch",
    resource: "jobs",
    wanted: |_| Some(WantedVersion::NextRelease),
    subject: |write| {
        let is_kubeadms = write.name().starts_with("upgrade-health-check");
        (is_kubeadms && write.namespace == "kube-system").then_some(HeldCluster::This)
    },
};
