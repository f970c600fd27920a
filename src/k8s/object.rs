//! One Kubernetes object of any kind, reduced on arrival to what the rules read.

use std::{fmt, sync::Arc};

use serde::{Deserialize, Serialize};

use super::{
    apiservice::ApiService,
    body::{self, Body, Decoded, InBody},
    crd::Crd,
    identity::{Kind, ObjectRef},
    lenient::{self, FieldError},
    owner::Owner,
    pdb::Pdb,
    refusal,
    service::{Service, ServiceRef},
    shared::{SharedList, SharedText},
    webhook::{Webhook, WebhookConfiguration},
    wire::Metadata,
    workload::Workload,
    writers::Writer,
};
use crate::{lazy_json::LazyJson, text::shorten};

const LONGEST_ERROR: usize = 200;
/// The longest that Kubernetes allows.
const LONGEST_NAME: usize = 253;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Object {
    pub id: ObjectRef,
    pub uid: Option<SharedText>,
    pub generation: Option<u32>,
    pub owner: Option<Box<Owner>>,
    /// Read only by an audit that looks for clients of removed APIs.
    pub writers: SharedList<Writer>,
    /// Why the rest of it could not be read. It then has no body.
    pub unreadable: Option<SharedText>,
    allow: Option<SharedText>,
    body: Option<Body>,
}

