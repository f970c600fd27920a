//! The objects that deployers can refer to, by kind, name and namespace.

use std::{
    collections::BTreeMap,
    ops::Bound,
    path::{Path, PathBuf},
};

use super::deployer::NamedObject;

type ByFile = BTreeMap<PathBuf, NamedObject>;
/// `None` has the objects that name no namespace, and so may turn out to be in any.
type ByNamespace = BTreeMap<Option<String>, ByFile>;

#[derive(Default)]
pub struct ObjectIndex(BTreeMap<String, BTreeMap<String, ByNamespace>>);

pub struct ObjectQuery<'a> {
    pub kind: &'a str,
    /// `None` if the object that refers names none itself.
    pub namespace: Option<&'a str>,
    pub name: &'a str,
}

pub struct Nearest<'a> {
    pub object: &'a NamedObject,
    /// Whether a different object fits too, and is as near.
    pub is_ambiguous: bool,
}

impl ObjectIndex {
    /// For an object that a build gave. It replaces any other of its name.
    pub fn add(&mut self, object: NamedObject) {
        self.add_in_file(PathBuf::new(), object);
    }

    pub fn add_in_file(&mut self, file: PathBuf, object: NamedObject) {
        let of_kind = self.0.entry(object.kind.clone()).or_default();
        let of_name = of_kind.entry(object.name.clone()).or_default();
        of_name.entry(object.namespace.clone()).or_default().insert(file, object);
    }

    pub fn of_kind<'a>(&'a self, kind: &str) -> impl Iterator<Item = &'a NamedObject> + use<'a> {
        let of_kind = self.0.get(kind).into_iter().flat_map(BTreeMap::values);
        of_kind.flat_map(BTreeMap::values).flat_map(BTreeMap::values)
    }

    pub fn all(&self) -> impl Iterator<Item = &NamedObject> {
        self.0.keys().flat_map(|kind| self.of_kind(kind))
    }

    /// Each cluster may have its own object of one name, so the one nearest to `file` counts.
    pub fn nearest(&self, query: &ObjectQuery<'_>, file: &Path) -> Option<Nearest<'_>> {
        let of_name = self.0.get(query.kind)?.get(query.name)?;
        // An object that names the namespace comes before one that only may be in it.
        let tiers: Vec<Vec<&ByFile>> = match query.namespace {
            Some(namespace) => [Some(namespace.to_owned()), None]
                .iter()
                .map(|namespace| Vec::from_iter(of_name.get(namespace)))
                .collect(),
            None => vec![of_name.values().collect()],
        };
        for folder in file.ancestors().chain([Path::new("")]) {
            for tier in &tiers {
                let mut found = tier.iter().flat_map(|by_file| below(by_file, folder));
                if let Some(object) = found.next() {
                    let is_ambiguous = found.any(|other| other.text() != object.text());
                    return Some(Nearest { object, is_ambiguous });
                }
            }
        }
        None
    }
}

fn below<'a>(by_file: &'a ByFile, folder: &Path) -> impl Iterator<Item = &'a NamedObject> {
    let from_folder = by_file.range::<Path, _>((Bound::Included(folder), Bound::Unbounded));
    from_folder.take_while(move |(file, _)| file.starts_with(folder)).map(|(_, object)| object)
}
