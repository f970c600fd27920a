//! The field that causes a finding, and the line that sets it.

use serde_json::Value;

use super::{
    fields::{
        path::{FieldAction, PathStep, changes_to, first_field, path_in, path_of_keys, value_at},
        setter::{WrittenDocument, line_with},
    },
    kept::{KeptObject, SourceFiles},
    place::{AlterationForm, ImageEntry},
};
use crate::{
    finding::{
        Finding, Source,
        patch::{Culprit, FieldEdit},
    },
    k8s::image::Image,
};

pub struct FaultyField {
    pub path: Vec<PathStep>,
    pub part: FieldPart,
    /// The whole image, as it would be applied, if the field is a part of one.
    image: Option<String>,
}

/// An image's name and its version are often set in different places.
#[derive(Clone, Copy, PartialEq)]
pub enum FieldPart {
    Whole,
    ImageName,
    ImageVersion,
}

impl FaultyField {
    /// The one that the rule names, or else the first whose value the fix replaces.
    pub fn of(finding: &Finding, kept: &KeptObject, files: &SourceFiles) -> Option<Self> {
        let id = &kept.object.id;
        let culprit = finding.fix.culprit().filter(|_| finding.object == *id);
        let edit = finding.fix.manifest_edit().filter(|edit| edit.object == *id);
        let may_replace = |edit: &FieldEdit| !edit.is_test() && edit.appends_to().is_none();
        if culprit.is_none() && !edit.is_some_and(|edit| edit.edits.iter().any(may_replace)) {
            return None;
        }
        // Most such paths have no list in them, and reading the object again is the slow part.
        if let Some(Culprit::Field(pointer)) = culprit
            && let Some(path) = path_of_keys(pointer)
        {
            return Some(Self { path, part: FieldPart::Whole, image: None });
        }
        let object = kept.json(files)?;
        let with_image = |image: &str| {
            let is_image = |path: &[PathStep]| path.last() == Some(&PathStep::key("image"));
            // A live pod's image may have been pointed at a mirror, or be a version behind.
            let is_same_program = |value: &Value| {
                value.as_str().map(|text| Image::parse(text).name())
                    == Some(Image::parse(image).name())
            };
            first_field(&object, |path, value| is_image(path) && value == image).or_else(|| {
                first_field(&object, |path, value| is_image(path) && is_same_program(value))
            })
        };
        let (path, part) = match culprit {
            Some(Culprit::Field(pointer)) => (path_in(&object, pointer), FieldPart::Whole),
            Some(Culprit::ImageName(image)) => (with_image(image)?, FieldPart::ImageName),
            Some(Culprit::ImageVersion(image)) => (with_image(image)?, FieldPart::ImageVersion),
            Some(Culprit::VolumeType(name)) => {
                let is_volume = |path: &[PathStep], value: &Value| {
                    path.last() == Some(&PathStep::key(name)) && value.is_object()
                };
                (first_field(&object, is_volume)?, FieldPart::Whole)
            }
            None => {
                let changes = changes_to(&object, &edit?.edits).ok()?;
                let replaced = changes.into_iter().find(|change| {
                    !matches!(change.action, FieldAction::Append(_))
                        && !value_at(&object, &change.path).is_null()
                })?;
                (replaced.path, FieldPart::Whole)
            }
        };
        let image = value_at(&object, &path).as_str().filter(|_| part != FieldPart::Whole);
        Some(Self { image: image.map(String::from), path, part })
    }

    /// In the last patch or entry of `images` that sets it.
    pub fn in_alterations(&self, kept: &KeptObject, files: &SourceFiles) -> Option<Source> {
        // Every strategic merge patch repeats it, in order to name its object.
        if self.path == [PathStep::key("apiVersion")] {
            return None;
        }
        let mut image_name = Image::parse(self.image.as_deref().unwrap_or_default()).repository;
        for alteration in kept.alterations() {
            if let AlterationForm::Image(entry) = &alteration.form {
                if self.part == FieldPart::Whole || entry.resulting_name() != image_name {
                    continue;
                }
                if let Some(written) = self.as_set_by(entry) {
                    let line = line_with(&files.parsed, &alteration.place, written);
                    return line.or_else(|| Some(alteration.place.object.clone()));
                }
                // Earlier layers know the image by the name that it had before this one.
                image_name = &entry.name;
            } else if let Some(patch) = WrittenDocument::of_patch(&files.parsed, alteration)
                && let Some(field) = patch.setting(&self.path)
            {
                return field.source();
            }
        }
        None
    }

    fn as_set_by<'a>(&self, entry: &'a ImageEntry) -> Option<&'a str> {
        match self.part {
            FieldPart::ImageName => entry.new_name.as_deref(),
            _ => entry.new_version.as_deref(),
        }
    }

    /// In the object's own file or template.
    pub fn in_document(&self, kept: &KeptObject, files: &SourceFiles) -> Option<Source> {
        kept.document(files)?.field(&self.path).source()
    }
}
