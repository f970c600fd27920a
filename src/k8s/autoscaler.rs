//! Autoscalers, whose minimum is the fewest replicas that a workload may run.

use serde::{Deserialize, Deserializer, Serialize};

use super::{
    identity::Kind,
    wire::{Decode, Metadata, Wire},
};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Autoscaler {
    pub scale_target_ref: ScaleTarget,
    /// The alias is KEDA's.
    #[serde(alias = "minReplicaCount")]
    min_replicas: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ScaleTarget {
    pub kind: Box<str>,
    pub name: Box<str>,
}

/// As KEDA reads it. A HorizontalPodAutoscaler must name the kind.
impl Default for ScaleTarget {
    fn default() -> Self {
        Self { kind: "Deployment".into(), name: Box::default() }
    }
}

impl Autoscaler {
    /// The fewest that it runs while it runs any. `written` is the workload's own number.
    pub fn fewest_replicas(&self, kind: &Kind, written: Option<u32>) -> u32 {
        // Unlike KEDA, a HorizontalPodAutoscaler leaves a workload at zero alone.
        if *kind == Kind::HPA && written == Some(0) {
            return 0;
        }
        self.min_replicas.unwrap_or_default().max(1)
    }
}

impl Decode for Autoscaler {
    const KINDS: &'static [Kind] = &[Kind::HPA, Kind::SCALED_OBJECT];
    const IS_NUMEROUS: bool = true;

    fn decode<'de, D: Deserializer<'de>>(_: &Kind, json: D) -> Result<(Metadata, Self), D::Error> {
        let wire = Wire::<Option<Self>>::deserialize(json)?;
        Ok((wire.metadata, wire.spec.unwrap_or_default()))
    }
}
