//! Jobs and CronJobs, whose pods a budget may select by accident.

use serde::{Deserialize, Deserializer};

use super::{
    body::Body,
    identity::{Kept, Kind, KnownKind},
    labels::{KnownLabels, Labels},
    wire::{Metadata, Wire},
};

impl Kind {
    pub const JOB: Kind = Kind::Known(&KnownKind {
        api_version: "batch/v1",
        name: "Job",
        resource: "jobs",
        is_namespaced: true,
        kept: Kept::Never,
    });
    pub const CRON_JOB: Kind = Kind::Known(&KnownKind {
        api_version: "batch/v1",
        name: "CronJob",
        resource: "cronjobs",
        is_namespaced: true,
        kept: Kept::Listed,
    });
}

const ADDED_LABELS: &[&str] = &[
    "batch.kubernetes.io/controller-uid",
    "batch.kubernetes.io/job-name",
    "controller-uid",
    "job-name",
];

#[derive(Debug, PartialEq)]
pub struct Job {
    /// How many run at once.
    pub pods: u32,
    pub pod_labels: KnownLabels,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    parallelism: Option<u32>,
    completions: Option<u32>,
    suspend: bool,
    template: Template,
    job_template: Option<Box<JobTemplate>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct JobTemplate {
    spec: Spec,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Template {
    metadata: TemplateMetadata,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct TemplateMetadata {
    labels: Labels,
}

impl Body for Job {
    const KINDS: &'static [Kind] = &[Kind::JOB, Kind::CRON_JOB];
    const IS_NUMEROUS: bool = true;

    fn decode<'de, D: Deserializer<'de>>(json: D) -> Result<(Metadata, Self), D::Error> {
        let Wire { metadata, spec, .. } = Wire::<Option<Spec>>::deserialize(json)?;
        let mut spec = spec.unwrap_or_default();
        let is_suspended = spec.suspend;
        let job = spec.job_template.take().map_or(spec, |template| template.spec);
        let at_once = job.parallelism.unwrap_or(1).min(job.completions.unwrap_or(u32::MAX));
        let pods = if is_suspended { 0 } else { at_once };
        let labels = KnownLabels::all(job.template.metadata.labels);
        Ok((metadata, Self { pods, pod_labels: KnownLabels { valueless: ADDED_LABELS, ..labels } }))
    }
}
