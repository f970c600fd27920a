//! The writes that an installer's upgrade needs, each as a dry run by its real writer.

use serde_json::{Value, json};

use super::{
    dry_run::{DryRunAnswer, DryRunWrite, Impersonated},
    new_pod, plan_job,
    rehearser::{RehearsalStep, Rehearser},
};
use crate::{
    analysis::{
        installer::mirror_pods,
        installer_pods::plans_at_work,
        requests::{
            kubeadm,
            request::{Actor, Request},
        },
    },
    cluster::path,
    k8s::{
        identity::{Kind, ObjectRef},
        refusal::RefusalCause,
        request::Operation,
        workload::JOB_LABELS,
    },
    snapshot::{
        Snapshot,
        inputs::GapCause,
        rehearsal::{DryRun, InstallerDryRuns, InstallerStep, RefusedStep},
        view::View,
    },
};

const OF_KUBEADM: RehearsalStep = RehearsalStep {
    subject: "the rehearsal of kubeadm's writes",
    permission: "a cluster administrator's access",
};
const OF_PLANS: RehearsalStep =
    RehearsalStep { subject: "the rehearsal of the Plans' pods", ..OF_KUBEADM };

struct Trial<'a> {
    rehearser: &'a Rehearser<'a>,
    step: &'static RehearsalStep,
    /// Whom the caller must be allowed to impersonate.
    writers: &'static str,
    found: InstallerDryRuns,
}

async fn rehearse_plans(rehearser: &Rehearser<'_>, known: &Snapshot) -> InstallerDryRuns {
    let plans = plans_at_work(&View::new(known));
    let found = InstallerDryRuns { is_whole: !plans.is_empty(), refused: Vec::new() };
    let mut trial = Trial { rehearser, step: &OF_PLANS, writers: "the Job controller", found };
    for plan in plans {
        trial.pod_of(InstallerStep::PlanPod, Kind::JOB, plan_job::like_those_of(plan.jobs)).await;
    }
    trial.found
}

pub async fn rehearse(rehearser: &Rehearser<'_>, known: &Snapshot) -> InstallerDryRuns {
    // A view cannot be held across an `await`, so each use makes its own.
    let view = || View::new(known);
    let Some(settings) = kubeadm::settings(&view()) else {
        return rehearse_plans(rehearser, known).await;
    };
    let mirrors = Vec::from_iter(mirror_pods(&view()).map(|pod| (pod.id, pod.node)));
    let control_plane = view().nodes().find(|(_, node)| node.is_control_plane()).map(|(id, _)| id);
    let mut requests = kubeadm::requests(&view());
    requests.retain(|request| request.actor == Actor::Kubeadm && request.shape.kind != "Job");

    let found = InstallerDryRuns { is_whole: true, refused: Vec::new() };
    let writers = "kubeadm's user and on the control plane's nodes";
    let mut trial = Trial { rehearser, step: &OF_KUBEADM, writers, found };
    let job = kubeadm::health_check(settings);
    trial.write(InstallerStep::HealthCheck, Some(administrator()), Operation::Create, &job).await;
    trial.pod_of(InstallerStep::HealthCheckPod, Kind::JOB, job).await;
    for (pod, node) in mirrors {
        trial.mirror(&pod, node).await;
    }
    for request in &requests {
        let name = request.name.as_deref().or(control_plane.map(|id| &*id.name));
        trial.rewrite(request, name.unwrap_or_default()).await;
    }
    trial.found
}

fn administrator() -> Impersonated {
    Impersonated { user: kubeadm::USER.into(), groups: &[kubeadm::GROUP] }
}

fn id_of(object: &Value) -> ObjectRef {
    let text = |pointer| object.pointer(pointer).and_then(Value::as_str);
    ObjectRef {
        kind: Kind::written(text("/apiVersion").unwrap_or("v1"), text("/kind").unwrap_or("Pod")),
        namespace: text("/metadata/namespace").map(Into::into),
        name: text("/metadata/name").or(text("/metadata/generateName")).unwrap_or("").into(),
    }
}

