//! The kinds whose fields upgate reads.

use super::identity::{
    Kept::{self, Audited, Listed, Never, Watched},
    Kind::{self, Known},
    KnownKind,
};

const ADMISSION: &str = "admissionregistration.k8s.io/v1";

type Text = &'static str;

const fn global(api_version: Text, name: Text, resource: Text, kept: Kept) -> KnownKind {
    KnownKind { api_version, name, resource, is_namespaced: false, kept }
}

const fn namespaced(api_version: Text, name: Text, resource: Text, kept: Kept) -> KnownKind {
    KnownKind { is_namespaced: true, ..global(api_version, name, resource, kept) }
}

impl Kind {
    /// The API server as a whole, which is not an object and has no API version.
    pub const CLUSTER: Kind = Known(&global("", "Cluster", "cluster", Never));
    pub const CRD: Kind = Known(&global(
        "apiextensions.k8s.io/v1",
        "CustomResourceDefinition",
        "customresourcedefinitions",
        Watched,
    ));
    pub const API_SERVICE: Kind =
        Known(&global("apiregistration.k8s.io/v1", "APIService", "apiservices", Watched));
    pub const VALIDATING_WEBHOOKS: Kind = Known(&global(
        ADMISSION,
        "ValidatingWebhookConfiguration",
        "validatingwebhookconfigurations",
        Watched,
    ));
    pub const MUTATING_WEBHOOKS: Kind = Known(&global(
        ADMISSION,
        "MutatingWebhookConfiguration",
        "mutatingwebhookconfigurations",
        Watched,
    ));
    pub const ADMISSION_POLICY: Kind = Known(&global(
        ADMISSION,
        "ValidatingAdmissionPolicy",
        "validatingadmissionpolicies",
        Listed,
    ));
    pub const POLICY_BINDING: Kind = Known(&global(
        ADMISSION,
        "ValidatingAdmissionPolicyBinding",
        "validatingadmissionpolicybindings",
        Listed,
    ));
    pub const MUTATING_POLICY: Kind =
        Known(&global(ADMISSION, "MutatingAdmissionPolicy", "mutatingadmissionpolicies", Listed));
    pub const MUTATING_BINDING: Kind = Known(&global(
        ADMISSION,
        "MutatingAdmissionPolicyBinding",
        "mutatingadmissionpolicybindings",
        Listed,
    ));
    pub const NAMESPACE: Kind = Known(&global("v1", "Namespace", "namespaces", Watched));
    pub const SERVICE: Kind = Known(&namespaced("v1", "Service", "services", Watched));
    pub const PDB: Kind =
        Known(&namespaced("policy/v1", "PodDisruptionBudget", "poddisruptionbudgets", Watched));
    pub const DAEMON_SET: Kind = Known(&namespaced("apps/v1", "DaemonSet", "daemonsets", Watched));
    pub const DEPLOYMENT: Kind =
        Known(&namespaced("apps/v1", "Deployment", "deployments", Watched));
    pub const STATEFUL_SET: Kind =
        Known(&namespaced("apps/v1", "StatefulSet", "statefulsets", Watched));
    pub const REPLICA_SET: Kind =
        Known(&namespaced("apps/v1", "ReplicaSet", "replicasets", Audited));
    pub const REPLICATION_CONTROLLER: Kind =
        Known(&namespaced("v1", "ReplicationController", "replicationcontrollers", Audited));
    pub const JOB: Kind = Known(&namespaced("batch/v1", "Job", "jobs", Audited));
    pub const CRON_JOB: Kind = Known(&namespaced("batch/v1", "CronJob", "cronjobs", Listed));
    /// A cluster's pods are too many to keep as objects, and have a smaller record.
    pub const POD: Kind = Known(&namespaced("v1", "Pod", "pods", Never));
    pub const HPA: Kind = Known(&namespaced(
        "autoscaling/v2",
        "HorizontalPodAutoscaler",
        "horizontalpodautoscalers",
        Watched,
    ));
    /// In a cluster, KEDA keeps a HorizontalPodAutoscaler for each.
    pub const SCALED_OBJECT: Kind =
        Known(&namespaced("keda.sh/v1alpha1", "ScaledObject", "scaledobjects", Never));
    pub const NODE: Kind = Known(&global("v1", "Node", "nodes", Audited));
    pub const CSI_NODE: Kind = Known(&global("storage.k8s.io/v1", "CSINode", "csinodes", Audited));
    pub const VOLUME: Kind = Known(&global("v1", "PersistentVolume", "persistentvolumes", Audited));
    pub const RESOURCE_QUOTA: Kind =
        Known(&namespaced("v1", "ResourceQuota", "resourcequotas", Audited));

    pub const WEBHOOKS: [Kind; 2] = [Kind::VALIDATING_WEBHOOKS, Kind::MUTATING_WEBHOOKS];
    /// The workloads that are watched.
    pub const WORKLOADS: [Kind; 3] = [Kind::DAEMON_SET, Kind::DEPLOYMENT, Kind::STATEFUL_SET];
}
