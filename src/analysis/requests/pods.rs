//! The requests in the life of a pod: of one that a new node needs, or of a webhook's backend.

use wildmatch::WildMatch;

use super::{
    request::{Actor, Impact, KUBE_SYSTEM, Request, RequestNamespace},
    shapes::{BINDING, EVICTION, POD, POD_DELETION, POD_STATUS},
};
use crate::{
    config::Config,
    k8s::{
        identity::Kind,
        labels::{KnownLabels, Labels},
        object::Object,
        service::ServiceRef,
        workload::Workload,
    },
    snapshot::view::View,
};

fn creation(impact: Impact, labels: KnownLabels, purpose: &str) -> Request {
    let actor = Actor::Controller("replicaset-controller");
    Request { labels, ..Request::new(impact, POD, actor, purpose) }
}

fn creation_for(impact: Impact, object: &Object, workload: &Workload) -> Request {
    let kind = &object.id.kind;
    let controller = match kind.name() {
        "DaemonSet" => "daemon-set-controller",
        "StatefulSet" => "statefulset-controller",
        _ => "replicaset-controller",
    };
    // A backend that starts in order is up once its first pod is.
    let is_first_enough = workload.replicas.is_none_or(|replicas| replicas < 2)
        || (impact == Impact::Backend && !workload.starts_in_parallel);
    let labels = if *kind == Kind::STATEFUL_SET && is_first_enough {
        workload.labels_of_ordinal(&object.id.name, workload.first_ordinal)
    } else {
        workload.labels_of_any_pod(kind)
    };
    let role = if is_cni(object) { "the CNI, " } else { "" };
    let pod = creation(impact, labels, &format!("a pod of {role}{}", object.id));
    Request { actor: Actor::Controller(controller), workload: Some(object.id.clone()), ..pod }
}

pub fn is_cni(object: &Object) -> bool {
    object.id.kind == Kind::DAEMON_SET
        && object.workload().is_some_and(|workload| workload.template.mounts_cni)
}

/// How sure it is that a new node needs a pod, surest first.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Criticality {
    Certain,
    Doubtful(String),
}

impl Criticality {
    /// A plugin that itself runs on the pod network cannot be what gives a node that network.
    fn of_cni(cni: &Object) -> Self {
        if cni.workload().is_some_and(|workload| !workload.template.host_network) {
            Self::Doubtful(format!(
                "{} has no hostNetwork, so it is likely a chained plugin",
                cni.id
            ))
        } else {
            Self::Certain
        }
    }
}

/// The creation of each critical pod of a namespace.
pub(super) fn critical(view: &View, config: &Config, namespace: &str) -> Vec<Request> {
    let entries = || config.critical_pods.iter().filter(|pods| pods.namespace == namespace);
    let is_named = |object: &Object, workload: &Workload| {
        entries().any(|pods| {
            pods.name.as_ref().is_none_or(|name| WildMatch::new(name).matches(&object.id.name))
                && workload.pod_labels.contains_all(&pods.labels)
        })
    };
    // A system priority counts in kube-system, and beside a CNI as far as that one does.
    let by_priority = if namespace == KUBE_SYSTEM {
        Some(Criticality::Certain)
    } else {
        let cnis = view.within(&Kind::DAEMON_SET, namespace).filter(|object| is_cni(object));
        cnis.map(Criticality::of_cni).min()
    };
    let critical = |(object, workload): (&Object, &Workload)| {
        let mut reasons = Vec::new();
        if is_named(object, workload) {
            reasons.push(Criticality::Certain);
        }
        if is_cni(object) {
            reasons.push(Criticality::of_cni(object));
        }
        if workload.template.has_system_priority() {
            reasons.extend(by_priority.clone());
        }
        let doubt = match reasons.into_iter().min()? {
            Criticality::Certain => None,
            Criticality::Doubtful(doubt) => Some(doubt),
        };
        Some(Request { doubt, ..creation_for(Impact::CriticalPod, object, workload) })
    };
    let mut pods: Vec<Request> = view.workloads_in(namespace).filter_map(critical).collect();
    let labelled = |labels: &Labels, purpose: &str| {
        creation(Impact::CriticalPod, KnownLabels::all(labels.clone()), purpose)
    };
    for labels in entries().filter(|pods| pods.name.is_none()).map(|pods| &pods.labels) {
        if !pods.iter().any(|pod| pod.labels.labels.contains_all(labels)) {
            let shown = if labels.is_empty() { "no labels".into() } else { labels.to_string() };
            pods.push(labelled(labels, &format!("a pod that the config names, with {shown}")));
        }
    }
    if namespace == KUBE_SYSTEM {
        pods.push(labelled(&Labels::default(), "any system pod"));
    }
    pods
}

