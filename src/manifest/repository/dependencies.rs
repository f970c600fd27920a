//! Gets a chart ready for Helm, which renders none whose `charts` folder lacks a dependency.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{kustomization::folded_key, program, recipe::RenderOptions};
use crate::manifest::{chart, error::ManifestError, file, place::shown};

/// Where a chart of `apiVersion: v1` lists its dependencies.
const LEGACY_LIST: &str = "requirements.yaml";

pub struct PreparedChart {
    pub folder: PathBuf,
    /// Whether some dependencies were left out, because they would have to be fetched.
    pub lacks_dependencies: bool,
}

/// <https://helm.sh/docs/topics/charts/#the-chartyaml-file>
#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "kebab-case")]
struct Dependency {
    name: String,
    repository: Option<String>,
    version: Value,
    alias: Value,
    condition: Value,
    tags: Value,
    enabled: Value,
    import_values: Value,
}

impl Dependency {
    fn local_path(&self) -> Option<&str> {
        self.repository.as_deref()?.strip_prefix("file://")
    }

    /// As a folder of its name, or as an archive `NAME-VERSION.tgz`.
    fn is_vendored_in(&self, chart: &Path) -> bool {
        file::entries(&chart.join("charts")).any(|path| {
            let file_name = path.file_name().unwrap_or_default().to_string_lossy();
            file_name.strip_prefix(&self.name).is_some_and(|rest| {
                rest.is_empty() || (rest.starts_with('-') && rest.ends_with(".tgz"))
            })
        })
    }
}

fn dependencies_of(chart: &Path) -> Result<Vec<Dependency>, ManifestError> {
    #[derive(Default, Deserialize)]
    struct List {
        dependencies: Option<Vec<Dependency>>,
    }

    let legacy = chart.join(LEGACY_LIST);
    let path = if legacy.is_file() { legacy } else { chart.join(chart::FILE_NAME) };
    let list: List = file::parse(&path, &file::text(&path)?)?;
    Ok(list.dependencies.unwrap_or_default())
}

/// The canonical folders of the charts that this one takes from `file://` addresses.
pub fn local_charts(chart: &Path) -> Vec<PathBuf> {
    let dependencies = dependencies_of(chart).unwrap_or_default();
    let paths = dependencies.iter().filter_map(Dependency::local_path);
    let folders = paths.filter_map(|path| chart.join(path).canonicalize().ok());
    folders.filter(|folder| folder.join(chart::FILE_NAME).is_file()).collect()
}

/// The chart itself if Helm can take it as it is. Otherwise a copy in `scratch`, with the
/// dependencies that could be had.
pub fn prepare(
    chart: &Path,
    scratch: &Path,
    options: &RenderOptions,
) -> Result<PreparedChart, ManifestError> {
    let contents = options.boundary.contents_of(chart)?;
    let wanted = dependencies_of(chart)?;
    let is_whole = wanted.iter().all(|dependency| dependency.is_vendored_in(chart));
    if is_whole && !contents.is_partial {
        return Ok(PreparedChart { folder: chart.into(), lacks_dependencies: false });
    }
    let copy = scratch.join("chart");
    contents.copy_to(&copy)?;
    if is_whole {
        return Ok(PreparedChart { folder: copy, lacks_dependencies: false });
    }

    let wanted_count = wanted.len();
    let mut available = Vec::new();
    for (index, mut dependency) in wanted.into_iter().enumerate() {
        let is_vendored = dependency.is_vendored_in(chart);
        if let Some(path) = dependency.local_path() {
            if options.allow_remote {
                // Helm packs it into `charts` itself, from a copy that has no links.
                let target = scratch.join(format!("dependency-{index}"));
                if !copy_local_dependency(chart, path, &target, options)? {
                    continue;
                }
                dependency.repository = Some(format!("file://{}", target.display()));
            } else if !is_vendored {
                let target = copy.join(format!("charts/dependency-{index}"));
                if !copy_local_dependency(chart, path, &target, options)? {
                    continue;
                }
            }
        } else if !is_vendored && !options.allow_remote {
            continue;
        }
        available.push(dependency);
    }
    set_dependencies(&copy, &available)?;

    if options.allow_remote {
        let mut update = Command::new("helm");
        update.args(["dependency", "update"]).arg(&copy);
        update.env("HELM_REPOSITORY_CACHE", scratch.join("cache"));
        program::output(update, &format!("helm dependency update {}", shown(chart)))?;
    }
    Ok(PreparedChart { folder: copy, lacks_dependencies: available.len() < wanted_count })
}

/// Returns whether there is a chart at `path`.
fn copy_local_dependency(
    chart: &Path,
    path: &str,
    target: &Path,
    options: &RenderOptions,
) -> Result<bool, ManifestError> {
    let Ok(folder) = chart.join(path).canonicalize() else { return Ok(false) };
    if !options.boundary.contains(&folder) {
        let file = shown(&chart.join(chart::FILE_NAME)).to_string();
        return Err(ManifestError::Outside { file, entry: path.into() });
    }
    options.boundary.contents_of(&folder)?.copy_to(target)?;
    Ok(true)
}

/// Makes `dependencies` the only list that Helm finds in the chart.
fn set_dependencies(chart: &Path, dependencies: &[Dependency]) -> Result<(), ManifestError> {
    for other_list in [LEGACY_LIST, "requirements.lock", "Chart.lock"] {
        fs::remove_file(chart.join(other_list)).ok();
    }
    let path = chart.join(chart::FILE_NAME);
    let mut metadata: serde_json::Map<String, Value> = file::parse(&path, &file::text(&path)?)?;
    metadata.retain(|key, _| folded_key(key) != "dependencies");
    metadata.insert("dependencies".into(), json!(dependencies));
    fs::write(&path, Value::Object(metadata).to_string()).map_err(file::unreadable(&path))
}
