//! What an object is and what it is called, whatever its kind.

use std::{
    borrow::Cow,
    cmp::Ordering,
    fmt,
    hash::{Hash, Hasher},
    sync::Arc,
};

use kube::core::{ApiResource, GroupVersionKind};
use serde::{Serialize, Serializer, ser::SerializeMap};

/// An API version and a kind. Versions of one kind are equal, since they name the same objects.
#[derive(Clone, Debug)]
pub enum Kind {
    Known(&'static KnownKind),
    /// Any other kind, or another version of a known one.
    Other(Arc<TypeMeta>),
}

#[derive(Debug)]
pub struct KnownKind {
    pub api_version: &'static str,
    pub name: &'static str,
    pub resource: &'static str,
    pub is_namespaced: bool,
    pub kept: Kept,
}

/// How a cluster's objects of a kind get into a snapshot. Those in files always do.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kept {
    /// Listed by every command, and watched by `serve`. The chart's ClusterRole grants it.
    Watched,
    /// Listed by audits and `check --cluster`, if the cluster serves it and the user may.
    Listed,
    /// Listed by audits only.
    Audited,
    Never,
}

#[derive(Debug)]
pub struct TypeMeta {
    api_version: Box<str>,
    name: Box<str>,
}

impl Kind {
    pub fn new(api_version: &str, name: &str) -> Self {
        Self::Other(Arc::new(TypeMeta { api_version: api_version.into(), name: name.into() }))
    }

    pub fn api_version(&self) -> &str {
        match self {
            Self::Known(kind) => kind.api_version,
            Self::Other(kind) => &kind.api_version,
        }
    }

    pub fn group(&self) -> &str {
        group_of(self.api_version())
    }

    pub fn name(&self) -> &str {
        match self {
            Self::Known(kind) => kind.name,
            Self::Other(kind) => &kind.name,
        }
    }

    pub fn known(&self) -> Option<&'static KnownKind> {
        if let Self::Known(kind) = self { Some(kind) } else { None }
    }

    /// For a kind that is not known, the plural that Kubernetes' own clients would guess.
    pub fn resource(&self) -> Cow<'static, str> {
        match self {
            Self::Known(kind) => kind.resource.into(),
            Self::Other(kind) => {
                ApiResource::from_gvk(&GroupVersionKind::gvk("", "", &kind.name)).plural.into()
            }
        }
    }

    /// False for a kind that is not known.
    pub fn is_namespaced(&self) -> bool {
        self.known().is_some_and(|kind| kind.is_namespaced)
    }

    pub fn kept(&self) -> Kept {
        self.known().map_or(Kept::Never, |kind| kind.kept)
    }
}

impl Ord for Kind {
    fn cmp(&self, other: &Self) -> Ordering {
        // Kinds are compared in every look-up, so the common cases are spared the work on texts.
        if let (Self::Known(this), Self::Known(that)) = (self, other)
            && std::ptr::eq(*this, *that)
        {
            return Ordering::Equal;
        }
        self.name().cmp(other.name()).then_with(|| {
            if self.api_version() == other.api_version() {
                Ordering::Equal
            } else {
                self.group().cmp(other.group())
            }
        })
    }
}

impl PartialOrd for Kind {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Kind {
    fn eq(&self, other: &Self) -> bool {
        self.name().len() == other.name().len() && self.cmp(other).is_eq()
    }
}

impl Eq for Kind {}

impl Hash for Kind {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name().hash(state);
    }
}

/// The group of an `apiVersion`; the core group is the empty string.
pub fn group_of(api_version: &str) -> &str {
    api_version.split_once('/').map_or("", |(group, _)| group)
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ObjectRef {
    pub kind: Kind,
    pub namespace: Option<Arc<str>>,
    pub name: Arc<str>,
}

impl ObjectRef {
    pub fn global(kind: Kind, name: &str) -> Self {
        Self { kind, namespace: None, name: name.into() }
    }

    pub fn namespaced(kind: Kind, namespace: &str, name: &str) -> Self {
        Self { kind, namespace: Some(namespace.into()), name: name.into() }
    }

    /// `NAMESPACE/NAME`, or only the name of an object that has no namespace.
    pub fn path(&self) -> String {
        match &self.namespace {
            Some(namespace) => format!("{namespace}/{}", self.name),
            None => self.name.to_string(),
        }
    }

    /// Whether it is a Namespace or in one. Everything else belongs to the cluster as a whole.
    pub fn is_of_a_team(&self) -> bool {
        self.namespace.is_some() || self.kind == Kind::NAMESPACE
    }

    /// Empty for a cluster-scoped object.
    pub fn namespace(&self) -> &str {
        self.namespace.as_deref().unwrap_or_default()
    }
}

impl Serialize for ObjectRef {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut fields = serializer.serialize_map(None)?;
        if !self.kind.api_version().is_empty() {
            fields.serialize_entry("apiVersion", self.kind.api_version())?;
        }
        fields.serialize_entry("kind", self.kind.name())?;
        if let Some(namespace) = &self.namespace {
            fields.serialize_entry("namespace", namespace)?;
        }
        fields.serialize_entry("name", &self.name)?;
        fields.end()
    }
}

impl fmt::Display for ObjectRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.namespace {
            Some(namespace) => write!(f, "{} {namespace}/{}", self.kind.name(), self.name),
            None => write!(f, "{} {}", self.kind.name(), self.name),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn versions_of_a_kind_are_one_kind_and_other_groups_are_not() {
        assert_eq!(Kind::new("policy/v1beta1", "PodDisruptionBudget"), Kind::PDB);
        assert_ne!(Kind::new("serving.knative.dev/v1", "Service"), Kind::SERVICE);
    }

    #[test]
    fn the_api_version_tells_cluster_apis_cluster_from_the_api_server() {
        let managed = Kind::new("cluster.x-k8s.io/v1beta2", "Cluster");
        assert_eq!(
            json!([ObjectRef::global(Kind::CLUSTER, "/readyz"), ObjectRef::global(managed, "a")]),
            json!([
                {"kind": "Cluster", "name": "/readyz"},
                {"apiVersion": "cluster.x-k8s.io/v1beta2", "kind": "Cluster", "name": "a"},
            ])
        );
    }
}
