//! Texts that take less room than the usual types. A large cluster has over a hundred
//! thousand pods and sixty thousand other objects, and the gate keeps them all.

use std::{cell::RefCell, ops::Deref, sync::Arc};

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::k8s::shared::SharedText;

/// A text that is nearly always a few bytes long, such as the end of a pod's name.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Deserialize)]
#[serde(from = "String")]
pub enum ShortText {
    Inline { length: u8, bytes: [u8; ShortText::INLINE_BYTES] },
    Long(SharedText),
}

impl ShortText {
    /// With the length and the variant's tag, these fill two words.
    const INLINE_BYTES: usize = 14;

    pub fn new(text: &str) -> Self {
        if text.len() > Self::INLINE_BYTES {
            return Self::Long(SharedText::new(text));
        }
        let mut bytes = [0; Self::INLINE_BYTES];
        bytes[..text.len()].copy_from_slice(text.as_bytes());
        Self::Inline { length: text.len() as u8, bytes }
    }
}

impl From<String> for ShortText {
    fn from(text: String) -> Self {
        Self::new(&text)
    }
}

impl Deref for ShortText {
    type Target = str;

    fn deref(&self) -> &str {
        match self {
            // The bytes were copied from a whole text, so they are valid.
            Self::Inline { length, bytes } => {
                str::from_utf8(&bytes[..usize::from(*length)]).unwrap_or_default()
            }
            Self::Long(text) => text,
        }
    }
}

impl Serialize for ShortText {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self)
    }
}

/// Reads an object's namespace. Lists come in the order of their namespaces, so most objects can
/// share the text of the one before.
pub fn namespace<'de, D: Deserializer<'de>>(json: D) -> Result<Option<Arc<str>>, D::Error> {
    thread_local! {
        static LAST: RefCell<Option<Arc<str>>> = const { RefCell::new(None) };
    }
    let namespace = Option::<Arc<str>>::deserialize(json)?;
    Ok(LAST.with_borrow_mut(|last| {
        if *last != namespace {
            *last = namespace;
        }
        last.clone()
    }))
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::k8s::{identity::Kind, object::Object, pod::Pod, workload::Workload};

    #[test]
    fn a_short_text_of_any_length_is_saved_as_a_plain_string() {
        for text in ["", "x7k2p", "ééééééé", "fifteen-letters"] {
            let json = serde_json::to_string(&ShortText::new(text)).unwrap();
            assert_eq!(json, format!("\"{text}\""));
            assert_eq!(&*serde_json::from_str::<ShortText>(&json).unwrap(), text);
        }
    }

    #[test]
    fn neighbours_in_a_list_share_their_namespace() {
        let json = r#"{"metadata": {"namespace": "shop", "name": "web"}}"#;
        let namespace = || Object::from_json(&Kind::SERVICE, json).unwrap().id.namespace.unwrap();
        assert!(Arc::ptr_eq(&namespace(), &namespace()));
    }

    #[test]
    fn what_a_cluster_has_most_of_stays_small() {
        assert_eq!([size_of::<Pod>(), size_of::<Object>(), size_of::<Workload>()], [40, 112, 88]);
    }
}
