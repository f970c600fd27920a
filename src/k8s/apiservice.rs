//! APIServices.

use serde::{Deserialize, Deserializer, Serialize};

use super::{
    identity::{Kind, ObjectRef},
    service::ServiceRef,
    wire::{Condition, Decode, Metadata, StatusConditions, Wire},
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ApiService {
    #[serde(default)]
    pub group: String,
    pub version: String,
    /// `None` when the API server itself serves the group and version.
    pub service: Option<ServiceRef>,
    pub availability: Option<Condition>,
}

impl Decode for ApiService {
    const KINDS: &'static [Kind] = &[Kind::API_SERVICE];

    fn decode<'de, D: Deserializer<'de>>(_: &Kind, json: D) -> Result<(Metadata, Self), D::Error> {
        let wire = Wire::<Self, Status>::deserialize(json)?;
        let availability = wire.status.conditions.take("Available");
        Ok((wire.metadata, Self { availability, ..wire.spec }))
    }

    fn applied_over(&self, existing: Option<&Self>) -> Option<Self> {
        let availability = existing.and_then(|api| api.availability.clone());
        Some(Self { availability, ..self.clone() })
    }
}

impl ApiService {
    /// The API server enforces this name.
    pub fn id_for(group: &str, version: &str) -> ObjectRef {
        ObjectRef::global(Kind::API_SERVICE, &format!("{version}.{group}"))
    }

    pub fn api_version(&self) -> String {
        match self.group.as_str() {
            "" => self.version.clone(),
            group => format!("{group}/{}", self.version),
        }
    }

    pub fn is_available(&self) -> bool {
        self.availability.as_ref().is_some_and(Condition::holds)
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    conditions: StatusConditions,
}
