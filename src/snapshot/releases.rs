//! What the API server and the kubelets say of things that a release may drop.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// The deprecated APIs that the API server was asked for.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct DeprecatedRequests(pub Vec<RequestedApi>);

/// A saved file has its fields as a list.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(from = "[String; 3]", into = "[String; 3]")]
pub struct RequestedApi {
    pub group: String,
    pub version: String,
    pub resource: String,
}

impl From<[String; 3]> for RequestedApi {
    fn from([group, version, resource]: [String; 3]) -> Self {
        Self { group, version, resource }
    }
}

impl From<RequestedApi> for [String; 3] {
    fn from(api: RequestedApi) -> Self {
        [api.group, api.version, api.resource]
    }
}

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
