//! How a new node differs from the old one that it replaces.
//!
//! A new Node object has the labels and taints of its pool's definition, and those that the
//! platform and its controllers add. Whatever else the old one had is gone. The definition is not
//! always known, and never complete, since a node's start-up script can add to it. So this also
//! goes by who wrote each label, and by the pool's other nodes.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    rc::Rc,
};

use jiff::SignedDuration;

use super::{node_pools::NodePool, pools::SettingOrigin};
use crate::{
    k8s::{node::Node, placement::Taint},
    knowledge::platform_table::PLATFORMS,
    snapshot::view::View,
};

/// After this long, the controllers that label and taint a new node are done with it.
const SETTLING_TIME: SignedDuration = SignedDuration::from_mins(10);
const INSTANCE_TYPE: &str = "node.kubernetes.io/instance-type";
/// Stands for the name of the next image. No real label has such a value.
const NEXT_IMAGE: &str = "(the next image)";

/// Why a new node lacks a label that the old one has. Those that are certain come first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum LabelLoss {
    SetByHand,
    /// The new node has the key, with another value.
    NamesImage,
    NewestLacksIt,
    /// Whatever replaces the node is not known, and may run kubectl too.
    MayBeSetByHand,
    NotInDefinition,
    NotOnEveryNode,
}

impl LabelLoss {
    pub fn is_certain(self) -> bool {
        self <= Self::NewestLacksIt
    }
}

#[derive(Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct NodeChanges<'a> {
    /// By key. A label that may be lost is taken to be, and what fails for it is then a risk.
    pub lost_labels: BTreeMap<&'a str, LabelLoss>,
    gained_labels: BTreeMap<&'a str, &'a str>,
    lost_taints: Vec<&'a Taint>,
    gained_taints: Vec<&'a Taint>,
}

impl<'a> NodeChanges<'a> {
    /// The new node's value for a label.
    pub fn label(&self, old: &'a Node, key: &str) -> Option<&'a str> {
        match self.lost_labels.get(key) {
            Some(LabelLoss::NamesImage) => Some(NEXT_IMAGE),
            Some(_) => None,
            None => self.gained_labels.get(key).copied().or_else(|| old.labels.get(key)),
        }
    }

    pub fn loses(&self, taint: &Taint) -> bool {
        self.lost_taints.contains(&taint)
    }

    pub fn gained_taints(&self) -> &[&'a Taint] {
        &self.gained_taints
    }
}

/// Works out the changes for the nodes of one pool.
pub struct NewNodes<'a> {
    pool: &'a NodePool<'a>,
    /// `None` unless the pool's nodes come from one definition, and so can be compared.
    peers: Option<Peers<'a>>,
    /// Most nodes change alike, so equal changes are kept once.
    known: BTreeSet<Rc<NodeChanges<'a>>>,
}

struct Peers<'a> {
    newest: &'a Node,
    /// By a label's key, how many of the pool's nodes have it.
    labelled: HashMap<&'a str, usize>,
    tainted: HashMap<&'a Taint, usize>,
}

impl<'a> Peers<'a> {
    fn of(view: &View<'_>, pool: &'a NodePool<'a>) -> Option<Self> {
        if !pool.policy.manager.has_like_nodes_in_a_pool() {
            return None;
        }
        let nodes = || pool.nodes.iter().map(|named| named.node);
        let newest = nodes().max_by_key(|node| {
            (node.is_ready, view.is_older(node.created_at, SETTLING_TIME), node.created_at)
        })?;
        let mut peers = Self { newest, labelled: HashMap::new(), tainted: HashMap::new() };
        for node in nodes() {
            for (key, _) in node.labels.iter() {
                *peers.labelled.entry(key).or_default() += 1;
            }
            for taint in &node.taints {
                *peers.tainted.entry(taint).or_default() += 1;
            }
        }
        Some(peers)
    }

