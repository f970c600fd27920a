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
    /// What the platform's own object says of its upgrade.
    pub platform: Option<String>,
    pub components: Vec<Tier>,
    pub pools: Vec<Tier>,
    pub nodes_under_way: Vec<NodeUnderWay>,
    /// What was well before, is not now, and may yet come back.
    pub returning: Vec<ObjectRef>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum UpgradeState {
    Idle,
    Upgrading,
    Stalled,
}

/// The instances of one component, or the nodes of one pool.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Tier {
    pub name: String,
    pub total: usize,
    pub upgraded: usize,
    pub ready: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct NodeUnderWay {
    pub name: String,
    pub kubelet: Option<KubeVersion>,
    pub is_ready: bool,
    /// Those that a drain has yet to remove.
    pub pods_left: usize,
    pub since: Option<Timestamp>,
}

impl NodeUnderWay {
    pub fn activity(&self) -> String {
        match (self.is_ready, self.pods_left) {
            (false, _) => "not Ready".into(),
            (true, 0) => "drained".into(),
            (true, left) => format!("cordoned, {} left", crate::text::counted(left, "pod")),
        }
    }
}
