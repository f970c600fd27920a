//! What the controller manager, the scheduler and kubelets write to keep a cluster going.

use super::{
    recorded::{COMPONENTS, KUBEADM},
    request::{Actor, Impact, KUBE_SYSTEM, Request, RequestNamespace},
    shapes::{LEASE, create_and_update},
};
use crate::{
    k8s::{request::Shape, version::KubeVersion},
    knowledge::upgrade_path::UpgradePath,
    snapshot::view::View,
};

const REVIEWS: [&str; 2] = ["TokenReview", "SubjectAccessReview"];
const CLOUD_MANAGER: &str = "cloud-controller-manager";

struct KubeletWrite {
    kind: &'static str,
    subresource: &'static str,
    purpose: &'static str,
}

/// What matters most comes first.
const KUBELET_WRITES: [KubeletWrite; 7] = [
    KubeletWrite { kind: "Node", subresource: "", purpose: "a node joining" },
    KubeletWrite { kind: "Node", subresource: "status", purpose: "a node becoming Ready" },
    KubeletWrite {
        kind: "CertificateSigningRequest",
        subresource: "",
        purpose: "a kubelet asking for its certificate",
    },
    KubeletWrite { kind: "Lease", subresource: "", purpose: "a node's heartbeat" },
    KubeletWrite { kind: "CSINode", subresource: "", purpose: "a node joining" },
    KubeletWrite { kind: "TokenReview", subresource: "", purpose: "a kubelet checking a caller" },
    KubeletWrite {
        kind: "SubjectAccessReview",
        subresource: "",
        purpose: "a kubelet checking a caller",
    },
];

pub fn requests(view: &View, path: UpgradePath) -> Vec<Request> {
    let recorded = COMPONENTS.iter().map(|(actor, write)| {
        write.request(view, Impact::ControlPlane, *actor, purpose(*actor, write.shape))
    });
    let mut requests: Vec<Request> =
        of_kubelets(view).chain(recorded).chain(of_cloud_manager(view)).collect();
    if path.releases().iter().all(|&release| release >= KubeVersion::WITHOUT_REVIEW_ADMISSION) {
        requests.retain(|request| !REVIEWS.contains(&request.shape.kind));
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

fn of_kubelets(view: &View) -> impl Iterator<Item = Request> {
    KUBELET_WRITES.into_iter().flat_map(move |KubeletWrite { kind, subresource, purpose }| {
        let recorded = KUBEADM.iter().filter(move |(actor, write)| {
            *actor == Actor::Kubelet
                && write.shape.kind == kind
                && write.shape.subresource == subresource
        });
        recorded
            .map(move |(actor, write)| write.request(view, Impact::ControlPlane, *actor, purpose))
    })
}

fn of_cloud_manager(view: &View) -> [Request; 2] {
    let system = RequestNamespace::find(view, KUBE_SYSTEM);
    let actor = Actor::Controller(CLOUD_MANAGER);
    create_and_update(LEASE).map(|shape| Request {
        name: Some(CLOUD_MANAGER.into()),
        doubt: Some("not every cluster has a cloud controller manager".into()),
        ..Request::new(Impact::ControlPlane, shape, actor, "a cloud's leader election")
            .within(&system)
    })
}
