//! Finds an object in a file's tree. Its line is not enough: minified JSON has all on one.

use std::{collections::HashMap, iter};

use super::{
    path::PathStep,
    tree::{Cursor, Tree},
};
use crate::k8s::identity::ObjectRef;

/// The addresses of a file's objects.
pub struct ObjectPlaces(HashMap<WrittenAs, Vec<Vec<PathStep>>>);

#[derive(PartialEq, Eq, Hash)]
struct WrittenAs {
    line: usize,
    /// Empty if it names none.
    namespace: String,
    name: String,
}

impl ObjectPlaces {
    pub fn of(tree: &Tree) -> Self {
        let mut places: HashMap<_, Vec<_>> = HashMap::new();
        for object in objects_from(tree.root(), 0) {
            let Some(metadata) = object.field("metadata") else { continue };
            let text_of = |key| metadata.text_of(key).unwrap_or_default().into();
            let written_as = WrittenAs {
                line: object.line(),
                namespace: text_of("namespace"),
                name: text_of("name"),
            };
            places.entry(written_as).or_default().push(object.address);
        }
        Self(places)
    }

    /// The object that is written at `line`. An overlay may have renamed it, so its name only tells
    /// it from the others on that line.
    pub fn find<'t>(&self, tree: &'t Tree, line: usize, id: &ObjectRef) -> Option<Cursor<'t>> {
        let addresses = [id.namespace(), ""].into_iter().filter_map(|namespace| {
            self.0.get(&WrittenAs { line, namespace: namespace.into(), name: id.name.to_string() })
        });
        let named = addresses.flatten().filter_map(|address| tree.at(address));
        let on_line = objects_from(tree.root(), line).take_while(|object| object.line() <= line);
        named.chain(on_line).find(|object| may_be(object, id))
    }
}

/// The documents, and the items of lists, that reach to `line` or past it.
fn objects_from(list: Cursor<'_>, line: usize) -> Box<dyn Iterator<Item = Cursor<'_>> + '_> {
    Box::new(list.items_from(line).flat_map(move |item| match item.own(&PathStep::key("items")) {
        Some(items) => objects_from(items, line),
        None => Box::new(iter::once(item)),
    }))
}

fn may_be(object: &Cursor<'_>, id: &ObjectRef) -> bool {
    // The items of a typed list need not say their kind.
    object.field("metadata").is_some()
        && object.text_of("kind").is_none_or(|kind| kind == id.kind.name())
}
