//! Renders a chart with `helm template`. The repository is never written to.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
};

use tempfile::TempDir;

use super::{
    boundary::Boundary,
    dependencies,
    discovery::StandInServer,
    kustomize, program,
    recipe::{Capabilities, ChartRelease, ChartSource, Overlay, OverlayFields, RenderOptions},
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

/// A chart on disk, ready for Helm.
struct LocalChart {
    folder: PathBuf,
    default_release: String,
    coverage: ChartCoverage,
    /// The command that renders it, for messages.
    as_typed: String,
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
    let chart = local_chart(release, options, scratch)?;
    let output = match render(release, &chart, namespace, options, scratch) {
        // Its templates probably call those of a dependency that was left out.
        Err(ManifestError::Program { .. }) if chart.coverage != ChartCoverage::Whole => {
            return Err(ManifestError::NotFollowed(REMOTE_DEPENDENCIES));
        }
        outcome => outcome?,
    };

    let Some(mut sink) = InChart::new(release, deployer, sink)? else { return Ok(chart.coverage) };
    let output_name = format!("<{}>", chart.as_typed);
    if release.patches.is_empty() && release.images.is_empty() {
        stream::read(&output[..], &output_name, Contents::Manifests, &mut sink)?;
        return Ok(chart.coverage);
    }

    let path = scratch.join("rendered.yaml");
    let fields = OverlayFields {
        patches: release.patches.clone(),
        images: Some(release.images.clone().into()),
        ..OverlayFields::default()
    };
    let overlay =
        Overlay { resources: vec![path.clone()], fields, ..Overlay::bare(scratch.into()) };
    if release.post_renders_hooks {
        fs::write(&path, &output).map_err(file::unreadable(&path))?;
        match kustomize::read(&overlay, options, deployer, &mut sink) {
            // The release may be meant for a Flux with Helm 3, which leaves hooks alone.
            Err(ManifestError::Program { .. }) => {}
            outcome => return outcome.map(|()| chart.coverage),
        }
    }
    let mut split = WithoutHooks { hooks: &mut sink, others: String::new() };
    stream::read(&output[..], &output_name, Contents::Manifests, &mut split)?;
    fs::write(&path, split.others).map_err(file::unreadable(&path))?;
    kustomize::read(&overlay, options, deployer, &mut sink)?;
    Ok(chart.coverage)
}

fn local_chart(
    release: &ChartRelease,
    options: &RenderOptions,
    scratch: &Path,
) -> Result<LocalChart, ManifestError> {
    let mut chart = match &release.chart {
        ChartSource::Remote(remote) => LocalChart {
            folder: release.chart.on_disk(options)?,
            default_release: DEFAULT_RELEASE.into(),
            coverage: ChartCoverage::Whole,
            as_typed: format!("helm template {}", remote.chart),
        },
        ChartSource::Folder(folder) => {
            let prepared = dependencies::prepare(folder, scratch, options)?;
            let written = Chart::load(folder)?;
            LocalChart {
                folder: prepared.folder,
                default_release: written.release().into(),
                coverage: if prepared.lacks_dependencies {
                    ChartCoverage::WithoutSomeDependencies
                } else {
                    ChartCoverage::Whole
                },
                as_typed: as_typed(&written),
            }
        }
    };
    if release.drops_default_values || !release.ignored_files.is_empty() {
        // `prepare` has seen to it that no link leaves the repository.
        let copy = scratch.join("trimmed");
        Boundary::around(Path::new("/")).contents_of(&chart.folder)?.copy_to(&copy)?;
        for name in &release.ignored_files {
            fs::remove_file(copy.join(name)).ok();
        }
        if release.drops_default_values {
            fs::remove_file(copy.join("values.yaml")).ok();
        }
        chart.folder = copy;
    }
    Ok(chart)
}

fn render(
    release: &ChartRelease,
    chart: &LocalChart,
    namespace: &str,
    options: &RenderOptions,
    scratch: &Path,
) -> Result<Vec<u8>, ManifestError> {
    let mut helm = Command::new("helm");
    let namespace = release.namespace.as_deref().unwrap_or(namespace);
    helm.args(["template", program::SKIP_SCHEMA, &format!("--namespace={namespace}")]);
    helm.args(&release.settings);
    if !release.skips_crds {
        helm.arg("--include-crds");
    }
    if release.skips_hooks {
        helm.arg("--no-hooks");
    }
    for (index, values) in release.values.iter().enumerate() {
        let copy = scratch.join(format!("values-{index}.yaml"));
        fs::write(&copy, release.text_of(values, options)?).map_err(file::unreadable(&copy))?;
        helm.arg("--values").arg(copy);
    }
    let stand_in = match &release.capabilities {
        Capabilities::Told(pinned) => {
            helm.args(pinned.helm_flags(options));
            None
        }
        Capabilities::Discovered => {
            Some(StandInServer::start_for(&mut helm, options, scratch).map_err(|error| {
                let said = format!("upgate cannot answer it on loopback: {error}");
                ManifestError::Program { command: chart.as_typed.clone(), said }
            })?)
        }
    };
    helm.args(["--", release.name.as_deref().unwrap_or(&chart.default_release)]);
    helm.arg(&chart.folder);

    let printed = program::helm_output(helm, &chart.as_typed)?;
    match stand_in {
        Some(stand_in) => stand_in.rendered(),
        None => Ok(printed),
    }
}

/// Keeps hooks from the post-renderer, as Helm 3 does. They may share names, which kustomize
/// refuses.
struct WithoutHooks<'a, S> {
    hooks: &'a mut S,
    /// A YAML stream.
    others: String,
}

impl<S: Sink> Sink for WithoutHooks<'_, S> {
    fn add(&mut self, manifest: &Manifest<'_>, origin: Origin) -> Result<(), String> {
        if manifest.annotations().contains_key("helm.sh/hook") {
            return self.hooks.add(manifest, origin);
        }
        self.others.extend(["---\n", manifest.json, "\n"]);
        Ok(())
    }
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
        self.sink.add(manifest, Origin { template, is_built: true, ..self.fallback.clone().into() })
    }
}
