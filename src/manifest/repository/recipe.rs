//! How one install is built.

use std::{collections::BTreeSet, path::PathBuf};

use serde_json::Value;

use crate::{
    k8s::version::KubeVersion, knowledge::releases::kinds::BuiltInKind,
    manifest::variables::Variables,
};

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
}

impl RenderOptions {
    pub fn offline(namespace: &str) -> Self {
        Self { namespace: namespace.into(), ..Self::default() }
    }

    /// What a cluster would tell Helm of itself. By itself Helm knows no kind, so a chart that asks
    /// for one falls back to its oldest API version.
    pub fn helm_capabilities(&self) -> Vec<String> {
        let release = self.kubernetes.or(KubeVersion::known().next_back());
        let served = BuiltInKind::all()
            .filter(|it| it.is_stable() && release.is_some_and(|own| it.is_in(own)));
        let built_in = served
            .flat_map(|it| [it.api_version.into(), format!("{}/{}", it.api_version, it.kind)]);
        let apis = BTreeSet::from_iter(built_in.chain(self.apis.iter().cloned()));
        let version = self.kubernetes.map(|release| format!("--kube-version={release}.0"));
        apis.iter().map(|api| format!("--api-versions={api}")).chain(version).collect()
    }
}

/// Equal recipes give the same objects, so they are built once.
#[derive(Clone, PartialEq)]
pub struct Recipe {
    pub form: Form,
    pub namespace: Option<String>,
    /// `None` unless Flux substitutes variables in it.
    pub variables: Option<Variables>,
}

#[derive(Clone, PartialEq)]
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
#[derive(Clone, Default, PartialEq)]
pub struct Overlay {
    pub folder: PathBuf,
    pub resources: Vec<PathBuf>,
    pub components: Vec<PathBuf>,
    /// Its other fields. None names a file.
    pub fields: serde_json::Map<String, Value>,
}

#[derive(Clone, PartialEq)]
pub struct ChartRelease {
    pub chart: ChartSource,
    pub name: Option<String>,
    /// In the order in which they apply, after the chart's own.
    pub values: Vec<ValuesSource>,
    /// Helm's `--set` and `--set-string`, each with its value.
    pub settings: Vec<String>,
    pub skips_crds: bool,
    /// Patches for kustomize, from Flux's post-renderers.
    pub patches: Vec<Value>,
}

#[derive(Clone, PartialEq)]
pub enum ChartSource {
    Folder(PathBuf),
    Remote { repository: Option<String>, chart: String, version: Option<String> },
}

#[derive(Clone, PartialEq)]
pub enum ValuesSource {
    File(PathBuf),
    Text(String),
}

impl From<Form> for Recipe {
    fn from(form: Form) -> Self {
        Self { form, namespace: None, variables: None }
    }
}

impl Overlay {
    pub fn bare(folder: PathBuf) -> Self {
        Self { resources: vec![folder.clone()], folder, ..Self::default() }
    }
}

impl From<ChartSource> for ChartRelease {
    fn from(chart: ChartSource) -> Self {
        Self {
            chart,
            name: None,
            values: vec![],
            settings: vec![],
            skips_crds: false,
            patches: vec![],
        }
    }
}

impl Form {
    /// `None` for a chart from a repository.
    pub fn folder(&self) -> Option<&PathBuf> {
        match self {
            Self::Folder { folder, .. }
            | Self::Kustomization(Overlay { folder, .. })
            | Self::Chart(ChartRelease { chart: ChartSource::Folder(folder), .. }) => Some(folder),
            Self::Chart(_) => None,
        }
    }
}

impl ChartSource {
    /// Argo CD writes a registry's address without its scheme.
    pub fn remote(address: &str, chart: &str, version: Option<String>) -> Self {
        if address.starts_with("http://") || address.starts_with("https://") {
            return Self::Remote { repository: Some(address.into()), chart: chart.into(), version };
        }
        let registry = address.trim_start_matches("oci://").trim_end_matches('/');
        Self::Remote { repository: None, chart: format!("oci://{registry}/{chart}"), version }
    }
}
