//! What is known of a cluster: objects, observations and gaps, with the time each was read.
//! Clones share their contents, so they are cheap.

pub mod health;
pub mod helm;
pub mod inputs;
pub mod metrics;
pub mod openapi;
pub mod pod_tally;
pub mod view;

use std::{
    any::{Any, TypeId},
    collections::BTreeMap,
    sync::Arc,
};

use jiff::Timestamp;

use self::inputs::{Gap, Input, Observation};
use crate::k8s::{
    identity::{Kind, ObjectRef},
    object::Object,
    version::KubeVersion,
};

/// A namespace, or a CRD's group: the objects that rules look at together. Then the name.
type Key = (Arc<str>, Arc<str>);
type ObjectsOfKind = BTreeMap<Key, Arc<Object>>;

#[derive(Clone, Debug, Default)]
pub struct Snapshot {
    objects: BTreeMap<Kind, Arc<ObjectsOfKind>>,
    observations: Arc<BTreeMap<TypeId, Arc<dyn Any + Send + Sync>>>,
    readings: Arc<BTreeMap<Input, Reading>>,
    /// The release that the API server runs.
    pub release: Option<KubeVersion>,
    /// The same as the server gives it, such as `v1.30.14-eks-113cf36`.
    pub git_version: Option<Arc<str>>,
}

#[derive(Clone, Debug, Default)]
struct Reading {
    at: Option<Timestamp>,
    gaps: Vec<Gap>,
}

fn key(id: &ObjectRef) -> Key {
    let scope = match &id.namespace {
        Some(namespace) => namespace.clone(),
        None if id.kind == Kind::CRD => id.name.split_once('.').unwrap_or_default().1.into(),
        None => Arc::default(),
    };
    (scope, id.name.clone())
}

impl Snapshot {
    /// Adds or replaces an object. Returns whether anything changed.
    pub fn apply(&mut self, object: impl Into<Arc<Object>>) -> bool {
        let object = object.into();
        let changed = self.get(&object.id) != Some(&*object);
        if changed {
            self.objects_mut(&object.id.kind).insert(key(&object.id), object);
        }
        changed
    }

    /// Returns whether anything changed.
    pub fn delete(&mut self, id: &ObjectRef) -> bool {
        self.get(id).is_some() && self.objects_mut(&id.kind).remove(&key(id)).is_some()
    }

    /// Takes `other`'s objects of one kind in place of its own.
    pub fn replace(&mut self, kind: &Kind, other: &Snapshot) {
        self.objects.insert(kind.clone(), other.objects.get(kind).cloned().unwrap_or_default());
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
        self.objects.get(&id.kind)?.get(&key(id))
    }

    pub fn get(&self, id: &ObjectRef) -> Option<&Object> {
        self.shared(id).map(Arc::as_ref)
    }

    pub fn all<'a>(&'a self, kind: &Kind) -> impl Iterator<Item = &'a Object> + use<'a> {
        self.objects.get(kind).into_iter().flat_map(|objects| objects.values()).map(Arc::as_ref)
    }

    /// The objects that could not be read, each with the reason.
    pub fn unreadable(&self) -> impl Iterator<Item = (&ObjectRef, &str)> {
        let all = self.objects.values().flat_map(|objects| objects.values());
        all.filter_map(|object| Some((&object.id, object.unreadable.as_deref()?)))
    }

    /// The objects of one namespace, or the CRDs of one group.
    pub fn within<'a>(
        &'a self,
        kind: &Kind,
        scope: &str,
    ) -> impl Iterator<Item = &'a Object> + use<'a> {
        let scope: Arc<str> = scope.into();
        let first = (scope.clone(), Arc::default());
        let from = self.objects.get(kind).map(|objects| objects.range(first..));
        let in_scope = from.into_iter().flatten().take_while(move |(key, _)| key.0 == scope);
        in_scope.map(|(_, object)| &**object)
    }

    pub fn observe<T: Observation>(&mut self, observation: T) {
        Arc::make_mut(&mut self.observations).insert(TypeId::of::<T>(), Arc::new(observation));
    }

    pub fn observed<T: Observation>(&self) -> Option<&T> {
        self.observations.get(&TypeId::of::<T>())?.downcast_ref()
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
