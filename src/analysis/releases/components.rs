//! The pods that are Kubernetes' own components, and those with volumes that a release drops.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::{
    k8s::{
        component::{Component, Container},
        identity::{Kind, ObjectRef},
        pod::Pod,
        wire::{Metadata, Wire},
    },
    knowledge::releases::{dropped::Version, volumes::dropped_types},
    snapshot::{
        Snapshot,
        inputs::{Input, Observation},
        pod_tally::{PODS, PodTally},
    },
};

#[derive(Clone, Debug, Default)]
pub struct PodFeatures {
    pub components: Vec<ComponentPod>,
    pub etcd: Vec<(ObjectRef, Version)>,
    /// For each workload and volume type, the nodes of its pods.
    pub volumes: BTreeMap<(ObjectRef, &'static str), Vec<String>>,
}

#[derive(Clone, Debug)]
pub struct ComponentPod {
    pub id: ObjectRef,
    pub node: String,
    pub component: Component,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    node_name: String,
    containers: Vec<Container>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    phase: String,
}

impl Observation for PodFeatures {
    const INPUT: Input = PODS;
}

impl PodTally for PodFeatures {
    fn new(_: &Snapshot) -> Self {
        Self::default()
    }

    fn add(&mut self, pod: &Pod, json: &str, _: &Snapshot) {
        let fields = dropped_types("", "Pod", json);
        // Control planes in other namespaces are those of hosted clusters.
        let is_system = pod.id.namespace() == "kube-system";
        if fields.is_empty() && !is_system {
            return;
        }
        let Ok(Wire { metadata, spec, status }) = serde_json::from_str::<Wire<Spec, Status>>(json)
        else {
            return;
        };
        let is_over = matches!(&*status.phase, "Succeeded" | "Failed");
        if is_over || metadata.deletion_timestamp.is_some() {
            return;
        }
        for field in fields {
            let nodes = self.volumes.entry((workload_of(&pod.id, &metadata), field)).or_default();
            nodes.push(spec.node_name.clone());
        }
        for container in spec.containers.iter().filter(|_| is_system) {
            self.etcd.extend(container.etcd_version().map(|version| (pod.id.clone(), version)));
            self.components.extend(container.component().map(|component| ComponentPod {
                id: pod.id.clone(),
                node: spec.node_name.clone(),
                component,
            }));
        }
    }
}

/// The object whose template a person would edit.
fn workload_of(pod: &ObjectRef, metadata: &Metadata) -> ObjectRef {
    let Some(owner) = metadata.controller().filter(|owner| owner.kind != "Node") else {
        return pod.clone();
    };
    let hash = metadata.labels.get("pod-template-hash").filter(|_| owner.kind == "ReplicaSet");
    let (kind, name) = match hash.and_then(|hash| owner.name.strip_suffix(hash)?.strip_suffix('-'))
    {
        Some(deployment) => (Kind::DEPLOYMENT, deployment),
        None => (Kind::written(&owner.api_version, &owner.kind), &*owner.name),
    };
    ObjectRef::namespaced(kind, pod.namespace(), name)
}