/// The creation of a pod by this controller.
pub fn replacement(view: &View, controller: &Object, workload: &Workload) -> Request {
    creation_for(Impact::SystemObject, controller, workload)
        .within(&RequestNamespace::find(view, controller.id.namespace()))
}

/// The creation of a pod, with labels that are not known, by a Job of an installer.
pub fn of_job(view: &View, namespace: &str) -> Request {
    let labels = KnownLabels::some(Labels::default());
    let pod = creation(Impact::SystemObject, labels, "a pod that upgrades a node");
    Request { actor: Actor::Controller("job-controller"), ..pod }
        .within(&RequestNamespace::find(view, namespace))
}

pub fn eviction(view: &View, namespace: &str) -> Request {
    Request::new(Impact::SystemObject, EVICTION, Actor::Installer, "draining a node")
        .within(&RequestNamespace::find(view, namespace))
}

/// Without these, the pod never turns Ready, and its predecessor never leaves.
pub(super) fn kubelet_writes(pod: &Request) -> [Request; 2] {
    let impact = Impact::ControlPlane;
    let actor = Actor::Kubelet;
    [POD_STATUS, POD_DELETION].map(|shape| Request { shape, impact, actor, ..pod.clone() })
}

/// Creating and scheduling the pods behind a Service, and reporting them Ready. Backends are often
/// created after their webhook, so a Service or workload that is not there is taken to be coming.
pub fn of_backend(view: &View, backend: &ServiceRef) -> Vec<Request> {
    let service = view.get(&backend.id()).and_then(Object::service);
    let selector = match service.map(|service| service.pod_selector()) {
        Some(None) => return Vec::new(),
        known => known.flatten(),
    };
    let mut workloads: Vec<(&Object, &Workload)> = view
        .workloads_in(&backend.namespace)
        .filter(|(_, workload)| {
            selector.is_some_and(|selector| workload.pod_labels.contains_all(selector))
        })
        .collect();
    if workloads.iter().any(|(_, workload)| workload.replicas != Some(0)) {
        workloads.retain(|(_, workload)| workload.replicas != Some(0));
    }
    let mut pods: Vec<Request> = workloads
        .into_iter()
        .map(|(object, workload)| creation_for(Impact::Backend, object, workload))
        .collect();
    let purpose = format!("a pod behind Service {backend}");
    if pods.is_empty() {
        let labels = KnownLabels::some(selector.cloned().unwrap_or_default());
        pods.push(creation(Impact::Backend, labels, &purpose));
    }
    let report =
        |pod: &Request| Request { shape: POD_STATUS, actor: Actor::Kubelet, ..pod.clone() };
    let reports: Vec<Request> = pods.iter().map(report).collect();
    let scheduling = format!("scheduling {purpose}");
    pods.push(Request::new(Impact::Backend, BINDING, Actor::Scheduler, &scheduling));
    let namespace = RequestNamespace::find(view, &backend.namespace);
    pods.into_iter().chain(reports).map(|request| request.within(&namespace)).collect()
}
