//! What each filter needs in order to compile its part of a shape's rules.

use super::{
    inputs::{Host, PodShape, Shapes},
    shape_index::ShapeIndex,
    tables::{SelectionId, Tables},
    work::{OutOfWork, Work},
};
use crate::k8s::labels::Selector;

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
    /// and that are in `namespaces` if those are given.
    pub fn select(
        &mut self,
        selector: Option<&Selector>,
        namespaces: Option<Vec<&str>>,
        is_meant: impl Fn(&PodShape<'_>) -> bool,
        work: &Work,
    ) -> Result<SelectionId, OutOfWork> {
        let mut shapes = match selector {
            Some(selector) => self.index.candidates(selector, namespaces),
            None => Vec::new(),
        };
        work.spend(shapes.len())?;
        shapes.retain(|&shape| is_meant(self.shapes[shape]));
        self.tables.add_selection(shapes, work)
    }
}
