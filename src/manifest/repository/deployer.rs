//! The objects with which Flux and Argo CD deploy others, and the objects that those refer to.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;

use super::spec::{self, Reason, ScalarText};
use crate::{
    k8s::identity::group_of,
    manifest::{place::Place, reader::Manifest},
};

#[derive(Clone, Copy, PartialEq)]
pub enum DeployerKind {
    FluxKustomization,
    HelmRelease,
    Application,
    ApplicationSet,
    /// One that upgate only counts.
    Other,
}

struct KnownKind {
    group: &'static str,
    name: &'static str,
    /// What reports call it.
    label: &'static str,
    kind: DeployerKind,
}

const APPLICATION_LABEL: &str = "Argo CD Application";

static KNOWN_KINDS: [KnownKind; 5] = [
    KnownKind {
        group: "helm.toolkit.fluxcd.io",
        name: "HelmRelease",
        label: "Flux HelmRelease",
        kind: DeployerKind::HelmRelease,
    },
    KnownKind {
        group: "kustomize.toolkit.fluxcd.io",
        name: "Kustomization",
        label: "Flux Kustomization",
        kind: DeployerKind::FluxKustomization,
    },
    KnownKind {
        group: "argoproj.io",
        name: "Application",
        label: APPLICATION_LABEL,
        kind: DeployerKind::Application,
    },
    KnownKind {
        group: "argoproj.io",
        name: "ApplicationSet",
        label: "Argo CD ApplicationSet",
        kind: DeployerKind::ApplicationSet,
    },
    KnownKind {
        group: "helm.cattle.io",
        name: "HelmChart",
        label: "k3s HelmChart",
        kind: DeployerKind::Other,
    },
];

/// An object of the repository, found by its kind, namespace and name, and read only when needed.
#[derive(Clone)]
pub struct NamedObject {
    pub kind: String,
    /// `None` if it is left to a kustomization, or to whoever applies the file.
    pub namespace: Option<String>,
    pub name: String,
    json: Arc<str>,
}

#[derive(Clone)]
pub struct Deployer {
    pub kind: DeployerKind,
    /// What reports call its kind.
    pub label: &'static str,
    pub object: NamedObject,
    pub place: Place,
}

impl NamedObject {
    pub fn new(kind: &str, json: &str) -> Option<Self> {
        #[derive(Deserialize)]
        struct Head {
            metadata: Option<Names>,
        }
        #[derive(Default, Deserialize)]
        struct Names {
            name: Option<ScalarText>,
            namespace: Option<ScalarText>,
        }

        let names = serde_json::from_str::<Head>(json).ok()?.metadata.unwrap_or_default();
        Some(Self {
            kind: kind.into(),
            namespace: spec::stated(names.namespace).map(String::from),
            name: names.name.unwrap_or_default().into(),
            json: json.into(),
        })
    }

    fn of(manifest: &Manifest<'_>) -> Option<Self> {
        // The JSON has Flux's variables filled in, which `Manifest::name` has not.
        Self::new(manifest.kind, manifest.json)
    }

    /// The object, if a deployer can refer to it: one of Flux's sources, a ConfigMap or a Secret.
    pub fn referable(manifest: &Manifest<'_>) -> Option<Self> {
        let Manifest { api_version, kind, .. } = *manifest;
        let is_source = api_version.starts_with("source.") && api_version.contains(".fluxcd.io/");
        let has_data = api_version == "v1" && ["ConfigMap", "Secret"].contains(&kind);
        if is_source || has_data { Self::of(manifest) } else { None }
    }

    pub fn text(&self) -> &str {
        &self.json
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.json).unwrap_or_default()
    }

    pub fn spec<T: DeserializeOwned + Default>(&self) -> Result<T, Reason> {
        spec::read(&self.json()["spec"])
    }
}

fn kinds_in_group_of(manifest: &Manifest<'_>) -> impl Iterator<Item = &'static KnownKind> {
    let group = group_of(manifest.api_version);
    KNOWN_KINDS.iter().filter(move |known| known.group == group)
}

impl Deployer {
    pub fn of(manifest: &Manifest<'_>, place: &Place) -> Option<Self> {
        let known = kinds_in_group_of(manifest).find(|known| known.name == manifest.kind)?;
        let object = NamedObject::of(manifest)?;
        Some(Self { kind: known.kind, label: known.label, object, place: place.clone() })
    }

    /// The kind that was meant, if only its case is wrong.
    pub fn misspelt(manifest: &Manifest<'_>) -> Option<&'static str> {
        let mut names = kinds_in_group_of(manifest).map(|known| known.name);
        names.find(|&name| name != manifest.kind && name.eq_ignore_ascii_case(manifest.kind))
    }

    pub fn name(&self) -> &str {
        &self.object.name
    }

    pub fn namespace(&self) -> Option<&str> {
        self.object.namespace.as_deref()
    }

    /// Such as `shop/web`.
    pub fn full_name(&self) -> String {
        match self.namespace() {
            Some(namespace) => format!("{namespace}/{}", self.name()),
            None => self.name().into(),
        }
    }

    /// Such as `HelmRelease shop/web`.
    pub fn title(&self) -> String {
        format!("{} {}", self.object.kind, self.full_name())
    }

    /// An Application that this ApplicationSet generates. It is always in the set's namespace.
    pub fn generated(&self, application: &Value) -> Option<Self> {
        let mut object = NamedObject::new("Application", &application.to_string())?;
        object.namespace.clone_from(&self.object.namespace);
        let place = self.place.clone();
        Some(Self { kind: DeployerKind::Application, label: APPLICATION_LABEL, object, place })
    }

    /// The canonical path of the file that it is written in.
    pub fn file(&self) -> PathBuf {
        Path::new(&*self.place.object.file).canonicalize().unwrap_or_default()
    }
}
