//! The values of a chart's release, and where each of them is written.
//!
//! <https://helm.sh/docs/chart_template_guide/values_files/>

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use serde_json::Value;

use super::catalog::{Catalog, ObjectAt};
use crate::{
    finding::Source,
    manifest::{
        fields::{
            path::{FieldChange, PathStep, first_field, keys, value_at},
            setter::WrittenDocument,
        },
        file,
        place::shown,
        repository::{
            recipe::{ChartRelease, ValuesSource},
            spec,
        },
    },
};

const DEFAULTS_FILE: &str = "values.yaml";

pub struct ValueLayers {
    /// The chart, which may have been downloaded.
    pub folder: PathBuf,
    /// In the order in which they apply.
    layers: Vec<ValueLayer>,
    /// Where the deployer has values of its own, or could have.
    inline: Option<ValuePlace>,
}

struct ValueLayer {
    values: Value,
    /// `None` if they are not written in the repository, as a remote chart's defaults are not.
    place: Option<ValuePlace>,
}

#[derive(Clone, PartialEq)]
pub enum ValuePlace {
    File(Arc<str>),
    /// A field of a deployer, or of a ConfigMap that it takes values from.
    Object {
        at: ObjectAt,
        path: Vec<PathStep>,
    },
    /// The `value` of one of an Application's `parameters`. It is always text.
    Parameter {
        at: ObjectAt,
        path: Vec<PathStep>,
    },
}

impl ValuePlace {
    fn of_file(path: &Path) -> Self {
        Self::File(shown(path))
    }

    /// The line of one of the values that are written here.
    pub fn source(&self, catalog: &Catalog<'_>, value: &[PathStep]) -> Option<Source> {
        let files = &catalog.files;
        let (at, path) = match self {
            Self::File(name) => {
                return WrittenDocument::first_in(&files.parsed.get(name)?)?
                    .setting(value)?
                    .source();
            }
            Self::Object { at, path } => (at, [path, value].concat()),
            Self::Parameter { at, path } => (at, path.clone()),
        };
        let kept = catalog.kept(*at);
        let mut documents = kept.patches(files).into_iter().chain(kept.document(files));
        documents.find_map(|document| document.setting(&path))?.source()
    }
}

impl ValueLayers {
    /// `None` unless the install is a chart.
    pub fn of(catalog: &Catalog<'_>, install: usize) -> Option<Self> {
        let release = catalog.installs[install].chart_release()?;
        let folder = release.chart.on_disk(catalog.options).ok()?;
        let deployer = WrittenDeployer::of(catalog, install);
        let mut layers = defaults(release, &folder);
        for source in &release.values {
            let text = release.text_of(source, catalog.options).ok()?;
            let place = match source {
                ValuesSource::File(path) => Some(ValuePlace::of_file(path)),
                ValuesSource::Text(_) => {
                    deployer.as_ref().and_then(|deployer| deployer.place_of_text(catalog, &text))
                }
                ValuesSource::InChart { .. } => None,
            };
            layers.push(ValueLayer { values: parsed(&text), place });
        }
        for (name, text) in release.settings.iter().filter_map(|flag| name_and_value(flag)) {
            let mut values = Value::Null;
            FieldChange::set(keys(name.split('.')), parsed(text)).apply_to(&mut values);
            let place = deployer.as_ref().and_then(|deployer| deployer.place_of_parameter(name));
            layers.push(ValueLayer { values, place });
        }
        let inline = deployer.and_then(|deployer| deployer.place_for_values());
        Some(Self { folder, layers, inline })
    }

    pub fn merged(&self) -> Value {
        let mut merged = Value::Null;
        for layer in self.layers.iter().filter(|layer| layer.values.is_object()) {
            spec::merge(&mut merged, layer.values.clone());
        }
        merged
    }

    /// Where the last layer that has this value is written.
    pub fn place_of(&self, value: &[PathStep]) -> Option<ValuePlace> {
        let has_value = |layer: &&ValueLayer| !value_at(&layer.values, value).is_null();
        self.layers.iter().rfind(has_value)?.place.clone()
    }

    pub fn is_set(&self, value: &[PathStep]) -> bool {
        self.layers.iter().any(|layer| !value_at(&layer.values, value).is_null())
    }

    /// Where values could go that override all the others, the release's own places first.
    pub fn places_for_overrides(&self) -> Vec<ValuePlace> {
        let mut written = self.layers.iter().filter_map(|layer| layer.place.clone());
        let last = written.rfind(|place| !matches!(place, ValuePlace::Parameter { .. }));
        let is_chart_default = last == Some(ValuePlace::of_file(&self.folder.join(DEFAULTS_FILE)));
        let mut places = Vec::from_iter(last.into_iter().chain(self.inline.clone()));
        if is_chart_default {
            places.reverse();
        }
        places.dedup();
        places
    }

    /// The files of the repository that hold a layer.
    pub fn files(&self) -> impl Iterator<Item = &Arc<str>> {
        self.layers.iter().filter_map(|layer| match &layer.place {
            Some(ValuePlace::File(name)) => Some(name),
            _ => None,
        })
    }
}

