//! How a pool of nodes is rolled, in terms that are the same for every platform.
//!
//! Each platform's reader puts its own fields into these terms, and
//! `analysis/rollout/pools.rs` merges what the user, the cluster, the cloud and the platform's
//! defaults say.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::platform_table::Strategy;
use crate::k8s::{
    labels::{Labels, Selector},
    placement::Taint,
};

/// What one source says of one pool. It leaves out what it does not know.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PoolSettings {
    /// What was read, as it fits before "says": "NodePool default", "aws eks describe-nodegroup".
    pub source: String,
    /// The pool's name, for nodes that do not name their pool themselves.
    pub pool: Option<String>,
    pub strategy: Option<Strategy>,
    /// How many new nodes join before as many old ones are drained.
    pub surge: Option<NodeCount>,
    /// How many nodes are drained besides those, with no new node to take their place yet.
    pub unavailable: Option<NodeCount>,
    /// How many nodes are drained at once, where that is not `surge` plus `unavailable`. A
    /// blue-green roll has a surge of 100%, and drains in smaller batches.
    pub batch: Option<NodeCount>,
    /// Whether all the old nodes are cordoned before the first is drained.
    pub cordons_first: Option<bool>,
    pub drain_limit: Option<DrainLimit>,
    /// How long it waits after the drain of each batch.
    pub pause_seconds: Option<u32>,
    /// How long it keeps the old nodes after the last batch.
    pub soak_seconds: Option<u32>,
    /// `None` if a drain evicts all the pods that `kubectl drain` would.
    pub evictions: Option<Evictions>,
    /// The labels in the pool's definition. A new node has these, and the platform's own.
    pub labels: Option<Labels>,
    /// The taints in the pool's definition, with their effects spelt as Kubernetes does.
    pub taints: Option<Vec<Taint>>,
    /// The zones in which it may start a node, as `topology.kubernetes.io/zone` names them.
    pub zones: Option<Vec<String>>,
    /// How many nodes an autoscaler may give it in all. 0 if it is not scaled.
    pub max_nodes: Option<u32>,
    /// What the Cluster Autoscaler's status calls the groups that make up this pool.
    pub autoscaler_groups: Vec<String>,
}

/// A number of nodes, or a share of a pool's.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum NodeCount {
    Nodes(u32),
    /// Rounded up.
    Percent(u32),
    PercentRoundedDown(u32),
}

impl NodeCount {
    /// Reads `3` or `10%`. A percentage rounds up.
    pub fn parse(text: &str) -> Option<Self> {
        match text.strip_suffix('%') {
            Some(percent) => percent.parse().ok().map(Self::Percent),
            None => text.parse().ok().map(Self::Nodes),
        }
    }

    /// The same, for a platform that rounds a percentage down.
    pub fn rounded_down(self) -> Self {
        match self {
            Self::Percent(percent) => Self::PercentRoundedDown(percent),
            other => other,
        }
    }

    /// How many that is in a pool of this size.
    pub fn of(self, pool_size: usize) -> usize {
        match self {
            Self::Nodes(count) => count as usize,
            Self::Percent(percent) => (percent as usize * pool_size).div_ceil(100),
            Self::PercentRoundedDown(percent) => percent as usize * pool_size / 100,
        }
    }
}

impl fmt::Display for NodeCount {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Nodes(count) => write!(f, "{count}"),
            Self::Percent(percent) | Self::PercentRoundedDown(percent) => write!(f, "{percent}%"),
        }
    }
}

/// Which pods a drain evicts, and so whose budgets it asks.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Evictions {
    /// It deletes the pods instead.
    None,
    /// It leaves the other pods where they are.
    Only(Selector),
}

/// How long a platform waits for one node's drain.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum DrainLimit {
    #[default]
    Never,
    After {
        seconds: u64,
        then: AtDrainLimit,
    },
}

/// What a platform does when a drain has run out of time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum AtDrainLimit {
    /// The pool's update fails or stops.
    Fails,
    /// The pods are deleted, or end with the machine, whatever their budgets say.
    DeletesPods,
}

/// What the platform does, to follow "and then".
impl fmt::Display for AtDrainLimit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Fails => "fails the update",
            Self::DeletesPods => "deletes the pods anyway",
        })
    }
}
