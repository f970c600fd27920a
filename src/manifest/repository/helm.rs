//! Renders a chart with `helm template`. The repository is never written to.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
};

use tempfile::TempDir;

use super::{
    dependencies, kustomize,
    offline::REMOTE_CHART,
    program,
    recipe::{ChartRelease, ChartSource, Overlay, OverlayFields, RenderOptions, ValuesSource},
};
use crate::manifest::{
    chart::{self, Chart, DEFAULT_RELEASE},
    error::ManifestError,
    file,
    place::{Origin, Place, TemplateFile, shown},
    reader::{Contents, Manifest},
    stream::{self, Sink},
};

pub const REMOTE_DEPENDENCIES: &str = "its dependencies are remote; --allow-remote fetches them";

/// How much of a chart was rendered.
#[derive(PartialEq)]
pub enum ChartCoverage {
    Whole,
    WithoutSomeDependencies,
}

/// `deployer` is where the release is described, if anywhere.
pub fn read(
    release: &ChartRelease,
    namespace: &str,
    options: &RenderOptions,
    deployer: Option<&Place>,
    sink: &mut impl Sink,
) -> Result<ChartCoverage, ManifestError> {
    let temporary = TempDir::new().map_err(file::unreadable(&env::temp_dir()))?;
    let scratch = temporary.path();
    let mut helm = template_command(release, namespace, options, scratch)?;

    let mut coverage = ChartCoverage::Whole;
    let as_typed = match &release.chart {
        ChartSource::Remote { .. } if !options.allow_remote => {
            return Err(ManifestError::NotFollowed(REMOTE_CHART));
        }
        ChartSource::Remote { repository, chart, version } => {
            // Helm would take such a name for a folder.
            if chart.starts_with(['/', '.']) || chart.contains("..") {
                return Err(ManifestError::NotFollowed("the chart's name is a path"));
            }
            helm.current_dir(scratch);
            helm.args(repository.iter().map(|url| format!("--repo={url}")));
            helm.args(version.iter().map(|version| format!("--version={version}")));
            helm.args(["--", release.name.as_deref().unwrap_or(DEFAULT_RELEASE), chart]);
            format!("helm template {chart}")
        }
        ChartSource::Folder(folder) => {
            let prepared = dependencies::prepare(folder, scratch, options)?;
            if prepared.lacks_dependencies {
                coverage = ChartCoverage::WithoutSomeDependencies;
            }
            let chart = Chart::load(folder)?;
            helm.args(["--", release.name.as_deref().unwrap_or(chart.release())]);
            helm.arg(prepared.folder);
            as_typed(&chart)
        }
    };
    let output = match program::output(helm, &as_typed) {
        Ok(Some(output)) => output,
        Ok(None) => {
            let install = "the chart".into();
            return Err(ManifestError::NoProgram { install, needed: "helm", command: as_typed });
        }
        // Its templates probably call those of a dependency that was left out.
        Err(_) if coverage != ChartCoverage::Whole => {
            return Err(ManifestError::NotFollowed(REMOTE_DEPENDENCIES));
        }
        Err(error) => return Err(error),
    };

    let Some(mut sink) = InChart::new(release, deployer, sink)? else { return Ok(coverage) };
    if release.patches.is_empty() {
        stream::read(&output[..], &format!("<{as_typed}>"), Contents::Manifests, &mut sink)?;
    } else {
        let path = scratch.join("rendered.yaml");
        fs::write(&path, output).map_err(file::unreadable(&path))?;
        let fields = OverlayFields { patches: release.patches.clone(), ..OverlayFields::default() };
        let overlay = Overlay { resources: vec![path], fields, ..Overlay::bare(scratch.into()) };
        kustomize::read(&overlay, options, deployer, &mut sink)?;
    }
    Ok(coverage)
}

/// `helm template` with its flags, and without the release's name and the chart.
fn template_command(
    release: &ChartRelease,
    namespace: &str,
    options: &RenderOptions,
    scratch: &Path,
) -> Result<Command, ManifestError> {
    let mut helm = Command::new("helm");
    helm.args(["template", &format!("--namespace={namespace}")]);
    helm.args(options.helm_flags()).args(&release.settings);
    if !release.skips_crds {
        helm.arg("--include-crds");
    }
    // Hooks may share names, which kustomize refuses.
    if !release.patches.is_empty() {
        helm.arg("--no-hooks");
    }
    for (index, values) in release.values.iter().enumerate() {
        let copy = scratch.join(format!("values-{index}.yaml"));
        let written = match values {
            ValuesSource::File(path) => fs::write(&copy, file::text(path)?.text),
            ValuesSource::Text(text) => fs::write(&copy, text),
        };
        written.map_err(file::unreadable(&copy))?;
        helm.arg("--values").arg(copy);
    }
    Ok(helm)
}

/// `helm template`, as a person would type it.
fn as_typed(chart: &Chart) -> String {
    let folder = program::path_argument(&shown(&chart.folder));
    program::line(Command::new("helm").args([
        "template",
        chart.release(),
        &folder,
        "--include-crds",
    ]))
}

/// Puts each rendered object at its template, or else at one place for the whole release.
struct InChart<'a, S> {
    /// `None` for a remote chart, whose templates are not in the repository.
    chart: Option<PathBuf>,
    fallback: Place,
    sink: &'a mut S,
}

impl<'a, S> InChart<'a, S> {
    fn new(
        release: &ChartRelease,
        deployer: Option<&Place>,
        sink: &'a mut S,
    ) -> Result<Option<Self>, ManifestError> {
        let chart = release.chart.folder().cloned();
        let fallback = match (deployer, &chart) {
            (Some(deployer), _) => deployer.clone(),
            (None, Some(folder)) => {
                let path = folder.join(chart::FILE_NAME);
                Place::at(&shown(&path), &file::text(&path)?, 1)
            }
            (None, None) => return Ok(None),
        };
        Ok(Some(Self { chart, fallback, sink }))
    }
}

impl<S: Sink> Sink for InChart<'_, S> {
    fn add(&mut self, manifest: &Manifest<'_>, origin: Origin) -> Result<(), String> {
        let template = match (origin.template, &self.chart) {
            (Some(template), Some(chart)) => {
                Some(TemplateFile { chart: Some(chart.clone()), ..template })
            }
            _ => None,
        };
        self.sink.add(manifest, Origin { template, ..self.fallback.clone().into() })
    }
}
