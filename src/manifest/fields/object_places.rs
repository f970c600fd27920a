//! Finds an object in a file's tree. Its line is not enough: minified JSON has all on one.

use std::{collections::HashMap, iter};

use super::{
    path::PathStep,
    tree::{Cursor, Tree},
};
use crate::k8s::identity::ObjectRef;

/// A file's objects, by their line and name.
pub struct ObjectPlaces(HashMap<(usize, String), Vec<Namesake>>);

struct Namesake {
    namespace: Option<String>,
    address: Vec<PathStep>,
}

impl ObjectPlaces {
    pub fn of(tree: &Tree) -> Self {
        let mut places: HashMap<_, Vec<_>> = HashMap::new();
        for object in objects_from(tree.root(), 0) {
            let Some(metadata) = object.field("metadata") else { continue };
            let Some(name) = metadata.text_of("name") else { continue };
            let namespace = metadata.text_of("namespace").map(String::from);
            let namesakes = places.entry((object.line(), name.to_owned())).or_default();
            namesakes.push(Namesake { namespace, address: object.address });
        }
        Self(places)
    }

    /// The object that is written at `line`. An overlay may have renamed or moved it, so its name
    /// and namespace only tell it from the others on that line.
    pub fn find<'t>(&self, tree: &'t Tree, line: usize, id: &ObjectRef) -> Option<Cursor<'t>> {
        let namesakes = self.0.get(&(line, id.name.to_string())).into_iter().flatten();
        let may_be_in_its_namespace = |namesake: &&Namesake| {
            namesake.namespace.as_deref().is_none_or(|written| written == id.namespace())
        };
        let best_first = namesakes.clone().filter(may_be_in_its_namespace).chain(namesakes);
        let named = best_first.filter_map(|namesake| tree.at(&namesake.address));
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
