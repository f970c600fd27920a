//! The small typed body that an object of a known kind is reduced to.

use std::{any::Any, fmt::Debug, sync::Arc};

use serde::Deserializer;

use super::{identity::Kind, wire::Metadata};

pub trait Body: Any + Debug + PartialEq + Send + Sync + Sized {
    const KINDS: &'static [Kind];
    /// A cluster can have thousands, so their UIDs and generations are not kept.
    const IS_NUMEROUS: bool = false;

    /// Reads a whole object.
    fn decode<'de, D: Deserializer<'de>>(json: D) -> Result<(Metadata, Self), D::Error>;

    /// What the API server would store if this were applied over `existing`. `None` for itself.
    fn applied_over(&self, _existing: Option<&Self>) -> Option<Self> {
        None
    }
}

/// A `Body` of whichever type.
pub trait AnyBody: Any + Debug + Send + Sync {
    fn equals(&self, other: &dyn AnyBody) -> bool;
    fn applied(&self, existing: Option<&dyn AnyBody>) -> Option<Arc<dyn AnyBody>>;
}

impl dyn AnyBody {
    pub fn typed<T: Body>(&self) -> Option<&T> {
        (self as &dyn Any).downcast_ref()
    }
}

impl PartialEq for dyn AnyBody {
    fn eq(&self, other: &Self) -> bool {
        self.equals(other)
    }
}

impl<T: Body> AnyBody for T {
    fn equals(&self, other: &dyn AnyBody) -> bool {
        other.typed() == Some(self)
    }

    fn applied(&self, existing: Option<&dyn AnyBody>) -> Option<Arc<dyn AnyBody>> {
        Some(Arc::new(self.applied_over(existing.and_then(|body| body.typed()))?))
    }
}

pub struct Decoded {
    pub metadata: Metadata,
    pub body: Option<Arc<dyn AnyBody>>,
    pub is_numerous: bool,
}

impl Decoded {
    pub fn with_body<'de, T: Body, D: Deserializer<'de>>(json: D) -> Result<Self, D::Error> {
        let (metadata, body) = T::decode(json)?;
        Ok(Self { metadata, body: Some(Arc::new(body)), is_numerous: T::IS_NUMEROUS })
    }

    pub fn without_body<'de, D: Deserializer<'de>>(json: D) -> Result<Self, D::Error> {
        Metadata::of_object(json).map(Self::from)
    }
}

impl From<Metadata> for Decoded {
    fn from(metadata: Metadata) -> Self {
        Self { metadata, body: None, is_numerous: false }
    }
}

/// Declares the file of each body, and the module `known` that finds them by kind.
macro_rules! declare {
    ($($file:ident::$body:ident),* $(,)?) => {
        $(pub mod $file;)*

        pub mod known {
            use super::{
                body::{Body, Decoded},
                identity::Kind,
                metered,
            };

            /// The kinds that have a body.
            pub fn kinds() -> impl Iterator<Item = &'static Kind> {
                [$(super::$file::$body::KINDS),*].into_iter().flatten()
            }

            pub(super) fn decode<'de, D: serde::Deserializer<'de>>(
                kind: &Kind,
                json: D,
            ) -> Result<Decoded, D::Error> {
                let allowance = metered::Allowance::new(match kind.is_namespaced() {
                    true => metered::NAMESPACED,
                    false => metered::CLUSTER_SCOPED,
                });
                let json = allowance.meter(json);
                $(if super::$file::$body::KINDS.contains(kind) {
                    return Decoded::with_body::<super::$file::$body, _>(json);
                })*
                Decoded::without_body(json)
            }
        }
    };
}
pub(super) use declare;
