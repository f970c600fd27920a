//! Renders a chart with `helm template`. The repository is never written to.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use serde_json::Value;
use tempfile::TempDir;

use super::{
    kustomize,
    offline::REMOTE_CHART,
    program,
    recipe::{ChartRelease, ChartSource, Overlay, RenderOptions, ValuesSource},
};
use crate::manifest::{
    chart::{self, Chart},
    error::ManifestError,
    file,
    place::{Origin, Place, Template, shown},
    reader::{Contents, Manifest},
    stream::{self, Sink},
};

pub const DEPENDENCIES: &str = "its dependencies are remote; --allow-remote fetches them";

/// `helm template`, as a person would type it.
pub fn command_for(chart: &Chart) -> Command {
    let mut helm = Command::new("helm");
    let folder = program::path_argument(&shown(&chart.folder));
    helm.args(["template", chart.release(), &folder, "--include-crds"]);
    helm
}

/// `deployer` is where the release is described, if anywhere. Returns whether the chart was
/// rendered without some of its dependencies.
pub fn read(
    release: &ChartRelease,
    (namespace, options): (&str, &RenderOptions),
    deployer: Option<&Place>,
    sink: &mut impl Sink,
) -> Result<bool, ManifestError> {
    let scratch = TempDir::new().map_err(file::unreadable(&std::env::temp_dir()))?;
    let mut helm = Command::new("helm");
    helm.args(["template", &format!("--namespace={namespace}")]).args(options.helm_capabilities());
    helm.args(&release.settings).args((!release.skips_crds).then_some("--include-crds"));
    // Helm fetches what a schema refers to.
    helm.args((!options.allow_remote).then_some("--skip-schema-validation"));
    // Hooks may share names, which kustomize refuses.
    helm.args((!release.patches.is_empty()).then_some("--no-hooks"));
    for (nth, values) in release.values.iter().enumerate() {
        let copy = scratch.path().join(format!("values-{nth}.yaml"));
        let written = match values {
            ValuesSource::File(path) => fs::write(&copy, file::text(path)?.text),
            ValuesSource::Text(text) => fs::write(&copy, text),
        };
        written.map_err(file::unreadable(&copy))?;
        helm.arg("--values").arg(copy);
    }

    let (mut is_partial, mut local) = (false, None);
    let as_typed = match &release.chart {
        ChartSource::Remote { .. } if !options.allow_remote => {
            return Err(ManifestError::NotFollowed(REMOTE_CHART));
        }
        ChartSource::Remote { repository, chart, version } => {
            helm.args(repository.iter().map(|url| format!("--repo={url}")));
            helm.args(version.iter().map(|version| format!("--version={version}")));
            // In its own folder, the chart's name is no path.
            helm.current_dir(scratch.path()).args([
                "--",
                release.name.as_deref().unwrap_or("release-name"),
                chart,
            ]);
            format!("helm template {chart}")
        }
        ChartSource::Folder(folder) => {
            let chart = local.insert(Chart::load(folder)?);
            let (whole, lacks_some) =
                with_dependencies(folder, scratch.path(), options.allow_remote)?;
            is_partial = lacks_some;
            helm.args(["--", release.name.as_deref().unwrap_or(chart.release())]).arg(whole);
            program::line(&command_for(chart))
        }
    };
    let rendered = match program::output(&mut helm, &as_typed) {
        Err(_) if is_partial => return Err(ManifestError::NotFollowed(DEPENDENCIES)),
        rendered => rendered?,
    };
    let rendered = rendered.ok_or_else(|| ManifestError::NoProgram {
        install: "the chart".into(),
        needed: "helm",
        command: as_typed.clone(),
    })?;

    // A packed subchart has no file to point at.
    let own_file = local.as_ref().map(|chart| chart.folder.join(chart::FILE_NAME));
    let own_place = own_file
        .map(|path| Ok::<_, ManifestError>(Place::at(&shown(&path), &file::text(&path)?, 1)));
    let Some(place) = deployer.cloned().or(own_place.transpose()?) else { return Ok(is_partial) };
    let mut sink = InChart { chart: local.map(|chart| chart.folder), place, sink };
    if release.patches.is_empty() {
        stream::read(&rendered[..], &format!("<{as_typed}>"), Contents::Manifests, &mut sink)?;
    } else {
        let path = scratch.path().join("rendered.yaml");
        fs::write(&path, rendered).map_err(file::unreadable(&path))?;
        let fields = [("patches".into(), release.patches.clone().into())].into_iter().collect();
        let overlay =
            Overlay { resources: vec![path], fields, ..Overlay::bare(scratch.path().into()) };
        kustomize::read(&overlay, options, deployer, &mut sink)?;
    }
    Ok(is_partial)
}

