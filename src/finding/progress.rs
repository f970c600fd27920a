//! How far an upgrade is, in the shape of the JSON output. All of it is printable.

use jiff::Timestamp;
use serde::Serialize;

use crate::k8s::{identity::ObjectRef, version::KubeVersion};

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct UpgradeProgress {
    pub state: UpgradeState,
    /// The release that everything is on its way to.
    pub goal: Option<KubeVersion>,
    /// The whole version, such as `1.34.3`, while something is behind by its patch number alone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub goal_patch: Option<String>,
    /// What the platform's own object says of its upgrade.
    pub platform: Option<String>,
    pub components: Vec<Tier>,
    pub pools: Vec<Tier>,
    pub nodes_under_way: Vec<NodeUnderWay>,
    /// What was well before, is not now, and may yet come back.
    pub returning: Vec<ObjectRef>,
}

/// The gravest comes last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum UpgradeState {
    Idle,
    Upgrading,
    Stalled,
}

/// The instances of one component, or the nodes of one pool.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Tier {
    pub name: String,
    pub total: usize,
    pub upgraded: usize,
    pub ready: usize,
    /// Those that are upgraded, ready, and not being drained.
    pub done: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct NodeUnderWay {
    pub name: String,
    pub kubelet: Option<KubeVersion>,
    pub is_ready: bool,
    pub activity: NodeActivity,
    /// Those that a drain has yet to remove.
    pub pods_left: usize,
    pub since: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum NodeActivity {
    Draining,
    Drained,
    SwitchedOff,
    NotReady,
    LeftCordoned,
    Replaced,
    Excused,
}

impl UpgradeProgress {
    pub fn nodes_done(&self) -> usize {
        self.pools.iter().map(|pool| pool.done).sum()
    }

    pub fn nodes_in_all(&self) -> usize {
        self.pools.iter().map(|pool| pool.total).sum()
    }

    /// Whether any component or kubelet has yet to be upgraded.
    pub fn has_versions_behind(&self) -> bool {
        self.components.iter().chain(&self.pools).any(|tier| tier.upgraded < tier.total)
    }
}
