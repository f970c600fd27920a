//! One Kubernetes object, reduced on arrival to what the rules read.

use std::{fmt, sync::Arc};

use serde::Deserialize;
use serde_json::Value;

use super::{
    apiservice::{self, ApiService},
    budget::{self, Budget},
    crd::{self, Crd},
    identity::{Kind, ObjectRef},
    labels::{Labels, NAMESPACE_NAME},
    webhook::Webhook,
    wire::{Metadata, Wire},
    workload::{self, Autoscaler, Service, Workload},
};

#[derive(Clone, Debug, PartialEq)]
pub struct Object {
    pub id: ObjectRef,
    /// Kept for the kinds that Events are written about.
    pub uid: Option<Box<str>>,
    release: Option<Box<str>>,
    allow: Option<Box<str>>,
    pub body: Body,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Body {
    Crd(Box<Crd>),
    ApiService(Box<ApiService>),
    Webhooks(Vec<Webhook>),
    Namespace(Labels),
    Service(Service),
    Budget(Box<Budget>),
    Workload(Workload),
    Autoscaler(Autoscaler),
}

#[derive(Debug, thiserror::Error)]
pub enum DecodeError {
    #[error("{0}")]
    Syntax(serde_json::Error),
    #[error("{path}: {cause}")]
    Field { path: String, cause: String },
    #[error("metadata.name is missing")]
    Unnamed,
}

impl Object {
    /// Reads what an API server wrote.
    pub fn from_json(kind: Kind, json: &str) -> Result<Self, DecodeError> {
        let decoded = decode(kind, &mut serde_json::Deserializer::from_str(json));
        Self::new(kind, decoded.map_err(DecodeError::Syntax)?, "")
    }

    /// The same, within a larger JSON text.
    pub fn deserialize_as<'de, D: serde::Deserializer<'de>>(
        kind: Kind,
        json: D,
    ) -> Result<Self, D::Error> {
        Self::new(kind, decode(kind, json)?, "").map_err(serde::de::Error::custom)
    }

    /// Reads what a person or a template wrote. `namespace` is used if it names none.
    pub fn from_manifest(kind: Kind, json: &str, namespace: &str) -> Result<Self, DecodeError> {
        let decoded = decode(kind, &mut serde_json::Deserializer::from_str(json));
        Self::new(kind, decoded.or_else(|_| decode_leniently(kind, json))?, namespace)
    }

    fn new(
        kind: Kind,
        (metadata, body): (Metadata, Body),
        namespace: &str,
    ) -> Result<Self, DecodeError> {
        let name = metadata.name.or(metadata.generate_name).ok_or(DecodeError::Unnamed)?;
        let own_namespace = metadata.namespace.filter(|namespace| !namespace.is_empty());
        let namespace =
            kind.is_namespaced().then(|| own_namespace.unwrap_or_else(|| Arc::from(namespace)));
        let labels = &metadata.labels;
        let rendered_release = (labels.get("app.kubernetes.io/instance"))
            .filter(|_| labels.get("app.kubernetes.io/managed-by") == Some("Helm"));
        Ok(Self {
            id: ObjectRef { kind, namespace, name },
            uid: metadata.uid.filter(|_| Kind::JUDGED.contains(&kind)),
            release: metadata.annotations.release.or_else(|| rendered_release.map(Box::from)),
            allow: metadata.annotations.allow,
            body,
        })
    }

    /// Whether the `upgate.dev/allow` annotation names `rule`.
    pub fn allows(&self, rule: &str) -> bool {
        self.allow.as_ref().is_some_and(|rules| rules.split(',').any(|name| name.trim() == rule))
    }

    /// Makes a manifest look as it would once applied over `existing`.
    pub fn applied_over(mut self, existing: Option<&Object>) -> Self {
        match (&mut self.body, existing.map(|object| &object.body)) {
            (Body::Crd(crd), _) => crd.inherit(existing.and_then(Object::crd)),
            (Body::Budget(budget), _) => budget.status = None,
            (Body::Workload(workload), Some(Body::Workload(live))) => {
                workload.replicas = workload.replicas.or(live.replicas);
            }
            (Body::Namespace(labels), Some(Body::Namespace(live))) => {
                *labels =
                    labels.iter().fold(live.clone(), |all, (key, value)| all.with(key, value));
            }
            _ => {}
        }
        self
    }

    pub fn crd(&self) -> Option<&Crd> {
        if let Body::Crd(crd) = &self.body { Some(crd) } else { None }
    }

    pub fn api_service(&self) -> Option<&ApiService> {
        if let Body::ApiService(api) = &self.body { Some(api) } else { None }
    }