/// Those of the unpacked subcharts, and then the chart's own.
fn defaults(release: &ChartRelease, folder: &Path) -> Vec<ValueLayer> {
    let read = |chart: &Path| {
        file::text(&chart.join(DEFAULTS_FILE)).map_or(Value::Null, |file| parsed(&file.text))
    };
    let mut layers = Vec::new();
    for subchart in file::entries(&folder.join("charts")) {
        let name = subchart.file_name().unwrap_or_default().to_string_lossy();
        // A subchart is someone else's work, which is overridden and not edited.
        let values = serde_json::json!({name: read(&subchart)});
        layers.push(ValueLayer { values, place: None });
    }
    if !release.drops_default_values {
        let place =
            release.chart.folder().map(|_| ValuePlace::of_file(&folder.join(DEFAULTS_FILE)));
        layers.push(ValueLayer { values: read(folder), place });
    }
    layers
}

fn parsed(yaml: &str) -> Value {
    spec::parse_yaml(yaml, "values").unwrap_or_default()
}

/// Of `--set=NAME=VALUE`, or a flag like it.
pub fn name_and_value(flag: &str) -> Option<(&str, &str)> {
    flag.split_once('=')?.1.split_once('=')
}

/// A release's deployer, and the object of the repository that it is or comes from.
struct WrittenDeployer {
    json: Value,
    at: ObjectAt,
    /// The way from that object to the deployer: an ApplicationSet has it as its template.
    prefix: Vec<PathStep>,
}

impl WrittenDeployer {
    fn of(catalog: &Catalog<'_>, install: usize) -> Option<Self> {
        let json = catalog.installs[install].deployer.as_ref()?.object.json();
        let at = catalog.deployer_of(install)?;
        let is_generated = catalog.kind_of(at) == "ApplicationSet";
        let prefix = if is_generated { keys(["spec", "template"]) } else { Vec::new() };
        Some(Self { json, at, prefix })
    }

    fn field(&self, path: &[PathStep]) -> ValuePlace {
        ValuePlace::Object { at: self.at, path: [&self.prefix, path].concat() }
    }

    /// A recipe has only the text of these values, so they are found by that.
    fn place_of_text(&self, catalog: &Catalog<'_>, text: &str) -> Option<ValuePlace> {
        let as_json: Option<Value> = serde_json::from_str(text).ok();
        let inline = first_field(&self.json, |path, field| {
            matches!(path.last().and_then(PathStep::as_key), Some("values" | "valuesObject"))
                && (field == text || Some(field) == as_json.as_ref())
        });
        if let Some(path) = inline {
            return Some(self.field(&path));
        }
        let in_config_map = |at: ObjectAt| {
            let path = first_field(&catalog.json(at)?, |_, field| field == text)?;
            // One that kustomize generates is in no file.
            catalog.kept(at).document(&catalog.files)?;
            Some(ValuePlace::Object { at, path })
        };
        let beside = catalog.objects_of(self.at.install);
        let mut config_maps = beside.filter(|at| catalog.kind_of(*at) == "ConfigMap");
        config_maps.find_map(in_config_map).or_else(|| {
            let has_text = |path: &&PathBuf| {
                path.metadata().is_ok_and(|file| file.is_file() && file.len() == text.len() as u64)
                    && file::text(path).is_ok_and(|file| file.text == text)
            };
            let generated_from =
                catalog.installs[self.at.install].ingredients.iter().find(has_text);
            Some(ValuePlace::of_file(generated_from?))
        })
    }

    fn place_of_parameter(&self, name: &str) -> Option<ValuePlace> {
        let parameter = first_field(&self.json, |path, field| {
            path.contains(&PathStep::key("parameters")) && field["name"] == name
        })?;
        let path = [&self.prefix[..], &parameter, &keys(["value"])].concat();
        Some(ValuePlace::Parameter { at: self.at, path })
    }

    fn place_for_values(&self) -> Option<ValuePlace> {
        if self.json["kind"] == "HelmRelease" {
            return Some(self.field(&keys(["spec", "values"])));
        }
        let spec = &self.json["spec"];
        let source = match spec["sources"].as_array() {
            Some(sources) => {
                // The others only lend their files of values.
                let mut charts =
                    (0..sources.len()).filter(|&index| sources[index]["ref"].is_null());
                let only = charts.next().filter(|_| charts.next().is_none())?;
                vec![PathStep::key("spec"), PathStep::key("sources"), PathStep::at(only)]
            }
            None => keys(["spec", "source"]),
        };
        let helm = &value_at(&self.json, &source)["helm"];
        // Argo CD passes over `values` once there is a `valuesObject`.
        let uses_text = helm["values"].is_string() && helm["valuesObject"].is_null();
        let key = if uses_text { "values" } else { "valuesObject" };
        Some(self.field(&[source, keys(["helm", key])].concat()))
    }
}