    /// The newest node, if it shows what a successor of `old` would be like. Labels that describe
    /// hardware differ between the instance types of one pool.
    fn newer_than(&self, old: &Node) -> Option<&'a Node> {
        let is_same_type = self.newest.labels.get(INSTANCE_TYPE) == old.labels.get(INSTANCE_TYPE);
        (is_same_type && old.created_at < self.newest.created_at).then_some(self.newest)
    }
}

impl<'a> NewNodes<'a> {
    pub fn of(view: &View<'_>, pool: &'a NodePool<'a>) -> Self {
        Self { pool, peers: Peers::of(view, pool), known: BTreeSet::new() }
    }

    /// `None` if the next node is like `old`, as it is when that is upgraded in place.
    pub fn changes_from(&mut self, old: &'a Node) -> Option<Rc<NodeChanges<'a>>> {
        let policy = &self.pool.policy;
        // A manager that launches nodes to suit the pods skips a node whose pods no new one would
        // take. Where its pools were read, `pool-will-not-roll` reports that.
        let is_judged_elsewhere = policy.manager.adds_nodes
            && policy.follows_manager()
            && matches!(policy.surge.origin, SettingOrigin::Cluster(_));
        if !policy.replaces_nodes() || is_judged_elsewhere {
            return None;
        }
        let keys = old.labels.iter().map(|(key, _)| key);
        let defined_labels = policy.labels.into_iter().flat_map(|labels| labels.iter());
        let defined_taints = policy.taints.into_iter().flatten();
        let changes = NodeChanges {
            lost_labels: keys.filter_map(|key| Some((key, self.loss_of(old, key)?))).collect(),
            gained_labels: defined_labels
                .filter(|&(key, value)| old.labels.get(key) != Some(value))
                .collect(),
            lost_taints: old.taints.iter().filter(|taint| self.loses_taint(old, taint)).collect(),
            gained_taints: defined_taints.filter(|taint| !old.taints.contains(taint)).collect(),
        };
        if changes == NodeChanges::default() {
            return None;
        }
        let shared = self.known.get(&changes).cloned().unwrap_or_else(|| Rc::new(changes));
        self.known.insert(shared.clone());
        Some(shared)
    }

    fn loss_of(&self, old: &Node, key: &str) -> Option<LabelLoss> {
        let policy = &self.pool.policy;
        let is_defined = policy.labels.map(|labels| labels.get(key).is_some());
        let newer = self.peers.as_ref().and_then(|peers| peers.newer_than(old));
        if is_defined == Some(true) {
            None
        } else if policy.manager.image_labels.iter().any(|label| label == key) {
            Some(LabelLoss::NamesImage)
        } else if old.is_labelled_by_hand(key) && policy.manager.is_unknown() {
            Some(LabelLoss::MayBeSetByHand)
        } else if old.is_labelled_by_hand(key) {
            Some(LabelLoss::SetByHand)
        } else if newer.is_some_and(|newer| newer.labels.get(key).is_none()) {
            Some(LabelLoss::NewestLacksIt)
        } else if old.is_labelled_by_kubelet(key) || PLATFORMS.is_self_set_label(key) {
            None
        } else if self.peers.as_ref()?.labelled[key] < self.pool.nodes.len() {
            Some(LabelLoss::NotOnEveryNode)
        } else {
            is_defined.map(|_| LabelLoss::NotInDefinition)
        }
    }

    fn loses_taint(&self, old: &Node, taint: &Taint) -> bool {
        let is_defined = self.pool.policy.taints.map(|taints| taints.contains(taint));
        if is_defined == Some(true) {
            return false;
        }
        let peers = self.peers.as_ref();
        let newer = peers.and_then(|peers| peers.newer_than(old));
        if newer.is_some_and(|newer| !newer.taints.contains(taint)) {
            return true;
        }
        // A node's taints are one field, so its writer does not tell which of them is the new one.
        let is_on_some_only =
            peers.is_some_and(|peers| peers.tainted[taint] < self.pool.nodes.len());
        let is_foreign = is_defined == Some(false) && !PLATFORMS.is_self_set_label(&taint.key);
        old.is_tainted_by_hand() && (is_on_some_only || is_foreign)
    }
}