/// The chart itself if its `charts` folder is whole. Otherwise a copy that has the dependencies
/// which could be had, with whether some could not.
fn with_dependencies(
    folder: &Path,
    scratch: &Path,
    allow_remote: bool,
) -> Result<(PathBuf, bool), ManifestError> {
    let own_file = folder.join(chart::FILE_NAME);
    let mut metadata: Value = file::parse(&own_file, &file::text(&own_file)?)?;
    let legacy = folder.join("requirements.yaml");
    if legacy.is_file() {
        metadata["dependencies"] =
            file::parse::<Value>(&legacy, &file::text(&legacy)?)?["dependencies"].clone();
    }
    let present = Vec::from_iter(file::entries(&folder.join("charts")));
    let is_present = |dependency: &Value| {
        let name = dependency["name"].as_str().unwrap_or_default();
        let mut names =
            present.iter().filter_map(|path| path.file_name()?.to_str()?.strip_prefix(name));
        names.any(|rest| rest.is_empty() || (rest.starts_with('-') && rest.ends_with(".tgz")))
    };
    let dependencies = metadata.get_mut("dependencies").and_then(Value::as_array_mut);
    let Some(dependencies) = dependencies.filter(|all| !all.iter().all(is_present)) else {
        return Ok((folder.into(), false));
    };

    let (copy, wanted) = (scratch.join("chart"), dependencies.len());
    let link = |from: &Path, to: PathBuf| {
        std::os::unix::fs::symlink(from, to).map_err(file::unreadable(from))
    };
    fs::create_dir_all(copy.join("charts")).map_err(file::unreadable(&copy))?;
    let replaced =
        [chart::FILE_NAME, "Chart.lock", "charts", "requirements.yaml", "requirements.lock"];
    for path in file::entries(folder).filter(|path| !replaced.iter().any(|it| path.ends_with(it))) {
        link(&path, copy.join(path.file_name().unwrap_or_default()))?;
    }
    for path in &present {
        link(path, copy.join("charts").join(path.file_name().unwrap_or_default()))?;
    }
    let mut kept = Vec::new();
    for (nth, mut dependency) in std::mem::take(dependencies).into_iter().enumerate() {
        let beside = dependency["repository"].as_str().and_then(|it| it.strip_prefix("file://"));
        let beside = beside.and_then(|path| folder.join(path).canonicalize().ok());
        match beside {
            Some(path) if allow_remote => {
                dependency["repository"] = format!("file://{}", path.display()).into()
            }
            _ if allow_remote || is_present(&dependency) => {}
            Some(path) => link(&path, copy.join(format!("charts/dependency-{nth}")))?,
            None => continue,
        }
        kept.push(dependency);
    }
    let lacks_some = kept.len() < wanted;
    *dependencies = kept;
    fs::write(copy.join(chart::FILE_NAME), metadata.to_string())
        .map_err(file::unreadable(&copy))?;
    if allow_remote {
        let mut update = Command::new("helm");
        update
            .args(["dependency", "update"])
            .arg(&copy)
            .env("HELM_REPOSITORY_CACHE", scratch.join("cache"));
        program::output(&mut update, &format!("helm dependency update {}", shown(folder)))?;
    }
    Ok((copy, lacks_some))
}

struct InChart<'a, S> {
    chart: Option<PathBuf>,
    place: Place,
    sink: &'a mut S,
}

impl<S: Sink> Sink for InChart<'_, S> {
    fn add(&mut self, manifest: &Manifest<'_>, origin: Origin) -> Result<(), String> {
        let template = origin.template.filter(|_| self.chart.is_some());
        let template = template.map(|it| Template { chart: self.chart.clone(), ..it });
        self.sink.add(manifest, Origin { template, ..self.place.clone().into() })
    }
}
