//! The objects that rules judge, and those among them whose faults a change can alter.

use std::{collections::BTreeSet, sync::LazyLock};

use crate::{
    k8s::{
        identity::{Kind, ObjectRef},
        object::Object,
    },
    rules::{self, rule::Check},
    snapshot::Snapshot,
};

/// In the order of the rules, which puts a CRD before the APIService that it clashes with.
static JUDGED: LazyLock<Vec<&Kind>> = LazyLock::new(|| {
    let mut judged = Vec::new();
    for rule in rules::all() {
        let Check::Object(kinds, _) = rule.check else { continue };
        for kind in kinds {
            if !judged.contains(&kind) {
                judged.push(kind);
            }
        }
    }
    judged
});

/// A fault between two of these is found from either side, and rests on nothing else.
fn is_api(kind: &Kind) -> bool {
    *kind == Kind::CRD || *kind == Kind::API_SERVICE
}

pub fn everything(snapshot: &Snapshot) -> impl Iterator<Item = &Object> {
    JUDGED.iter().flat_map(|kind| snapshot.all(kind))
}

/// The objects to judge besides the `changed` ones: those of the same namespaces, and every
/// cluster-scoped one that is not an API.
pub fn by<'a>(changed: &BTreeSet<&ObjectRef>, snapshot: &'a Snapshot) -> Vec<&'a Object> {
    let causes = || changed.iter().filter(|id| !is_api(&id.kind));
    if causes().next().is_none() {
        return Vec::new();
    }
    let namespaces: BTreeSet<&str> = causes().filter_map(|id| id.namespace.as_deref()).collect();
    let mut affected = Vec::new();
    for kind in JUDGED.iter().filter(|kind| !is_api(kind)) {
        if kind.is_namespaced() {
            affected.extend(namespaces.iter().flat_map(|name| snapshot.within(kind, name)));
        } else {
            affected.extend(snapshot.all(kind));
        }
    }
    affected.retain(|object| !changed.contains(&object.id));
    affected
}
