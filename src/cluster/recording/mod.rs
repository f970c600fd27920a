//! A cluster's objects as a dump has them, which answer requests in place of its API server.
//!
//! So every source reads a dump with the code that reads a cluster. A request for something that
//! the dump lacks fails with `ApiError::NotInDump`, and never gets an empty list.

mod answer;
mod selector;

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use crate::k8s::identity::{Kind, ObjectRef};

#[derive(Default)]
pub struct Recording {
    /// By `resource_name`. A kind that is here without objects is known to have none.
    pub kinds: BTreeMap<String, RecordedKind>,
    pub git_version: Option<String>,
    pub taken_at: Timestamp,
    /// Namespaces that were left out of the dump, or that have a file which could not be read.
    pub doubtful_namespaces: BTreeSet<String>,
    /// True if a file could not be read, and might have held any object.
    pub may_lack_anything: bool,
}

#[derive(Default)]
pub struct RecordedKind {
    /// In the version that the dump has. `None` if only a file's name told of it.
    pub kind: Option<Kind>,
    /// The JSON of each.
    pub objects: BTreeMap<ObjectKey, Box<str>>,
    /// True if it was listed across the cluster, and not one namespace at a time.
    pub is_from_all_namespaces: bool,
    /// True if the user says that the dump has all of them.
    pub is_vouched_for: bool,
    /// Those that it was listed in, one at a time.
    pub namespaces: BTreeSet<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct ObjectKey {
    /// Empty for a cluster-scoped object.
    pub namespace: String,
    pub name: String,
}

/// As kubectl writes it, such as `pods` or `deployments.apps`.
pub fn resource_name(group: &str, resource: &str) -> String {
    if group.is_empty() { resource.into() } else { format!("{resource}.{group}") }
}

pub fn resource_name_of(kind: &Kind) -> String {
    resource_name(kind.group(), &kind.resource())
}

impl RecordedKind {
    pub fn within<'a>(
        &'a self,
        namespace: &'a str,
    ) -> impl Iterator<Item = (&'a ObjectKey, &'a str)> {
        let first = ObjectKey { namespace: namespace.into(), name: String::new() };
        let objects = self.objects.range(first..).map(|(key, json)| (key, &**json));
        objects.take_while(move |(key, _)| key.namespace == namespace)
    }

    pub fn get(&self, namespace: &str, name: &str) -> Option<&str> {
        let key = ObjectKey { namespace: namespace.into(), name: name.into() };
        self.objects.get(&key).map(|json| &**json)
    }
}

impl Recording {
    pub fn of_kind(&self, kind: &Kind) -> Option<&RecordedKind> {
        self.kinds.get(&resource_name_of(kind))
    }

    /// The JSON of each object of a kind.
    pub fn all<'a>(&'a self, kind: &Kind) -> impl Iterator<Item = &'a str> + use<'a> {
        let objects = self.of_kind(kind).into_iter().flat_map(|recorded| recorded.objects.values());
        objects.map(|json| &**json)
    }

    /// Whether the dump would have this object if the cluster had it.
    pub fn would_have(&self, id: &ObjectRef) -> bool {
        self.is_whole(&resource_name_of(&id.kind), id.namespace())
    }

    /// Whether the dump has all objects of a resource in a namespace.
    fn is_whole(&self, resource: &str, namespace: &str) -> bool {
        let Some(recorded) = self.kinds.get(resource) else { return false };
        if self.may_lack_anything || self.doubtful_namespaces.contains(namespace) {
            return false;
        }
        if namespace.is_empty() || recorded.is_vouched_for {
            return true;
        }
        // Dumps often have only a chosen few of these three kinds.
        match resource {
            // Kubernetes puts these two into every namespace.
            "serviceaccounts" => recorded.get(namespace, "default").is_some(),
            "configmaps" => recorded.get(namespace, "kube-root-ca.crt").is_some(),
            // Nothing shows whether some were taken out before the dump was shared.
            "secrets" => false,
            _ => recorded.is_from_all_namespaces || recorded.namespaces.contains(namespace),
        }
    }
}
