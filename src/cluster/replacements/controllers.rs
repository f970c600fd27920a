//! The built-in controllers that create pods, and what their templates say.

use jiff::Timestamp;
use serde::Deserialize;

use crate::{
    analysis::rollout::{
        pod_summary::{PodSummary, dependencies},
        replacement::Replacement,
    },
    k8s::{
        identity::{Kind, ObjectRef},
        metered,
        pod_spec::PodSpec,
        refusal::{Dependency, Refusal},
        wire::{StatusConditions, Wire},
    },
};

/// A replacement, and what is needed while it is being looked into.
#[derive(Clone)]
pub struct Candidate {
    pub replacement: Replacement,
    pub dependencies: Vec<(Dependency, String)>,
    /// Its controller has fewer pods than it wants, and only an Event would say why.
    pub is_short: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    replicas: Option<u32>,
    parallelism: Option<u32>,
    completions: Option<u32>,
    suspend: bool,
    update_strategy: UpdateStrategy,
    template: Template,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct UpdateStrategy {
    rolling_update: RollingUpdate,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct RollingUpdate {
    partition: u32,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Template {
    spec: PodSpec,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    desired_number_scheduled: u32,
    succeeded: u32,
    conditions: StatusConditions,
}

/// How many pods a Job keeps running.
fn wanted_by_job(spec: &Spec, status: &Status) -> u32 {
    let is_over = ["Complete", "Failed", "FailureTarget", "SuccessCriteriaMet"]
        .iter()
        .any(|end| status.conditions.holds(end));
    let left = match spec.completions {
        Some(completions) => completions.saturating_sub(status.succeeded),
        None if status.succeeded > 0 => 0,
        None => u32::MAX,
    };
    if is_over || spec.suspend { 0 } else { spec.parallelism.unwrap_or(1).min(left) }
}

impl Candidate {
    /// `None` for a controller that wants no pod.
    pub fn of_controller(
        kind: &Kind,
        json: &str,
        census: &PodSummary,
    ) -> serde_json::Result<Option<Self>> {
        let Wire { metadata, spec, status } =
            metered::from_str::<Wire<Spec, Status>>(json, metered::POD)?;
        let wanted = match kind.name() {
            "DaemonSet" => status.desired_number_scheduled,
            "Job" => wanted_by_job(&spec, &status),
            _ => spec.replicas.unwrap_or(1),
        };
        let namespace = metadata.namespace.as_deref().unwrap_or_default();
        let named = |kind: Kind, name: &str| ObjectRef::namespaced(kind, namespace, name);
        let id = named(kind.clone(), metadata.name.as_deref().unwrap_or_default());
        let group = census.groups.get(&id);
        let runs_on_nodes = *kind == Kind::DAEMON_SET && group.is_some();
        if (wanted == 0 && !runs_on_nodes) || metadata.deletion_timestamp.is_some() {
            return Ok(None);
        }
        let deployment = (metadata.controller())
            .map(|owner| named(Kind::written(&owner.api_version, &owner.kind), &owner.name))
            .filter(|owner| owner.kind == Kind::DEPLOYMENT);
        let workload = group.map(|group| &group.workload).or(deployment.as_ref()).unwrap_or(&id);
        let has_condition = [Kind::REPLICA_SET, Kind::REPLICATION_CONTROLLER].contains(kind);
        let failure = status.conditions.take("ReplicaFailure");
        let failure = failure.filter(|failure| failure.holds() && failure.reason == "FailedCreate");
        // Below its partition, a StatefulSet makes pods from an older template.
        let held_back = group.filter(|_| spec.update_strategy.rolling_update.partition > 0);
        Ok(Some(Self {
            replacement: Replacement {
                has_template: held_back.is_none(),
                reported: failure.map(|failure| Refusal::read(&failure.message)),
                ..Replacement::new(&id, workload)
            },
            dependencies: held_back
                .map_or_else(|| dependencies(&spec.template.spec), |it| it.dependencies.clone()),
            is_short: !has_condition && group.map_or(0, |group| group.pods) < wanted,
        }))
    }
}

/// An Event with the reason `FailedCreate`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct FailedCreate {
    involved_object: Involved,
    #[serde(default)]
    pub message: String,
    pub last_timestamp: Option<Timestamp>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Involved {
    api_version: String,
    kind: String,
    namespace: String,
    name: String,
}

impl FailedCreate {
    pub fn controller(&self) -> ObjectRef {
        let Involved { api_version, kind, namespace, name } = &self.involved_object;
        ObjectRef::namespaced(Kind::written(api_version, kind), namespace, name)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn read(kind: &Kind, spec: &Value, status: &Value) -> Option<Candidate> {
        let json = json!({"metadata": {"name": "a"}, "spec": spec, "status": status});
        Candidate::of_controller(kind, &json.to_string(), &PodSummary::default()).unwrap()
    }

    #[test]
    fn a_controller_that_wants_no_pod_is_passed_over() {
        let failed = json!({"conditions": [{"type": "Failed", "status": "True"}]});
        for (kind, spec, status, wants_pods) in [
            (Kind::REPLICA_SET, json!({"replicas": 0}), json!({}), false),
            (Kind::STATEFUL_SET, json!({}), json!({}), true),
            (Kind::DAEMON_SET, json!({}), json!({}), false),
            (Kind::DAEMON_SET, json!({}), json!({"desiredNumberScheduled": 1}), true),
            (Kind::JOB, json!({}), json!({}), true),
            (Kind::JOB, json!({}), failed, false),
            (Kind::JOB, json!({"suspend": true}), json!({}), false),
            (Kind::JOB, json!({}), json!({"succeeded": 1}), false),
            (Kind::JOB, json!({"completions": 2}), json!({"succeeded": 1}), true),
        ] {
            assert_eq!(read(&kind, &spec, &status).is_some(), wants_pods, "{spec} {status}");
        }
    }
}
