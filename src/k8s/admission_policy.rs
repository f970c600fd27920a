//! Admission policies: what they match and where their parameters come from.

use serde::{Deserialize, Deserializer, Serialize};

use super::{
    identity::Kind,
    keeper::Keeper,
    labels::Selector,
    webhook::{FailurePolicy, MatchCondition, RuleWithOperations},
    wire::{Decode, Metadata, Wire},
};

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct AdmissionPolicy {
    pub failure_policy: FailurePolicy,
    pub param_kind: Option<ParamKind>,
    pub match_constraints: MatchConstraints,
    pub match_conditions: Vec<MatchCondition>,
    pub keeper: Option<Keeper>,
}

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ParamKind {
    pub api_version: String,
    pub kind: String,
}

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct MatchConstraints {
    pub namespace_selector: Selector,
    pub object_selector: Selector,
    pub resource_rules: Vec<NamedRule>,
    pub exclude_resource_rules: Vec<NamedRule>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct NamedRule {
    /// Empty for any name.
    #[serde(default)]
    pub resource_names: Vec<String>,
    #[serde(flatten)]
    pub rule: RuleWithOperations,
}

impl Decode for AdmissionPolicy {
    const KINDS: &'static [Kind] = &[Kind::ADMISSION_POLICY, Kind::MUTATING_POLICY];

    fn decode<'de, D: Deserializer<'de>>(_: &Kind, json: D) -> Result<(Metadata, Self), D::Error> {
        let wire = Wire::<Option<Self>>::deserialize(json)?;
        let keeper = Keeper::of(&wire.metadata);
        Ok((wire.metadata, Self { keeper, ..wire.spec.unwrap_or_default() }))
    }
}
