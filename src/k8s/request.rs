//! A write, as admission rules see it.

use std::fmt;

/// The part of a request that a webhook's `rules` are matched against. All are `v1`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Shape {
    pub operation: Operation,
    pub group: &'static str,
    pub resource: &'static str,
    pub subresource: &'static str,
    pub kind: &'static str,
    pub namespaced: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Operation {
    Create,
    Update,
    Delete,
}

impl Operation {
    pub fn name(self) -> &'static str {
        match self {
            Operation::Create => "CREATE",
            Operation::Update => "UPDATE",
            Operation::Delete => "DELETE",
        }
    }
}

impl Shape {
    /// Whether an entry of a rule's `resources` covers this shape. `*` covers no subresource,
    /// and `pods/*` covers pods too.
    pub fn is_covered_by(&self, entry: &str) -> bool {
        let (resource, subresource) = entry.split_once('/').unwrap_or((entry, ""));
        ["*", self.resource].contains(&resource) && ["*", self.subresource].contains(&subresource)
    }

    pub fn scope(&self) -> &'static str {
        if self.namespaced { "Namespaced" } else { "Cluster" }
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.operation.name(), self.resource)?;
        if self.subresource.is_empty() { Ok(()) } else { write!(f, "/{}", self.subresource) }
    }
}
