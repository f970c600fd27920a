//! The one table of probe requests, filled from the view.

use std::collections::BTreeSet;

use wildmatch::WildMatch;

use super::{
    Actor, KnownLabels, Namespace,
    Operation::{self, Create, Update},
    Probe, Shape, Stake,
};
use crate::{
    config::Config,
    model::{
        identity::{Kind, ObjectRef, ServiceRef},
        labels::Labels,
        object::Object,
        release::Release,
        view::View,
        workload::Workload,
    },
};

const KUBE_SYSTEM: &str = "kube-system";
const RBAC: &str = "rbac.authorization.k8s.io";

/// A cluster-scoped CREATE, from which the other shapes are derived.
const fn shape(group: &'static str, resource: &'static str, kind: &'static str) -> Shape {
    Shape { operation: Create, group, resource, subresource: "", kind, namespaced: false }
}

const fn namespaced(group: &'static str, resource: &'static str, kind: &'static str) -> Shape {
    Shape { namespaced: true, ..shape(group, resource, kind) }
}

const fn update(shape: Shape, subresource: &'static str) -> Shape {
    Shape { operation: Update, subresource, ..shape }
}

pub const POD: Shape = namespaced("", "pods", "Pod");
pub const BINDING: Shape = Shape { subresource: "binding", kind: "Binding", ..POD };
const EVICTION: Shape = Shape { subresource: "eviction", kind: "Eviction", ..POD };
const ACCOUNT: Shape = namespaced("", "serviceaccounts", "ServiceAccount");
const TOKEN: Shape = Shape { subresource: "token", kind: "TokenRequest", ..ACCOUNT };
pub const LEASE: Shape = namespaced("coordination.k8s.io", "leases", "Lease");
pub const NODE: Shape = shape("", "nodes", "Node");
pub const CSI_NODE: Shape = shape("storage.k8s.io", "csinodes", "CSINode");
pub const CSR: Shape =
    shape("certificates.k8s.io", "certificatesigningrequests", "CertificateSigningRequest");
pub const TOKEN_REVIEW: Shape = shape("authentication.k8s.io", "tokenreviews", "TokenReview");
pub const ACCESS_REVIEW: Shape =
    shape("authorization.k8s.io", "subjectaccessreviews", "SubjectAccessReview");
const API_SERVICE: Shape = shape("apiregistration.k8s.io", "apiservices", "APIService");
pub const CLUSTER_RBAC: [Shape; 2] = [
    shape(RBAC, "clusterroles", "ClusterRole"),
    shape(RBAC, "clusterrolebindings", "ClusterRoleBinding"),
];
const SYSTEM_OBJECTS: [Shape; 13] = [
    namespaced("", "secrets", "Secret"),
    namespaced("", "configmaps", "ConfigMap"),
    namespaced("", "services", "Service"),
    namespaced("", "endpoints", "Endpoints"),
    namespaced("discovery.k8s.io", "endpointslices", "EndpointSlice"),
    ACCOUNT,
    namespaced("apps", "daemonsets", "DaemonSet"),
    namespaced("apps", "deployments", "Deployment"),
    namespaced("apps", "replicasets", "ReplicaSet"),
    namespaced("apps", "statefulsets", "StatefulSet"),
    namespaced(RBAC, "roles", "Role"),
    namespaced(RBAC, "rolebindings", "RoleBinding"),
    shape("", "namespaces", "Namespace"),
];

fn both(shape: Shape) -> [Shape; 2] {
    [Operation::Create, Operation::Update].map(|operation| Shape { operation, ..shape })
}

impl Probe {
    fn new(stake: Stake, shape: Shape, actor: Actor, purpose: impl Into<String>) -> Self {
        let labels = KnownLabels::all(Labels::default());
        Self {
            shape,
            stake,
            actor,
            namespace: None,
            labels,
            name: None,
            purpose: purpose.into(),
            workload: None,
        }
    }

    fn within(self, namespace: &Namespace) -> Self {
        Self { namespace: Some(namespace.clone()), ..self }
    }

    fn labelled(self, labels: &[(&str, &str)]) -> Self {
        let labels =
            labels.iter().fold(Labels::default(), |all, (key, value)| all.with(key, value));
        Self { labels: KnownLabels::all(labels), ..self }
    }

