//! Which file wrote, and which patches changed, each object that kustomize builds.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    path::{Path, PathBuf},
    sync::Arc,
};

use serde::Deserialize;
use serde_json::{Value, value::RawValue};
use serde_saphyr::Spanned;
use wildmatch::WildMatch;

use super::kustomization::Kustomization;
use crate::manifest::{
    error::ManifestError,
    fields::path::scalar_text,
    file,
    place::{Alteration, AlterationForm, ImageEntry, Origin, Patched, Place, shown},
    reader::{self, Contents, Manifest},
};

/// The fields of a kustomization that change objects' specs, in the order that they apply.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Changes {
    patches_strategic_merge: Option<Vec<Spanned<Value>>>,
    patches: Option<Vec<Spanned<Value>>>,
    patches_json6902: Option<Vec<Spanned<Value>>>,
    replicas: Option<Vec<Spanned<Value>>>,
    images: Option<Vec<Spanned<Value>>>,
    name_prefix: Option<String>,
    name_suffix: Option<String>,
}

/// An object, or a patch shaped like one, as its file has it.
struct Written {
    kind: String,
    name: String,
    namespace: Option<String>,
    json: String,
    place: Place,
}

/// Where a patch is written, and which objects it is for. `None` matches any.
struct Patch {
    kind: Option<String>,
    name: Option<WildMatch>,
    alteration: Alteration,
}

/// What one layer adds to every name.
struct Renaming {
    prefix: String,
    suffix: String,
}

pub struct Tracer {
    /// In the order that they apply, as are `renamings`.
    patches: Vec<Patch>,
    renamings: Vec<Renaming>,
    files: HashMap<PathBuf, Vec<Written>>,
}

impl Tracer {
    pub fn new(layers: &[&Kustomization]) -> Result<Self, ManifestError> {
        let mut tracer = Self { patches: Vec::new(), renamings: Vec::new(), files: HashMap::new() };
        for layer in layers {
            let changes: Changes = file::parse(&layer.file, &layer.text)?;
            tracer.renamings.push(Renaming {
                prefix: changes.name_prefix.unwrap_or_default(),
                suffix: changes.name_suffix.unwrap_or_default(),
            });
            let lists = [
                changes.patches_strategic_merge,
                changes.patches,
                changes.patches_json6902,
                changes.replicas,
            ];
            for entry in lists.into_iter().flatten().flatten() {
                tracer.patches.extend(patches_of(layer, &entry));
            }
            for entry in changes.images.into_iter().flatten() {
                tracer.patches.extend(Patch::of_image(&entry.value, place_of(layer, &entry)));
            }
        }
        Ok(tracer)
    }

    /// A patch of Flux's or Argo CD's, which applies after all others.
    pub fn add_inline(&mut self, entry: &Value, place: &Place) {
        let text = entry["patch"].as_str().unwrap_or_default();
        let form = AlterationForm::InlinePatch(text.into());
        let place = place.clone();
        self.patches.push(match (&entry["target"], objects_in_text("", text).pop()) {
            (Value::Null, Some(shaped)) => Patch::shaped_like(Written { place, ..shaped }, form),
            (target, _) => Patch::with_target(target, Alteration { place, form }),
        });
    }

    /// The `images` of Flux or Argo CD.
    pub fn add_images(&mut self, entries: &Value, place: &Place) {
        for entry in entries.as_array().into_iter().flatten() {
            self.patches.extend(Patch::of_image(entry, place.clone()));
        }
    }

    /// The names that an object may have had on its way through the layers.
    fn earlier_names(&self, built: String) -> BTreeSet<String> {
        let mut names = BTreeSet::from([built]);
        for Renaming { prefix, suffix } in self.renamings.iter().rev() {
            let before: Vec<String> = (names.iter())
                .filter_map(|name| Some(name.strip_prefix(prefix)?.strip_suffix(suffix)?.into()))
                .collect();
            names.extend(before);
        }
        names
    }

    /// `file` is where kustomize says that it read `built`.
    pub fn origin(&mut self, file: &Path, built: &Manifest<'_>) -> Option<Origin> {
        let mut names = self.earlier_names(built.name()?);
        let namespace = built.namespace();

        // A file can have several objects of the kind. The longest name that fits is the likeliest.
        let in_file = self.files.entry(file.into()).or_insert_with(|| objects_in_file(file));
        let of_kind = in_file.iter().filter(|written| written.kind == built.kind);
        let written = of_kind.max_by_key(|written| {
            let fitting_length = names.contains(&written.name).then_some(written.name.len());
            (fitting_length, written.namespace == namespace)
        })?;
        // Layers only lengthen a name, so it never had a shorter one.
        names.retain(|name| name.len() >= written.name.len());
        names.insert(written.name.clone());

        let mut origin = Origin::from(written.place.clone());
        let applied = self.patches.iter().rev().filter(|patch| {
            patch.is_for(built.kind, &names) && patch.may_change([built.json, &written.json])
        });
        let by: Vec<Alteration> = applied.map(|patch| patch.alteration.clone()).collect();
        if !by.is_empty()
            && let Some(before) = with_metadata_of(built.json, &written.json)
        {
            origin.patched = Some(Box::new(Patched { by, before }));
        }
        Some(origin)
    }
}

