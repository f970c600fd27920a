//! Proves which of a chart's values sets a field: the chart is rendered with that value changed,
//! and the field must change with it. Names and templates only say which values to try first.

use std::{cmp::Reverse, collections::HashSet, path::Path};

use serde_json::Value;
use walkdir::WalkDir;

use super::{
    catalog::{Catalog, ObjectAt},
    value_layers::{ValueLayers, name_and_value},
};
use crate::manifest::{
    culprit::{FaultyField, FieldPart},
    fields::path::{
        FieldChange, PathStep, differences, each_field, in_words, is_alike, is_empty, keys,
        scalar_text, value_at,
    },
    file,
    repository::recipe::ValuesSource,
};

/// For one field. Each is a run of Helm.
const MOST_TRIES: usize = 4;

pub struct ValueProver<'a> {
    pub catalog: &'a Catalog<'a>,
}

/// A guess that a value is written into the object as it is.
struct Candidate {
    value: Vec<PathStep>,
    /// How many steps of the field's path lead to where it is written. The rest go into the value.
    depth: usize,
    likelihood: usize,
}

/// The values that a chart's templates mention, such as `pdb.minAvailable`.
struct Mentions {
    in_chart: Vec<Vec<PathStep>>,
    in_template: Vec<Vec<PathStep>>,
    /// In the template's text for the field itself.
    in_field: Vec<Vec<PathStep>>,
}

impl<'a> ValueProver<'a> {
    pub fn new(catalog: &'a Catalog<'a>) -> Self {
        Self { catalog }
    }

    /// For a field that is a number or text.
    pub fn value_behind(
        &self,
        at: ObjectAt,
        layers: &ValueLayers,
        field: &FaultyField,
    ) -> Option<Vec<PathStep>> {
        let object = self.catalog.json(at)?;
        let in_object = value_at(&object, &field.path);
        let text = scalar_text(in_object)?;
        let values = layers.merged();
        let mentions = self.mentions(at, layers, &field.path);
        let mut candidates = match field.part {
            FieldPart::Whole => candidates(&values, &mentions, &object, &field.path),
            part => image_candidates(&values, &mentions, &text, part, field.path.len()),
        };
        candidates.retain(|candidate| candidate.depth == field.path.len());

        let sets_field = |candidate: &Candidate| {
            // An empty value stands for a default, such as the chart's `appVersion`.
            let present =
                Some(value_at(&values, &candidate.value)).filter(|value| !is_empty(value));
            let probe = match (present, field.part) {
                (Some(present), _) => another(present)?,
                (None, FieldPart::Whole) => another(in_object)?,
                (None, _) => "0.0.7".into(),
            };
            let probe_text = scalar_text(&probe)?;
            let rendered = self.render(at, &[FieldChange::set(candidate.value.clone(), probe)])?;
            let new_text = scalar_text(value_at(&rendered, &field.path))?;
            Some(new_text != text && new_text.contains(&probe_text))
        };
        let mut tried = candidates.into_iter().take(MOST_TRIES);
        Some(tried.find(|candidate| sets_field(candidate) == Some(true))?.value)
    }

    /// For each of `changes` to the object, the change to the values that brings it about.
    pub fn changes_behind(
        &self,
        at: ObjectAt,
        layers: &ValueLayers,
        object: &Value,
        changes: &[FieldChange],
    ) -> Vec<Option<FieldChange>> {
        let mut values = layers.merged();
        let mut object = object.clone();
        // Each is tried on top of those before it, since a chart may read one only without another.
        let mut settings: Vec<FieldChange> = Vec::new();
        let mut found = Vec::new();
        for change in changes {
            let mut wanted = object.clone();
            change.apply_to(&mut wanted);
            let mentions = self.mentions(at, layers, change.field());
            let candidates = candidates(&values, &mentions, &object, change.field());
            let proved = candidates.into_iter().take(MOST_TRIES).find_map(|candidate| {
                let rest = &change.path[candidate.depth..];
                let of_values = change.at([&candidate.value, rest].concat());
                let setting = as_override(&of_values, &values);
                let rendered = self.render(at, settings.iter().chain([&setting]))?;
                let [rendered, wanted] =
                    [&rendered, &wanted].map(|object| value_at(object, change.field()));
                differences(rendered, wanted).is_empty().then_some((of_values, setting))
            });
            if let Some((of_values, setting)) = &proved {
                of_values.apply_to(&mut values);
                settings.push(setting.clone());
                object = wanted;
            }
            found.push(proved.map(|(of_values, _)| of_values));
        }
        found
    }

