//! An Application's `source.helm`.

use std::{collections::HashMap, path::PathBuf};

use serde::Deserialize;
use serde_json::Value;

use super::environment::BuildEnvironment;
use crate::manifest::repository::{
    checkout::{Checkout, Sameness},
    pattern::{Star, has_wildcard},
    recipe::{Capabilities, ChartRelease, ChartSource, PinnedCapabilities, ValuesSource},
    spec::{Reason, ScalarText, stated},
};

const NO_SUCH_FILE: &str = "a file of values is not in this repository";

#[derive(Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct HelmSettings {
    release_name: Option<ScalarText>,
    namespace: Option<ScalarText>,
    value_files: Vec<String>,
    ignore_missing_value_files: bool,
    /// YAML, as text.
    values: Option<Value>,
    values_object: Option<Value>,
    parameters: Vec<HelmParameter>,
    file_parameters: Vec<FileParameter>,
    skip_crds: bool,
    kube_version: Option<ScalarText>,
    api_versions: Vec<String>,
}

#[derive(Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct HelmParameter {
    name: String,
    value: ScalarText,
    force_string: bool,
}

#[derive(Default, PartialEq, Deserialize)]
#[serde(default)]
struct FileParameter {
    name: String,
    path: String,
}

/// Where the paths in the settings lead.
pub struct ValuesPlaces<'a> {
    pub checkout: &'a Checkout,
    pub environment: &'a BuildEnvironment<'a>,
    /// The address of each of the Application's sources, by its `ref`.
    pub lenders: HashMap<&'a str, &'a str>,
}

enum ValuesPath {
    /// No file, if it is missing. A pattern may have matched many.
    InRepository {
        files: Vec<PathBuf>,
        is_pattern: bool,
    },
    InRemoteChart(String),
}

impl HelmSettings {
    pub fn release(
        self,
        chart: ChartSource,
        places: &ValuesPlaces<'_>,
    ) -> Result<ChartRelease, Reason> {
        let mut release = ChartRelease::from(chart);
        release.values = self.files_of_values(&release.chart, places)?;
        match (self.values_object, self.values) {
            (Some(object), _) => release.values.push(ValuesSource::Text(object.to_string())),
            (None, Some(Value::String(yaml))) => release.values.push(ValuesSource::Text(yaml)),
            (None, _) => {}
        }
        for HelmParameter { name, value, force_string } in &self.parameters {
            let flag = if *force_string { "--set-string" } else { "--set" };
            let value = escaped(&places.environment.expand(value));
            release.settings.push(format!("{flag}={name}={value}"));
        }
        for FileParameter { name, path } in &self.file_parameters {
            let ValuesPath::InRepository { files, .. } = places.find(&release.chart, path)? else {
                return Err(NO_SUCH_FILE.into());
            };
            let file = escaped(&files.first().ok_or(NO_SUCH_FILE)?.to_string_lossy());
            // Helm would read another file for whatever follows a comma in the name.
            if name.contains([',', '=']) {
                return Err("the name of a file parameter is not a path of values".into());
            }
            release.settings.push(format!("--set-file={name}={file}"));
        }

        let name = stated(self.release_name).map(String::from);
        release.name = Some(name.unwrap_or(places.environment.name.into()));
        release.namespace = stated(self.namespace).map(String::from);
        release.skips_crds = self.skip_crds;
        release.capabilities = Capabilities::Told(PinnedCapabilities {
            release: stated(self.kube_version).map(String::from),
            apis: self.api_versions,
        });
        Ok(release)
    }

    /// A file counts once. A named one keeps its place, even if an earlier pattern matches it.
    fn files_of_values(
        &self,
        chart: &ChartSource,
        places: &ValuesPlaces<'_>,
    ) -> Result<Vec<ValuesSource>, Reason> {
        let paths = self.value_files.iter().map(|path| places.find(chart, path));
        let paths: Vec<ValuesPath> = paths.collect::<Result<_, _>>()?;
        let is_named = |file: &PathBuf| {
            paths.iter().any(|path| {
                matches!(path, ValuesPath::InRepository { files, is_pattern: false }
                    if files.contains(file))
            })
        };
        let is_optional = self.ignore_missing_value_files;
        let mut values = Vec::new();
        for path in &paths {
            match path {
                ValuesPath::InRemoteChart(path) => {
                    values.push(ValuesSource::InChart { path: path.clone(), is_optional });
                }
                ValuesPath::InRepository { files, .. } if files.is_empty() && !is_optional => {
                    return Err(NO_SUCH_FILE.into());
                }
                ValuesPath::InRepository { files, is_pattern } => {
                    for file in files.iter().filter(|file| !(*is_pattern && is_named(file))) {
                        let source = ValuesSource::File(file.clone());
                        if !values.contains(&source) {
                            values.push(source);
                        }
                    }
                }
            }
        }
        Ok(values)
    }
}

impl ValuesPlaces<'_> {
    fn find(&self, chart: &ChartSource, written: &str) -> Result<ValuesPath, Reason> {
        let reference = written.strip_prefix('$').and_then(|rest| rest.split_once('/'));
        let lent = reference.and_then(|(name, path)| Some((self.lenders.get(name)?, path)));
        let path = self.environment.expand(lent.map_or(written, |(_, path)| path));
        let repository = lent.map(|(address, _)| self.checkout.sameness(address));
        let folder = match (repository, chart.folder()) {
            _ if path.contains("://") => return Err("a file of values is at a URL".into()),
            (Some(Sameness::Other), _) => {
                return Err("a file of values is in another repository".into());
            }
            (Some(_), _) => self.checkout.root().ok_or(NO_SUCH_FILE)?,
            (None, Some(folder)) => folder,
            (None, None) if has_wildcard(&path) => {
                return Err("upgate does not expand a pattern inside a remote chart".into());
            }
            (None, None) => return Ok(ValuesPath::InRemoteChart(path)),
        };
        let is_pattern = has_wildcard(&path);
        let mut files = if is_pattern {
            self.checkout.matching(folder, &path, Star::PartOfName)
        } else {
            Vec::from_iter(self.checkout.resolve(folder, &path))
        };
        files.retain(|file| file.is_file());
        Ok(ValuesPath::InRepository { files, is_pattern })
    }
}

/// To Helm a comma begins the next setting, except within a list such as `{a,b}`.
fn escaped(value: &str) -> String {
    if value.starts_with('{') && value.ends_with('}') {
        return value.into();
    }
    value.replace("\\,", ",").replace(',', "\\,")
}