    pub fn budget(&self) -> Option<&Budget> {
        if let Body::Budget(budget) = &self.body { Some(budget) } else { None }
    }

    pub fn workload(&self) -> Option<&Workload> {
        if let Body::Workload(workload) = &self.body { Some(workload) } else { None }
    }

    pub fn service(&self) -> Option<&Service> {
        if let Body::Service(service) = &self.body { Some(service) } else { None }
    }

    /// Empty unless this is a webhook configuration.
    pub fn webhooks(&self) -> &[Webhook] {
        if let Body::Webhooks(webhooks) = &self.body { webhooks } else { &[] }
    }
}

impl fmt::Display for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.release {
            Some(release) => write!(f, "{} (Helm release {release})", self.id),
            None => self.id.fmt(f),
        }
    }
}

/// The slow path. Kubernetes reads `null` as absent and `2.0` as 2, and templates leave both
/// behind; whatever still fails without them is reported with its field path.
fn decode_leniently(kind: Kind, json: &str) -> Result<(Metadata, Body), DecodeError> {
    let mut value: Value = serde_json::from_str(json).map_err(DecodeError::Syntax)?;
    normalise(&mut value);
    let json = value.to_string();
    let mut track = serde_path_to_error::Track::new();
    let mut reader = serde_json::Deserializer::from_str(&json);
    decode(kind, serde_path_to_error::Deserializer::new(&mut reader, &mut track)).map_err(|error| {
        let position = format!(" at line {} column {}", error.line(), error.column());
        let cause = error.to_string().trim_end_matches(&position).to_owned();
        let path = track.path().to_string();
        DecodeError::Field { path: if path == "." { "top level".into() } else { path }, cause }
    })
}

fn normalise(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            fields.values_mut().for_each(normalise);
        }
        Value::Array(items) => {
            // Go reads a null in a list of strings, such as `apiGroups`, as "".
            if items.iter().any(Value::is_object) {
                items.retain(|item| !item.is_null());
            }
            for item in items {
                if item.is_null() { *item = "".into() } else { normalise(item) }
            }
        }
        Value::Number(number) => {
            if let Some(whole) =
                number.to_string().strip_suffix(".0").and_then(|digits| digits.parse().ok())
            {
                *number = whole;
            }
        }
        _ => {}
    }
}

fn decode<'de, D: serde::Deserializer<'de>>(
    kind: Kind,
    json: D,
) -> Result<(Metadata, Body), D::Error> {
    #[derive(Deserialize)]
    struct WithoutSpec {
        metadata: Metadata,
        #[serde(default)]
        webhooks: Vec<Webhook>,
    }

    Ok(match kind {
        Kind::Crd => {
            let Wire { metadata, spec, status } =
                Wire::<crd::Spec<'_>, crd::Status>::deserialize(json)?;
            let crd = Crd::new(&metadata, spec, status);
            (metadata, Body::Crd(Box::new(crd)))
        }
        Kind::ApiService => {
            let wire = Wire::<ApiService, apiservice::Status>::deserialize(json)?;
            let availability = wire.status.conditions.take("Available");
            (wire.metadata, Body::ApiService(Box::new(ApiService { availability, ..wire.spec })))
        }
        Kind::ValidatingWebhooks | Kind::MutatingWebhooks => {
            let wire = WithoutSpec::deserialize(json)?;
            (wire.metadata, Body::Webhooks(wire.webhooks))
        }
        Kind::Namespace => {
            let metadata = WithoutSpec::deserialize(json)?.metadata;
            let labels =
                metadata.labels.with(NAMESPACE_NAME, metadata.name.as_deref().unwrap_or_default());
            (metadata, Body::Namespace(labels))
        }
        Kind::Service => {
            let wire = Wire::<Option<Service>>::deserialize(json)?;
            (wire.metadata, Body::Service(wire.spec.unwrap_or_default()))
        }
        Kind::Budget => {
            let Wire { metadata, spec, status } =
                Wire::<Budget, budget::Status>::deserialize(json)?;
            let budget = spec.complete(&metadata, status);
            (metadata, Body::Budget(Box::new(budget)))
        }
        Kind::Deployment | Kind::StatefulSet | Kind::DaemonSet => {
            let wire = Wire::<workload::Spec>::deserialize(json)?;
            (wire.metadata, Body::Workload(wire.spec.into()))
        }
        Kind::Autoscaler => {
            let wire = Wire::<Autoscaler>::deserialize(json)?;
            (wire.metadata, Body::Autoscaler(wire.spec))
        }
        Kind::Pod | Kind::PolicyBinding | Kind::Cluster => {
            return Err(serde::de::Error::custom(format!("a view keeps no {}", kind.name())));
        }
    })
}
