//! An operator or a platform that writes an object itself, and whose object no fix may patch.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::wire::Metadata;

/// Values of `app.kubernetes.io/managed-by` that name a tool which only applies the user's files.
const DEPLOYERS: [&str; 12] = [
    "helm",
    "tiller",
    "kustomize",
    "kubectl",
    "argocd",
    "argo-cd",
    "flux",
    "terraform",
    "pulumi",
    "tanka",
    "skaffold",
    "spinnaker",
];
/// Labels that only a keeper sets, and its name.
const LABELS: [(&str, &str); 6] = [
    ("olm.owner", "The Operator Lifecycle Manager"),
    ("webhook.kyverno.io/managed-by", "Kyverno"),
    ("addonmanager.kubernetes.io/mode", "The platform"),
    ("kubernetes.azure.com/managedby", "AKS"),
    ("eks.amazonaws.com/component", "EKS"),
    ("components.gke.io/component-name", "GKE"),
];

/// Its name, as it begins a sentence.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Keeper(Box<str>);

/// Only OpenShift and the operators that it installs have such namespaces.
pub fn is_openshifts(namespace: &str) -> bool {
    namespace.starts_with("openshift-")
}

impl Keeper {
    pub fn named(name: &str) -> Self {
        Self(name.into())
    }

    pub fn of(metadata: &Metadata) -> Option<Self> {
        let labels = &metadata.labels;
        let by_label = || LABELS.iter().find(|(key, _)| labels.get(key).is_some()).map(|it| it.1);
        let by_place = metadata.namespace.as_deref().is_some_and(is_openshifts);
        let manager = labels.get("app.kubernetes.io/managed-by").filter(|manager| {
            !DEPLOYERS.iter().any(|deployer| manager.to_lowercase().starts_with(deployer))
        });
        let owner = metadata.controller().or(metadata.owner_references.first());
        by_label()
            .or(by_place.then_some("OpenShift"))
            .or((metadata.name.as_deref() == Some("rancher.cattle.io")).then_some("Rancher"))
            .map(Self::named)
            .or_else(|| owner.map(|owner| Self::named(&format!("The {}'s operator", owner.kind))))
            .or(manager.map(Self::named))
    }
}

impl fmt::Display for Keeper {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
