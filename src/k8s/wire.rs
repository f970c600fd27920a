//! The parts of Kubernetes' JSON that several kinds share.

use std::sync::Arc;

use jiff::Timestamp;
use serde::{
    Deserialize, Deserializer,
    de::{self, DeserializeOwned, IgnoredAny},
};
use serde_json::value::RawValue;

use super::{labels::Labels, metered};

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
    pub namespace: Option<Arc<str>>,
    pub uid: Option<Box<str>>,
    pub generation: Option<u32>,
    pub labels: Labels,
    pub annotations: Annotations,
    pub deletion_timestamp: Option<Timestamp>,
    pub owner_references: Vec<OwnerReference>,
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

    pub fn controller(&self) -> Option<&OwnerReference> {
        self.owner_references.iter().find(|owner| owner.controller)
    }
}

/// Reads a part that was set aside as text.
pub fn reread<T: DeserializeOwned, E: de::Error>(json: &RawValue) -> Result<T, E> {
    metered::from_str(json.get(), metered::POD).map_err(E::custom)
}

/// The annotations that matter; the rest are skipped unread.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Annotations {
    #[serde(rename = "upgate.dev/allow")]
    pub allow: Option<Box<str>>,
    #[serde(rename = "meta.helm.sh/release-name")]
    pub helm_release: Option<Box<str>>,
    #[serde(rename = "argocd.argoproj.io/tracking-id")]
    pub argo_tracking_id: Option<Box<str>>,
    #[serde(rename = "kubernetes.io/config.mirror")]
    pub mirror: Option<IgnoredAny>,
    #[serde(rename = "karpenter.sh/do-not-disrupt")]
    pub do_not_disrupt: Option<Box<str>>,
    #[serde(rename = "karpenter.sh/do-not-evict")]
    pub do_not_evict: Option<Box<str>>,
    #[serde(rename = "cluster-autoscaler.kubernetes.io/safe-to-evict")]
    pub safe_to_evict: Option<Box<str>>,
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

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Condition {
    pub r#type: String,
    pub status: String,
    pub reason: String,
    pub message: String,
    pub last_transition_time: Option<Timestamp>,
}

/// Absent, `null` and empty all occur for conditions.
#[derive(Default, Deserialize)]
pub struct StatusConditions(Option<Vec<Condition>>);

impl StatusConditions {
    pub fn holds(&self, condition_type: &str) -> bool {
        self.0.iter().flatten().any(|it| it.r#type == condition_type && it.holds())
    }

    pub fn take(self, condition_type: &str) -> Option<Condition> {
        self.0?.into_iter().find(|condition| condition.r#type == condition_type)
    }
}

impl Condition {
    pub fn holds(&self) -> bool {
        self.status == "True"
    }
}
