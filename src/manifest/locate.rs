//! Points a finding at the file and line that a person would edit.

use std::{cell::LazyCell, collections::HashSet};

use super::{
    copies::Copies,
    culprit::FaultyField,
    kept::{KeptObject, SourceFiles},
    place::AlterationForm,
};
use crate::{
    finding::{Finding, Source},
    k8s::identity::ObjectRef,
    rules::apis::duplicate_object,
    text::{list, printable},
};

/// What a finding keeps when an overlay renames the objects around it.
#[derive(PartialEq, Eq, Hash)]
pub struct Likeness {
    rule: &'static str,
    is_error: bool,
    object: ObjectRef,
    webhook: Option<String>,
}

impl Likeness {
    pub fn of(finding: &Finding) -> Self {
        Self {
            rule: finding.rule,
            is_error: finding.is_error(),
            object: finding.object.clone(),
            webhook: finding.part.clone(),
        }
    }
}

/// An object that a finding names, or one of its webhooks.
struct Involved<'a> {
    kept: &'a KeptObject,
    webhook: Option<&'a str>,
}

pub struct Locator<'a, Judge> {
    kept: &'a [KeptObject],
    copies: &'a Copies,
    files: SourceFiles,
    /// The findings that the install would have without any patch.
    without_patches: LazyCell<HashSet<Likeness>, Judge>,
}

impl<'a, Judge: FnOnce() -> HashSet<Likeness>> Locator<'a, Judge> {
    pub fn new(kept: &'a [KeptObject], copies: &'a Copies, without_patches: Judge) -> Self {
        let without_patches = LazyCell::new(without_patches);
        Self { kept, copies, files: SourceFiles::default(), without_patches }
    }

    pub fn locate(&self, finding: &mut Finding) {
        finding.source = self.source_of(finding);
        if finding.rule == duplicate_object::RULE.name {
            let places = self.copies.of(&finding.object).into_iter().map(|position| {
                let source = self.kept[position].written_at(&self.files, None);
                format!("{}:{}", source.file, source.line)
            });
            finding.message += &format!(" The places: {}.", printable(&list(places, 10)));
        }
    }

    fn source_of(&self, finding: &Finding) -> Option<Source> {
        let involved = self.involved_in(finding);
        // A patch to other fields is blamed only if the finding would not be there without it.
        let guilty_patch = || {
            let patch = involved.iter().find_map(last_patch)?;
            (!self.without_patches.contains(&Likeness::of(finding))).then_some(patch)
        };
        Some(source_in(involved.first()?.kept, finding, &self.files, guilty_patch))
    }

    /// The finding's own object first, then the related ones, as far as the install has them.
    fn involved_in<'f>(&'f self, finding: &'f Finding) -> Vec<Involved<'f>> {
        let last_copy = |id: &ObjectRef| self.copies.of(id).pop();
        let at = |position: Option<usize>, webhook| {
            Some(Involved { kept: self.kept.get(position?)?, webhook })
        };
        let position = finding.position.or_else(|| last_copy(&finding.object));
        let mut involved = Vec::from_iter(at(position, finding.part.as_deref()));
        involved.extend(finding.related.iter().filter_map(|id| at(last_copy(id), None)));
        involved
    }
}

/// For a finding about a live object, whose manifest is `kept`.
pub fn source_of_live(kept: &KeptObject, finding: &Finding, files: &SourceFiles) -> Source {
    // The cluster cannot be judged without a patch, so the best guess is one that names the
    // webhook.
    let naming_patch = || {
        let name = finding.part.as_deref()?;
        let patch = kept.alterations().find(|patch| patch.place.has_webhook(name))?;
        Some(patch.place.of_webhook(Some(name)).clone())
    };
    source_in(kept, finding, files, naming_patch)
}

fn source_in(
    kept: &KeptObject,
    finding: &Finding,
    files: &SourceFiles,
    guilty_patch: impl FnOnce() -> Option<Source>,
) -> Source {
    let field = if kept.origin.is_minified { None } else { FaultyField::of(finding, kept, files) };
    let webhook = finding.part.as_deref().filter(|_| finding.object == kept.object.id);
    (field.as_ref().and_then(|field| field.in_alterations(kept, files)))
        .or_else(guilty_patch)
        .or_else(|| field?.in_document(kept, files))
        .unwrap_or_else(|| kept.written_at(files, webhook))
}

fn last_patch(&Involved { kept, webhook }: &Involved<'_>) -> Option<Source> {
    let mut patches =
        kept.alterations().filter(|patch| !matches!(patch.form, AlterationForm::Image(_)));
    let patch =
        patches.find(|patch| webhook.is_none_or(|name| !patch.place.spares_webhook(name)))?;
    Some(patch.place.of_webhook(webhook).clone())
}
