//! The bindings that put ValidatingAdmissionPolicies in force.

use serde::{Deserialize, Deserializer};

use super::{
    body::Body,
    identity::{Kept, Kind, KnownKind},
    wire::{Metadata, Wire},
};

impl Kind {
    pub const POLICY_BINDING: Kind = Kind::Known(&KnownKind {
        api_version: "admissionregistration.k8s.io/v1",
        name: "ValidatingAdmissionPolicyBinding",
        resource: "validatingadmissionpolicybindings",
        is_namespaced: false,
        kept: Kept::Listed,
    });
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PolicyBinding {
    pub policy_name: String,
}

impl Body for PolicyBinding {
    const KINDS: &'static [Kind] = &[Kind::POLICY_BINDING];

    fn decode<'de, D: Deserializer<'de>>(json: D) -> Result<(Metadata, Self), D::Error> {
        let wire = Wire::<Option<Self>>::deserialize(json)?;
        Ok((wire.metadata, wire.spec.unwrap_or_default()))
    }
}
