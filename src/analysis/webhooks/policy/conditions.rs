//! CEL cannot evaluate CEL, so a policy knows a few match conditions by their text. It reduces
//! each condition of a webhook to a key: `spares:…`, `needs:…`, or `other`.

use super::cel;
use crate::analysis::webhooks::{
    conditions::{ConditionEvaluator, ConditionResult},
    remedy::{API_SERVER, SYSTEM_USERS},
    requests::request::Request,
};

/// The key of the condition that spares system users in a namespace is this and its name.
pub const SPARES_SYSTEM: &str = "spares:";
pub const SPARES_API_SERVER: &str = "spares:API server";

/// Conditions from fixes. The last two are no longer advised, but clusters have them.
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

/// For a field that requests can lack: a key, how a condition that reads it at once begins, and a
/// condition that raises an error just where it is lacking.
const NEEDING: [(&str, &str, &str); 2] = [
    ("needs:namespace", "request.namespace ", "request.namespace == ''"),
    ("needs:labels", "object.metadata.labels[", "size(object.metadata.labels) == 0"),
];

/// The key of the condition whose text is `t`.
pub fn key_of_text() -> String {
    let (known, prefix) = (cel::map(SPARING), cel::string(SYSTEM_USERS));
    // Without these, nothing can outweigh an error in the first operand.
    let needing = NEEDING.map(|(key, start, _)| format!("t.startsWith('{start}') ? '{key}' : "));
    let is_system_users = format!(
        "t.startsWith({prefix}) && t.substring({}).matches('^[a-z0-9-]*\\'$')",
        SYSTEM_USERS.len()
    );
    let other = format!(
        "{is_system_users} ? '{SPARES_SYSTEM}' + t.substring({}, size(t) - 1) : \
         t.contains('&&') || t.contains('||') ? 'other' : {}'other'",
        SYSTEM_USERS.len(),
        needing.concat(),
    );
    format!("{known}[?t].orValue({other})")
}

/// The keys, besides that of its namespace, of the conditions that are false for `request` or
/// raise an error.
pub fn keys_for(request: &Request, evaluator: &ConditionEvaluator) -> Vec<&'static str> {
    let outcome = |expression| evaluator.evaluate(expression, request);
    let sparing =
        SPARING.into_iter().filter(|(text, _)| outcome(text) == ConditionResult::Is(false));
    let needing = NEEDING
        .into_iter()
        .filter(|(.., text)| matches!(outcome(text), ConditionResult::Raises(_)));
    sparing.map(|(_, key)| key).chain(needing.map(|(key, ..)| key)).collect()
}