    /// The object, as the release renders it with these values on top of its own.
    fn render<'s>(
        &self,
        at: ObjectAt,
        settings: impl IntoIterator<Item = &'s FieldChange>,
    ) -> Option<Value> {
        let Catalog { installs, options, files, .. } = self.catalog;
        let mut release = installs[at.install].chart_release()?.clone();
        let mut values = Value::Null;
        for setting in settings {
            setting.apply_to(&mut values);
            // Helm's `--set` beats every file.
            let name = in_words(&setting.path);
            release.settings.retain(|flag| name_and_value(flag).is_none_or(|(set, _)| set != name));
        }
        release.values.push(ValuesSource::Text(values.to_string()));

        let rendered = installs[at.install].with_release(release, options)?;
        let identity = self.catalog.kept(at).identity();
        rendered.manifests.objects().iter().rfind(|kept| kept.identity() == identity)?.json(files)
    }

    fn mentions(&self, at: ObjectAt, layers: &ValueLayers, field: &[PathStep]) -> Mentions {
        let kept = self.catalog.kept(at);
        // A subchart's values are below its name: `shop/charts/db/templates/pdb.yaml`.
        let template_name = kept.origin.template.as_ref().map_or("", |template| &template.name);
        let parts = Vec::from_iter(template_name.split('/').skip(1));
        let subcharts = parts.chunks_exact(2).take_while(|pair| pair[0] == "charts");
        let prefix = keys(subcharts.map(|pair| pair[1]));

        let template = kept.document(&self.catalog.files);
        let in_template = template.as_ref().map_or("", |template| &template.file.tree.text.text);
        let field = template.as_ref().map(|template| template.field(field));
        let in_field = field.as_ref().and_then(|field| field.written()).unwrap_or_default();
        Mentions {
            in_chart: mentioned_in_folder(&layers.folder.join("templates")),
            in_template: mentioned_in(in_template, &prefix),
            in_field: mentioned_in(in_field, &prefix),
        }
    }
}

/// The same change for a later layer of values. Helm merges no lists, so it has the whole list.
pub fn as_override(change: &FieldChange, values: &Value) -> FieldChange {
    let mut changed = values.clone();
    change.apply_to(&mut changed);
    let path = Vec::from_iter(change.path.iter().map_while(PathStep::as_key).map(PathStep::key));
    let value = value_at(&changed, &path).clone();
    FieldChange::set(path, value)
}

fn mentioned_in_folder(templates: &Path) -> Vec<Vec<PathStep>> {
    let entries = WalkDir::new(templates).sort_by_file_name().into_iter().flatten();
    let files = entries.filter(|entry| entry.file_type().is_file());
    let texts = files.filter_map(|entry| file::text(entry.path()).ok());
    texts.flat_map(|template| mentioned_in(&template.text, &[])).collect()
}

fn mentioned_in(template: &str, prefix: &[PathStep]) -> Vec<Vec<PathStep>> {
    let path_at = |text: &str| {
        let end = text.find(|c: char| !c.is_alphanumeric() && !"._".contains(c));
        [prefix, &keys(text[..end.unwrap_or(text.len())].split('.'))].concat()
    };
    template.split(".Values.").skip(1).map(path_at).collect()
}

impl Mentions {
    /// The values that are set, and those that are only mentioned.
    fn and_those_in(&self, values: &Value) -> Vec<Vec<PathStep>> {
        let mut paths = Vec::new();
        each_field(values, &mut |path, _| {
            if path.iter().all(|step| step.as_key().is_some()) {
                paths.push(path.to_vec());
            }
        });
        paths.extend(self.in_template.iter().chain(&self.in_chart).cloned());
        let mut seen = HashSet::new();
        paths.retain(|path| seen.insert(path.clone()));
        paths
    }