    fn named(self, name: &str) -> Self {
        Self { name: Some(name.into()), ..self }
    }

    fn pod(stake: Stake, labels: KnownLabels, purpose: String) -> Self {
        Self {
            labels,
            ..Self::new(stake, POD, Actor::Controller("replicaset-controller"), purpose)
        }
    }

    fn pod_of(stake: Stake, object: &Object, workload: &Workload) -> Self {
        let controller = match object.id.kind {
            Kind::DaemonSet => "daemon-set-controller",
            Kind::StatefulSet => "statefulset-controller",
            _ => "replicaset-controller",
        };
        let labels = KnownLabels::all(workload.real_pod_labels(object.id.kind));
        let role = if is_cni(object, workload) { "the CNI, " } else { "" };
        let pod = Self::pod(stake, labels, format!("a pod of {role}{}", object.id));
        Self { actor: Actor::Controller(controller), workload: Some(object.id.clone()), ..pod }
    }
}

fn is_cni(object: &Object, workload: &Workload) -> bool {
    object.id.kind == Kind::DaemonSet && workload.mounts_cni
}

/// Every probe for a cluster that runs, or may run, one of `releases`.
pub fn probes(view: &View, config: &Config, releases: &[Release]) -> Vec<Probe> {
    let cnis =
        view.all(Kind::DaemonSet).filter(|object| object.workload().is_some_and(|w| w.mounts_cni));
    let infrastructure: BTreeSet<&str> =
        cnis.map(|object| object.id.namespace()).chain([KUBE_SYSTEM]).collect();
    let configured = config.critical_pods.iter().map(|pods| pods.namespace.as_str());
    let names: BTreeSet<&str> = configured.chain(infrastructure.iter().copied()).collect();

    let mut probes = control_plane(view, releases);
    for name in names {
        let namespace = Namespace::find(view, name);
        let pods = critical_pods(view, config, name, infrastructure.contains(name));
        probes.extend(
            pods.into_iter()
                .chain(around_critical_pods(name))
                .map(|probe| probe.within(&namespace)),
        );
    }
    for shape in CLUSTER_RBAC.into_iter().flat_map(both) {
        probes.push(Probe::new(
            Stake::SystemObject,
            shape,
            Actor::Unknown,
            "the roles that an upgrade reconciles",
        ));
    }
    probes
}

fn critical_pods(
    view: &View,
    config: &Config,
    namespace: &str,
    is_infrastructure: bool,
) -> Vec<Probe> {
    let entries = || config.critical_pods.iter().filter(|pods| pods.namespace == namespace);
    let is_named = |id: &ObjectRef, workload: &Workload| {
        entries().any(|pods| {
            pods.name.as_ref().is_none_or(|pattern| WildMatch::new(pattern).matches(&id.name))
                && workload.pod_labels.contains_all(&pods.labels)
        })
    };
    let mut pods: Vec<Probe> = (view.workloads_in(namespace))
        .filter(|(object, workload)| {
            is_cni(object, workload)
                || (is_infrastructure && workload.system_priority)
                || is_named(&object.id, workload)
        })
        .map(|(object, workload)| Probe::pod_of(Stake::CriticalPod, object, workload))
        .collect();
    for entry in entries().filter(|pods| pods.name.is_none()) {
        if !pods.iter().any(|pod| pod.labels.labels.contains_all(&entry.labels)) {
            let labels =
                if entry.labels.is_empty() { "no labels".into() } else { entry.labels.to_string() };
            let purpose = format!("a pod that the config names, with {labels}");
            pods.push(Probe::pod(
                Stake::CriticalPod,
                KnownLabels::all(entry.labels.clone()),
                purpose,
            ));
        }
    }
    if namespace == KUBE_SYSTEM {
        pods.push(Probe::pod(
            Stake::CriticalPod,
            KnownLabels::all(Labels::default()),
            "any system pod".into(),
        ));
    }
    pods
}