impl Patch {
    /// A strategic merge patch without a target is for the object of its own kind and name.
    fn shaped_like(Written { kind, name, place, .. }: Written, form: AlterationForm) -> Self {
        let alteration = Alteration { place, form };
        Self { kind: Some(kind), name: Some(WildMatch::new(&name)), alteration }
    }

    fn with_target(target: &Value, alteration: Alteration) -> Self {
        // A target's name is a regular expression, nearly always literal or with `.*`.
        let name = target["name"].as_str().map(|name| WildMatch::new(&name.replace(".*", "*")));
        Self { kind: target["kind"].as_str().map(String::from), name, alteration }
    }

    fn of_image(entry: &Value, place: Place) -> Option<Self> {
        let text = |key: &str| scalar_text(&entry[key]).filter(|text| !text.is_empty());
        let form = AlterationForm::Image(Arc::new(ImageEntry {
            name: text("name")?,
            new_name: text("newName"),
            new_version: text("newTag").or_else(|| text("digest")),
        }));
        Some(Self { kind: None, name: None, alteration: Alteration { place, form } })
    }

    /// An entry of `images` has no target. It is for the objects that mention its image.
    fn may_change(&self, texts: [&str; 2]) -> bool {
        let AlterationForm::Image(entry) = &self.alteration.form else { return true };
        texts.iter().any(|json| json.contains(&entry.name) || json.contains(entry.resulting_name()))
    }

    fn is_for(&self, kind: &str, names: &BTreeSet<String>) -> bool {
        self.kind.as_ref().is_none_or(|wanted| wanted == kind)
            && self
                .name
                .as_ref()
                .is_none_or(|pattern| names.iter().any(|name| pattern.matches(name)))
    }
}

/// The object as it was `written`, under the name and namespace that it was `built` with.
fn with_metadata_of(built: &str, written: &str) -> Option<String> {
    let fields = |json| serde_json::from_str::<BTreeMap<String, &RawValue>>(json).ok();
    let mut renamed = fields(written)?;
    renamed.insert("metadata".into(), fields(built)?.remove("metadata")?);
    serde_json::to_string(&renamed).ok()
}

fn place_of(layer: &Kustomization, entry: &Spanned<Value>) -> Place {
    let line = usize::try_from(entry.referenced.line()).unwrap_or(1);
    Place::at(&shown(&layer.file), &layer.text, line)
}

/// An entry is a path, a patch as text, or an object with either of those and perhaps a target.
fn patches_of(layer: &Kustomization, entry: &Spanned<Value>) -> Vec<Patch> {
    let value = &entry.value;
    let listed_at = place_of(layer, entry);
    // An entry of `replicas` is its own target.
    if !value["count"].is_null() {
        let alteration = Alteration { place: listed_at, form: AlterationForm::Replicas };
        return vec![Patch::with_target(value, alteration)];
    }
    let path = value["path"].as_str().or(value.as_str()).and_then(|path| layer.resolve(path));

    // A strategic merge patch looks like an object. A JSON patch yields none.
    let (shaped, form) = match &path {
        Some(path) => (objects_in_file(path), AlterationForm::PatchFile),
        None => {
            let text = value["patch"].as_str().or(value.as_str()).unwrap_or_default();
            let inline = objects_in_text("", text).into_iter();
            let listed = inline.map(|written| Written { place: listed_at.clone(), ..written });
            (listed.collect(), AlterationForm::InlinePatch(text.into()))
        }
    };
    let target = &value["target"];
    if target.is_null() {
        let of_specs = shaped.into_iter().filter(changes_spec);
        return of_specs.map(|written| Patch::shaped_like(written, form.clone())).collect();
    }
    if !shaped.is_empty() && !shaped.iter().any(changes_spec) {
        return Vec::new();
    }
    let place = match shaped.into_iter().next() {
        Some(first) => first.place,
        None => path.and_then(|path| first_operation_in(&path)).unwrap_or(listed_at),
    };
    vec![Patch::with_target(target, Alteration { place, form })]
}

fn first_operation_in(json_patch: &Path) -> Option<Place> {
    let text = file::text(json_patch).ok()?;
    let is_operation = |line: &str| line.contains("op:") || line.contains("\"op\"");
    let index = text.text.lines().position(is_operation).unwrap_or(0);
    Some(Place::at(&shown(json_patch), &text, index + 1))
}

fn changes_spec(patch: &Written) -> bool {
    let fields: BTreeMap<String, &RawValue> = serde_json::from_str(&patch.json).unwrap_or_default();
    fields.keys().any(|key| !["apiVersion", "kind", "metadata"].contains(&key.as_str()))
}

fn objects_in_file(path: &Path) -> Vec<Written> {
    file::text(path).map(|text| objects_in_text(&shown(path), &text.text)).unwrap_or_default()
}

fn objects_in_text(file: &str, text: &str) -> Vec<Written> {
    let file = file.into();
    let mut objects = Vec::new();
    let keep = |manifest: Manifest<'_>| {
        objects.push(Written {
            kind: manifest.kind.into(),
            name: manifest.name().unwrap_or_default(),
            namespace: manifest.namespace(),
            json: manifest.json.into(),
            place: Place::of(&file, &manifest),
        });
        Ok(())
    };
    // Kustomize has built it, so a failure here costs only the place.
    reader::read(text.as_bytes(), Contents::Anything, keep).ok();
    objects
}
