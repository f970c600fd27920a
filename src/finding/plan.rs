//! The steps of an upgrade. A plan's fixes are not among them: those are its report's findings,
//! which `report/plan` puts in their places.

use serde::Serialize;

use super::{fix::Fix, window::Window};
use crate::{
    k8s::{identity::ObjectRef, version::KubeVersion},
    knowledge::{platform_table::Strategy, procedures::Reversibility},
};

#[derive(Clone, Debug, Default)]
pub struct PlannedUpgrade {
    pub steps: Vec<Step>,
    /// False if its windows rest on upgate's guess of how long a node takes.
    pub has_node_time: bool,
}

#[derive(Clone, Debug)]
pub struct Step {
    /// The hop that it prepares, makes or completes.
    pub hop: KubeVersion,
    pub kind: StepKind,
    pub directions: Directions,
    /// The identities of the findings that need no fix besides this step.
    pub settles: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct Directions {
    pub how: Fix,
    pub undo: Undo,
}

/// It has the shape of the JSON output, and all of its text is printable.
#[derive(Clone, Debug, Serialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum StepKind {
    Addon(AddonChange),
    ControlPlane { from: KubeVersion, release: KubeVersion },
    Pool(Box<PoolRoll>),
    Verify(Verification),
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct AddonChange {
    pub addon: String,
    /// Its first workload. `None` for one that is not upgraded by way of its workloads.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub object: Option<ObjectRef>,
    pub from: String,
    /// `None` if no version is known to support the hop.
    pub to: Option<String>,
    /// The last release on the way to the target that the new version supports.
    pub lasts_until: Option<KubeVersion>,
    /// False if no version supports both the hop and the release before it.
    pub spans_hop: bool,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PoolRoll {
    /// `None` in a team's report, since pools are often named after teams.
    pub pool: Option<String>,
    pub nodes: usize,
    /// That of its oldest kubelet.
    pub from: KubeVersion,
    pub release: KubeVersion,
    pub strategy: Strategy,
    pub at_once: usize,
    /// True if it rolls at the same time as the other such pools of its hop.
    pub is_side_by_side: bool,
    /// `None` if the pods could not be read.
    #[serde(flatten)]
    pub window: Option<Window>,
}

#[derive(Clone, Debug, Serialize)]
#[serde(tag = "of", rename_all = "kebab-case")]
pub enum Verification {
    /// With the pools that it takes along.
    ControlPlane,
    Pool {
        pool: String,
    },
    Everything,
}

#[derive(Clone, Debug, Serialize)]
pub struct Undo {
    pub possible: Reversibility,
    pub how: Fix,
}

impl PlannedUpgrade {
    pub fn fixes_mut(&mut self) -> impl Iterator<Item = &mut Fix> {
        let directions = self.steps.iter_mut().map(|step| &mut step.directions);
        directions.flat_map(|Directions { how, undo }| [how, &mut undo.how])
    }
}

impl Undo {
    pub fn new(possible: Reversibility, how: impl Into<String>) -> Self {
        Self { possible, how: Fix::new(how) }
    }
}
