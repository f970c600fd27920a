//! APIServices.

use serde::{Deserialize, Deserializer};

use super::{
    body::Body,
    identity::{Kept, Kind, KnownKind, ObjectRef},
    service::ServiceRef,
    wire::{Condition, Metadata, StatusConditions, Wire},
};

impl Kind {
    pub const API_SERVICE: Kind = Kind::Known(&KnownKind {
        api_version: "apiregistration.k8s.io/v1",
        name: "APIService",
        resource: "apiservices",
        is_namespaced: false,
        kept: Kept::Watched,
    });
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct ApiService {
    #[serde(default)]
    pub group: String,
    pub version: String,
    /// `None` when the API server itself serves the group and version.
    pub service: Option<ServiceRef>,
    #[serde(skip)]
    pub availability: Option<Condition>,
}

impl Body for ApiService {
    const KINDS: &'static [Kind] = &[Kind::API_SERVICE];

    fn decode<'de, D: Deserializer<'de>>(json: D) -> Result<(Metadata, Self), D::Error> {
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
