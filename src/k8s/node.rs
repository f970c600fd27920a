//! Nodes.

use internment::ArcIntern;
use jiff::Timestamp;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::RawValue;
use smol_str::SmolStr;

use super::{
    identity::Kind,
    labels::Labels,
    node_writers::{NodeWriters, WrittenMetadata},
    placement::Taint,
    quota::Amounts,
    version::{KubeVersion, Version, parse_version},
    volume::ZONE_LABELS,
    wire::{Condition, Decode, Metadata, StatusConditions, marks::DRAIN_TAINTS, reread},
};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Node {
    pub labels: Labels,
    pub taints: Vec<Taint>,
    pub allocatable: ArcIntern<Amounts>,
    pub info: ArcIntern<NodeInfo>,
    /// The MachineSet or control plane that its Machine belongs to.
    pub machine_owner: Option<Box<str>>,
    /// The namespace of that Machine, in the cluster that manages it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub machine_namespace: Option<ArcIntern<SmolStr>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    writers: Option<ArcIntern<NodeWriters>>,
    pub is_ready: bool,
    pub is_cordoned: bool,
    /// It has the annotation that keeps Karpenter from replacing it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_not_to_be_disrupted: bool,
    pub created_at: Option<Timestamp>,
    /// Most nodes have none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trouble: Option<Box<NodeTrouble>>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct NodeTrouble {
    /// Its Ready condition, unless that holds.
    pub unready: Option<Condition>,
    /// Such as `DiskPressure`.
    pub pressures: Vec<String>,
    /// When it got the taint of a cordon, or of a tool that drains it.
    pub tainted_at: Option<Timestamp>,
}

const PRESSURES: [&str; 3] = ["MemoryPressure", "DiskPressure", "PIDPressure"];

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
        let Whole { metadata: text, spec, status } = Whole::deserialize(json)?;
        let metadata: Metadata = reread(&text)?;
        let written: WrittenMetadata = reread(&text)?;
        let machine_namespace = metadata.annotations.machine_namespace.as_deref();
        let Spec { unschedulable, taints } = spec.unwrap_or_default();
        let is_drain = |timed: &&TimedTaint| {
            timed.taint.key == Taint::CORDON.key || DRAIN_TAINTS.contains(&&*timed.taint.key)
        };
        let pressures = PRESSURES.into_iter().filter(|pressure| status.conditions.holds(pressure));
        let trouble = NodeTrouble {
            unready: status.conditions.get("Ready").filter(|ready| !ready.holds()).cloned(),
            pressures: pressures.map(Into::into).collect(),
            tainted_at: taints.iter().find(is_drain).and_then(|timed| timed.time_added),
        };
        let node = Self {
            trouble: (trouble != NodeTrouble::default()).then(|| trouble.into()),
            labels: metadata.labels.clone(),
            taints: taints.into_iter().map(|timed| timed.taint).collect(),
            allocatable: status.allocatable.into(),
            info: status.node_info.into(),
            machine_owner: metadata.annotations.machine_owner.clone(),
            machine_namespace: machine_namespace.map(|name| SmolStr::new(name).into()),
            writers: written.writers().map(ArcIntern::new),
            is_ready: status.conditions.holds("Ready"),
            is_cordoned: unschedulable,
            is_not_to_be_disrupted: metadata.annotations.forbids_disruption(),
            created_at: metadata.creation_timestamp,
        };
        Ok((metadata, node))
    }
}

impl Node {
    /// It stands for a service that runs pods, and has no machine and no kubelet. The version that
    /// it reports is its own: <https://github.com/virtual-kubelet/virtual-kubelet>.
    pub fn is_virtual(&self) -> bool {
        self.labels.get("type") == Some("virtual-kubelet")
            || self.info.kubelet_version.contains("-vk-")
    }

    /// `None` until a kubelet has reported a version that can be read, and for a virtual node.
    pub fn kubelet(&self) -> Option<KubeVersion> {
        KubeVersion::of(&self.kubelet_version()?)
    }

    /// The same, with the patch number.
    pub fn kubelet_version(&self) -> Option<Version> {
        if self.is_virtual() { None } else { parse_version(&self.info.kubelet_version) }
    }

    pub fn runtime(&self) -> Option<(&str, Version)> {
        let (name, version) = self.info.container_runtime_version.split_once("://")?;
        Some((name, parse_version(version)?))
    }

    pub fn is_being_drained(&self) -> bool {
        self.is_cordoned || self.taints.iter().any(|taint| DRAIN_TAINTS.contains(&&*taint.key))
    }

    pub fn tainted_at(&self) -> Option<Timestamp> {
        self.trouble.as_ref()?.tainted_at
    }

    pub fn unready(&self) -> Option<&Condition> {
        self.trouble.as_ref()?.unready.as_ref()
    }

    /// `None` while it is Ready. A node that has only just joined has no Ready condition yet.
    pub fn down_since(&self) -> Option<Timestamp> {
        if self.is_ready {
            return None;
        }
        self.unready().and_then(|condition| condition.last_transition_time).or(self.created_at)
    }

    /// Its kubelet has stopped reporting, so nothing is known of its pods.
    pub fn is_silent(&self) -> bool {
        self.unready().is_some_and(|condition| condition.status == "Unknown")
    }

    pub fn is_control_plane(&self) -> bool {
        let roles = ["node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master"];
        roles.into_iter().any(|role| self.labels.get(role).is_some())
    }

    pub fn zone(&self) -> Option<&str> {
        let [[beta_key, key], _region] = ZONE_LABELS;
        self.labels.get(key).or_else(|| self.labels.get(beta_key))
    }

    pub fn is_labelled_by_hand(&self, key: &str) -> bool {
        self.writers.as_ref().is_some_and(|writers| writers.labels_by_hand.contains(key))
    }

    /// From its `--node-labels`, which the next node's kubelet has too.
    pub fn is_labelled_by_kubelet(&self, key: &str) -> bool {
        self.writers.as_ref().is_some_and(|writers| writers.labels_by_kubelet.contains(key))
    }

    pub fn is_tainted_by_hand(&self) -> bool {
        self.writers.as_ref().is_some_and(|writers| writers.taints_by_hand)
    }

    pub fn is_windows(&self) -> bool {
        self.info.operating_system == "windows"
    }
}

#[derive(Deserialize)]
struct Whole {
    metadata: Box<RawValue>,
    spec: Option<Spec>,
    #[serde(default)]
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Spec {
    unschedulable: bool,
    taints: Vec<TimedTaint>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct TimedTaint {
    #[serde(flatten)]
    taint: Taint,
    time_added: Option<Timestamp>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    allocatable: Amounts,
    node_info: NodeInfo,
    conditions: StatusConditions,
}
