//! The traces that writers leave on an object of the API version that they use. The object itself
//! is converted, and shows none.

use serde::Deserialize;

use super::identity::{Kind, ObjectRef};
use crate::{
    knowledge::releases::kinds::RemovedApi,
    snapshot::inputs::{Input, Observation},
};

/// These are upgraded with the cluster.
const OWN_MANAGERS: [&str; 5] = [
    "kube-apiserver",
    "kube-controller-manager",
    "kube-scheduler",
    "kubelet",
    "api-priority-and-fairness-",
];

#[derive(Clone, Debug, Default)]
pub struct Writers(pub Vec<Trace>);

impl Observation for Writers {
    const INPUT: Input = Input::Observed("last-applied annotations and managedFields");
}

#[derive(Clone, Debug)]
pub struct Trace {
    pub object: ObjectRef,
    pub api: RemovedApi,
    pub writer: Writer,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Writer {
    /// By its annotation.
    KubectlApply,
    /// By its entry in `managedFields`.
    Manager(String),
}

#[derive(Deserialize)]
struct Whole {
    metadata: Metadata,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Metadata {
    name: String,
    namespace: Option<String>,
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
    api_version: String,
    kind: String,
    manager: String,
}

impl Writers {
    pub fn add(&mut self, kind: &Kind, json: &str) -> serde_json::Result<()> {
        let Whole { metadata } = serde_json::from_str(json)?;
        let applied = metadata.annotations.last_applied;
        let applied = applied.and_then(|text| serde_json::from_str::<Entry>(&text).ok());
        // Controllers copy annotations to objects of other kinds.
        let applied = applied.filter(|entry| entry.kind == kind.name());
        let removed = |entry: &Entry| RemovedApi::find(&entry.api_version, kind.name());
        let entries = &metadata.managed_fields;
        // An entry outlives its writer's move to another version.
        let has_moved = |manager: &str| {
            (manager.starts_with("kubectl") && applied.is_some())
                || entries.iter().any(|other| other.manager == manager && removed(other).is_none())
        };
        let managed = entries.iter().filter_map(|entry| {
            let api = removed(entry)?;
            let is_own = OWN_MANAGERS.iter().any(|own| entry.manager.starts_with(own));
            let writer = Writer::Manager(entry.manager.clone());
            (!is_own && !has_moved(&entry.manager)).then_some((api, writer))
        });
        let applied = applied.as_ref().and_then(removed);
        let object = ObjectRef {
            kind: kind.clone(),
            namespace: metadata.namespace.map(Into::into),
            name: metadata.name.into(),
        };
        let traces = applied.map(|api| (api, Writer::KubectlApply)).into_iter().chain(managed);
        self.0.extend(traces.map(|(api, writer)| Trace { object: object.clone(), api, writer }));
        Ok(())
    }
}
