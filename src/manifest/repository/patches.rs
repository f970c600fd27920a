//! Which file wrote, and which patches changed, each object that kustomize builds.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    path::{Path, PathBuf},
};

use serde::Deserialize;
use serde_json::{Value, value::RawValue};
use serde_saphyr::Spanned;
use wildmatch::WildMatch;

use super::kustomization::Kustomization;
use crate::manifest::{
    error::ManifestError,
    file,
    place::{Origin, Patched, Place, shown},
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

struct Patch {
    /// `None` matches any.
    kind: Option<String>,
    name: Option<WildMatch>,
    place: Place,
}

pub struct Tracer {
    /// In the order that they apply.
    patches: Vec<Patch>,
    /// Each layer's `namePrefix` and `nameSuffix`, in that order too.
    affixes: Vec<(String, String)>,
    files: HashMap<PathBuf, Vec<Written>>,
}

impl Tracer {
    pub fn new(layers: &[&Kustomization]) -> Result<Self, ManifestError> {
        let (mut patches, mut affixes) = (Vec::new(), Vec::new());
        for layer in layers {
            let changes: Changes = file::parse(&layer.file, &layer.text)?;
            affixes.push((
                changes.name_prefix.unwrap_or_default(),
                changes.name_suffix.unwrap_or_default(),
            ));
            let lists = [
                changes.patches_strategic_merge,
                changes.patches,
                changes.patches_json6902,
                changes.replicas,
            ];
            for entry in lists.into_iter().flatten().flatten() {
                patches.extend(patches_of(layer, &entry));
            }
        }
        Ok(Self { patches, affixes, files: HashMap::new() })
    }

    /// A patch of Flux's or Argo CD's, which applies after all others.
    pub fn add_inline(&mut self, patch: &Value, place: &Place) {
        let shaped = written_as("", patch["patch"].as_str().unwrap_or_default()).pop();
        let (kind, name) = match (&patch["target"], shaped) {
            (Value::Null, Some(shaped)) => (Some(shaped.kind), Some(shaped.name)),
            (target, _) => {
                (target["kind"].as_str().map(Into::into), target["name"].as_str().map(Into::into))
            }
        };
        let name = name.map(|name: String| WildMatch::new(&name.replace(".*", "*")));
        self.patches.push(Patch { kind, name, place: place.clone() });
    }

    /// The names that an object may have had on its way through the layers.
    fn earlier_names(&self, built: String) -> BTreeSet<String> {
        let mut names = BTreeSet::from([built]);
        for (prefix, suffix) in self.affixes.iter().rev() {
            let before =
                |name: &String| Some(name.strip_prefix(prefix)?.strip_suffix(suffix)?.into());
            names.extend(Vec::from_iter(names.iter().filter_map(before)));
        }
        names
    }

    /// `file` is where kustomize says that it read `built`.
    pub fn origin(&mut self, file: &Path, built: &Manifest<'_>) -> Option<Origin> {
        let (names, namespace) = (self.earlier_names(built.name()?), built.namespace());
        let in_file = self.files.entry(file.into()).or_insert_with(|| written_in(file));
        let written =
            (in_file.iter().filter(|written| written.kind == built.kind)).max_by_key(|it| {
                (names.contains(&it.name).then_some(it.name.len()), it.namespace == namespace)
            })?;
        let is_for_it = |patch: &&Patch| {
            let own = || {
                names.iter().filter(|name| name.len() >= written.name.len()).chain([&written.name])
            };
            let matches = |pattern: &WildMatch| own().any(|name| pattern.matches(name));
            patch.kind.as_ref().is_none_or(|kind| kind == built.kind)
                && patch.name.as_ref().is_none_or(matches)
        };
        let by: Vec<Place> =
            self.patches.iter().rev().filter(is_for_it).map(|it| it.place.clone()).collect();
        let before = if by.is_empty() { None } else { renamed_as(&written.json, built.json) };
        let patched = before.map(|before| Box::new(Patched { by, before }));
        Some(Origin { patched, ..written.place.clone().into() })
    }
}

/// `written` with the `metadata` of `built`.
fn renamed_as(written: &str, built: &str) -> Option<String> {
    let fields = |json| serde_json::from_str::<BTreeMap<String, &RawValue>>(json).ok();
    let mut renamed = fields(written)?;
    renamed.insert("metadata".into(), fields(built)?.remove("metadata")?);
    serde_json::to_string(&renamed).ok()
}

fn patches_of(layer: &Kustomization, entry: &Spanned<Value>) -> Vec<Patch> {
    let (value, line) = (&entry.value, usize::try_from(entry.referenced.line()).unwrap_or(1));
    let listed = Place::at(&shown(&layer.file), &layer.text, line);
    let path = value["path"].as_str().or(value.as_str()).and_then(|path| layer.resolve(path));
    let inline = value["patch"].as_str().or(value.as_str()).unwrap_or_default();
    let mut shaped = path.as_deref().map_or_else(|| written_as("", inline), written_in);
    if path.is_none() {
        shaped.iter_mut().for_each(|written| written.place = listed.clone());
    }
    let target = if value["count"].is_null() { &value["target"] } else { value };
    if target.is_null() {
        let patch = |written: Written| Patch {
            kind: Some(written.kind),
            name: Some(WildMatch::new(&written.name)),
            place: written.place,
        };
        return shaped.into_iter().filter(changes_spec).map(patch).collect();
    }
    if !shaped.is_empty() && !shaped.iter().any(changes_spec) {
        return Vec::new();
    }
    let operations = || {
        let (path, text) = (path.as_deref()?, file::text(path.as_deref()?).ok()?);
        let is_operation = |line: &str| line.contains("op:") || line.contains("\"op\"");
        let first = text.text.lines().position(is_operation).unwrap_or(0);
        Some(Place::at(&shown(path), &text, first + 1))
    };
    let place = shaped.into_iter().next().map(|it| it.place).or_else(operations).unwrap_or(listed);
    // Targets are regular expressions, nearly always literal or with `.*`.
    let name = target["name"].as_str().map(|name| WildMatch::new(&name.replace(".*", "*")));
    vec![Patch { kind: target["kind"].as_str().map(String::from), name, place }]
}

fn changes_spec(patch: &Written) -> bool {
    let fields: BTreeMap<String, &RawValue> = serde_json::from_str(&patch.json).unwrap_or_default();
    fields.keys().any(|key| !["apiVersion", "kind", "metadata"].contains(&key.as_str()))
}

fn written_in(path: &Path) -> Vec<Written> {
    file::text(path).map(|text| written_as(&shown(path), &text.text)).unwrap_or_default()
}

fn written_as(file: &str, text: &str) -> Vec<Written> {
    let (file, mut all) = (file.into(), Vec::new());
    let keep = |manifest: Manifest<'_>| {
        all.push(Written {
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
    all
}
