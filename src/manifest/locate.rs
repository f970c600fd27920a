//! Points a finding at the file and line that a person would edit.

use std::{cell::LazyCell, collections::HashSet, iter};

use super::{
    chart::{TemplateQuery, Templates},
    copies::Copies,
    place::Origin,
};
use crate::{
    finding::{Finding, Source},
    k8s::{identity::ObjectRef, object::Object},
    rules::apis::duplicate_object,
    text::{list, printable},
};

pub struct KeptObject {
    pub object: Object,
    pub origin: Origin,
    /// The object without kustomize's patches, if it has any.
    pub unpatched: Option<Box<Object>>,
}

/// What a finding keeps when an overlay renames the objects around it.
pub type Likeness = (&'static str, bool, ObjectRef, Option<String>);

pub fn likeness(finding: &Finding) -> Likeness {
    (finding.rule, finding.is_error(), finding.object.clone(), finding.part.clone())
}

pub struct Locator<'a, Judge> {
    kept: &'a [KeptObject],
    copies: &'a Copies,
    templates: Templates,
    /// The findings that the install would have without any patch.
    without_patches: LazyCell<HashSet<Likeness>, Judge>,
}

impl<'a, Judge: FnOnce() -> HashSet<Likeness>> Locator<'a, Judge> {
    pub fn new(kept: &'a [KeptObject], copies: &'a Copies, without_patches: Judge) -> Self {
        let without_patches = LazyCell::new(without_patches);
        Self { kept, copies, templates: Templates::default(), without_patches }
    }

    pub fn locate(&self, finding: &mut Finding) {
        let last = |id: &ObjectRef| self.copies.of(id).pop();
        let own = finding.position.or_else(|| last(&finding.object));
        let related = finding.related.iter().map(|id| (last(id), None));
        let involved: Vec<(&KeptObject, Option<&str>)> = iter::once((own, finding.part.as_deref()))
            .chain(related)
            .filter_map(|(position, webhook)| Some((self.kept.get(position?)?, webhook)))
            .collect();
        let patch = involved.iter().find_map(|&(kept, webhook)| last_patch(kept, webhook));
        let written = || involved.first().map(|&(kept, webhook)| self.written(kept, webhook));
        finding.source =
            patch.filter(|_| !self.without_patches.contains(&likeness(finding))).or_else(written);
        if finding.rule == duplicate_object::RULE.name {
            let copies = self.copies.of(&finding.object).into_iter();
            let places = copies.map(|position| self.written(&self.kept[position], None));
            let places = list(places.map(|it| format!("{}:{}", it.file, it.line)), 10);
            finding.message += &format!(" The places: {}.", printable(&places));
        }
    }

    fn written(
        &self,
        KeptObject { object, origin, .. }: &KeptObject,
        webhook: Option<&str>,
    ) -> Source {
        let wanted = TemplateQuery { kind: object.id.kind.name(), name: &object.id.name, webhook };
        let in_template =
            origin.template.as_ref().and_then(|it| self.templates.locate(it, &wanted));
        in_template.unwrap_or_else(|| origin.written.of_webhook(webhook).clone())
    }
}

fn last_patch(kept: &KeptObject, webhook: Option<&str>) -> Option<Source> {
    let mut patches = kept.origin.patched.iter().flat_map(|patched| &patched.by);
    let patch = patches.find(|patch| webhook.is_none_or(|name| !patch.spares_webhook(name)))?;
    Some(patch.of_webhook(webhook).clone())
}
