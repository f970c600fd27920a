//! How platforms differ in what they do to a node.

use crate::k8s::{node::Node, version::is_vendors_build};

/// Of vendors whose kubelets report a plain version.
const VENDOR_LABELS: [&str; 2] = ["kubernetes.azure.com/", "node.openshift.io/os_id"];

/// Who writes the flags and gates of a node's components.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Author {
    User,
    /// An installer writes those for the cloud, and passes the user's own through.
    Both,
    /// A provider or a distribution, anew for each release.
    Vendor,
}

impl Author {
    pub fn of(node: &Node) -> Self {
        let has_label = |start: &str| node.labels.iter().any(|(key, _)| key.starts_with(start));
        if is_vendors_build(&node.info.kubelet_version) || VENDOR_LABELS.into_iter().any(has_label)
        {
            Self::Vendor
        } else if node.info.os_image.starts_with("Talos") || has_label("kops.k8s.io/") {
            Self::Both
        } else {
            Self::User
        }
    }
}

/// Its maker sets `failCgroupV1: false` for as long as it has cgroup v1.
pub fn keeps_cgroup_v1(node: &Node) -> bool {
    node.labels.get("eks.amazonaws.com/compute-type") == Some("fargate")
        || node.info.os_image.starts_with("Bottlerocket")
}
