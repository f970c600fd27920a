//! The traces that writers leave on an object of the API version that they use. The object itself
//! is converted, and shows none.

use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use super::identity::Kind;

const MOST_WRITERS: usize = 32;
/// These are upgraded with the cluster.
const OWN_MANAGERS: [&str; 5] = [
    "kube-apiserver",
    "kube-controller-manager",
    "kube-scheduler",
    "kubelet",
    "api-priority-and-fairness-",
];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Writer {
    /// As its entry in `managedFields` names it. `None` for the annotation of `kubectl apply`.
    pub manager: Option<SmolStr>,
    pub api_version: SmolStr,
}

#[derive(Deserialize)]
struct Whole {
    metadata: Metadata,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Metadata {
    annotations: Annotations,
    managed_fields: Vec<Entry>,
}

#[derive(Default, Deserialize)]
struct Annotations {
    #[serde(rename = "kubectl.kubernetes.io/last-applied-configuration")]
    last_applied: Option<String>,
}

/// An entry of `managedFields`, or an applied manifest.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Entry {
    api_version: SmolStr,
    kind: SmolStr,
    manager: SmolStr,
}

/// Empty unless one of them uses an alpha or beta version. No other has ever been removed.
pub fn writers_of(kind: &Kind, json: &str) -> serde_json::Result<Box<[Writer]>> {
    let is_unstable = |text: &str| text.contains("alpha") || text.contains("beta");
    if !is_unstable(json) {
        return Ok(Box::default());
    }
    let Whole { metadata } = serde_json::from_str(json)?;
    let applied = metadata.annotations.last_applied;
    let applied = applied.and_then(|text| serde_json::from_str::<Entry>(&text).ok());
    // Controllers copy annotations to objects of other kinds.
    let applied = applied.filter(|entry| entry.kind == kind.name());
    let applied = applied.map(|entry| Writer { manager: None, api_version: entry.api_version });
    let managers = (metadata.managed_fields.into_iter())
        .filter(|entry| !OWN_MANAGERS.iter().any(|own| entry.manager.starts_with(own)))
        .map(|entry| Writer { manager: Some(entry.manager), api_version: entry.api_version });
    let all = applied.into_iter().filter(|it| it.api_version.len() < 256).chain(managers);
    let all: Box<[Writer]> = all.take(MOST_WRITERS).collect();
    Ok(if all.iter().any(|it| is_unstable(&it.api_version)) { all } else { Box::default() })
}
