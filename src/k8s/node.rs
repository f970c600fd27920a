//! Nodes.

use internment::ArcIntern;
use serde::{Deserialize, Deserializer, Serialize};
use smol_str::SmolStr;

use super::{
    identity::Kind,
    labels::Labels,
    placement::Taint,
    quota::Amounts,
    version::{KubeVersion, Version, parse_version},
    wire::{Decode, Metadata, StatusConditions, Wire},
};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Node {
    pub labels: Labels,
    pub taints: Vec<Taint>,
    pub allocatable: ArcIntern<Amounts>,
    pub info: ArcIntern<NodeInfo>,
    /// Cluster API's MachineSet or control plane.
    pub machine_owner: Option<Box<str>>,
    pub is_ready: bool,
    pub is_cordoned: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct NodeInfo {
    pub kubelet_version: SmolStr,
    container_runtime_version: SmolStr,
    operating_system: SmolStr,
    pub os_image: SmolStr,
}

impl Decode for Node {
    const KINDS: &'static [Kind] = &[Kind::NODE];
    const IS_NUMEROUS: bool = true;

    fn decode<'de, D: Deserializer<'de>>(_: &Kind, json: D) -> Result<(Metadata, Self), D::Error> {
        let Wire { metadata, spec, status } = Wire::<Option<Spec>, Status>::deserialize(json)?;
        let Spec { unschedulable, taints } = spec.unwrap_or_default();
        let node = Self {
            labels: metadata.labels.clone(),
            taints,
            allocatable: status.allocatable.into(),
            info: status.node_info.into(),
            machine_owner: metadata.annotations.machine_owner.clone(),
            is_ready: status.conditions.holds("Ready"),
            is_cordoned: unschedulable,
        };
        Ok((metadata, node))
    }
}

impl Node {
    /// `None` until a kubelet has reported a version that can be read.
    pub fn kubelet(&self) -> Option<KubeVersion> {
        self.info.kubelet_version.parse().ok()
    }

    pub fn runtime(&self) -> Option<(&str, Version)> {
        let (name, version) = self.info.container_runtime_version.split_once("://")?;
        Some((name, parse_version(version)?))
    }

    pub fn is_control_plane(&self) -> bool {
        let roles = ["node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master"];
        roles.into_iter().any(|role| self.labels.get(role).is_some())
    }

    pub fn is_windows(&self) -> bool {
        self.info.operating_system == "windows"
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Spec {
    unschedulable: bool,
    taints: Vec<Taint>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    allocatable: Amounts,
    node_info: NodeInfo,
    conditions: StatusConditions,
}
