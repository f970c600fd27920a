//! The parts of Kubernetes' JSON that several kinds share.

pub mod compact;
pub mod marks;

use std::sync::Arc;

use jiff::Timestamp;
use serde::{
    Deserialize, Deserializer, Serialize,
    de::{self, DeserializeOwned, IgnoredAny},
};
use serde_json::value::RawValue;
use smol_str::SmolStr;

use self::marks::Annotations;
use super::{
    identity::{Kind, ObjectRef},
    labels::Labels,
    metered,
};

/// How an object of some kinds is reduced to the fields that upgate reads.
pub trait Decode: Sized {
    const KINDS: &'static [Kind];
    /// A cluster can have thousands, so their UIDs and generations are not kept.
    const IS_NUMEROUS: bool = false;

    /// Reads a whole object.
    fn decode<'de, D: Deserializer<'de>>(
        kind: &Kind,
        json: D,
    ) -> Result<(Metadata, Self), D::Error>;

    /// What the API server would store if this were applied over `existing`. `None` for itself.
    fn applied_over(&self, _existing: Option<&Self>) -> Option<Self> {
        None
    }
}

/// An object with the usual three parts.
#[derive(Deserialize)]
#[serde(bound = "Spec: Deserialize<'de>, Status: Deserialize<'de> + Default")]
pub struct Wire<Spec, Status = IgnoredAny> {
    pub metadata: Metadata,
    pub spec: Spec,
    #[serde(default)]
    pub status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Metadata {
    pub name: Option<Arc<str>>,
    pub generate_name: Option<Arc<str>>,
    #[serde(deserialize_with = "compact::namespace")]
    pub namespace: Option<Arc<str>>,
    pub uid: Option<Box<str>>,
    pub generation: Option<u32>,
    pub labels: Labels,
    pub annotations: Annotations,
    pub creation_timestamp: Option<Timestamp>,
    pub deletion_timestamp: Option<Timestamp>,
    pub finalizers: Vec<SmolStr>,
    pub owner_references: Vec<OwnerReference>,
    pub managed_fields: FieldManagers,
}

impl Metadata {
    /// Reads a whole object, and keeps only this.
    pub fn of_object<'de, D: Deserializer<'de>>(json: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        struct Whole {
            metadata: Metadata,
        }

        Whole::deserialize(json).map(|whole| whole.metadata)
    }

    pub fn id(self, kind: &Kind) -> ObjectRef {
        ObjectRef {
            kind: kind.clone(),
            namespace: self.namespace,
            name: self.name.unwrap_or_default(),
        }
    }

    pub fn controller(&self) -> Option<&OwnerReference> {
        self.owner_references.iter().find(|owner| owner.controller)
    }
}

/// Who has written the fields of an object, from its `metadata.managedFields`.
#[derive(Default, Deserialize)]
pub struct FieldManagers(Option<Vec<ManagedFieldsEntry>>);

#[derive(Default, Deserialize)]
#[serde(default)]
struct ManagedFieldsEntry {
    manager: SmolStr,
}

impl FieldManagers {
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.iter().flatten().map(|entry| entry.manager.as_str())
    }
}

/// Reads a part that was set aside as text.
pub fn reread<T: DeserializeOwned, E: de::Error>(json: &RawValue) -> Result<T, E> {
    metered::from_str(json.get(), metered::POD).map_err(E::custom)
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct OwnerReference {
    pub api_version: String,
    pub kind: String,
    pub name: String,
    pub uid: String,
    pub controller: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Condition {
    pub r#type: String,
    pub status: String,
    pub reason: String,
    #[serde(deserialize_with = "crate::mask::deserialize_message")]
    pub message: String,
    pub last_transition_time: Option<Timestamp>,
}

/// Absent, `null` and empty all occur for conditions.
#[derive(Default, Deserialize)]
pub struct StatusConditions(Option<Vec<Condition>>);

/// The name of the object that `json` holds.
pub fn id_in(kind: &Kind, json: &str) -> serde_json::Result<ObjectRef> {
    let metadata = Metadata::of_object(&mut serde_json::Deserializer::from_str(json))?;
    Ok(metadata.id(kind))
}

impl StatusConditions {
    pub fn iter(&self) -> impl Iterator<Item = &Condition> {
        self.0.iter().flatten()
    }

    pub fn get(&self, condition_type: &str) -> Option<&Condition> {
        self.iter().find(|condition| condition.r#type == condition_type)
    }

    pub fn holds(&self, condition_type: &str) -> bool {
        self.get(condition_type).is_some_and(Condition::holds)
    }

    pub fn take(self, condition_type: &str) -> Option<Condition> {
        self.0?.into_iter().find(|condition| condition.r#type == condition_type)
    }
}

impl Condition {
    pub fn holds(&self) -> bool {
        self.status == "True"
    }

    /// For a finding, such as `Ready=False ("no subnet was found")`.
    pub fn quoted(&self) -> String {
        const LONGEST_QUOTE: usize = 400;
        let words = if self.message.is_empty() { &self.reason } else { &self.message };
        format!(
            "{}={} (\"{}\")",
            self.r#type,
            self.status,
            crate::text::shorten(words, LONGEST_QUOTE)
        )
    }
}
