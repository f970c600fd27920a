//! What stands between an evicted pod and its replacement, as far as reading tells.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use super::pairs;
use crate::k8s::{identity::ObjectRef, pod_template::Dependency};

/// For each controller that lacks pods, the message of its latest `FailedCreate` Event.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct FailedCreations(#[serde(with = "pairs")] pub BTreeMap<ObjectRef, String>);

/// The objects that a pod or a template names, and that do not exist.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct MissingObjects {
    pub looked_for: BTreeSet<Dependency>,
    pub ids: BTreeSet<ObjectRef>,
}

/// What only an operator's own resources say of pods that it will not let go.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct OperatorState {
    /// The virtual machines that may only be migrated, and cannot be.
    pub unmovable_machines: BTreeSet<ObjectRef>,
    /// Those that a drain moves while they run.
    #[serde(default)]
    pub migrating_machines: BTreeSet<ObjectRef>,
    /// By node, a replicated volume whose last healthy replica there keeps the node from draining.
    pub last_replicas: BTreeMap<String, String>,
}

/// The claims that pods use, and that are gone or being deleted.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct LostClaims(pub BTreeSet<ObjectRef>);

/// The controllers with a pod that Pod Security has admitted although it fails the checks.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct ExemptControllers(pub BTreeSet<ObjectRef>);

/// The Secrets and ConfigMaps that pods need and that are gone, and the keys that others lack.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct MissingData {
    pub objects: BTreeSet<ObjectRef>,
    #[serde(with = "pairs")]
    pub keys: BTreeMap<ObjectRef, BTreeSet<SmolStr>>,
}

/// For pods whose containers are not created yet, the latest Event that says why.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct PodEvents(#[serde(with = "pairs")] pub BTreeMap<ObjectRef, String>);
