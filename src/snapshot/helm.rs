//! Of each Helm release, the revision that its next upgrade starts from.

use serde::{Deserialize, Serialize};

use crate::k8s::identity::ObjectRef;

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct HelmReleases {
    pub revisions: Vec<HelmRevision>,
    /// Both Secrets and ConfigMaps could be listed.
    pub is_whole: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct HelmRevision {
    /// The Secret or ConfigMap.
    pub id: ObjectRef,
    pub release: String,
    pub number: u32,
    pub is_deployed: bool,
    /// Its objects in an API version that some release has removed.
    pub removed: Vec<Rendered>,
    /// The releases that its chart allows.
    pub kube_version: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Rendered {
    pub id: ObjectRef,
    /// A hook that Helm takes from this revision, to uninstall it or to roll back to it.
    pub is_hook: bool,
}
