//! OpenShift's MachineConfigPools and ClusterOperators.
//!
//! The types are in <https://github.com/openshift/api>.

use serde::{Deserialize, Serialize, de::IgnoredAny};

use super::{
    identity::{Kind, ObjectRef},
    labels::Selector,
    metered,
    pdb::Amount,
    wire::{Condition, StatusConditions, Wire},
};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct MachineConfigPool {
    pub id: ObjectRef,
    /// Absent or empty, it selects no node.
    pub nodes: Option<Selector>,
    pub max_unavailable: Option<Amount>,
    pub is_paused: bool,
    pub is_updating: bool,
    pub degraded: Option<Condition>,
}

/// A ClusterOperator that is unavailable or degraded.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FailingOperator {
    pub id: ObjectRef,
    pub condition: Condition,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PoolSpec {
    node_selector: Option<Selector>,
    max_unavailable: Option<Amount>,
    paused: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    conditions: StatusConditions,
}

impl MachineConfigPool {
    pub fn from_json(kind: &Kind, json: &str) -> serde_json::Result<Self> {
        let Wire { metadata, spec, status } =
            metered::from_str::<Wire<PoolSpec, Status>>(json, metered::CLUSTER_SCOPED)?;
        // `Degraded` only sums up the other two, and has no message in older releases.
        let degraded = ["NodeDegraded", "RenderDegraded", "Degraded"]
            .into_iter()
            .find_map(|name| status.conditions.get(name).filter(|condition| condition.holds()));
        Ok(Self {
            id: metadata.id(kind),
            nodes: spec.node_selector.filter(|selector| *selector != Selector::default()),
            max_unavailable: spec.max_unavailable,
            is_paused: spec.paused,
            is_updating: status.conditions.holds("Updating"),
            degraded: degraded.cloned(),
        })
    }
}

impl FailingOperator {
    /// `None` for an operator that is well.
    pub fn from_json(kind: &Kind, json: &str) -> serde_json::Result<Option<Self>> {
        let Wire { metadata, status, .. } =
            metered::from_str::<Wire<Option<IgnoredAny>, Status>>(json, metered::CLUSTER_SCOPED)?;
        let unavailable =
            status.conditions.get("Available").filter(|found| found.status == "False");
        let degraded = status.conditions.get("Degraded").filter(|found| found.holds());
        let condition = unavailable.or(degraded).cloned();
        Ok(condition.map(|condition| Self { id: metadata.id(kind), condition }))
    }
}
