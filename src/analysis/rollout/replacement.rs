//! What is known of the pods that would replace the evicted ones.

use std::collections::{BTreeMap, BTreeSet};

use crate::{
    k8s::{
        identity::{Kind, ObjectRef},
        quota::{Footprint, Quota},
        refusal::{Dependency, Refusal},
        version::KubeVersion,
    },
    snapshot::inputs::{Input, Observation},
};

/// Each kind, and the ServiceAccount in `kube-system` that creates its pods.
pub const BUILT_IN_CONTROLLERS: [(Kind, &str); 5] = [
    (Kind::REPLICA_SET, "replicaset-controller"),
    (Kind::REPLICATION_CONTROLLER, "replication-controller"),
    (Kind::STATEFUL_SET, "statefulset-controller"),
    (Kind::DAEMON_SET, "daemon-set-controller"),
    (Kind::JOB, "job-controller"),
];

#[derive(Debug, Default)]
pub struct Replacements {
    pub all: Vec<Replacement>,
    pub quotas: BTreeMap<ObjectRef, Quota>,
    /// Claims whose volume lies on one node.
    pub local_claims: Vec<ObjectRef>,
    /// KubeVirt's machines that may only be migrated, and cannot be.
    pub unmovable_machines: BTreeSet<ObjectRef>,
    /// By node, a Longhorn volume whose last healthy replica there keeps the node from draining.
    pub last_replicas: BTreeMap<String, String>,
}

impl Observation for Replacements {
    const INPUT: Input = Input::Observed("replacement pods");
}

/// For the pods of one controller, or those of one namespace that have none.
#[derive(Clone, Debug)]
pub struct Replacement {
    /// Its key among the census's groups, where it has pods.
    pub controller: ObjectRef,
    /// What users edit: a ReplicaSet's Deployment.
    pub workload: ObjectRef,
    /// False if no controller would create a pod.
    pub is_expected: bool,
    /// False if only the live pod was read.
    pub has_template: bool,
    pub missing: Vec<(Dependency, String)>,
    /// What its controller says of the last pod that it could not create.
    pub reported: Option<Refusal>,
}

impl Replacement {
    pub fn new(controller: &ObjectRef, workload: &ObjectRef) -> Self {
        Self {
            controller: controller.clone(),
            workload: workload.clone(),
            is_expected: true,
            has_template: false,
            missing: Vec::new(),
            reported: None,
        }
    }
}

/// What the API server answered to dry runs.
#[derive(Debug, Default)]
pub struct Rehearsal {
    /// By controller.
    pub trials: BTreeMap<ObjectRef, PodDryRuns>,
    /// Read only if one has refused a pod.
    pub limit_ranges: BTreeSet<ObjectRef>,
    pub refused_writes: Vec<RefusedWrite>,
}

impl Observation for Rehearsal {
    const INPUT: Input = Input::REHEARSAL;
}

#[derive(Debug, Default)]
pub struct PodDryRuns {
    pub creation: DryRun,
    /// Of the new pod as it was admitted, where a quota could charge it.
    pub footprint: Option<Footprint>,
    pub eviction: DryRun,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum DryRun {
    #[default]
    NotMade,
    Admitted {
        as_writer: bool,
    },
    Refused(Refusal, Option<Doubt>),
}

/// Why a refusal is no proof.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Doubt {
    OtherWriter,
    UnknownCause,
    AskedToRetry,
}

/// One that a starting API server makes.
#[derive(Debug)]
pub struct RefusedWrite {
    /// Such as `UPDATE clusterroles`, with its purpose.
    pub request: String,
    pub release: Option<KubeVersion>,
    pub stops_the_server: bool,
    /// Why it is only a guess that the server makes it.
    pub guess: Option<String>,
    pub refusal: Refusal,
    pub doubt: Option<Doubt>,
}
