//! Nodes and pods, as the filters see them.

use std::{borrow::Cow, fmt, rc::Rc};

use internment::ArcIntern;
use oxc_index::IndexVec;

use super::numbered::id_type;
use crate::analysis::rollout::new_nodes::NodeChanges;
use crate::k8s::{
    csi_node::CsiNode,
    identity::ObjectRef,
    labels::Labels,
    node::Node,
    placement::{HOSTNAME, NodeSelector, Placement, Selectable, Taint},
    quota::Footprint,
    volume::Volume,
    wire::marks,
};

/// A position among the scheduler's hosts.
pub type HostId = usize;
id_type! {
    /// A position among its shapes.
    ShapeId
}

pub type ByShape<T> = IndexVec<ShapeId, T>;
pub type Shapes<'s, 'a> = ByShape<&'s PodShape<'a>>;

/// A node, or a new one like it that has yet to join.
#[derive(Clone)]
pub struct Host<'a> {
    pub name: Cow<'a, str>,
    /// The name of `node`.
    pub original: &'a str,
    pub node: &'a Node,
    pub csi: Option<&'a CsiNode>,
    /// How a new node differs from `node`.
    pub changes: Option<Rc<NodeChanges<'a>>>,
}

/// Whether a host takes pods.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Access {
    /// It has not joined yet, or it has been removed.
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
    pub volumes: Box<[BoundVolume<'a>]>,
}

/// The PersistentVolume behind one of a pod's claims.
#[derive(Clone, Copy)]
pub struct BoundVolume<'a> {
    pub id: &'a ObjectRef,
    pub volume: &'a Volume,
}

impl PodShape<'_> {
    /// The keys of the node labels that it or its volumes select by.
    pub fn tested_labels(&self) -> impl Iterator<Item = &str> {
        let volumes = || self.volumes.iter().map(|bound| bound.volume);
        let affinities = volumes().flat_map(|volume| volume.node_affinity.as_deref());
        let zones = volumes().flat_map(|volume| volume.zones.iter()).map(|(key, _)| key);
        let of_volumes = affinities.flat_map(NodeSelector::tested_labels).chain(zones);
        self.placement.tested_labels().chain(of_volumes)
    }

    /// A pod that names its node passes the scheduler by, and so a cordon too.
    pub fn passes_cordon(&self) -> bool {
        !self.placement.node_name.is_empty() || self.placement.tolerates(&Taint::CORDON)
    }
}

/// Such a taint follows the node's state, and ends with its start or its upgrade.
fn is_temporary(taint: &Taint) -> bool {
    taint.key.starts_with("node.kubernetes.io/")
        || ["/uninitialized", "not-ready"].iter().any(|end| taint.key.ends_with(end))
        || marks::REMOVAL_TAINTS.contains(&&*taint.key)
}

impl<'a> Host<'a> {
    /// A new node like this one. Those of one node differ in `suffix`.
    /// No real node has such a name.
    pub fn copy(&self, suffix: impl fmt::Display, changes: Option<Rc<NodeChanges<'a>>>) -> Self {
        Self { name: format!("{} ({suffix})", self.name).into(), changes, ..self.clone() }
    }

    pub fn is_copy(&self) -> bool {
        self.name != self.original
    }

    fn hard_taints(&self) -> impl Iterator<Item = &'a Taint> {
        let changes = self.changes.as_deref();
        let is_kept = move |taint: &&Taint| changes.is_none_or(|changes| !changes.loses(taint));
        let gained = changes.into_iter().flat_map(NodeChanges::gained_taints).copied();
        let taints = self.node.taints.iter().filter(is_kept).chain(gained);
        taints.filter(|taint| taint.effect != "PreferNoSchedule")
    }

    /// As the node is now.
    pub fn access(&self) -> Access {
        let is_closed = self.node.is_cordoned || self.hard_taints().any(is_temporary);
        if is_closed { Access::Cordoned } else { Access::Open }
    }

    /// A taint that keeps the pod off this host for good.
    pub fn untolerated(&self, pod: &Placement) -> Option<&'a Taint> {
        self.hard_taints().find(|taint| !is_temporary(taint) && !pod.tolerates(taint))
    }

    /// Whether a label's value names this one node, so that a copy would have another.
    pub fn is_named_by(&self, value: &str) -> bool {
        value == self.original || self.node.labels.get(HOSTNAME) == Some(value)
    }
}

impl Selectable for Host<'_> {
    fn name(&self) -> &str {
        &self.name
    }

    fn label(&self, key: &str) -> Option<&str> {
        let value = match &self.changes {
            Some(changes) => changes.label(self.node, key)?,
            None => self.node.labels.get(key)?,
        };
        Some(if self.is_copy() && self.is_named_by(value) { &self.name } else { value })
    }
}
