//! Lists and texts that are kept once, however many objects have an equal one.
//!
//! A pod's template can differ from its controller's in a detail, such as an injected container.
//! The two then cannot be shared whole, but nearly all of their parts can.

use std::{hash::Hash, ops::Deref, slice};

use internment::ArcIntern;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use smol_str::SmolStr;

/// A text behind one thin pointer, which all equal texts share.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct SharedText(ArcIntern<SmolStr>);

impl SharedText {
    pub fn new(text: impl AsRef<str>) -> Self {
        Self(ArcIntern::new(SmolStr::new(text)))
    }
}

impl Deref for SharedText {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl PartialEq<&str> for SharedText {
    fn eq(&self, other: &&str) -> bool {
        **self == **other
    }
}

/// What a [`SharedList`] can hold.
pub trait Shareable: Eq + Hash + Send + Sync + 'static {}

impl<T: Eq + Hash + Send + Sync + 'static> Shareable for T {}

/// An empty one takes no memory besides its pointer.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SharedList<T: Shareable>(Option<ArcIntern<Box<[T]>>>);

impl<T: Shareable> Default for SharedList<T> {
    fn default() -> Self {
        Self(None)
    }
}

impl<T: Shareable> From<Vec<T>> for SharedList<T> {
    fn from(items: Vec<T>) -> Self {
        Self((!items.is_empty()).then(|| ArcIntern::new(items.into_boxed_slice())))
    }
}

impl<T: Shareable> FromIterator<T> for SharedList<T> {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Vec::from_iter(items).into()
    }
}

impl<T: Shareable> Deref for SharedList<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        self.0.as_deref().map_or(&[], |items| items)
    }
}

impl<'a, T: Shareable> IntoIterator for &'a SharedList<T> {
    type Item = &'a T;
    type IntoIter = slice::Iter<'a, T>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl<T: Shareable + Serialize> Serialize for SharedList<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self)
    }
}

impl<'de, T: Shareable + Deserialize<'de>> Deserialize<'de> for SharedList<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Vec::deserialize(deserializer).map(Self::from)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn equal_lists_share_their_memory_and_are_saved_as_plain_lists() {
        let list = SharedList::from(vec![1_u8, 2]);
        let read: SharedList<u8> = serde_json::from_str("[1,2]").unwrap();
        assert_eq!(list.as_ptr(), read.as_ptr());
        assert_eq!(serde_json::to_string(&list).unwrap(), "[1,2]");
    }
}
