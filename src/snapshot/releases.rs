//! What the API server and the kubelets say of things that a release may drop.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// The group, version and resource of each deprecated API that the API server was asked for.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct DeprecatedRequests(pub Vec<[String; 3]>);

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Kubelets {
    /// By the node's name.
    pub settings: BTreeMap<String, Kubelet>,
    /// kubeadm's configuration for them has `failCgroupV1: false`. Their own does not tell, since
    /// that is also the default before 1.35.
    pub may_keep_cgroup_v1: bool,
}

/// What only the kubelet itself can tell.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Kubelet {
    /// Kubelets report it from 1.31.
    pub is_on_cgroup_v1: Option<bool>,
    pub gates: BTreeMap<String, bool>,
}
