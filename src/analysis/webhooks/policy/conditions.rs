//! The match conditions that a policy knows by their text. `cel/condition_key.cel` reduces each of
//! a webhook's conditions to a key, and each target lists the keys that apply to its requests.

use super::{cel, template::Template};
use crate::analysis::{
    conditions::{ConditionEvaluator, ConditionResult},
    requests::request::Request,
    webhooks::remedy::{API_SERVER, SYSTEM_USERS},
};

pub const SPARES_API_SERVER: &str = "spares:API server";
const NEEDS_NAMESPACE: &str = "needs:namespace";
const NEEDS_LABELS: &str = "needs:labels";

/// Conditions from fixes, each with its key. The last two are no longer advised, but clusters
/// have them.
const SPARING: [(&str, &str); 3] = [
    (API_SERVER, SPARES_API_SERVER),
    (
        "!(request.resource.group + '/' + request.resource.resource in ['/nodes', \
         'storage.k8s.io/csinodes', 'certificates.k8s.io/certificatesigningrequests', \
         'authentication.k8s.io/tokenreviews', 'authorization.k8s.io/subjectaccessreviews'])",
        "spares:Nodes",
    ),
    (
        "!(request.resource.group + '/' + request.resource.resource in [\
         'rbac.authorization.k8s.io/clusterroles', \
         'rbac.authorization.k8s.io/clusterrolebindings'])",
        "spares:RBAC",
    ),
];

/// For each field that a request can lack: a condition that raises an error just where it is
/// lacking, and the key of all conditions that start by reading it.
const NEEDING: [(&str, &str); 2] = [
    ("request.namespace == ''", NEEDS_NAMESPACE),
    ("size(object.metadata.labels) == 0", NEEDS_LABELS),
];

pub fn key_of_text() -> String {
    Template::default()
        .fill("keys_by_text", cel::map(SPARING))
        .fill("system_users", cel::string(SYSTEM_USERS))
        .fill("system_users_length", SYSTEM_USERS.len())
        .fill("needs_namespace", cel::string(NEEDS_NAMESPACE))
        .fill("needs_labels", cel::string(NEEDS_LABELS))
        .render(include_str!("cel/condition_key.cel"))
}

/// The keys of the conditions that are false for `request`, or raise an error. The key that spares
/// its namespace is not among them, since the policy makes that from the namespace's name.
pub fn keys_for(request: &Request, evaluator: &ConditionEvaluator) -> Vec<&'static str> {
    let mut keys = Vec::new();
    for (condition, key) in SPARING {
        if evaluator.evaluate(condition, request) == ConditionResult::Is(false) {
            keys.push(key);
        }
    }
    for (condition, key) in NEEDING {
        if matches!(evaluator.evaluate(condition, request), ConditionResult::Raises(_)) {
            keys.push(key);
        }
    }
    keys
}
