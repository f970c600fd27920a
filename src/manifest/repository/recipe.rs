//! How one install is built.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
    sync::Arc,
};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    boundary::Boundary,
    downloads::{ChartDownloads, RemoteChart},
    offline::REMOTE_CHART,
    spec::ScalarText,
};
use crate::{
    k8s::version::KubeVersion,
    knowledge::releases::kinds::BuiltInKind,
    manifest::{error::ManifestError, file, variables::Substitution},
};

/// Lists the Secrets with which a running Argo CD knows its clusters, each as JSON.
pub type ClusterSecrets = Arc<dyn Fn() -> Result<Vec<String>, String> + Send + Sync>;

/// How installs are found and built.
#[derive(Clone, Default)]
pub struct RenderOptions {
    /// Patterns for the paths and names to pass over.
    pub exclude: Vec<String>,
    pub allow_remote: bool,
    /// Of objects that name none.
    pub namespace: String,
    /// What charts are rendered for.
    pub kubernetes: Option<KubeVersion>,
    /// The custom APIs that exist already, as Helm's `--api-versions` takes them.
    pub apis: Vec<String>,
    /// `build` works this out from the paths that it is given.
    pub boundary: Boundary,
    /// Called only for an ApplicationSet that asks for clusters.
    pub cluster_secrets: Option<ClusterSecrets>,
    pub downloads: Arc<ChartDownloads>,
}

impl RenderOptions {
    pub fn offline(namespace: &str) -> Self {
        Self { namespace: namespace.into(), ..Self::default() }
    }

    pub fn release(&self) -> Option<KubeVersion> {
        self.kubernetes.or(KubeVersion::known().next_back())
    }

    /// What a cluster would tell Helm of itself. By itself Helm knows no kind, so a chart that asks
    /// for one falls back to its oldest API version.
    pub fn served_apis(&self) -> BTreeSet<String> {
        let release = self.release();
        let mut apis = BTreeSet::from_iter(self.apis.iter().cloned());
        for kind in BuiltInKind::all() {
            if kind.is_stable() && release.is_some_and(|release| kind.is_in(release)) {
                apis.insert(kind.api_version.into());
                apis.insert(format!("{}/{}", kind.api_version, kind.kind));
            }
        }
        apis
    }
}

/// Equal recipes give the same objects, so they are built once.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Recipe {
    pub form: Form,
    pub namespace: Option<String>,
    /// `None` unless Flux substitutes variables in it.
    pub variables: Option<Substitution>,
    pub metadata: CommonMetadata,
    /// The files and kustomizations below its folder that the deployer is told to pass over.
    pub left_out: Vec<PathBuf>,
}

/// What Flux adds to each object's own metadata, after the build.
#[derive(Clone, Default, PartialEq, Eq, Hash, Deserialize, Serialize)]
#[serde(default)]
pub struct CommonMetadata {
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    labels: BTreeMap<String, ScalarText>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    annotations: BTreeMap<String, ScalarText>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Form {
    /// A folder of plain files.
    Folder {
        folder: PathBuf,
        files: Vec<PathBuf>,
    },
    Kustomization(Overlay),
    Chart(ChartRelease),
}

/// A kustomization of upgate's own, over the user's files and folders. All paths are canonical.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Overlay {
    pub folder: PathBuf,
    pub resources: Vec<PathBuf>,
    pub components: Vec<PathBuf>,
    pub fields: OverlayFields,
}

/// The fields of a kustomization that a deployer can set. None of them names a file.
#[derive(Clone, Default, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct OverlayFields {
    pub namespace: Option<ScalarText>,
    pub name_prefix: Option<ScalarText>,
    pub name_suffix: Option<ScalarText>,
    pub patches: Vec<Value>,
    pub images: Option<Value>,
    pub replicas: Option<Value>,
    pub labels: Option<Value>,
    pub common_labels: Option<Value>,
    pub common_annotations: Option<Value>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct ChartRelease {
    pub chart: ChartSource,
    pub name: Option<String>,
    /// In the order in which they apply, after the chart's own.
    pub values: Vec<ValuesSource>,
    /// Helm's `--set` and the flags like it, each with its value.
    pub settings: Vec<String>,
    /// Flux's `valuesFiles` take the place of the chart's `values.yaml`.
    pub drops_default_values: bool,
    /// The chart's files that its source ignores, relative to the chart.
    pub ignored_files: Vec<PathBuf>,
    /// `.Release.Namespace`, where it is not the namespace that the objects go to.
    pub namespace: Option<String>,
    pub skips_crds: bool,
    pub skips_hooks: bool,
    pub capabilities: Capabilities,
    /// Patches for kustomize, from Flux's post-renderers, as are `images`.
    pub patches: Vec<Value>,
    pub images: Vec<Value>,
    /// Whether those apply to hooks too.
    pub post_renders_hooks: bool,
}

