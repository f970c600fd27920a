//! The controllers that make pods from a template, and the Pods of manifests.

mod spec;

use internment::ArcIntern;
use serde::{Deserialize, Deserializer, Serialize};

pub use self::spec::JobFailure;
use self::spec::{Spec, WorkloadStatus};
use super::{
    identity::Kind,
    labels::{KnownLabels, Labels, Selector},
    metered,
    pdb::Amount,
    pod_spec::PodSpec,
    pod_template::PodTemplate,
    shared::SharedText,
    wire::{Decode, Metadata, Wire},
};

const POD_NAME: &str = "statefulset.kubernetes.io/pod-name";
const POD_INDEX: &str = "apps.kubernetes.io/pod-index";
const REVISION: &str = "controller-revision-hash";
pub const JOB_LABELS: [&str; 4] = [
    "batch.kubernetes.io/controller-uid",
    "batch.kubernetes.io/job-name",
    "controller-uid",
    "job-name",
];

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Workload {
    /// As its spec has it. For a Job, how many pods run at once.
    pub replicas: Option<u32>,
    /// How many pods it keeps running now, going by its status too.
    pub wanted: u32,
    pub pod_labels: Labels,
    /// Those of its own labels that `pod_labels` lacks. Most workloads have none, or the same few.
    #[serde(skip_serializing_if = "Labels::is_empty")]
    other_labels: Labels,
    pub template: ArcIntern<PodTemplate>,
    /// Its own `app.kubernetes.io/version`.
    pub version_label: Option<SharedText>,
    /// Of a StatefulSet.
    pub first_ordinal: u32,
    /// Whether a StatefulSet starts its pods without waiting for the one before.
    pub starts_in_parallel: bool,
    /// Below its partition, a StatefulSet makes pods from an older template.
    pub is_partitioned: bool,
    /// The revision that a StatefulSet gives its next pod.
    next_revision: Option<SharedText>,
    /// Whether a DaemonSet has pods from an older template, and leaves them until they are deleted.
    has_outdated_pods: bool,
    /// Whether a Job has no failure to spare for an eviction.
    pub fails_if_evicted: bool,
    pub is_being_deleted: bool,
    /// What its own condition says of the last pod that it could not create.
    pub failed_creation: Option<SharedText>,
    /// `None` for its kind's default.
    max_surge: Option<Amount>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub job_failure: Option<Box<JobFailure>>,
}

impl Decode for Workload {
    const KINDS: &'static [Kind] = &[
        Kind::DAEMON_SET,
        Kind::DEPLOYMENT,
        Kind::STATEFUL_SET,
        Kind::REPLICA_SET,
        Kind::REPLICATION_CONTROLLER,
        Kind::JOB,
        Kind::CRON_JOB,
        Kind::POD,
    ];
    const IS_NUMEROUS: bool = true;

    fn decode<'de, D: Deserializer<'de>>(
        kind: &Kind,
        json: D,
    ) -> Result<(Metadata, Self), D::Error> {
        let (metadata, workload) = if *kind == Kind::POD {
            let Wire { metadata, spec, .. } = Wire::<Option<PodSpec<'_>>>::deserialize(json)?;
            let pod_labels = metadata.labels.clone();
            let template = spec.unwrap_or_default().into_template();
            (metadata, Self { pod_labels, template, ..Self::default() })
        } else {
            let Wire { metadata, spec, status } =
                Wire::<Option<Spec<'_>>, WorkloadStatus>::deserialize(json)?;
            if spec.is_none() && Kind::WORKLOADS.contains(kind) {
                return Err(serde::de::Error::missing_field("spec"));
            }
            let workload = Self::new(kind, &metadata, spec.unwrap_or_default(), &status);
            (metadata, workload)
        };
        metered::check_kept(&workload)?;
        Ok((metadata, workload))
    }

    fn applied_over(&self, existing: Option<&Self>) -> Option<Self> {
        let replicas = self.replicas.or(existing.and_then(|live| live.replicas));
        Some(Self { replicas, wanted: replicas.unwrap_or(1), ..self.clone() })
    }
}

impl Workload {
    fn new(kind: &Kind, metadata: &Metadata, mut spec: Spec<'_>, status: &WorkloadStatus) -> Self {
        // A CronJob is suspended by its own spec, and has all else in that of its Jobs.
        let is_suspended = spec.suspend;
        if let Some(job) = spec.job_template.take() {
            spec = job.spec;
        }
        let (replicas, wanted) = if [Kind::JOB, Kind::CRON_JOB].contains(kind) {
            let pods = spec.job_pods(is_suspended, status);
            (Some(pods.at_once), pods.wanted)
        } else if *kind == Kind::DAEMON_SET {
            (None, status.desired_number_scheduled)
        } else {
            (spec.replicas, spec.replicas.unwrap_or(1))
        };
        let fails_if_evicted = *kind == Kind::JOB && spec.fails_if_evicted(status);
        let has_outdated_pods = spec.keeps_outdated_pods(status);
        let is_partitioned = spec.is_partitioned();
        spec.template.spec.profile_annotations = spec.template.metadata.annotations;
        Self {
            replicas,
            wanted,
            version_label: metadata.labels.get("app.kubernetes.io/version").map(SharedText::new),
            other_labels: metadata.labels.without(&spec.template.metadata.labels),
            pod_labels: spec.template.metadata.labels,
            template: spec.template.spec.into_template(),
            first_ordinal: spec.ordinals.start,
            starts_in_parallel: spec.pod_management_policy == "Parallel",
            is_partitioned,
            next_revision: status.update_revision.as_deref().map(SharedText::new),
            has_outdated_pods,
            fails_if_evicted,
            is_being_deleted: metadata.deletion_timestamp.is_some(),
            failed_creation: status.failed_creation().map(SharedText::new),
            max_surge: spec.strategy.max_surge().or(spec.update_strategy.max_surge()),
            job_failure: status.job_failure().map(Box::new),
        }
    }

