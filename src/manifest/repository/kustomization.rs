//! What a kustomization file includes, and would fetch. Building it is left to kustomize.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use serde_json::Value;

use super::boundary::{Boundary, cleaned};
use crate::manifest::{
    error::{ManifestError, Problem},
    file,
    place::shown,
    section::Section,
};

const FILE_NAMES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];
const MAX_NESTING: usize = 100;
/// The fields whose entries are files, or the folders of other kustomizations.
const RESOURCES: [&str; 3] = ["resources", "bases", "components"];
/// The same, for entries that configure kustomize's plugins. These may also be inline.
const PLUGINS: [&str; 3] = ["generators", "transformers", "validators"];
/// The fields that change no object.
const INERT: [&str; 7] =
    ["apiVersion", "kind", "metadata", "resources", "bases", "buildMetadata", "sortOptions"];
/// The keys, at any depth, under which kustomize takes a path or a URL.
const PATH_KEYS: [&str; 11] = [
    "path",
    "paths",
    "files",
    "env",
    "envs",
    "crds",
    "configurations",
    "patchesStrategicMerge",
    "targetFilePath",
    "valuesFile",
    "additionalValuesFiles",
];

pub struct Kustomization {
    /// Canonical, as is every path that it gives.
    pub folder: PathBuf,
    pub file: PathBuf,
    pub text: Section,
    /// Always an object.
    pub fields: Value,
}

/// An entry of `helmCharts`.
pub struct InflatedChart<'a> {
    /// Where kustomize looks for it, and pulls it to.
    pub folder: PathBuf,
    pub repository: Option<&'a str>,
}

/// Kustomizations by their folders, each read once.
#[derive(Default)]
pub struct Kustomizations(BTreeMap<PathBuf, Kustomization>);

pub fn file_in(folder: &Path) -> Option<PathBuf> {
    FILE_NAMES.iter().map(|name| folder.join(name)).find(|file| file.is_file())
}

pub fn is_kustomization(path: &Path) -> bool {
    let file_name = path.file_name().unwrap_or_default();
    FILE_NAMES.iter().any(|known| file_name == *known)
}

/// Go matches a key to a field in any case, and by Unicode's rules, to which `ſ` is an `s`.
pub fn folded_key(key: &str) -> String {
    key.to_uppercase().to_lowercase()
}

impl Kustomizations {
    /// Reads the kustomization in `folder`, if there is one, and all that it includes.
    pub fn load(&mut self, folder: &Path, boundary: &Boundary) -> Result<(), ManifestError> {
        let mut waiting = vec![folder.to_owned()];
        while let Some(folder) = waiting.pop() {
            let Some(file) = file_in(&folder) else { continue };
            if self.0.contains_key(&folder) {
                continue;
            }
            if boundary.is_left_by(&file) {
                return Err(ManifestError::LinkOutside(shown(&file).to_string()));
            }
            let kustomization =
                self.0.entry(folder.clone()).or_insert(Kustomization::read(&folder, file)?);
            kustomization.refuse_bases_outside(boundary)?;
            waiting.extend(kustomization.includes());
        }
        Ok(())
    }

    pub fn get(&self, folder: &Path) -> Option<&Kustomization> {
        self.0.get(folder)
    }

    pub fn all(&self) -> impl Iterator<Item = &Kustomization> {
        self.0.values()
    }

    /// The kustomization in `folder` and all that it includes, in the order that they apply.
    pub fn layers(&self, folder: &Path) -> Result<Vec<&Kustomization>, ManifestError> {
        let mut layers = Vec::new();
        self.add_layers(folder, &mut Vec::new(), &mut layers)?;
        Ok(layers)
    }

    /// The text of each plugin's configuration, which is inline, in a file, or among the files of
    /// another kustomization.
    pub fn plugin_texts(&self, layer: &Kustomization) -> Result<Vec<String>, ManifestError> {
        let mut texts = Vec::new();
        for entry in layer.plugins() {
            let files = match layer.resolve(entry) {
                Some(folder) if folder.is_dir() => {
                    self.layers(&folder)?.into_iter().flat_map(Kustomization::named_files).collect()
                }
                Some(file) => vec![file],
                None => {
                    texts.push(entry.to_owned());
                    continue;
                }
            };
            for path in files {
                texts.push(file::text(&path)?.text);
            }
        }
        Ok(texts)
    }

