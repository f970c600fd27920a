//! What an Argo CD Application deploys.
//!
//! <https://github.com/argoproj/argo-cd/blob/master/reposerver/repository/repository.go>

use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value;

use super::{
    environment::BuildEnvironment,
    helm_settings::{HelmSettings, ValuesPlaces},
    kustomize_settings::KustomizeSettings,
};
use crate::manifest::{
    chart,
    repository::{
        checkout::Checkout,
        downloads::RemoteChart,
        kustomization,
        pattern::{FilePattern, Star},
        recipe::{ChartSource, Form, Recipe},
        scope::{DeployTarget, DeployerScope},
        spec::{self, Reason, ScalarText, stated},
    },
    unfollowed::PIPE_IT,
};

/// A file that has this anywhere is no manifest.
const SKIP_MARK: &str = "+argocd:skip-file-rendering";

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ApplicationSpec {
    source: Option<Value>,
    /// If it has any, `source` is ignored.
    sources: Vec<Value>,
    /// It overrides both. Argo CD renders its `drySource` to a branch, and then deploys that.
    source_hydrator: Option<SourceHydrator>,
    destination: ApplicationDestination,
    project: ScalarText,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct SourceHydrator {
    dry_source: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ApplicationDestination {
    namespace: Option<ScalarText>,
}

/// The fields of a source that say where it is.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct SourceLocation {
    #[serde(rename = "repoURL")]
    repo_url: String,
    target_revision: ScalarText,
    path: ScalarText,
    chart: ScalarText,
    /// The name by which other sources take files of values from this one, as in `$values/a.yaml`.
    r#ref: String,
}

/// Its other fields, which say how it is built. A file in its folder can change them.
#[derive(Default, Deserialize)]
#[serde(default)]
struct SourceSettings {
    plugin: Option<Value>,
    helm: HelmSettings,
    kustomize: KustomizeSettings,
    directory: DirectorySettings,
}

#[derive(Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct DirectorySettings {
    recurse: bool,
    include: String,
    exclude: String,
    disable_extension_filter: bool,
}

struct Application<'a> {
    scope: DeployerScope<'a>,
    namespace: Option<String>,
    project: ScalarText,
    sources: Vec<(SourceLocation, Value)>,
}

enum Tool {
    Helm,
    Kustomize,
    Directory,
}

/// One for each of its sources that deploys something.
pub fn targets(scope: DeployerScope<'_>) -> Vec<DeployTarget> {
    let application = match Application::read(scope) {
        Ok(application) => application,
        Err(reason) => return vec![scope.target(Err(reason))],
    };
    let deploying = application.sources.iter().filter(|(location, _)| !location.only_lends_files());
    let target = |(location, json): &(SourceLocation, Value)| {
        let recipe = application.recipe(location, json.clone());
        let namespace = application.namespace.clone();
        scope.target(recipe.map(|recipe| Recipe { namespace, ..recipe }))
    };
    deploying.map(target).collect()
}

impl SourceLocation {
    fn only_lends_files(&self) -> bool {
        !self.r#ref.is_empty() && self.path.is_empty() && self.chart.is_empty()
    }

    fn remote_chart(&self, json: &Value) -> Option<RemoteChart> {
        let version = stated(Some(self.target_revision.clone())).map(String::from);
        if !self.chart.is_empty() {
            return Some(RemoteChart::named(&self.repo_url, &self.chart, version));
        }
        // An image may hold plain manifests too. Only Helm's settings show that it is a chart.
        let is_chart = self.repo_url.starts_with("oci://") && json["helm"].is_object();
        is_chart.then(|| RemoteChart::at(&self.repo_url, version))
    }
}

impl<'a> Application<'a> {
    fn read(scope: DeployerScope<'a>) -> Result<Self, Reason> {
        let spec: ApplicationSpec = scope.deployer.object.spec()?;
        let written = match spec.source_hydrator {
            Some(hydrator) => vec![hydrator.dry_source],
            None if spec.sources.is_empty() => vec![spec.source.ok_or("there is no source")?],
            None => spec.sources,
        };
        let mut sources = Vec::new();
        for json in written {
            sources.push((read_source(&json)?, json));
        }
        let namespace = stated(spec.destination.namespace).map(String::from);
        Ok(Self { scope, namespace, project: spec.project, sources })
    }

