//! The one table of requests that an upgrade depends on, filled from the view.

use std::collections::BTreeSet;

use super::{
    components, kubeadm, pods,
    request::{Actor, Impact, KUBE_SYSTEM, Request, RequestNamespace},
    shapes::{
        ACCOUNT, BINDING, CLUSTER_RBAC, EVICTION, NAMESPACED_RBAC, TOKEN, create_and_update,
        global, namespaced,
    },
    startup,
};
use crate::{
    config::Config,
    k8s::{identity::Kind, request::Shape},
    knowledge::upgrade_path::UpgradePath,
    snapshot::view::View,
};

const SECRET: Shape = namespaced("", "secrets", "Secret");

pub fn requests(view: &View, config: &Config, path: UpgradePath) -> Vec<Request> {
    let cnis = view.all(&Kind::DAEMON_SET).filter(|object| pods::is_cni(object));
    let configured = config.critical_pods.iter().map(|pods| pods.namespace.as_str());
    let names: BTreeSet<&str> =
        cnis.map(|object| object.id.namespace()).chain(configured).chain([KUBE_SYSTEM]).collect();

    let mut requests = components::requests(view, path);
    for name in names {
        let namespace = RequestNamespace::find(view, name);
        let pods = pods::critical(view, config, name);
        // The namespace matters as surely as the surest of its pods does.
        let doubt = pods.iter().map(|pod| pod.doubt.clone()).min().flatten();
        let around = around_critical_pods(view, name);
        let around = around.map(|request| Request { doubt: doubt.clone(), ..request });
        let reports: Vec<Request> = pods.iter().flat_map(pods::kubelet_writes).collect();
        let all = pods.into_iter().chain(around).chain(reports);
        requests.extend(all.map(|request| request.within(&namespace)));
    }
    requests.extend(CLUSTER_RBAC.into_iter().flat_map(create_and_update).map(|shape| {
        let purpose = "the roles that an upgrade reconciles";
        Request::new(Impact::SystemObject, shape, Actor::Installer, purpose)
    }));
    requests.extend(startup::requests(view, path));
    requests.extend(kubeadm::requests(view));
    requests
}

/// Bindings, tokens and evictions are objects of their own and carry none of the pod's labels.
fn around_critical_pods(view: &View, namespace: &str) -> impl Iterator<Item = Request> {
    let requests = [
        Request::new(Impact::CriticalPod, BINDING, Actor::Scheduler, "scheduling a critical pod"),
        Request::new(Impact::ControlPlane, TOKEN, Actor::Kubelet, "a critical pod's token"),
        Request::new(Impact::SystemObject, EVICTION, Actor::Installer, "draining a node"),
    ];
    let rewrite = |shape: Shape| Request {
        name: (!shape.namespaced).then(|| namespace.into()),
        ..Request::new(Impact::SystemObject, shape, Actor::Installer, "upgrading a system add-on")
    };
    let objects = system_objects(view, namespace).into_iter().flat_map(create_and_update);
    requests.into_iter().chain(objects.map(rewrite))
}

/// Every kind for `kube-system`, and for another namespace those that it is seen to hold.
fn system_objects(view: &View, namespace: &str) -> Vec<Shape> {
    let holds = |kind: &Kind| namespace == KUBE_SYSTEM || view.within(kind, namespace).count() > 0;
    let apps = |resource, kind| namespaced("apps", resource, kind);
    let mut shapes = Vec::new();
    // Only manifests show these: a cluster is not asked for its Secrets and Roles.
    if holds(&Kind::new("v1", SECRET.kind)) {
        shapes.push(SECRET);
    }
    shapes.extend([namespaced("", "configmaps", "ConfigMap"), ACCOUNT]);
    if holds(&Kind::SERVICE) {
        shapes.extend([
            namespaced("", "services", "Service"),
            namespaced("", "endpoints", "Endpoints"),
            namespaced("discovery.k8s.io", "endpointslices", "EndpointSlice"),
        ]);
    }
    for (kind, shape) in [
        (Kind::DAEMON_SET, apps("daemonsets", "DaemonSet")),
        (Kind::DEPLOYMENT, apps("deployments", "Deployment")),
        (Kind::DEPLOYMENT, apps("replicasets", "ReplicaSet")),
        (Kind::STATEFUL_SET, apps("statefulsets", "StatefulSet")),
    ] {
        shapes.extend(holds(&kind).then_some(shape));
    }
    let is_held = |shape: &Shape| holds(&Kind::new(&format!("{}/v1", shape.group), shape.kind));
    shapes.extend(NAMESPACED_RBAC.into_iter().filter(is_held));
    shapes.push(global("", "namespaces", "Namespace"));
    shapes
}

/// From the table of an empty cluster.
#[cfg(test)]
pub fn first_shaped(shape: Shape) -> Request {
    let snapshot = crate::snapshot::Snapshot::default();
    let all = requests(&View::new(&snapshot), &Config::default(), UpgradePath::default());
    all.into_iter().find(|request| request.shape == shape).unwrap()
}