    fn likelihood_of(&self, value: &[PathStep]) -> usize {
        let is_in_field = self.in_field.iter().any(|mention| value.starts_with(mention));
        let is_in_template = self.in_template.iter().any(|mention| value.starts_with(mention));
        4 * usize::from(is_in_field) + 2 * usize::from(is_in_template)
    }
}

/// The likeliest first.
fn candidates(
    values: &Value,
    mentions: &Mentions,
    object: &Value,
    field: &[PathStep],
) -> Vec<Candidate> {
    let mut candidates = Vec::new();
    for value in mentions.and_those_in(values) {
        let present = value_at(values, &value);
        for depth in 1..=field.len() {
            let is_field_itself = depth == field.len();
            let is_namesake = is_named_after(&value, &field[..depth]);
            let has_same_content =
                !is_empty(present) && is_part_of(present, value_at(object, &field[..depth]));
            let may_be_unset = is_empty(present)
                && (is_namesake || (is_field_itself && mentions.in_field.contains(&value)));
            if has_same_content || may_be_unset {
                let likelihood = mentions.likelihood_of(&value)
                    + 3 * usize::from(is_namesake)
                    + usize::from(has_same_content);
                candidates.push(Candidate { value: value.clone(), depth, likelihood });
            }
        }
    }
    candidates.sort_by_key(|candidate| Reverse((candidate.likelihood, candidate.depth)));
    candidates
}

/// Charts join an image from up to four values. The version's ends it, and the name's begins it.
fn image_candidates(
    values: &Value,
    mentions: &Mentions,
    image: &str,
    part: FieldPart,
    depth: usize,
) -> Vec<Candidate> {
    let mut candidates = Vec::new();
    for value in mentions.and_those_in(values) {
        let text = scalar_text(value_at(values, &value)).unwrap_or_default();
        let is_tag = is_named_after(&value, &keys(["tag"]));
        let fits = match part {
            FieldPart::ImageName => !text.is_empty() && image.starts_with(&text),
            _ if text.is_empty() => is_tag,
            _ => {
                image.split('@').next().is_some_and(|tagged| tagged.ends_with(&text))
                    || image == text
            }
        };
        if fits {
            let likelihood = mentions.likelihood_of(&value)
                + 3 * usize::from(!text.is_empty())
                + usize::from(is_tag);
            candidates.push(Candidate { value, depth, likelihood });
        }
    }
    candidates.sort_by_key(|candidate| Reverse(candidate.likelihood));
    candidates
}

/// As `pdb.minAvailable` and `pdbMinAvailable` are after `spec.minAvailable`.
fn is_named_after(value: &[PathStep], field: &[PathStep]) -> bool {
    let last_key = |path: &[PathStep]| Some(path.last()?.as_key()?.to_lowercase());
    last_key(value).zip(last_key(field)).is_some_and(|(value, field)| value.ends_with(&field))
}

/// A template often adds entries of its own to those of a value.
fn is_part_of(part: &Value, whole: &Value) -> bool {
    match (part, whole) {
        (Value::Object(fields), Value::Object(_)) => {
            let mut written = fields.iter().filter(|(_, field)| !is_empty(field)).peekable();
            written.peek().is_some() && written.all(|(key, field)| is_part_of(field, &whole[key]))
        }
        (Value::Array(items), Value::Array(all)) => items.iter().all(|item| all.contains(item)),
        _ => is_alike(part, whole),
    }
}

/// A different value of the same sort, which the chart and the API would take too.
fn another(value: &Value) -> Option<Value> {
    Some(match value {
        Value::Bool(truth) => Value::Bool(!truth),
        Value::Number(number) => number.as_u64()?.checked_add(7)?.into(),
        Value::String(text) if text == "37%" => "38%".into(),
        Value::String(text) if text.ends_with('%') => "37%".into(),
        Value::String(text) => format!("{text}7").into(),
        _ => return None,
    })
}
