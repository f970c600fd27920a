//! Autoscalers, whose minimum is the fewest replicas that a workload may run.

use serde::{Deserialize, Deserializer};

use super::{
    body::Body,
    identity::{Kept, Kind, KnownKind},
    wire::{Metadata, Wire},
};

impl Kind {
    pub const HPA: Kind = Kind::Known(&KnownKind {
        api_version: "autoscaling/v2",
        name: "HorizontalPodAutoscaler",
        resource: "horizontalpodautoscalers",
        is_namespaced: true,
        kept: Kept::Watched,
    });
    /// In a cluster, KEDA keeps a HorizontalPodAutoscaler for each.
    pub const SCALED_OBJECT: Kind = Kind::Known(&KnownKind {
        api_version: "keda.sh/v1alpha1",
        name: "ScaledObject",
        resource: "scaledobjects",
        is_namespaced: true,
        kept: Kept::Never,
    });
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Autoscaler {
    pub scale_target_ref: ScaleTarget,
    /// The alias is KEDA's.
    #[serde(alias = "minReplicaCount")]
    min_replicas: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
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

impl Body for Autoscaler {
    const KINDS: &'static [Kind] = &[Kind::HPA, Kind::SCALED_OBJECT];
    const IS_NUMEROUS: bool = true;

    fn decode<'de, D: Deserializer<'de>>(json: D) -> Result<(Metadata, Self), D::Error> {
        let wire = Wire::<Option<Self>>::deserialize(json)?;
        Ok((wire.metadata, wire.spec.unwrap_or_default()))
    }
}
