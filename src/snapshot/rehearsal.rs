//! The answers to a rehearsal's dry runs.

use std::collections::{BTreeMap, BTreeSet};

use internment::ArcIntern;
use serde::{Deserialize, Serialize};

use super::pairs;
use crate::k8s::{
    identity::ObjectRef, pod_template::PodTemplate, refusal::Refusal, version::KubeVersion,
};

/// What the API server answered to dry runs.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Rehearsal {
    /// The release whose writes were tried.
    pub target: Option<KubeVersion>,
    /// By controller.
    #[serde(with = "pairs")]
    pub pods: BTreeMap<ObjectRef, PodDryRuns>,
    /// Read only if one has refused a pod.
    pub limit_ranges: BTreeSet<ObjectRef>,
    pub refused_writes: Vec<RefusedWrite>,
    #[serde(default)]
    pub installer: InstallerDryRuns,
}

/// The answers to the writes that an installer's upgrade needs.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct InstallerDryRuns {
    /// True if each was tried as its real writer.
    pub is_whole: bool,
    pub refused: Vec<RefusedStep>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RefusedStep {
    /// Such as `UPDATE DaemonSet kube-system/kube-proxy`.
    pub write: String,
    pub step: InstallerStep,
    /// Empty for a cluster-scoped object.
    pub namespace: String,
    pub refusal: Refusal,
    pub doubt: Option<DryRunDoubt>,
}

/// In the order of an upgrade.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum InstallerStep {
    HealthCheck,
    HealthCheckPod,
    MirrorPod,
    Rewrite,
    NodeAnnotation,
    AddonPod,
    /// The pod of a Plan's Job, where that upgrades the nodes in place of kubeadm.
    PlanPod,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PodDryRuns {
    pub creation: DryRun,
    /// The new pod, with what admission added to it.
    pub admitted: Option<ArcIntern<PodTemplate>>,
    pub eviction: DryRun,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum DryRun {
    #[default]
    NotMade,
    Admitted {
        as_writer: bool,
    },
    Refused(Refusal, Option<DryRunDoubt>),
}

/// Why a refusal is no proof.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum DryRunDoubt {
    OtherWriter,
    UnknownCause,
    AskedToRetry,
}

/// A write that a starting API server makes, and that admission has refused.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RefusedWrite {
    /// Such as `UPDATE clusterroles`, with its purpose.
    pub request: String,
    pub release: Option<KubeVersion>,
    pub stops_the_server: bool,
    /// Why it is only a guess that the server makes it.
    pub guess: Option<String>,
    pub refusal: Refusal,
    pub doubt: Option<DryRunDoubt>,
}
