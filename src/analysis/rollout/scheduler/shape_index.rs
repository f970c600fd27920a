//! Finds the shapes that a selector may mean without trying every one.

use std::hash::BuildHasher;

use fnv::FnvBuildHasher;

use super::inputs::{ShapeId, Shapes};
use crate::k8s::labels::Selector;

/// Files each shape under each of its labels, and under its namespace.
///
/// It keeps a label's hash in place of its text. A clash of two hashes only adds a candidate.
pub struct ShapeIndex {
    /// Sorted.
    entries: Vec<Entry>,
    shape_count: usize,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Entry {
    label: u32,
    shape: ShapeId,
}

/// The namespace is filed like a label with this key, which no real label has.
const NAMESPACE: &str = "";

fn hash(key: &str, value: &str) -> u32 {
    FnvBuildHasher::default().hash_one((key, value)) as u32
}

impl ShapeIndex {
    pub fn new(shapes: &Shapes<'_, '_>) -> Self {
        let count = shapes.iter().map(|shape| shape.labels.iter().count() + 1).sum();
        let mut entries = Vec::with_capacity(count);
        for (id, shape) in shapes.iter_enumerated() {
            for (key, value) in shape.labels.iter().chain([(NAMESPACE, shape.namespace)]) {
                entries.push(Entry { label: hash(key, value), shape: id });
            }
        }
        entries.sort_unstable();
        Self { entries, shape_count: shapes.len() }
    }

    /// In order, at least every shape that `selector` matches in `namespaces`, or in any namespace
    /// if those are `None`.
    pub fn candidates(&self, selector: &Selector, namespaces: Option<Vec<&str>>) -> Vec<ShapeId> {
        let by_namespace = namespaces.map(|names| (NAMESPACE, names));
        let narrowest = selector
            .required_values()
            .chain(by_namespace)
            .map(|(key, values)| {
                Vec::from_iter(values.iter().map(|value| self.filed_under(key, value)))
            })
            .min_by_key(|runs| runs.iter().map(|run| run.len()).sum::<usize>());
        let Some(runs) = narrowest else {
            return (0..self.shape_count).map(ShapeId::new).collect();
        };
        let mut shapes = Vec::from_iter(runs.into_iter().flatten().map(|entry| entry.shape));
        shapes.sort_unstable();
        shapes.dedup();
        shapes
    }

    fn filed_under(&self, key: &str, value: &str) -> &[Entry] {
        let label = hash(key, value);
        let start = self.entries.partition_point(|entry| entry.label < label);
        let end = self.entries.partition_point(|entry| entry.label <= label);
        &self.entries[start..end]
    }
}
