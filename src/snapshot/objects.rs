//! The objects of one kind, sorted so that those which rules look at together are neighbours.
//!
//! It is a list and not a map. A map would keep every name a second time, and each review copies
//! the objects of the kind that it writes. Clusters list objects nearly in order, so an insertion
//! seldom moves many.

use std::{slice, sync::Arc};

use crate::k8s::{
    identity::{Kind, ObjectRef},
    object::Object,
};

/// In the order of their scopes, and of their names within each.
#[derive(Clone, Debug, Default)]
pub struct ObjectsOfKind(Vec<Arc<Object>>);

/// A namespace, or a CRD's group. Empty for any other cluster-scoped object.
fn scope_of(id: &ObjectRef) -> &str {
    match &id.namespace {
        Some(namespace) => namespace,
        None if id.kind == Kind::CRD => {
            id.name.split_once('.').map_or("", |(_plural, group)| group)
        }
        None => "",
    }
}

impl ObjectsOfKind {
    /// Where the object is, or else where it would go.
    fn position(&self, id: &ObjectRef) -> Result<usize, usize> {
        let scope = scope_of(id);
        self.0.binary_search_by(|object| {
            scope_of(&object.id).cmp(scope).then_with(|| object.id.name.cmp(&id.name))
        })
    }

    pub fn get(&self, id: &ObjectRef) -> Option<&Arc<Object>> {
        self.0.get(self.position(id).ok()?)
    }

    pub fn insert(&mut self, object: Arc<Object>) {
        match self.position(&object.id) {
            Ok(position) => self.0[position] = object,
            Err(position) => self.0.insert(position, object),
        }
    }

    pub fn remove(&mut self, id: &ObjectRef) -> Option<Arc<Object>> {
        Some(self.0.remove(self.position(id).ok()?))
    }

    pub fn iter(&self) -> slice::Iter<'_, Arc<Object>> {
        self.0.iter()
    }

    pub fn within(&self, scope: &str) -> &[Arc<Object>] {
        let start = self.0.partition_point(|object| scope_of(&object.id) < scope);
        let end = self.0.partition_point(|object| scope_of(&object.id) <= scope);
        &self.0[start..end]
    }

    pub fn shrink_to_fit(&mut self) {
        self.0.shrink_to_fit();
    }
}
