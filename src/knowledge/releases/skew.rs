//! Kubernetes' Version Skew Policy: <https://kubernetes.io/releases/version-skew-policy/>.

use crate::{k8s::version::KubeVersion, knowledge::providers::Provider};

pub fn is_on_every_node(component: &str) -> bool {
    ["kubelet", "kube-proxy"].contains(&component)
}

/// The newest API server that a component of `release` may talk to, or run beside.
pub fn newest_server_for(
    component: &str,
    release: KubeVersion,
    provider: &Provider,
) -> KubeVersion {
    let ahead = if !is_on_every_node(component) {
        1
    } else if release < KubeVersion(25) {
        2
    } else {
        3
    };
    let ahead = provider.most_node_lag.map_or(ahead, |most| most.min(ahead));
    KubeVersion(release.0.saturating_add(ahead))
}