#[derive(Debug, thiserror::Error)]
pub enum DecodeError {
    #[error("{0}")]
    Syntax(#[from] serde_json::Error),
    #[error(transparent)]
    Field(#[from] FieldError),
    #[error("metadata.name is missing")]
    Unnamed,
}

impl Object {
    /// Reads what an API server wrote.
    pub fn from_json(kind: &Kind, json: &str) -> Result<Self, DecodeError> {
        let mut decoded = body::decode(kind, &mut serde_json::Deserializer::from_str(json))?;
        if let Some(Body::Workload(workload)) = &mut decoded.body
            && let Some(refusal) = &mut Arc::make_mut(workload).failed_creation
        {
            *refusal = SharedText::new(refusal::masked(refusal, json));
        }
        Self::new(kind, decoded, "")
    }

    /// The same, for a snapshot: an object that cannot be read stays there as a gap.
    pub fn or_gap(kind: &Kind, json: &str) -> Result<Self, DecodeError> {
        Self::from_json(kind, json).or_else(|error| {
            let named = Self::new(kind, names_in(json).into(), "")?;
            Ok(Self {
                unreadable: Some(SharedText::new(shorten(&error.to_string(), LONGEST_ERROR))),
                ..named
            })
        })
    }

    /// The same, within a larger JSON text.
    pub fn deserialize_as<'de, D: serde::Deserializer<'de>>(
        kind: &Kind,
        json: D,
    ) -> Result<Self, D::Error> {
        Self::new(kind, body::decode(kind, json)?, "").map_err(serde::de::Error::custom)
    }

    /// Reads what a person or a template wrote. `namespace` is used if it names none.
    ///
    /// Only a known kind in its known version can be refused: upgate has no schema for the rest.
    pub fn from_manifest(
        api_version: &str,
        kind: &str,
        json: &str,
        namespace: &str,
    ) -> Result<Self, DecodeError> {
        let kind = Kind::written(api_version, kind);
        let object = body::decode(&kind, &mut serde_json::Deserializer::from_str(json))
            .or_else(|_| lenient::read(&kind, json, |reader| body::decode(&kind, reader)))
            .map_err(DecodeError::from)
            .and_then(|decoded| Self::new(&kind, decoded, namespace));
        match object {
            Err(_) if kind.known().is_none() => Self::new(&kind, names_in(json).into(), namespace),
            object => object,
        }
    }

    /// An APIService with a Service of no name, to ask what the rules would say of a real one.
    pub fn any_backend_for(group: &str, version: &str) -> Self {
        let api = ApiService {
            group: group.into(),
            version: version.into(),
            service: Some(ServiceRef::default()),
            availability: None,
        };
        Self {
            id: ApiService::id_for(group, version),
            uid: None,
            generation: None,
            owner: None,
            writers: SharedList::default(),
            unreadable: None,
            allow: None,
            body: Some(Body::ApiService(Arc::new(api))),
        }
    }

    fn new(kind: &Kind, decoded: Decoded, default_namespace: &str) -> Result<Self, DecodeError> {
        let Decoded { metadata, body, is_numerous } = decoded;
        let owner = Owner::of(&metadata).map(Box::new);
        let name = metadata.name.or(metadata.generate_name).ok_or(DecodeError::Unnamed)?;
        let written_namespace = metadata.namespace.filter(|namespace| !namespace.is_empty());
        // A kind has the same scope in every version.
        let known = kind.known().or_else(|| Kind::find(kind.group(), kind.name())?.known());
        let namespace = match known {
            Some(known) if known.is_namespaced => {
                written_namespace.or_else(|| Some(default_namespace.into()))
            }
            Some(_) => None,
            None => written_namespace,
        };
        // A cluster has no UID of its own, so that of this Namespace stands for it.
        let identifies_cluster = *kind == Kind::NAMESPACE && &*name == "kube-system";
        Ok(Self {
            id: ObjectRef { kind: kind.clone(), namespace, name },
            uid: if is_numerous && !identifies_cluster {
                None
            } else {
                metadata.uid.map(SharedText::new)
            },
            generation: if is_numerous { None } else { metadata.generation },
            owner,
            writers: SharedList::default(),
            unreadable: None,
            allow: metadata.annotations.allow.map(SharedText::new),
            body,
        })
    }

    /// Whether the `upgate.dev/allow` annotation names `rule`.
    pub fn allows(&self, rule: &str) -> bool {
        self.allow.as_ref().is_some_and(|rules| rules.split(',').any(|name| name.trim() == rule))
    }

    pub fn is_controlled_by(&self, id: &ObjectRef) -> bool {
        match self.owner.as_deref() {
            Some(Owner::Controller { kind, name }) => {
                **kind == *id.kind.name() && **name == *id.name
            }
            _ => false,
        }
    }

    /// Whether it matters though no rule reads its fields.
    pub fn is_notable(&self) -> bool {
        self.allow.is_some() || !self.writers.is_empty() || self.unreadable.is_some()
    }

    /// Makes a manifest look as it would once applied over `existing`.
    pub fn applied_over(mut self, existing: Option<&Object>) -> Self {
        let live = existing.and_then(|object| object.body.as_ref());
        self.body = self.body.map(|body| body.applied_over(live).unwrap_or(body));
        self.generation = None;
        self
    }

    pub fn body<T: InBody>(&self) -> Option<&T> {
        T::within(self.body.as_ref()?)
    }

    pub fn crd(&self) -> Option<&Crd> {
        self.body()
    }

    pub fn api_service(&self) -> Option<&ApiService> {
        self.body()
    }

    pub fn pdb(&self) -> Option<&Pdb> {
        self.body()
    }

    pub fn workload(&self) -> Option<&Workload> {
        self.body()
    }

    pub fn service(&self) -> Option<&Service> {
        self.body()
    }

    /// Empty unless this is a webhook configuration.
    pub fn webhooks(&self) -> &[Webhook] {
        self.body::<WebhookConfiguration>().map_or(&[], |configuration| &configuration.webhooks)
    }
}

/// Whatever names can be had from an object that is not otherwise readable.
pub fn names_in(json: &str) -> Metadata {
    let metadata = LazyJson::parse(json).get("metadata");
    let text = |field: &str| {
        metadata.get(field).text().map(|text| Arc::from(&*shorten(&text, LONGEST_NAME)))
    };
    let name = Some(text("name").unwrap_or_default());
    Metadata { name, namespace: text("namespace"), ..Metadata::default() }
}

impl fmt::Display for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.owner.as_deref() {
            Some(Owner::HelmRelease { name, .. }) => write!(f, "{} (Helm release {name})", self.id),
            _ => self.id.fmt(f),
        }
    }
}
