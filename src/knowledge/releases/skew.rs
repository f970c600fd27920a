//! Kubernetes' Version Skew Policy: <https://kubernetes.io/releases/version-skew-policy/>.

use crate::{
    k8s::version::KubeVersion,
    knowledge::{providers::Provider, upgrade_path::UpgradePath},
};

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

/// The releases at which a kubelet or kube-proxy of `release` is upgraded to the cluster's own, if
/// that is done as seldom as can be. The last is the target.
pub fn upgrades_on_the_way(
    release: KubeVersion,
    path: UpgradePath,
    provider: &Provider,
) -> Vec<KubeVersion> {
    let releases = path.releases();
    let mut upgrades = Vec::new();
    let mut current = release;
    for (position, &cluster) in releases.iter().enumerate() {
        let is_needed = match releases.get(position + 1) {
            Some(&hop) => newest_server_for("kubelet", current, provider) < hop,
            None => current < cluster,
        };
        if is_needed {
            upgrades.push(cluster);
            current = cluster;
        }
    }
    upgrades
}
