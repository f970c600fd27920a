//! Nodes and pods, as the filters see them.

use std::{borrow::Cow, fmt};

use internment::ArcIntern;

use crate::k8s::{
    csi_node::CsiNode,
    identity::ObjectRef,
    labels::Labels,
    node::Node,
    placement::{HOSTNAME, Placement, Selectable, Taint},
    quota::Footprint,
    volume::Volume,
};

/// A position among the scheduler's hosts.
pub type HostId = usize;
/// A position among its shapes.
pub type ShapeId = usize;

/// A node, or a copy of one that has yet to join.
#[derive(Clone)]
pub struct Host<'a> {
    pub name: Cow<'a, str>,
    /// The name of `node`.
    pub original: &'a str,
    pub node: &'a Node,
    pub csi: Option<&'a CsiNode>,
}

/// Whether a host takes pods.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Access {
    Absent,
    Cordoned,
    Open,
}

/// Pods that the filters cannot tell apart.
#[derive(Clone)]
pub struct PodShape<'a> {
    pub namespace: &'a str,
    pub namespace_labels: Option<&'a Labels>,
    pub labels: &'a Labels,
    pub placement: ArcIntern<Placement>,
    pub footprint: &'a Footprint,
    pub volumes: Box<[(&'a ObjectRef, &'a Volume)]>,
}

/// Why a pod does not fit a node.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Misfit<'a> {
    Cordoned,
    NodeName,
    Taint(&'a Taint),
    NodeAffinity,
    Ports,
    Insufficient(&'a str),
    VolumeLimit,
    VolumeNode,
    VolumeZone,
    SpreadLabel,
    Spread,
    Affinity,
    AntiAffinity,
    OthersAntiAffinity,
}

/// They follow a node's state, and end with its start or its upgrade.
fn is_passing(taint: &Taint) -> bool {
    taint.key.starts_with("node.kubernetes.io/")
        || ["/uninitialized", "not-ready"].iter().any(|end| taint.key.ends_with(end))
        || matches!(&*taint.key, "ToBeDeletedByClusterAutoscaler" | "karpenter.sh/disrupted")
}

impl<'a> Host<'a> {
    /// Copies of one node differ in `number`. No real node has such a name.
    pub fn copy(&self, number: usize) -> Self {
        Self { name: format!("{} ({number})", self.original).into(), ..self.clone() }
    }

    pub fn is_copy(&self) -> bool {
        self.name != self.original
    }

    fn hard_taints(&self) -> impl Iterator<Item = &'a Taint> + use<'a> {
        self.node.taints.iter().filter(|taint| taint.effect != "PreferNoSchedule")
    }

    /// As the node is now.
    pub fn access(&self) -> Access {
        let is_closed = self.node.is_cordoned || self.hard_taints().any(is_passing);
        if is_closed { Access::Cordoned } else { Access::Open }
    }

    pub fn untolerated(&self, pod: &Placement) -> Option<&'a Taint> {
        self.hard_taints().find(|taint| !is_passing(taint) && !pod.tolerates(taint))
    }
}

impl Selectable for Host<'_> {
    fn name(&self) -> &str {
        &self.name
    }

    /// A copy has its own name wherever the node has the node's.
    fn label(&self, key: &str) -> Option<&str> {
        let value = self.node.labels.get(key)?;
        let is_own = self.is_copy()
            && (value == self.original || self.node.labels.get(HOSTNAME) == Some(value));
        Some(if is_own { &self.name } else { value })
    }
}

/// In the scheduler's words.
impl fmt::Display for Misfit<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let words = match self {
            Self::Insufficient("pods") => return f.write_str("Too many pods"),
            Self::Insufficient(resource) => return write!(f, "Insufficient {resource}"),
            Self::Taint(Taint { key, value, .. }) => {
                &format!("had untolerated taint {{{key}: {value}}}")
            }
            Self::Cordoned => "were unschedulable",
            Self::NodeName => "didn't match the requested node name",
            Self::NodeAffinity => "didn't match Pod's node affinity/selector",
            Self::Ports => "didn't have free ports for the requested pod ports",
            Self::VolumeLimit => "exceed max volume count",
            Self::VolumeNode => "didn't match PersistentVolume's node affinity",
            Self::VolumeZone => "had no available volume zone",
            Self::SpreadLabel => {
                "didn't match pod topology spread constraints (missing required label)"
            }
            Self::Spread => "didn't match pod topology spread constraints",
            Self::Affinity => "didn't match pod affinity rules",
            Self::AntiAffinity => "didn't match pod anti-affinity rules",
            Self::OthersAntiAffinity => "didn't satisfy existing pods anti-affinity rules",
        };
        write!(f, "node(s) {words}")
    }
}
