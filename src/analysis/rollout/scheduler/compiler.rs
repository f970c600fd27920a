//! What each filter needs in order to compile its part of a shape's rules.

use std::collections::hash_map::Entry;

use super::{
    inputs::{Host, PodShape, Shapes},
    shape_index::ShapeIndex,
    tables::{SelectionId, Tables},
    work::{OutOfWork, Work},
};
use crate::k8s::labels::Selector;

/// The usual selector has no more than this. Trying them again is quick, and remembering the answer
/// for each workload would take megabytes.
const FEW_CANDIDATES: usize = 8;

pub struct Compiler<'c, 'a> {
    pub hosts: &'c [Host<'a>],
    pub shapes: &'c Shapes<'c, 'a>,
    pub tables: Tables,
    index: ShapeIndex,
}

impl<'c, 'a> Compiler<'c, 'a> {
    pub fn new(hosts: &'c [Host<'a>], shapes: &'c Shapes<'c, 'a>) -> Self {
        Self { hosts, shapes, tables: Tables::default(), index: ShapeIndex::new(shapes) }
    }

    /// The shapes for which `is_meant` holds. It may hold only for those that `selector` matches,
    /// and that are in `namespaces` if those are given. `known` has the answer, or a place for it.
    pub fn select<Key>(
        &mut self,
        known: Entry<'_, Key, SelectionId>,
        selector: Option<&Selector>,
        namespaces: Option<Vec<&str>>,
        is_meant: impl Fn(&PodShape<'_>) -> bool,
        work: &Work,
    ) -> Result<SelectionId, OutOfWork> {
        let place = match known {
            Entry::Occupied(known) => return Ok(*known.get()),
            Entry::Vacant(place) => place,
        };
        let mut shapes = match selector {
            Some(selector) => self.index.candidates(selector, namespaces),
            None => Vec::new(),
        };
        let candidates = shapes.len();
        work.spend(candidates)?;
        shapes.retain(|&shape| is_meant(self.shapes[shape]));
        let selection = self.tables.add_selection(shapes, work)?;
        if candidates > FEW_CANDIDATES {
            place.insert(selection);
        }
        Ok(selection)
    }
}
