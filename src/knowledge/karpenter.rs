//! The labels that Karpenter's providers can choose.
//!
//! See <https://github.com/kubernetes-sigs/karpenter/blob/main/pkg/apis/v1/labels.go>.

use crate::k8s::karpenter::KarpenterPool;

pub const INSTANCE_TYPE: &str = "node.kubernetes.io/instance-type";
pub const ZONE: &str = "topology.kubernetes.io/zone";
const ARCHITECTURE: &str = "kubernetes.io/arch";
const OPERATING_SYSTEM: &str = "kubernetes.io/os";

/// The label that Karpenter reads in place of an older one, or of a storage driver's own.
pub fn normalized(key: &str) -> &str {
    match key {
        "beta.kubernetes.io/arch" => ARCHITECTURE,
        "beta.kubernetes.io/os" => OPERATING_SYSTEM,
        "beta.kubernetes.io/instance-type" => INSTANCE_TYPE,
        "failure-domain.beta.kubernetes.io/region" => "topology.kubernetes.io/region",
        "failure-domain.beta.kubernetes.io/zone"
        | "topology.ebs.csi.aws.com/zone"
        | "topology.disk.csi.azure.com/zone" => ZONE,
        other => other,
    }
}

/// Whether a pod may ask for this label though the pool does not name it. Providers add such
/// labels with each release, so all those in their domains count.
pub fn is_well_known(key: &str, pool: &KarpenterPool) -> bool {
    let Some((domain, _)) = key.split_once('/') else { return false };
    [INSTANCE_TYPE, ARCHITECTURE, OPERATING_SYSTEM, "node.kubernetes.io/windows-build"]
        .contains(&key)
        || ["karpenter.sh", "kubernetes.azure.com", "topology.kubernetes.io", "topology.k8s.aws"]
            .contains(&domain)
        || pool.class.as_ref().is_some_and(|class| class.group == domain)
}

/// Whether all nodes of one instance type have the same value for it.
pub fn describes_instance_type(key: &str) -> bool {
    let name = key.split_once('/').map_or(key, |(_, name)| name);
    normalized(key) == ARCHITECTURE || name.starts_with("instance-") || name.starts_with("sku-")
}
