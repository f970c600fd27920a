//! A table that is built at most once, however many objects and rules need it.

use std::cell::OnceCell;

use crate::snapshot::view::{Reads, View};

/// The table, with the inputs that it was made from.
pub struct Memo<T>(OnceCell<(T, Reads)>);

impl<T> Default for Memo<T> {
    fn default() -> Self {
        Self(OnceCell::new())
    }
}

impl<T> Memo<T> {
    pub fn get_or_build(&self, view: &View<'_>, build: impl FnOnce() -> T) -> &T {
        let (table, reads) = self.0.get_or_init(|| view.tracking(build));
        // A rule that gets the finished table still depends on what it was made from.
        view.note_all(reads);
        table
    }
}
