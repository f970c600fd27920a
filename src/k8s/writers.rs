//! The traces that writers leave on an object of the API version that they use. The object itself
//! is converted, and shows none.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize, de::IgnoredAny};
use smol_str::SmolStr;

use super::{identity::Kind, keeper::is_platforms_label};

const MOST_WRITERS: usize = 32;
const LONGEST_API_VERSION: usize = 255;
/// These are upgraded with the cluster.
const BUILT_IN_MANAGERS: [&str; 5] = [
    "kube-apiserver",
    "kube-controller-manager",
    "kube-scheduler",
    "kubelet",
    "api-priority-and-fairness-",
];

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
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
    labels: Option<BTreeMap<SmolStr, IgnoredAny>>,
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
pub fn writers_of(kind: &Kind, json: &str) -> serde_json::Result<Vec<Writer>> {
    let is_unstable = |text: &str| text.contains("alpha") || text.contains("beta");
    if !is_unstable(json) {
        return Ok(Vec::new());
    }
    let Whole { metadata } = serde_json::from_str(json)?;
    // A platform upgrades the writers of its own objects with the cluster.
    if metadata.labels.iter().flatten().any(|(key, _)| is_platforms_label(key)) {
        return Ok(Vec::new());
    }
    let applier = metadata.annotations.last_applied.and_then(|manifest| applier(kind, &manifest));
    let managers = metadata
        .managed_fields
        .into_iter()
        .filter(|entry| !BUILT_IN_MANAGERS.iter().any(|name| entry.manager.starts_with(name)))
        .map(|entry| Writer { manager: Some(entry.manager), api_version: entry.api_version });
    let writers: Vec<Writer> = applier.into_iter().chain(managers).take(MOST_WRITERS).collect();
    let has_unstable = writers.iter().any(|writer| is_unstable(&writer.api_version));
    Ok(if has_unstable { writers } else { Vec::new() })
}

/// Whoever last ran `kubectl apply` with this manifest.
fn applier(kind: &Kind, manifest: &str) -> Option<Writer> {
    let entry: Entry = serde_json::from_str(manifest).ok()?;
    // Controllers copy annotations to objects of other kinds, and a user can write anything there.
    let is_genuine = entry.kind == kind.name() && entry.api_version.len() <= LONGEST_API_VERSION;
    is_genuine.then_some(Writer { manager: None, api_version: entry.api_version })
}