/// Bindings, tokens and evictions are objects of their own and carry none of the pod's labels.
fn around_critical_pods(namespace: &str) -> Vec<Probe> {
    let mut probes = vec![
        Probe::new(Stake::CriticalPod, BINDING, Actor::Scheduler, "scheduling a critical pod"),
        Probe::new(Stake::ControlPlane, TOKEN, Actor::Kubelet, "a critical pod's token"),
        Probe::new(Stake::SystemObject, EVICTION, Actor::Unknown, "draining a node"),
    ];
    for shape in SYSTEM_OBJECTS.into_iter().flat_map(both) {
        let mut probe =
            Probe::new(Stake::SystemObject, shape, Actor::Unknown, "upgrading a system add-on");
        if !shape.namespaced {
            probe = probe.named(namespace);
        }
        probes.push(probe);
    }
    probes
}

fn control_plane(view: &View, releases: &[Release]) -> Vec<Probe> {
    let probe =
        |shape, actor, purpose: &str| Probe::new(Stake::ControlPlane, shape, actor, purpose);
    let node = |shape, actor, purpose| {
        probe(shape, actor, purpose)
            .labelled(&[("kubernetes.io/hostname", "generated"), ("kubernetes.io/os", "linux")])
    };
    let (system, node_leases) =
        (Namespace::find(view, KUBE_SYSTEM), Namespace::find(view, "kube-node-lease"));
    let mut probes = Vec::new();
    for shape in both(LEASE) {
        let identity = [
            ("apiserver.kubernetes.io/identity", "kube-apiserver"),
            ("kubernetes.io/hostname", "generated"),
        ];
        probes.extend([
            probe(shape, Actor::ControllerManager, "leader election")
                .within(&system)
                .named("kube-controller-manager"),
            probe(shape, Actor::ApiServer, "the API server's identity")
                .within(&system)
                .labelled(&identity),
            probe(shape, Actor::Kubelet, "a node's heartbeat").within(&node_leases),
        ]);
    }
    let certificates = Actor::Controller("certificate-controller");
    probes.extend([
        node(NODE, Actor::Kubelet, "a node joining"),
        node(update(NODE, ""), Actor::Controller("node-controller"), "untainting a new node"),
        node(update(NODE, "status"), Actor::Kubelet, "a node becoming Ready"),
        probe(CSR, Actor::Kubelet, "a kubelet asking for its certificate"),
        probe(update(CSR, "approval"), certificates, "approving a kubelet's certificate"),
        probe(update(CSR, "status"), certificates, "signing a kubelet's certificate"),
    ]);
    probes.extend(both(CSI_NODE).map(|shape| probe(shape, Actor::Kubelet, "a node joining")));
    if releases.iter().any(|&release| release < Release::WITHOUT_REVIEW_ADMISSION) {
        let reviews = [TOKEN_REVIEW, ACCESS_REVIEW];
        probes.extend(
            reviews.map(|shape| probe(shape, Actor::Kubelet, "a kubelet checking a caller")),
        );
    }
    probes.extend(both(API_SERVICE).map(|shape| {
        probe(shape, Actor::ApiServer, "an upgraded API server registering its APIs")
            .labelled(&[("kube-aggregator.kubernetes.io/automanaged", "onstart")])
    }));
    probes
}

/// Creating and scheduling the pods behind a Service. Backends are often created after their
/// webhook, so a Service or workload that is not there yet is taken to be coming.
pub fn backend_probes(view: &View, backend: &ServiceRef) -> Vec<Probe> {
    let service = view.get(&backend.id()).and_then(Object::service);
    let selector = match service.map(|service| service.pod_selector()) {
        Some(None) => return Vec::new(),
        known => known.flatten(),
    };
    let mut probes: Vec<Probe> = (view.workloads_in(&backend.namespace))
        .filter(|(_, workload)| {
            selector.is_some_and(|selector| workload.pod_labels.contains_all(selector))
        })
        .map(|(object, workload)| Probe::pod_of(Stake::Backend, object, workload))
        .collect();
    if probes.is_empty() {
        let labels = KnownLabels::some(selector.cloned().unwrap_or_default());
        probes.push(Probe::pod(Stake::Backend, labels, format!("a pod behind Service {backend}")));
    }
    probes.push(Probe::new(
        Stake::Backend,
        BINDING,
        Actor::Scheduler,
        format!("scheduling a pod behind Service {backend}"),
    ));
    let namespace = Namespace::find(view, &backend.namespace);
    probes.into_iter().map(|probe| probe.within(&namespace)).collect()
}
