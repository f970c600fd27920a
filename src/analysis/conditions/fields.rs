//! What a match condition can learn about a request.

use std::fmt;

use serde_json::{Value, json};

use crate::{
    analysis::requests::{
        kubeadm,
        request::{Actor, Request},
    },
    k8s::{labels::KnownLabels, request::Operation},
};

pub const LABELS: &str = "object.metadata.labels";
/// The paths whose values may be known.
pub const PATHS: [&str; 17] = [
    "request.operation",
    "request.resource",
    "request.requestResource",
    "request.subResource",
    "request.requestSubResource",
    "request.kind",
    "request.namespace",
    "request.name",
    "request.dryRun",
    "request.userInfo.username",
    "request.userInfo.groups",
    "object.kind",
    "object.metadata.namespace",
    "object.metadata.name",
    LABELS,
    "object",
    "oldObject",
];

/// A part of an expression that is answered as a whole.
#[derive(Clone, Debug, PartialEq)]
pub enum Question {
    Value(&'static str),
    /// `has(PATH)`, or `PATH != null` of `object` and `oldObject`.
    Has(&'static str),
    /// Any other field of `object` or `oldObject`.
    Within(&'static str),
    Label(String),
    HasLabel(String),
}

/// As a message names what is missing.
impl fmt::Display for Question {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Value(path) | Self::Has(path) => f.write_str(path),
            Self::Within(root) => write!(f, "a field of {root}"),
            Self::Label(key) => write!(f, "the label {key}"),
            Self::HasLabel(_) => f.write_str(LABELS),
        }
    }
}

pub enum Answer {
    Unknown,
    /// Asking raises an error.
    Absent,
    Is(Value),
}

pub struct User {
    name: String,
    groups: &'static [&'static str],
}

/// The identities that an actor has on different distributions.
pub fn identities(actor: Actor) -> Vec<User> {
    const PLAIN: &[&str] = &["system:authenticated"];
    const ACCOUNTS: &[&str] =
        &["system:serviceaccounts", "system:serviceaccounts:kube-system", "system:authenticated"];
    const TENANT_ACCOUNTS: &[&str] =
        &["system:serviceaccounts", "system:serviceaccounts:tenant", "system:authenticated"];
    const JOINING: &[&str] = &["system:bootstrappers", "system:authenticated"];
    let user = |name: &str, groups| User { name: name.into(), groups };
    let account = |name| user(&format!("system:serviceaccount:kube-system:{name}"), ACCOUNTS);
    let manager = || user("system:kube-controller-manager", PLAIN);
    match actor {
        Actor::ApiServer => {
            vec![user("system:apiserver", &["system:masters", "system:authenticated"])]
        }
        Actor::Kubelet => {
            vec![user("system:node:new-node", &["system:nodes", "system:authenticated"])]
        }
        Actor::Bootstrap => vec![user("system:bootstrap:abcdef", JOINING)],
        Actor::Scheduler => vec![user("system:kube-scheduler", PLAIN)],
        Actor::ControllerManager => vec![manager()],
        Actor::Controller(name) => vec![account(name), manager()],
        Actor::Installer => vec![account("installer")],
        Actor::Kubeadm => vec![user(kubeadm::USER, &[kubeadm::GROUP, "system:authenticated"])],
        Actor::Tenant => {
            vec![user("tenant", PLAIN), user("system:serviceaccount:tenant:app", TENANT_ACCOUNTS)]
        }
    }
}

impl Question {
    /// `object` or `oldObject`, if it looks into one that the request lacks.
    pub fn null_root(&self, request: &Request) -> Option<&'static str> {
        let root = match self {
            Self::Value(path) | Self::Has(path) => path.split_once('.')?.0,
            Self::Within(root) => root,
            Self::Label(_) | Self::HasLabel(_) => "object",
        };
        is_null(root, request).then_some(root)
    }

    pub fn answer(&self, request: &Request, user: &User) -> Answer {
        if self.null_root(request).is_some() {
            return Answer::Absent;
        }
        let labels = request.object_labels();
        let known = |value: Option<bool>| value.map_or(Answer::Unknown, |is| Answer::Is(is.into()));
        match self {
            Self::Value(path) => value(path, request, user),
            Self::Has(root @ ("object" | "oldObject")) => known(Some(!is_null(root, request))),
            Self::Has(LABELS) => known(has_labels(labels)),
            Self::Has(path) => match value(path, request, user) {
                Answer::Unknown => Answer::Unknown,
                answer => known(Some(matches!(answer, Answer::Is(_)))),
            },
            Self::Within(_) => Answer::Unknown,
            Self::Label(key) => match (labels.labels.get(key), labels.has(key)) {
                (Some(value), _) => Answer::Is(value.into()),
                (None, Some(false)) => Answer::Absent,
                (None, _) => Answer::Unknown,
            },
            Self::HasLabel(key) => match has_labels(labels) {
                Some(true) => known(labels.has(key)),
                Some(false) => Answer::Absent,
                None => Answer::Unknown,
            },
        }
    }
}

fn is_null(root: &str, request: &Request) -> bool {
    matches!(
        (root, request.shape.operation),
        ("object", Operation::Delete) | ("oldObject", Operation::Create)
    )
}

fn has_labels(known: &KnownLabels) -> Option<bool> {
    let has_some = !known.labels.is_empty() || !known.valueless.is_empty();
    (has_some || known.is_exact()).then_some(has_some)
}

fn value(path: &str, request: &Request, user: &User) -> Answer {
    let shape = request.shape;
    let labels = request.object_labels();
    // The API server leaves out what is empty.
    let unless_empty =
        |text: &str| if text.is_empty() { Answer::Absent } else { Answer::Is(text.into()) };
    match path {
        "request.operation" => Answer::Is(shape.operation.name().into()),
        "request.resource" | "request.requestResource" => {
            Answer::Is(json!({"group": shape.group, "version": "v1", "resource": shape.resource}))
        }
        "request.subResource" | "request.requestSubResource" => unless_empty(shape.subresource),
        "request.kind" => {
            let group = match shape.kind {
                "Eviction" => "policy",
                "TokenRequest" => "authentication.k8s.io",
                _ => shape.group,
            };
            Answer::Is(json!({"group": group, "version": "v1", "kind": shape.kind}))
        }
        "object.kind" => Answer::Is(shape.kind.into()),
        "request.dryRun" => Answer::Is(false.into()),
        "request.userInfo.username" => Answer::Is(user.name.as_str().into()),
        "request.userInfo.groups" => Answer::Is(user.groups.into()),
        "request.name" | "object.metadata.name" => {
            request.name.as_deref().map_or(Answer::Unknown, unless_empty)
        }
        "request.namespace" => unless_empty(request.namespace_name()),
        "object.metadata.namespace" if shape.namespaced => unless_empty(request.namespace_name()),
        "object.metadata.namespace" => Answer::Absent,
        LABELS if has_labels(labels) == Some(false) => Answer::Absent,
        LABELS if labels.is_exact() => Answer::Is(json!(labels.labels)),
        _ if is_null(path, request) => Answer::Is(Value::Null),
        _ => Answer::Unknown,
    }
}