    /// `outer` has the kustomizations that include this one, to find a circle.
    fn add_layers<'a>(
        &'a self,
        folder: &Path,
        outer: &mut Vec<&'a Path>,
        layers: &mut Vec<&'a Kustomization>,
    ) -> Result<(), ManifestError> {
        let Some(layer) = self.get(folder) else { return Ok(()) };
        if layers.iter().any(|added| added.folder == layer.folder) {
            return Ok(());
        }
        if outer.contains(&folder) {
            return Err(layer.invalid("this kustomization includes itself"));
        }
        if outer.len() >= MAX_NESTING {
            let cause = format!("kustomizations nest deeper than the limit of {MAX_NESTING}");
            return Err(layer.invalid(&cause));
        }
        outer.push(&layer.folder);
        layer.includes().try_for_each(|included| self.add_layers(&included, outer, layers))?;
        outer.pop();
        layers.push(layer);
        Ok(())
    }
}

impl Kustomization {
    fn read(folder: &Path, file: PathBuf) -> Result<Self, ManifestError> {
        let text = file::text(&file)?;
        let fields: serde_json::Map<String, Value> = file::parse(&file, &text)?;
        let kustomization = Self { folder: folder.into(), fields: fields.into(), file, text };

        // Kustomize would use one of the two, and upgate might have looked at the other.
        let mut seen = BTreeSet::new();
        if let Some((key, _)) =
            kustomization.each_field().find(|(key, _)| !seen.insert(folded_key(key)))
        {
            return Err(kustomization.invalid(&format!("it has {key} twice, in different cases")));
        }
        Ok(kustomization)
    }

    fn refuse_bases_outside(&self, boundary: &Boundary) -> Result<(), ManifestError> {
        let is_outside =
            |entry: &&str| self.resolve(entry).is_some_and(|path| !boundary.contains(&path));
        match self.resources().chain(self.plugins()).find(is_outside) {
            Some(entry) => Err(ManifestError::Outside {
                file: shown(&self.file).to_string(),
                entry: entry.into(),
            }),
            None => Ok(()),
        }
    }

    fn each_field(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.fields.as_object().into_iter().flatten()
    }

    pub fn invalid(&self, cause: &str) -> ManifestError {
        ManifestError::Invalid(shown(&self.file).to_string(), Problem::new(1, cause))
    }

    /// Kustomize reads its keys in any case.
    pub fn field(&self, name: &str) -> &Value {
        let found = self.each_field().find(|(key, _)| folded_key(key) == folded_key(name));
        found.map_or(&Value::Null, |(_, value)| value)
    }

    fn entries(&self, fields: [&'static str; 3]) -> impl Iterator<Item = &str> {
        let lists = fields.into_iter().filter_map(|name| self.field(name).as_array());
        lists.flatten().filter_map(Value::as_str)
    }

    pub fn resources(&self) -> impl Iterator<Item = &str> {
        self.entries(RESOURCES)
    }

    pub fn plugins(&self) -> impl Iterator<Item = &str> {
        self.entries(PLUGINS)
    }

    pub fn resolve(&self, entry: &str) -> Option<PathBuf> {
        cleaned(&self.folder.join(entry))?.canonicalize().ok()
    }

    /// The folders of other kustomizations.
    pub fn includes(&self) -> impl Iterator<Item = PathBuf> {
        let entries = self.resources().chain(self.plugins());
        entries.filter_map(|entry| self.resolve(entry)).filter(|path| path.is_dir())
    }

    /// Every file that it names, for whatever purpose.
    fn named_files(&self) -> Vec<PathBuf> {
        let mut entries: Vec<&str> = self.resources().chain(self.plugins()).collect();
        add_paths("", &self.fields, &mut entries);
        let paths = entries.into_iter().filter_map(|entry| self.resolve(entry));
        paths.filter(|path| path.is_file()).collect()
    }

    /// Those, and its own file.
    pub fn pieces(&self) -> Vec<PathBuf> {
        let mut files = self.named_files();
        files.push(self.file.clone());
        files
    }

    pub fn is_component(&self) -> bool {
        self.field("kind") == "Component"
    }

    pub fn only_lists_resources(&self) -> bool {
        self.each_field().all(|(key, value)| {
            INERT.contains(&key.as_str())
                || value.is_null()
                || value.as_array().is_some_and(Vec::is_empty)
        })
    }

    pub fn inflates_charts(&self) -> bool {
        self.charts().next().is_some()
    }

    pub fn charts(&self) -> impl Iterator<Item = InflatedChart<'_>> {
        let home = self.field("helmGlobals")["chartHome"].as_str().unwrap_or("charts");
        let entries = self.field("helmCharts").as_array().into_iter().flatten();
        entries.map(move |entry| {
            let name = entry["name"].as_str().unwrap_or_default();
            let repository = entry["repo"].as_str();
            let mut folder = self.folder.join(home);
            // Each version that is pulled has a folder of its own.
            if let (Some(version), Some(_)) = (entry["version"].as_str(), repository) {
                folder.push(format!("{name}-{version}"));
            }
            folder.push(name);
            InflatedChart { folder: folder.canonicalize().unwrap_or(folder), repository }
        })
    }

