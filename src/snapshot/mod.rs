//! What is known of a cluster: objects, other facts and gaps, with the time each was read.
//! Clones share their contents, so they are cheap.

pub mod cloud;
pub mod counters;
pub mod facts;
pub mod file;
pub mod health;
pub mod helm;
pub mod inputs;
pub mod karpenter;
pub mod node_tools;
mod objects;
pub mod openapi;
pub mod openshift;
mod pairs;
pub mod platform;
pub mod pods;
pub mod rehearsal;
pub mod releases;
pub mod replacements;
pub mod view;

use std::{collections::BTreeMap, sync::Arc};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use self::{
    facts::{Fact, Facts},
    inputs::{Gap, Input},
    objects::ObjectsOfKind,
};
use crate::k8s::{
    identity::{Kind, ObjectRef},
    object::Object,
    version::KubeVersion,
};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(from = "Stored", into = "Stored")]
pub struct Snapshot {
    objects: BTreeMap<Kind, Arc<ObjectsOfKind>>,
    facts: Facts,
    readings: Arc<BTreeMap<Input, Reading>>,
    /// The release that the API server runs.
    pub release: Option<KubeVersion>,
    /// The same as the server gives it, with its patch version and any vendor's suffix.
    pub git_version: Option<Arc<str>>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Reading {
    at: Option<Timestamp>,
    gaps: Vec<Gap>,
}

/// A snapshot as a saved file has it.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Stored {
    release: Option<KubeVersion>,
    git_version: Option<Arc<str>>,
    #[serde(with = "pairs")]
    readings: BTreeMap<Input, Reading>,
    objects: Vec<Arc<Object>>,
    facts: Facts,
}

impl From<Snapshot> for Stored {
    fn from(Snapshot { objects, facts, readings, release, git_version }: Snapshot) -> Self {
        let objects = objects.values().flat_map(|of_kind| of_kind.iter().cloned()).collect();
        Self { release, git_version, readings: Arc::unwrap_or_clone(readings), objects, facts }
    }
}

impl From<Stored> for Snapshot {
    fn from(Stored { release, git_version, readings, objects, facts }: Stored) -> Self {
        let mut snapshot =
            Self { facts, readings: readings.into(), release, git_version, ..Self::default() };
        for object in objects {
            snapshot.apply(object);
        }
        snapshot.pack();
        snapshot
    }
}

/// The same map in about half the memory. Inserting keys in order leaves each of a B-tree's nodes
/// half empty, and building it anew fills them.
pub fn packed<K: Ord, V>(map: BTreeMap<K, V>) -> BTreeMap<K, V> {
    map.into_iter().collect()
}

impl Snapshot {
    /// Gives back the spare room that a list has left. Kinds that a clone shares stay as they are.
    pub fn pack(&mut self) {
        for objects in self.objects.values_mut().filter_map(Arc::get_mut) {
            objects.shrink_to_fit();
        }
    }

    /// Adds or replaces an object. Returns whether anything changed.
    pub fn apply(&mut self, object: impl Into<Arc<Object>>) -> bool {
        let object = object.into();
        let changed = self.get(&object.id) != Some(&*object);
        if changed {
            self.objects_mut(&object.id.kind).insert(object);
        }
        changed
    }

    /// Returns whether anything changed.
    pub fn delete(&mut self, id: &ObjectRef) -> bool {
        self.get(id).is_some() && self.objects_mut(&id.kind).remove(id).is_some()
    }

    /// Takes `other`'s objects of one kind in place of its own.
    pub fn replace(&mut self, kind: &Kind, other: &Snapshot) {
        self.objects.insert(kind.clone(), other.objects.get(kind).cloned().unwrap_or_default());
    }

    /// Takes each kind, fact and reading that `newer` has in place of its own.
    pub fn extend(&mut self, newer: Snapshot) {
        self.release = newer.release.or(self.release);
        self.git_version = newer.git_version.or(self.git_version.take());
        self.objects.extend(newer.objects);
        self.facts.extend(newer.facts);
        Arc::make_mut(&mut self.readings).extend(Arc::unwrap_or_clone(newer.readings));
    }

    /// Takes `other`'s objects of every watched kind, with their gaps and times.
    pub fn adopt_watched(&mut self, other: &Snapshot) {
        for kind in Kind::watched() {
            self.replace(kind, other);
            let input = Input::Objects(kind.clone());
            *self.reading_mut(&input) = other.readings.get(&input).cloned().unwrap_or_default();
        }
    }

    /// Adds `object`, sharing its memory with `current` if that has an equal one.
    pub fn apply_sharing(&mut self, object: Object, current: &Snapshot) {
        match current.shared(&object.id) {
            Some(same) if **same == object => self.apply(same.clone()),
            _ => self.apply(object),
        };
    }

    fn objects_mut(&mut self, kind: &Kind) -> &mut ObjectsOfKind {
        Arc::make_mut(self.objects.entry(kind.clone()).or_default())
    }

    fn shared(&self, id: &ObjectRef) -> Option<&Arc<Object>> {
        self.objects.get(&id.kind)?.get(id)
    }

    /// Contexts say little of which cluster is meant: kubeadm gives all of them one name.
    pub fn cluster_uid(&self) -> Option<&str> {
        self.get(&ObjectRef::global(Kind::NAMESPACE, "kube-system"))?.uid.as_deref()
    }

    pub fn get(&self, id: &ObjectRef) -> Option<&Object> {
        self.shared(id).map(Arc::as_ref)
    }

    pub fn all<'a>(&'a self, kind: &Kind) -> impl Iterator<Item = &'a Object> + use<'a> {
        self.objects.get(kind).into_iter().flat_map(|objects| objects.iter()).map(Arc::as_ref)
    }

    pub fn objects(&self) -> impl Iterator<Item = &Object> {
        self.objects.values().flat_map(|objects| objects.iter()).map(Arc::as_ref)
    }

    /// The objects of one namespace, or the CRDs of one group.
    pub fn within<'a>(
        &'a self,
        kind: &Kind,
        scope: &str,
    ) -> impl Iterator<Item = &'a Object> + use<'a> {
        let in_scope = self.objects.get(kind).map(|objects| objects.within(scope));
        in_scope.unwrap_or_default().iter().map(Arc::as_ref)
    }

    pub fn observe(&mut self, fact: impl Fact) {
        fact.store(&mut self.facts);
    }

    pub fn observed<T: Fact>(&self) -> Option<&T> {
        T::within(&self.facts)
    }

    fn reading_mut(&mut self, input: &Input) -> &mut Reading {
        Arc::make_mut(&mut self.readings).entry(input.clone()).or_default()
    }

    /// Notes that `input` is current as of `at`, which closes its gaps.
    pub fn mark_read(&mut self, input: &Input, at: Timestamp) {
        *self.reading_mut(input) = Reading { at: Some(at), gaps: Vec::new() };
    }

    pub fn read_at(&self, input: &Input) -> Option<Timestamp> {
        self.readings.get(input)?.at
    }

    pub fn add_gap(&mut self, input: &Input, gap: Gap) {
        if !self.gaps_in(input).contains(&gap) {
            self.reading_mut(input).gaps.push(gap);
        }
    }

    pub fn gaps_in(&self, input: &Input) -> &[Gap] {
        self.readings.get(input).map_or(&[], |reading| &reading.gaps)
    }

    pub fn gaps(&self) -> impl Iterator<Item = (&Input, &Gap)> {
        let readings = self.readings.iter();
        readings.flat_map(|(input, reading)| reading.gaps.iter().map(move |gap| (input, gap)))
    }
}
