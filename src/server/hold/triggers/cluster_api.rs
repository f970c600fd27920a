//! Cluster API's Clusters and control planes.

use super::tool::{Tool, kubernetes_version, workload_cluster};
use crate::server::hold::{
    subject::HeldCluster,
    write::{HeldWrite, word},
};

pub const CLUSTER: Tool = Tool {
    group: "cluster.x-k8s.io",
    resource: "clusters",
    wanted: |cluster| kubernetes_version(cluster.at("spec.topology.version")),
    subject: |write| workload_cluster(write, &write.name(), None),
};

pub const CONTROL_PLANE: Tool = Tool {
    group: "controlplane.cluster.x-k8s.io",
    resource: "kubeadmcontrolplanes",
    wanted: |control_plane| kubernetes_version(control_plane.at("spec.version")),
    subject: owning_cluster,
};

/// The control plane of a topology only follows its Cluster, whose write was the start.
fn owning_cluster(write: &HeldWrite<'_>) -> Option<HeldCluster> {
    if write.label("topology.cluster.x-k8s.io/owned").is_some() {
        return None;
    }
    let owners = write.object.at("metadata.ownerReferences");
    let owner = owners.find(|owner| word(owner.get("kind")).as_deref() == Some("Cluster"));
    let name = word(owner.get("name")).or_else(|| write.label("cluster.x-k8s.io/cluster-name"));
    workload_cluster(write, &name?, None)
}
