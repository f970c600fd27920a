//! The ids by which a roll refers to its parts, and a set that hands them out.

use std::{hash::Hash, marker::PhantomData, ops::Index};

use indexmap::{Equivalent, IndexSet};
use oxc_index::Idx;

/// Defines the type of a position in one list. It takes four bytes, in an `Option` too: the roll of
/// a large cluster holds hundreds of thousands.
macro_rules! id_type {
    ($(#[$doc:meta])* $name:ident) => {
        oxc_index::define_nonmax_u32_index_type! {
            $(#[$doc])*
            pub struct $name;
        }
    };
}
pub(crate) use id_type;

/// Stores equal values once, and numbers them in the order of their arrival.
pub struct NumberedSet<Id, T> {
    values: IndexSet<T>,
    id: PhantomData<Id>,
}

impl<Id, T> Default for NumberedSet<Id, T> {
    fn default() -> Self {
        Self { values: IndexSet::new(), id: PhantomData }
    }
}

impl<Id: Idx, T: Eq + Hash> NumberedSet<Id, T> {
    pub fn id_of(&self, value: &(impl Hash + Equivalent<T> + ?Sized)) -> Option<Id> {
        self.values.get_index_of(value).map(Id::from_usize)
    }

    /// Adds the value, unless an equal one is there.
    pub fn number(&mut self, value: T) -> Id {
        Id::from_usize(self.values.insert_full(value).0)
    }

    pub fn count(&self) -> usize {
        self.values.len()
    }

    pub fn iter(&self) -> impl Iterator<Item = (Id, &T)> {
        self.values.iter().enumerate().map(|(position, value)| (Id::from_usize(position), value))
    }

    pub fn shrink_to_fit(&mut self) {
        self.values.shrink_to_fit();
    }
}

impl<Id: Idx, T> Index<Id> for NumberedSet<Id, T> {
    type Output = T;

    fn index(&self, id: Id) -> &T {
        &self.values[id.index()]
    }
}
