//! What a node says of its kubelet and runtime.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::{
    component::is_vendors_build,
    identity::{Kind, ObjectRef},
    version::KubeVersion,
};
use crate::{
    knowledge::releases::dropped::Version,
    snapshot::inputs::{Input, Observation},
};

/// By name.
#[derive(Clone, Debug, Default)]
pub struct Nodes(pub BTreeMap<String, Node>);

impl Observation for Nodes {
    const INPUT: Input = Input::Observed("nodes");
}

#[derive(Clone, Debug, PartialEq)]
pub struct Node {
    pub id: ObjectRef,
    /// `None` until a kubelet has reported a version that can be read.
    pub kubelet: Option<KubeVersion>,
    pub runtime: Option<(String, Version)>,
    pub is_ready: bool,
    pub is_cordoned: bool,
    pub is_windows: bool,
    pub options_by: Author,
    /// Its maker sets `failCgroupV1: false` for as long as it has cgroup v1.
    pub keeps_cgroup_v1: bool,
}

/// Who writes the flags and gates of a node's components.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Author {
    User,
    /// An installer writes those for the cloud, and passes the user's own through.
    Both,
    /// A provider or a distribution, anew for each release.
    Vendor,
}

#[derive(Debug, Default)]
pub struct Kubelets {
    /// By the node's name.
    pub settings: BTreeMap<String, Kubelet>,
    /// kubeadm's configuration for them has `failCgroupV1: false`. Their own does not tell, since
    /// that is also the default before 1.35.
    pub may_keep_cgroup_v1: bool,
}

impl Observation for Kubelets {
    const INPUT: Input = Input::KUBELETS;
}

/// What only the kubelet itself can tell.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Kubelet {
    /// Kubelets report it from 1.31.
    pub is_on_cgroup_v1: Option<bool>,
    pub gates: BTreeMap<String, bool>,
}

/// Of vendors whose kubelets report a plain version.
const VENDOR_LABELS: [&str; 2] = ["kubernetes.azure.com/", "node.openshift.io/os_id"];

impl Node {
    pub fn from_json(json: &str) -> serde_json::Result<Self> {
        let Wire { metadata, spec, status } = serde_json::from_str(json)?;
        let info = status.node_info;
        let runtime = info.container_runtime_version.split_once("://");
        let has_label = |start: &str| metadata.labels.keys().any(|key| key.starts_with(start));
        let options_by = if is_vendors_build(&info.kubelet_version)
            || VENDOR_LABELS.into_iter().any(has_label)
        {
            Author::Vendor
        } else if info.os_image.starts_with("Talos") || has_label("kops.k8s.io/") {
            Author::Both
        } else {
            Author::User
        };
        let compute = metadata.labels.get("eks.amazonaws.com/compute-type");
        let is_ready =
            |condition: &Condition| condition.r#type == "Ready" && condition.status == "True";
        Ok(Self {
            id: ObjectRef::global(Kind::written("v1", "Node"), &metadata.name),
            kubelet: info.kubelet_version.parse().ok(),
            runtime: runtime.and_then(|(name, text)| Some((name.into(), Version::parse(text)?))),
            is_ready: status.conditions.iter().any(is_ready),
            is_cordoned: spec.unschedulable,
            is_windows: info.operating_system == "windows",
            options_by,
            keeps_cgroup_v1: compute.is_some_and(|compute| compute == "fargate")
                || info.os_image.starts_with("Bottlerocket"),
        })
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Wire {
    metadata: Metadata,
    spec: Spec,
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Metadata {
    name: String,
    labels: BTreeMap<String, String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Spec {
    unschedulable: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    node_info: Info,
    conditions: Vec<Condition>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Info {
    kubelet_version: String,
    container_runtime_version: String,
    operating_system: String,
    os_image: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Condition {
    r#type: String,
    status: String,
}
