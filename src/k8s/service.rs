//! Services.

use std::fmt;

use serde::{Deserialize, Deserializer};

use super::{
    body::Body,
    identity::{Kept, Kind, KnownKind, ObjectRef},
    labels::Labels,
    wire::{Metadata, Wire},
};

impl Kind {
    pub const SERVICE: Kind = Kind::Known(&KnownKind {
        api_version: "v1",
        name: "Service",
        resource: "services",
        is_namespaced: true,
        kept: Kept::Watched,
    });
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Service {
    selector: Labels,
    r#type: Box<str>,
    /// Whether it has a port that webhooks are commonly called on.
    #[serde(rename = "ports", deserialize_with = "has_webhook_port")]
    pub suits_a_webhook: bool,
}

fn has_webhook_port<'de, D: Deserializer<'de>>(json: D) -> Result<bool, D::Error> {
    #[derive(Deserialize)]
    struct Port {
        port: Option<u32>,
    }

    let ports = Option::<Vec<Port>>::deserialize(json)?.unwrap_or_default();
    Ok(ports.iter().any(|Port { port }| matches!(port, Some(443 | 8443 | 9443))))
}

impl Body for Service {
    const KINDS: &'static [Kind] = &[Kind::SERVICE];
    const IS_NUMEROUS: bool = true;

    fn decode<'de, D: Deserializer<'de>>(json: D) -> Result<(Metadata, Self), D::Error> {
        let wire = Wire::<Option<Self>>::deserialize(json)?;
        Ok((wire.metadata, wire.spec.unwrap_or_default()))
    }
}

impl Service {
    pub fn is_external_name(&self) -> bool {
        &*self.r#type == "ExternalName"
    }

    /// `None` when the backend is not found among pods.
    pub fn pod_selector(&self) -> Option<&Labels> {
        (!self.selector.is_empty() && !self.is_external_name()).then_some(&self.selector)
    }
}

/// The Service behind a webhook or an APIService.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize)]
pub struct ServiceRef {
    pub namespace: String,
    pub name: String,
}

impl ServiceRef {
    pub fn id(&self) -> ObjectRef {
        ObjectRef::namespaced(Kind::SERVICE, &self.namespace, &self.name)
    }
}

impl fmt::Display for ServiceRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}