impl Trial<'_> {
    /// `None` if the object is gone, or could not be read.
    async fn read(&mut self, id: &ObjectRef) -> Option<Value> {
        let answer = match self.rehearser.dry_runs.read(&path::object(id)).await {
            Ok(object) => return Some(object),
            Err(answer) => answer,
        };
        self.found.is_whole &= answer == DryRunAnswer::Gone;
        self.rehearser.judge(self.step, answer, false).await;
        None
    }

    /// The kubelet deletes the old mirror pod, and creates the new one.
    async fn mirror(&mut self, id: &ObjectRef, node: &str) {
        let Some(mut pod) = self.read(id).await else { return };
        let kept = ["namespace", "name", "labels", "annotations", "ownerReferences"];
        pod["metadata"] = new_pod::fields(&pod["metadata"], &kept);
        for operation in [Operation::Delete, Operation::Create] {
            let kubelet =
                Impersonated { user: format!("system:node:{node}"), groups: &["system:nodes"] };
            self.write(InstallerStep::MirrorPod, Some(kubelet), operation, &pod).await;
        }
    }

    /// kubeadm writes its objects whole, so they lose the labels and fields that a user added.
    async fn rewrite(&mut self, request: &Request, name: &str) {
        let api_version = format!("{}/v1", request.shape.group);
        let kind = Kind::written(api_version.trim_start_matches('/'), request.shape.kind);
        let namespace = request.namespace.as_ref().map(|namespace| namespace.name.as_str().into());
        let id = ObjectRef { kind, namespace, name: name.into() };
        let Some(mut object) = self.read(&id).await else { return };
        let operation = request.shape.operation;
        if id.kind == Kind::NODE {
            let step = InstallerStep::NodeAnnotation;
            return self.write(step, Some(administrator()), operation, &object).await;
        }
        object["metadata"] = new_pod::fields(&object["metadata"], &["namespace", "name"]);
        object["metadata"]["labels"] = json!(request.labels.labels);
        let image = object["spec"]["template"]["spec"]["containers"][0]["image"].as_str();
        let kubeadms_spec = image.and_then(|image| kubeadm::spec(id.kind.name(), image));
        let is_workload = kubeadms_spec.is_some();
        if let Some(mut spec) = kubeadms_spec {
            spec["replicas"] = object["spec"]["replicas"].take();
            object["spec"] = spec;
        }
        self.write(InstallerStep::Rewrite, Some(administrator()), operation, &object).await;
        if is_workload && operation == Operation::Update {
            let kind = if id.kind == Kind::DEPLOYMENT { Kind::REPLICA_SET } else { id.kind };
            self.pod_of(InstallerStep::AddonPod, kind, object).await;
        }
    }

    /// Tries the pod that `controller` would create.
    async fn pod_of(&mut self, step: InstallerStep, kind: Kind, mut controller: Value) {
        // The controller was never stored, and a pod's reference to its owner needs some UID.
        controller["metadata"]["uid"] = "00000000-0000-0000-0000-000000000000".into();
        let Some(mut pod) = new_pod::from_template(&kind, &controller, None) else { return };
        pod["metadata"]["namespace"] = controller["metadata"]["namespace"].take();
        if kind == Kind::JOB {
            let Value::String(name) = &controller["metadata"]["name"] else { return };
            for key in JOB_LABELS {
                pod["metadata"]["labels"][key] = name.as_str().into();
            }
        }
        self.write(step, Impersonated::controller_of(&kind), Operation::Create, &pod).await;
    }

    async fn write(
        &mut self,
        step: InstallerStep,
        writer: Option<Impersonated>,
        operation: Operation,
        object: &Value,
    ) {
        let id = id_of(object);
        let collection =
            &path::collection(id.kind.api_version(), &id.kind.resource(), id.namespace());
        let path = &path::object(&id);
        let write = match operation {
            Operation::Create => DryRunWrite::Create { collection, object },
            Operation::Update => DryRunWrite::Update { path, object },
            Operation::Delete => DryRunWrite::Delete { path },
        };
        let (answer, as_writer) = self.rehearser.dry_runs.ask_as(writer.as_ref(), write).await;
        let outcome = self.rehearser.judge(self.step, answer, as_writer).await;
        self.found.is_whole &= as_writer && outcome != DryRun::NotMade;
        match outcome {
            DryRun::Refused(refusal, doubt) => {
                // Such a pod takes the place of one that the quota counts now.
                let replaces_a_pod =
                    matches!(step, InstallerStep::MirrorPod | InstallerStep::AddonPod);
                if replaces_a_pod && matches!(refusal.cause, RefusalCause::QuotaFull { .. }) {
                    return;
                }
                self.found.refused.push(RefusedStep {
                    write: format!("{} {id}", operation.name()),
                    step,
                    namespace: id.namespace().into(),
                    refusal,
                    doubt,
                });
            }
            DryRun::Admitted { as_writer: false } => {
                let reason = format!(
                    "the write was tried as you. It takes `impersonate` on {}",
                    self.writers
                );
                self.rehearser.add_gap(self.step.subject, GapCause::NotGranted, reason).await;
            }
            DryRun::Admitted { .. } | DryRun::NotMade => {}
        }
    }
}
