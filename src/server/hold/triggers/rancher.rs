//! Rancher's clusters, and the Plans that upgrade k3s and RKE2.

use super::tool::{Tool, kubernetes_version, workload_cluster};
use crate::{
    k8s::image::Image,
    lazy_json::LazyJson,
    server::hold::{
        subject::{HeldCluster, WorkloadCluster},
        version::WantedVersion,
        write::{HeldWrite, word},
    },
};

pub const PROVISIONED_CLUSTER: Tool = Tool {
    group: "provisioning.cattle.io",
    resource: "clusters",
    wanted: |cluster| kubernetes_version(cluster.at("spec.kubernetesVersion")),
    subject: |write| workload_cluster(write, &write.name(), None),
};

pub const IMPORTED_CLUSTER: Tool = Tool {
    group: "management.cattle.io",
    resource: "clusters",
    wanted: imported_version,
    subject: imported_cluster,
};

pub const UPGRADE_PLAN: Tool = Tool {
    group: "upgrade.cattle.io",
    resource: "plans",
    wanted: planned_version,
    subject: |_| Some(HeldCluster::This),
};

fn imported_version(cluster: LazyJson<'_>) -> Option<WantedVersion> {
    let version_in =
        |config| kubernetes_version(cluster.get("spec").get(config).get("kubernetesVersion"));
    version_in("k3sConfig").or_else(|| version_in("rke2Config"))
}

/// Rancher keeps the kubeconfig beside the provisioning Cluster, which either made this one or was
/// made from it, under the same name.
fn imported_cluster(write: &HeldWrite<'_>) -> Option<HeldCluster> {
    // A first version that equals the running one only records it, and starts no upgrade.
    let is_only_noted = imported_version(write.old_object).is_none()
        && imported_version(write.object)
            == kubernetes_version(write.object.at("status.version.gitVersion"));
    if is_only_noted || !write.old_object.exists() {
        return None;
    }
    if write.name() == "local" {
        return Some(HeldCluster::This);
    }
    let annotations = write.object.at("metadata.annotations");
    let owner = |part| word(annotations.get(&format!("objectset.rio.cattle.io/owner-{part}")));
    let is_provisioned = owner("gvk").is_some_and(|gvk| gvk.starts_with("provisioning.cattle.io/"));
    let (namespace, name) = match (owner("namespace"), owner("name")) {
        (Some(namespace), Some(name)) if is_provisioned => (namespace, name),
        _ => {
            let workspace = word(write.object.at("spec.fleetWorkspaceName"));
            let workspace = workspace.filter(|workspace| !workspace.is_empty());
            (workspace.unwrap_or_else(|| "fleet-default".into()), write.name())
        }
    };
    Some(HeldCluster::Workload(WorkloadCluster::new(&namespace, &name, None)))
}

/// A Plan that follows a channel learns its version when the controller writes the status.
fn planned_version(plan: LazyJson<'_>) -> Option<WantedVersion> {
    let image = plan.at("spec.upgrade.image").text()?;
    let repository = Image::parse(&image).repository;
    if !repository.ends_with("k3s-upgrade") && !repository.ends_with("rke2-upgrade") {
        return None;
    }
    kubernetes_version(plan.at("spec.version"))
        .or_else(|| kubernetes_version(plan.at("status.latestVersion")))
}
