//! Many objects with one cause are one finding.

use std::{borrow::Cow, collections::BTreeMap, fmt};

use crate::{
    analysis::{context::Context, fault::Fault, harm::Harm},
    finding::fix::Fix,
    k8s::identity::ObjectRef,
    text::list,
};

pub struct Group {
    first: ObjectRef,
    rest: Vec<ObjectRef>,
}

/// A finding is exempted by its first object, so exempted objects form groups of their own.
pub fn by_cause<Cause: Ord>(
    context: &Context<'_>,
    rule: &str,
    objects: impl IntoIterator<Item = (Cause, ObjectRef)>,
) -> impl Iterator<Item = (Cause, Group)> {
    let mut groups: BTreeMap<_, Vec<ObjectRef>> = BTreeMap::new();
    for (cause, id) in objects {
        groups.entry((cause, context.is_exempt(rule, &id))).or_default().push(id);
    }
    groups.into_iter().map(|((cause, _), mut ids)| {
        ids.sort();
        ids.dedup();
        (cause, Group { first: ids.remove(0), rest: ids })
    })
}

impl Group {
    pub fn first(&self) -> &ObjectRef {
        &self.first
    }

    pub fn fault(self, state: impl Into<Cow<'static, str>>, message: String, fix: Fix) -> Fault {
        let harm = Harm::Shared { first: self.first.clone(), state: state.into() };
        Fault::doing(&self.first, vec![harm], message, fix).hurting(self.rest)
    }
}

/// `Node a`, or `Node a, b, c and 40 more`.
impl fmt::Display for Group {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names = list([&self.first].into_iter().chain(&self.rest).map(ObjectRef::path), 3);
        write!(f, "{} {names}", self.first.kind.name())
    }
}