    /// Its own label, or else that of its pod template.
    pub fn label(&self, key: &str) -> Option<&str> {
        self.other_labels.get(key).or_else(|| self.pod_labels.get(key))
    }

    /// The labels of any one pod: the template's, and those whose values the controller chooses.
    pub fn labels_of_any_pod(&self, kind: &Kind) -> KnownLabels {
        let added: &[&str] = match kind.name() {
            "DaemonSet" => &[REVISION, "pod-template-generation"],
            "StatefulSet" => &[REVISION, POD_NAME, POD_INDEX],
            "Deployment" => &["pod-template-hash"],
            "Job" | "CronJob" => &JOB_LABELS,
            _ => &[],
        };
        KnownLabels { valueless: added, ..KnownLabels::all(self.pod_labels.clone()) }
    }

    /// Whether the replacement of a pod with these labels comes from a newer template than it did.
    pub fn has_outdated(&self, pod: &Labels) -> bool {
        let revisions = self.next_revision.as_deref().zip(pod.get(REVISION));
        self.has_outdated_pods
            || (!self.is_partitioned && revisions.is_some_and(|(next, current)| next != current))
    }

    /// How many pods a rollout adds to these for a while.
    pub fn surge(&self, kind: &Kind, pods: u32) -> u32 {
        let default = Amount::Percent(if *kind == Kind::DEPLOYMENT { 25 } else { 0 });
        self.max_surge.unwrap_or(default).of(pods)
    }

    /// The labels of one pod of the StatefulSet `name`.
    pub fn labels_of_ordinal(&self, name: &str, ordinal: u32) -> KnownLabels {
        let labels = self.pod_labels.with(POD_NAME, &format!("{name}-{ordinal}"));
        let labels = labels.with(POD_INDEX, &ordinal.to_string());
        KnownLabels { valueless: &[REVISION], ..KnownLabels::all(labels) }
    }
}

/// Those of a pod's labels that its controller adds to the template's.
pub fn added_labels(labels: &Labels) -> Labels {
    let completion_index = "batch.kubernetes.io/job-completion-index";
    let keys = [REVISION, POD_NAME, POD_INDEX, "pod-template-generation", completion_index];
    let added = keys.into_iter().filter_map(|key| Some((key, labels.get(key)?)));
    added.collect::<std::collections::BTreeMap<_, _>>().into()
}

/// Whether it can tell the pods of one StatefulSet apart.
pub fn selects_by_ordinal(selector: &Selector) -> bool {
    let keys = selector.match_expressions.iter().map(|requirement| requirement.key.as_str());
    let mut keys = keys.chain(selector.match_labels.iter().map(|(key, _)| key));
    keys.any(|key| key == POD_NAME || key == POD_INDEX)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::k8s::{identity::Kind, object::Object};

    #[test]
    fn a_controller_wants_the_pods_that_its_spec_and_status_leave() {
        let failed = json!({"conditions": [{"type": "Failed", "status": "True"}]});
        for (kind, spec, status, wanted) in [
            (Kind::REPLICA_SET, json!({"replicas": 0}), json!({}), 0),
            (Kind::STATEFUL_SET, json!({}), json!({}), 1),
            (Kind::DAEMON_SET, json!({}), json!({"desiredNumberScheduled": 3}), 3),
            (Kind::JOB, json!({}), json!({}), 1),
            (Kind::JOB, json!({}), failed, 0),
            (Kind::JOB, json!({"suspend": true}), json!({}), 0),
            (Kind::JOB, json!({}), json!({"succeeded": 1}), 0),
            (Kind::JOB, json!({"completions": 3, "parallelism": 5}), json!({"succeeded": 1}), 2),
        ] {
            let json = json!({"metadata": {"name": "a"}, "spec": spec, "status": status});
            let object = Object::from_json(&kind, &json.to_string()).unwrap();
            assert_eq!(object.workload().unwrap().wanted, wanted, "{json}");
        }
    }

    #[test]
    fn a_placeholder_in_a_manifests_pod_spec_costs_only_that_field() {
        let limits = json!({"memory": "${MEMORY}", "nvidia.com/gpu": "${GPUS}"});
        let ports = json!([{"hostPort": "${PORT}"}]);
        let container = json!({"image": "a", "resources": {"limits": limits}, "ports": ports});
        let pod = json!({"containers": [container], "hostNetwork": true, "tolerations": "${ALL}"});
        let json = json!({"metadata": {"name": "a"}, "spec": {"template": {"spec": pod}}});
        let object = Object::from_manifest("apps/v1", "DaemonSet", &json.to_string(), "n").unwrap();
        let template = &object.workload().unwrap().template;
        assert!(template.host_network && &*template.containers[0].image == "a");
    }
}
