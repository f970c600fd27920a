//! Kubernetes' Version Skew Policy.

use crate::k8s::version::KubeVersion;

pub fn is_on_every_node(component: &str) -> bool {
    ["kubelet", "kube-proxy"].contains(&component)
}

/// The newest API server that a component of `release` may talk to, or run beside.
pub fn newest_server_for(component: &str, release: KubeVersion) -> KubeVersion {
    let ahead = match is_on_every_node(component) {
        true if release < KubeVersion(25) => 2,
        true => 3,
        false => 1,
    };
    KubeVersion(release.0.saturating_add(ahead))
}
