//! One way to change an object by editing files.

use std::{collections::BTreeSet, sync::Arc};

use crate::manifest::fields::setter::FileChange;

#[derive(Clone, Default, PartialEq)]
pub struct EditRoute(pub Vec<FileChange>);

impl EditRoute {
    /// Each once.
    pub fn files(&self) -> impl Iterator<Item = &Arc<str>> {
        BTreeSet::from_iter(self.0.iter().map(|change| &change.file)).into_iter()
    }
}

impl FromIterator<Self> for EditRoute {
    fn from_iter<T: IntoIterator<Item = Self>>(routes: T) -> Self {
        Self(routes.into_iter().flat_map(|route| route.0).collect())
    }
}
