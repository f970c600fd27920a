//! What the controller manager, the scheduler and kubelets write to keep a cluster going.

use super::{
    recorded::COMPONENTS,
    request::{Actor, Impact, KUBE_SYSTEM, NODE_LEASES, Request, RequestNamespace},
    shapes::{LEASE, NODE, create_and_update, global, update},
};
use crate::{
    k8s::{
        labels::{KnownLabels, Labels},
        request::Shape,
        version::KubeVersion,
    },
    knowledge::upgrade_path::UpgradePath,
    snapshot::view::View,
};

const CSI_NODE: Shape = global("storage.k8s.io", "csinodes", "CSINode");
const CSR: Shape =
    global("certificates.k8s.io", "certificatesigningrequests", "CertificateSigningRequest");
const REVIEWS: [Shape; 2] = [
    global("authentication.k8s.io", "tokenreviews", "TokenReview"),
    global("authorization.k8s.io", "subjectaccessreviews", "SubjectAccessReview"),
];
const CLOUD_MANAGER: &str = "cloud-controller-manager";
/// The labels that a kubelet registers with, besides its operating system.
const EVERY_NODE: &[&str] = &[
    "kubernetes.io/hostname",
    "kubernetes.io/arch",
    "beta.kubernetes.io/arch",
    "beta.kubernetes.io/os",
];
/// Those that clouds and installers add.
const MANY_NODES: &[&str] = &[
    "node.kubernetes.io/instance-type",
    "node-role.kubernetes.io/control-plane",
    "node-role.kubernetes.io/worker",
    "topology.kubernetes.io/region",
    "topology.kubernetes.io/zone",
];

pub fn requests(view: &View, path: UpgradePath) -> Vec<Request> {
    let recorded = COMPONENTS.iter().map(|(actor, write)| {
        write.request(view, Impact::ControlPlane, *actor, purpose(*actor, write.shape))
    });
    let mut requests: Vec<Request> =
        of_kubelets(view).chain(recorded).chain(of_cloud_manager(view)).collect();
    for request in requests.iter_mut().filter(|request| request.shape.kind == NODE.kind) {
        let known = KnownLabels::all(Labels::default().with("kubernetes.io/os", "linux"));
        request.labels = KnownLabels { valueless: EVERY_NODE, possible: MANY_NODES, ..known };
    }
    if path.releases().iter().all(|&release| release >= KubeVersion::WITHOUT_REVIEW_ADMISSION) {
        requests.retain(|request| !REVIEWS.contains(&request.shape));
    }
    requests
}

fn purpose(actor: Actor, shape: Shape) -> &'static str {
    match (actor, shape.resource, shape.subresource) {
        (Actor::Scheduler, "leases", _) => "the scheduler's leader election",
        (_, "leases", _) => "leader election",
        (Actor::Bootstrap, ..) => "a new node asking for its certificate",
        (_, "subjectaccessreviews", _) | (.., "approval") => "approving a kubelet's certificate",
        (_, "certificatesigningrequests", "status") => "signing a kubelet's certificate",
        (_, "nodes", _) => "untainting a new node",
        (.., "token") => "a controller's token",
        _ => "a controller at work",
    }
}

/// These are not recorded, because a kubelet needs a container runtime.
fn of_kubelets(view: &View) -> impl Iterator<Item = Request> {
    let request = |shape, why| Request::new(Impact::ControlPlane, shape, Actor::Kubelet, why);
    let leases = RequestNamespace::find(view, NODE_LEASES);
    let first = [
        request(NODE, "a node joining"),
        request(update(NODE, "status"), "a node becoming Ready"),
        request(CSR, "a kubelet asking for its certificate"),
    ];
    let heartbeat = |shape| request(shape, "a node's heartbeat").within(&leases);
    (first.into_iter())
        .chain(create_and_update(LEASE).map(heartbeat))
        .chain(create_and_update(CSI_NODE).map(|shape| request(shape, "a node joining")))
        .chain(REVIEWS.map(|shape| request(shape, "a kubelet checking a caller")))
}

fn of_cloud_manager(view: &View) -> [Request; 2] {
    let (system, actor) =
        (RequestNamespace::find(view, KUBE_SYSTEM), Actor::Controller(CLOUD_MANAGER));
    create_and_update(LEASE).map(|shape| Request {
        name: Some(CLOUD_MANAGER.into()),
        doubt: Some("not every cluster has a cloud controller manager".into()),
        ..Request::new(Impact::ControlPlane, shape, actor, "a cloud's leader election")
            .within(&system)
    })
}