/// How a chart learns which APIs exist.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Capabilities {
    /// Helm asks the cluster, as under `helm install` and Flux.
    Discovered,
    /// Argo CD and kustomize run `helm template`, which adds what it is told to a list of its own.
    /// That list has versions that no cluster serves any more, such as `policy/v1beta1`.
    Told(PinnedCapabilities),
}

/// What an Application tells Helm in place of the cluster's own release and APIs.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct PinnedCapabilities {
    pub release: Option<String>,
    pub apis: Vec<String>,
}

impl PinnedCapabilities {
    pub fn helm_flags(&self, options: &RenderOptions) -> Vec<String> {
        let mut apis = self.apis.clone();
        if apis.is_empty() {
            apis.extend(options.served_apis());
        }
        let target = options.kubernetes.map(|release| format!("{release}.0"));
        let release = self.release.clone().or(target);
        let mut flags: Vec<_> = apis.iter().map(|api| format!("--api-versions={api}")).collect();
        flags.extend(release.map(|release| format!("--kube-version={release}")));
        flags
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum ChartSource {
    Folder(PathBuf),
    Remote(RemoteChart),
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum ValuesSource {
    File(PathBuf),
    Text(String),
    /// A file of a remote chart, by its path in the chart.
    InChart {
        path: String,
        is_optional: bool,
    },
}

impl Recipe {
    /// For the objects that name none.
    pub fn namespace_or<'a>(&'a self, options: &'a RenderOptions) -> &'a str {
        self.namespace.as_deref().unwrap_or(&options.namespace)
    }
}

impl From<Form> for Recipe {
    fn from(form: Form) -> Self {
        Self {
            form,
            namespace: None,
            variables: None,
            metadata: CommonMetadata::default(),
            left_out: Vec::new(),
        }
    }
}

impl Overlay {
    pub fn bare(folder: PathBuf) -> Self {
        Self { resources: vec![folder.clone()], folder, ..Self::default() }
    }

    /// Whether it adds nothing to the kustomization in its folder.
    pub fn is_bare(&self) -> bool {
        *self == Self::bare(self.folder.clone())
    }

    pub fn included(&self) -> impl Iterator<Item = &PathBuf> {
        self.resources.iter().chain(&self.components)
    }
}

impl From<ChartSource> for ChartRelease {
    fn from(chart: ChartSource) -> Self {
        Self {
            chart,
            name: None,
            values: vec![],
            settings: vec![],
            drops_default_values: false,
            ignored_files: vec![],
            namespace: None,
            skips_crds: false,
            skips_hooks: false,
            capabilities: Capabilities::Discovered,
            patches: vec![],
            images: vec![],
            post_renders_hooks: false,
        }
    }
}

impl ChartRelease {
    pub fn text_of(
        &self,
        values: &ValuesSource,
        options: &RenderOptions,
    ) -> Result<String, ManifestError> {
        let (path, is_optional) = match values {
            ValuesSource::Text(text) => return Ok(text.clone()),
            ValuesSource::File(path) => return Ok(file::text(path)?.text),
            ValuesSource::InChart { path, is_optional } => (path, *is_optional),
        };
        let chart = self.chart.on_disk(options)?;
        match chart.join(path.trim_start_matches('/')).canonicalize() {
            Ok(path) if path.starts_with(&chart) => Ok(file::text(&path)?.text),
            _ if is_optional => Ok(String::new()),
            _ => Err(ManifestError::NotFollowed("a file of values is not in the chart")),
        }
    }
}

impl Form {
    /// `None` for a chart from a repository.
    pub fn folder(&self) -> Option<&PathBuf> {
        match self {
            Self::Folder { folder, .. } | Self::Kustomization(Overlay { folder, .. }) => {
                Some(folder)
            }
            Self::Chart(release) => release.chart.folder(),
        }
    }
}

impl ChartSource {
    /// A remote chart is downloaded, once.
    pub fn on_disk(&self, options: &RenderOptions) -> Result<PathBuf, ManifestError> {
        match self {
            Self::Remote(_) if !options.allow_remote => {
                Err(ManifestError::NotFollowed(REMOTE_CHART))
            }
            Self::Remote(remote) => options.downloads.folder_of(remote),
            Self::Folder(folder) => Ok(folder.clone()),
        }
    }

    pub fn folder(&self) -> Option<&PathBuf> {
        match self {
            Self::Folder(folder) => Some(folder),
            Self::Remote(_) => None,
        }
    }
}
