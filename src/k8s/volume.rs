//! PersistentVolumes.

use std::collections::BTreeMap;

use internment::ArcIntern;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::RawValue;
use smol_str::SmolStr;

use super::{
    identity::{Kind, ObjectRef},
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
}

pub fn claim_id(namespace: &str, name: &str) -> ObjectRef {
    ObjectRef::namespaced(Kind::written("v1", "PersistentVolumeClaim"), namespace, name)
}

impl Decode for Volume {
    const KINDS: &'static [Kind] = &[Kind::VOLUME];
    const IS_NUMEROUS: bool = true;

    fn decode<'de, D: Deserializer<'de>>(_: &Kind, json: D) -> Result<(Metadata, Self), D::Error> {
        type Spec<'a> = Option<BTreeMap<SmolStr, &'a RawValue>>;
        let Wire { metadata, spec, status } = Wire::<Spec<'_>, Status>::deserialize(json)?;
        let mut volume = Self::default();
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
                _ => volume.volume_type = field,
            }
        }
        Ok((metadata, volume))
    }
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
