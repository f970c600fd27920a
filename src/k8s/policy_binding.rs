//! The bindings that put ValidatingAdmissionPolicies in force.

use serde::{Deserialize, Deserializer, Serialize};

use super::{
    identity::Kind,
    wire::{Decode, Metadata, Wire},
};

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PolicyBinding {
    pub policy_name: String,
}

impl Decode for PolicyBinding {
    const KINDS: &'static [Kind] = &[Kind::POLICY_BINDING];

    fn decode<'de, D: Deserializer<'de>>(_: &Kind, json: D) -> Result<(Metadata, Self), D::Error> {
        let wire = Wire::<Option<Self>>::deserialize(json)?;
        Ok((wire.metadata, wire.spec.unwrap_or_default()))
    }
}
