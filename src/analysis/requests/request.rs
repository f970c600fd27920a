//! One request that an upgrade depends on.

use std::fmt;

use crate::{
    analysis::request_id::RequestId,
    k8s::{
        identity::ObjectRef,
        labels::{KnownLabels, Labels, NAMESPACE_NAME},
        request::Shape,
        version::KubeVersion,
    },
    snapshot::view::View,
};

pub const KUBE_SYSTEM: &str = "kube-system";
pub const NODE_LEASES: &str = "kube-node-lease";

/// What is lost while the request is blocked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Impact {
    CriticalPod,
    /// An upgraded API server exits, or stays unready.
    Startup,
    ControlPlane,
    SystemObject,
    /// A pod behind a webhook's own Service.
    Backend,
}

/// Who sends the request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Actor {
    ApiServer,
    Kubelet,
    /// A kubelet that has a bootstrap token and no certificate yet.
    Bootstrap,
    Scheduler,
    ControllerManager,
    /// One controller, by the name of its ServiceAccount.
    Controller(&'static str),
    /// What upgrades add-ons and drains nodes, taken to be a ServiceAccount of `kube-system`.
    Installer,
    /// The user of kubeadm's `admin.conf`.
    Kubeadm,
    /// An ordinary user or ServiceAccount, whom webhooks are written for.
    Tenant,
}

#[derive(Clone, Debug, PartialEq)]
pub struct RequestNamespace {
    pub name: String,
    pub labels: KnownLabels,
    /// False if its labels are only assumed.
    pub is_seen: bool,
}

impl RequestNamespace {
    pub fn find(view: &View, name: &str) -> Self {
        let seen = view.namespace_labels(name);
        let labels = seen.cloned().map(KnownLabels::all).unwrap_or_else(|| KnownLabels {
            // The API server creates these two itself, with no other label.
            complete: matches!(name, KUBE_SYSTEM | NODE_LEASES),
            ..KnownLabels::some(Labels::default().with(NAMESPACE_NAME, name))
        });
        Self { name: name.into(), labels, is_seen: seen.is_some() }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Request {
    pub shape: Shape,
    pub impact: Impact,
    pub actor: Actor,
    /// What `namespaceSelector` sees: the request's namespace, or the Namespace being written.
    pub namespace: Option<RequestNamespace>,
    pub labels: KnownLabels,
    /// `None` where it differs from cluster to cluster.
    pub name: Option<String>,
    /// Why the request is made, for messages.
    pub purpose: String,
    pub workload: Option<ObjectRef>,
    /// The release whose start makes it.
    pub release: Option<KubeVersion>,
    /// Why it is only a guess that an upgrade depends on it.
    pub doubt: Option<String>,
}

impl Request {
    /// A cluster-scoped request for an object without labels.
    pub(super) fn new(impact: Impact, shape: Shape, actor: Actor, purpose: &str) -> Self {
        Self {
            shape,
            impact,
            actor,
            namespace: None,
            labels: KnownLabels::all(Labels::default()),
            name: None,
            purpose: purpose.into(),
            workload: None,
            release: None,
            doubt: None,
        }
    }

    pub(super) fn within(self, namespace: &RequestNamespace) -> Self {
        Self { namespace: Some(namespace.clone()), ..self }
    }

    /// The value of `request.namespace`, which is empty for most cluster-scoped objects.
    pub fn namespace_name(&self) -> &str {
        self.namespace.as_ref().map_or("", |namespace| &namespace.name)
    }

    /// What `objectSelector` sees. A Namespace that is being written is its own object.
    pub fn object_labels(&self) -> &KnownLabels {
        match &self.namespace {
            Some(written) if !self.shape.namespaced => &written.labels,
            _ => &self.labels,
        }
    }

    pub fn id(&self) -> RequestId {
        RequestId {
            shape: self.shape,
            namespace: self.namespace.as_ref().map(|namespace| namespace.name.clone()),
            purpose: self.purpose.clone(),
            workload: self.workload.clone(),
        }
    }
}

impl fmt::Display for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.id().fmt(f)
    }
}