    /// Whether `path` is one of its patches, or a folder below its own that holds one.
    fn has_patch_at(&self, path: &Path) -> bool {
        let mut entries = Vec::new();
        for key in ["patches", "patchesStrategicMerge", "patchesJson6902"] {
            add_paths(key, self.field(key), &mut entries);
        }
        let mut patches = entries.into_iter().filter_map(|entry| self.resolve(entry));
        patches.any(|patch| patch.starts_with(path))
    }

    /// The first thing that building it would fetch, leaving aside its plugins' configurations.
    pub fn remote(&self) -> Option<&str> {
        let is_inline = |entry: &str| entry.contains(['\n', '{']);
        let is_file = |entry: &str| !entry.contains("://") && self.folder.join(entry).is_file();
        let mut entries = self.resources().chain(self.plugins().filter(|entry| !is_inline(entry)));
        let mut missing_charts = self.charts().filter(|chart| !chart.folder.is_dir());

        let cloned = entries.find(|entry| is_repository(entry) && !is_file(entry));
        cloned
            .or_else(|| missing_charts.find_map(|chart| chart.repository))
            .or_else(|| url_in("", &self.fields))
    }
}

/// Kustomize clones what looks like a Git address, even if a folder has that name.
fn is_repository(entry: &str) -> bool {
    let entry = entry.to_ascii_lowercase();
    let host = entry.split('/').next().unwrap_or_default();
    host.contains([':', '@']) || host == "github.com"
}

/// The first URL given where kustomize takes a path, in the field `key`.
pub fn url_in<'a>(key: &str, value: &'a Value) -> Option<&'a str> {
    let mut paths = Vec::new();
    add_paths(key, value, &mut paths);
    paths.into_iter().find(|path| !path.contains('\n') && path.contains("://"))
}

fn add_paths<'a>(key: &str, value: &'a Value, paths: &mut Vec<&'a str>) {
    match value {
        Value::String(text) if PATH_KEYS.iter().any(|known| known.eq_ignore_ascii_case(key)) => {
            // A generator's file may be given as `KEY=PATH`. A URL has its `=` in the query.
            match text.split_once('=') {
                Some((_key, path)) if key == "files" && !text.starts_with("http") => {
                    paths.push(path)
                }
                _ => paths.push(text),
            }
        }
        Value::Array(items) => items.iter().for_each(|item| add_paths(key, item, paths)),
        Value::Object(fields) if key != "valuesInline" => {
            fields.iter().for_each(|(key, field)| add_paths(key, field, paths));
        }
        _ => {}
    }
}

/// The folder of the kustomization above `path` that has it as a patch.
pub fn patched_by(path: &Path) -> Option<PathBuf> {
    let path = path.canonicalize().ok()?;
    let has_patch = |folder: &&Path| {
        let read = file_in(folder).and_then(|file| Kustomization::read(folder, file).ok());
        read.is_some_and(|kustomization| kustomization.has_patch_at(&path))
    };
    path.ancestors().skip(1).find(has_patch).map(PathBuf::from)
}
