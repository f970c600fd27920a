//! PersistentVolumes.

use std::collections::BTreeMap;

use internment::ArcIntern;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::RawValue;
use smol_str::SmolStr;

use super::{
    identity::{Kind, ObjectRef},
    labels::Labels,
    placement::NodeSelector,
    wire::{Decode, Metadata, Wire, reread},
};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Volume {
    /// Such as `csi` or `nfs`.
    pub volume_type: SmolStr,
    /// `None` if it is free, or its claim is gone.
    pub claim: Option<ObjectRef>,
    pub node_affinity: Option<ArcIntern<NodeSelector>>,
    /// Those of its labels that are among `ZONE_LABELS`.
    pub zones: Labels,
    pub csi_driver: Option<ArcIntern<SmolStr>>,
}

/// Each with the label that has taken its place.
pub const ZONE_LABELS: [[&str; 2]; 2] = [
    ["failure-domain.beta.kubernetes.io/zone", "topology.kubernetes.io/zone"],
    ["failure-domain.beta.kubernetes.io/region", "topology.kubernetes.io/region"],
];

pub fn claim_id(namespace: &str, name: &str) -> ObjectRef {
    ObjectRef::namespaced(Kind::written("v1", "PersistentVolumeClaim"), namespace, name)
}

impl Decode for Volume {
    const KINDS: &'static [Kind] = &[Kind::VOLUME];
    const IS_NUMEROUS: bool = true;

    fn decode<'de, D: Deserializer<'de>>(_: &Kind, json: D) -> Result<(Metadata, Self), D::Error> {
        type Spec<'a> = Option<BTreeMap<SmolStr, &'a RawValue>>;
        let Wire { metadata, spec, status } = Wire::<Spec<'_>, Status>::deserialize(json)?;
        let zones =
            metadata.labels.iter().filter(|(key, _)| ZONE_LABELS.as_flattened().contains(key));
        let mut volume = Self { zones: BTreeMap::from_iter(zones).into(), ..Self::default() };
        let is_left_over = matches!(&*status.phase, "Released" | "Failed");
        for (field, json) in spec.into_iter().flatten().filter(|it| it.1.get().starts_with('{')) {
            match &*field {
                "capacity" => {}
                "claimRef" => {
                    let Metadata { namespace, name, .. } = reread(json)?;
                    let claim = namespace.zip(name).filter(|_| !is_left_over);
                    volume.claim = claim.map(|(namespace, name)| claim_id(&namespace, &name));
                }
                "nodeAffinity" => volume.node_affinity = reread::<Affinity, _>(json)?.required,
                "csi" => {
                    volume.csi_driver = reread::<Csi, _>(json)?.driver;
                    volume.volume_type = field;
                }
                _ => volume.volume_type = field,
            }
        }
        Ok((metadata, volume))
    }
}

#[derive(Deserialize)]
struct Csi {
    driver: Option<ArcIntern<SmolStr>>,
}

#[derive(Deserialize)]
struct Affinity {
    required: Option<ArcIntern<NodeSelector>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    phase: SmolStr,
}