    fn recipe(&self, location: &SourceLocation, mut json: Value) -> Result<Recipe, Reason> {
        let checkout = self.scope.checkout;
        let environment = &BuildEnvironment {
            name: self.scope.deployer.name(),
            namespace: self.namespace.as_deref().unwrap_or_default(),
            project: &self.project,
            repository: &location.repo_url,
            path: &location.path,
            target_revision: &location.target_revision,
        };
        let release = |chart, helm: HelmSettings| {
            let lenders =
                self.sources.iter().map(|(source, _)| (&*source.r#ref, &*source.repo_url));
            let places = ValuesPlaces { checkout, environment, lenders: lenders.collect() };
            Ok(Form::Chart(helm.release(chart, &places)?).into())
        };
        if !json["plugin"].is_null() {
            return Err(PIPE_IT.into());
        }
        if let Some(remote) = location.remote_chart(&json) {
            return release(
                ChartSource::Remote(remote),
                read_source::<SourceSettings>(&json)?.helm,
            );
        }

        let folder = checkout.folder(checkout.sameness(&location.repo_url), &location.path)?;
        let own_file = format!(".argocd-source-{}.yaml", environment.name);
        for name in [".argocd-source.yaml", &own_file] {
            if let Some(file) = checkout.resolve(&folder, name).filter(|file| file.is_file()) {
                let overrides = spec::read_yaml(&file)?;
                if overrides.is_object() {
                    spec::merge(&mut json, overrides);
                }
            }
        }
        let settings: SourceSettings = read_source(&json)?;
        match settings.tool_for(&folder)? {
            Tool::Helm => release(ChartSource::Folder(folder), settings.helm),
            Tool::Kustomize => {
                let overlay = settings.kustomize.overlay(checkout, folder, environment)?;
                Ok(Form::Kustomization(overlay).into())
            }
            Tool::Directory => settings.directory.recipe(checkout, folder),
        }
    }
}

/// An error names the field as `source.FIELD`.
fn read_source<T: serde::de::DeserializeOwned + Default>(json: &Value) -> Result<T, Reason> {
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Named<T: Default> {
        source: T,
    }
    spec::read(&serde_json::json!({"source": json})).map(|named: Named<T>| named.source)
}

impl SourceSettings {
    /// The tool whose settings are given, or else the one whose file is in the folder.
    fn tool_for(&self, folder: &Path) -> Result<Tool, Reason> {
        let has_chart = folder.join(chart::FILE_NAME).is_file();
        let has_kustomization = kustomization::file_in(folder).is_some();
        if self.plugin.is_some() {
            Err(PIPE_IT.into())
        } else if self.helm != HelmSettings::default() {
            has_chart.then_some(Tool::Helm).ok_or("the path has no chart".into())
        } else if self.kustomize != KustomizeSettings::default() {
            has_kustomization
                .then_some(Tool::Kustomize)
                .ok_or("the path has no kustomization".into())
        } else if self.directory != DirectorySettings::default() {
            Ok(Tool::Directory)
        } else if has_kustomization {
            Ok(Tool::Kustomize)
        } else {
            Ok(if has_chart { Tool::Helm } else { Tool::Directory })
        }
    }
}

impl DirectorySettings {
    fn recipe(&self, checkout: &Checkout, folder: PathBuf) -> Result<Recipe, Reason> {
        let included = FilePattern::new(&self.include, Star::AnyText);
        let excluded = FilePattern::new(&self.exclude, Star::AnyText);
        let mut files = Vec::new();
        let mut left_out = Vec::new();
        for path in checkout.walk(&folder, if self.recurse { usize::MAX } else { 1 }) {
            let extension = path.extension().unwrap_or_default();
            let is_manifest =
                ["yaml", "yml", "json", "jsonnet"].iter().any(|end| extension == *end);
            if !path.is_file() || !(is_manifest || self.disable_extension_filter) {
                continue;
            }
            let relative = path.strip_prefix(&folder).unwrap_or(&path);
            let is_chosen = (self.include.is_empty() || included.matches(relative))
                && !excluded.matches(relative)
                && !spec::read_text(&path).is_ok_and(|text| text.contains(SKIP_MARK));
            if !is_chosen {
                left_out.push(path);
            } else if extension == "jsonnet" {
                return Err(PIPE_IT.into());
            } else {
                files.push(path);
            }
        }
        Ok(Recipe { left_out, ..Form::Folder { folder, files }.into() })
    }
}
