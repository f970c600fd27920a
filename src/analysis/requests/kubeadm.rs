//! What `kubeadm upgrade apply` writes, and waits for others to write.

use std::sync::LazyLock;

use serde_json::{Value, json};

use super::{
    recorded::KUBEADM,
    request::{Actor, Impact, KUBE_SYSTEM, Request},
};
use crate::{
    k8s::request::Operation,
    snapshot::{
        node_tools::{KubeadmSettings, NodeTools},
        view::View,
    },
};

pub const USER: &str = "kubernetes-admin";
pub const GROUP: &str = "kubeadm:cluster-admins";
/// kubeadm puts the time at the end. The hold's webhook passes over a dry run of this name.
const HEALTH_CHECK: &str = "upgrade-health-check-0";

static SPECS: LazyLock<Value> = LazyLock::new(|| {
    let text = include_str!("../../knowledge/releases/kubeadm_workloads.json");
    serde_json::from_str(text).unwrap_or_default()
});

/// `None` unless kubeadm upgrades this cluster.
pub fn settings<'a>(view: &View<'a>) -> Option<&'a KubeadmSettings> {
    view.consult::<NodeTools>()?.kubeadm.as_ref()
}

pub fn requests(view: &View) -> Vec<Request> {
    let Some(settings) = settings(view) else { return Vec::new() };
    let needed = KUBEADM.iter().filter_map(|(actor, write)| {
        let purpose = match (actor, write.shape.kind) {
            (Actor::Kubelet, "Pod") => "a mirror pod of the control plane",
            (Actor::Kubelet, _) => return None,
            (_, "Job" | "Pod") => "kubeadm's health check",
            // Its address is taken, which fails the creation before any validating admission.
            (_, "Service") if write.shape.operation == Operation::Create => return None,
            _ => "kubeadm's upgrade",
        };
        let is_wanted = |addon: &str| settings.addons.iter().any(|upgraded| upgraded == addon);
        let is_made = write.name.and_then(addon_of).is_none_or(is_wanted);
        is_made.then(|| write.request(view, Impact::SystemObject, *actor, purpose))
    });
    needed.collect()
}

/// The add-on that an object of this name belongs to.
fn addon_of(name: &str) -> Option<&'static str> {
    match name {
        "coredns" | "system:coredns" | "kube-dns" => Some("coredns"),
        "kube-proxy" | "kubeadm:node-proxier" => Some("kube-proxy"),
        _ => None,
    }
}

/// The spec that kubeadm gives its workload of this kind, whatever a user has made of it.
pub fn spec(kind: &str, image: &str) -> Option<Value> {
    let mut spec = SPECS.get(kind)?.clone();
    spec["template"]["spec"]["containers"][0]["image"] = image.into();
    Some(spec)
}

pub fn health_check(settings: &KubeadmSettings) -> Value {
    json!({
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"namespace": KUBE_SYSTEM, "name": HEALTH_CHECK},
        "spec": spec("Job", &format!("{}/pause:3.10.1", settings.image_repository)),
    })
}
