//! The objects of all the installs that were built, and how they lead to one another.

use std::{cell::OnceCell, collections::HashMap, hash::Hash, sync::Arc};

use serde_json::Value;

use crate::manifest::{
    kept::{KeptObject, SourceFiles},
    reader::hash_of,
    repository::{install::Install, recipe::RenderOptions},
};
use crate::{finding::Finding, k8s::identity::ObjectRef};

pub struct Catalog<'a> {
    pub installs: &'a [Install],
    pub options: &'a RenderOptions,
    pub(in crate::manifest) files: SourceFiles,
    by_name: OnceCell<ObjectsBy<String>>,
    /// By the file and line where they are written.
    by_place: OnceCell<ObjectsBy<(Arc<str>, usize)>>,
}

type ObjectsBy<Key> = HashMap<Key, Vec<ObjectAt>>;

/// One object of one install, by their positions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ObjectAt {
    pub install: usize,
    pub position: usize,
}

impl<'a> Catalog<'a> {
    /// `options` are those that the installs were built with.
    pub fn new(installs: &'a [Install], options: &'a RenderOptions) -> Self {
        let files = SourceFiles::default();
        Self { installs, options, files, by_name: OnceCell::new(), by_place: OnceCell::new() }
    }

    pub(in crate::manifest) fn kept(&self, at: ObjectAt) -> &'a KeptObject {
        &self.installs[at.install].manifests.objects()[at.position]
    }

    /// As it would be applied. `None` if its file can no longer be read.
    pub(in crate::manifest) fn json(&self, at: ObjectAt) -> Option<Value> {
        self.kept(at).json(&self.files)
    }

    pub fn objects_of(&self, install: usize) -> impl Iterator<Item = ObjectAt> + use<> {
        let count = self.installs[install].manifests.objects().len();
        (0..count).map(move |position| ObjectAt { install, position })
    }

    fn indexed_by<K: Eq + Hash>(&self, key: impl Fn(&'a KeptObject) -> K) -> ObjectsBy<K> {
        let mut index = ObjectsBy::new();
        for at in (0..self.installs.len()).flat_map(|install| self.objects_of(install)) {
            index.entry(key(self.kept(at))).or_default().push(at);
        }
        index
    }

    /// Of any kind, and in any namespace.
    pub fn named(&self, name: &str) -> &[ObjectAt] {
        let index =
            self.by_name.get_or_init(|| self.indexed_by(|kept| kept.object.id.name.to_string()));
        index.get(name).map_or(&[], Vec::as_slice)
    }

    /// The object `id` that a finding of this install means, which may have several of one name.
    pub fn meant_by(&self, finding: &Finding, id: &ObjectRef, install: usize) -> Option<ObjectAt> {
        let position = finding.position.filter(|_| finding.object == *id);
        let position = position.or_else(|| self.installs[install].manifests.last_copy_of(id))?;
        Some(ObjectAt { install, position })
    }

    /// The HelmRelease, Application or the like that deploys an install, in the install that
    /// deploys that in turn. For a generated Application it is the ApplicationSet.
    pub fn deployer_of(&self, install: usize) -> Option<ObjectAt> {
        let deployer = self.installs[install].deployer.as_ref()?;
        let hash = hash_of(deployer.object.text());
        let has_same_json = |at: &&ObjectAt| self.kept(**at).hash == hash;
        if let Some(at) = self.named(deployer.name()).iter().find(has_same_json) {
            return Some(*at);
        }
        let by_place = self.by_place.get_or_init(|| {
            self.indexed_by(|kept| {
                let written = &kept.origin.written.object;
                (written.file.clone(), written.line)
            })
        });
        let place = &deployer.place.object;
        let in_same_place = by_place.get(&(place.file.clone(), place.line))?.iter();
        let mut sets = in_same_place.filter(|at| self.kind_of(**at) == "ApplicationSet");
        // If overlays make several of one set, there is no telling which it was.
        sets.next().filter(|_| sets.next().is_none()).copied()
    }

    pub fn kind_of(&self, at: ObjectAt) -> &'a str {
        self.kept(at).object.id.kind.name()
    }

    /// Such as `PodDisruptionBudget shop/web in overlays/prod`.
    pub fn describe(&self, at: ObjectAt) -> String {
        format!("{} in {}", self.kept(at).object.id, self.installs[at.install].name)
    }
}
