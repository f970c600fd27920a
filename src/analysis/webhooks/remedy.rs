//! The smallest change to a webhook that spares some requests and keeps its purpose.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use serde_json::{Value, json};

use super::{
    matcher::{Match, matches},
    repair,
};
use crate::{
    analysis::{
        conditions::{ConditionEvaluator, ConditionResult},
        requests::{
            kubeadm,
            request::{Actor, Request},
        },
    },
    finding::fix::{FieldEdit, Fix},
    k8s::{
        labels::{NAMESPACE_NAME, Requirement, SelectorOperator},
        webhook::{MatchCondition, RuleWithOperations, Webhook},
    },
    snapshot::rehearsal::{InstallerStep, RefusedStep},
};

pub const API_SERVER: &str = "request.userInfo.username != 'system:apiserver'";
/// What `sparing_system_users` puts before the name of a namespace and its closing quote. Other
/// namespaces' ServiceAccounts and anonymous callers begin with `system:` too, and stay checked.
pub const SYSTEM_USERS: &str = "!request.userInfo.username.matches(\
    '^system:(apiserver|kube-|node:|bootstrap:|serviceaccount:kube-system:)') \
    || (has(request.namespace) ? request.namespace : '') != '";
/// No one but the control plane writes these, or creates a Node.
pub const SYSTEM_RESOURCES: [&str; 5] =
    ["nodes/status", "csinodes", "ipaddresses", "tokenreviews", "subjectaccessreviews"];
pub const FAIL_OPEN: &str = "set failurePolicy: Ignore";
/// A condition can lack several things, which come to light one after another.
const MOST_REPAIRS: usize = 8;

pub fn sparing_the_api_server() -> MatchCondition {
    MatchCondition { name: "spare-the-api-server".into(), expression: API_SERVER.into() }
}

/// In one namespace only, since the same controllers create every tenant's pods. The empty name
/// stands for cluster-scoped objects.
pub fn sparing_system_users(namespace: &str) -> MatchCondition {
    let prefix = if namespace.is_empty() { String::new() } else { format!("{namespace}/") };
    let expression = format!("{SYSTEM_USERS}{}'", namespace.escape_default());
    MatchCondition { name: format!("{prefix}spare-system-users"), expression }
}

/// In one namespace only, since administrators use the same credentials for their own work.
fn sparing_kubeadm(namespace: &str) -> MatchCondition {
    let prefix = if namespace.is_empty() { String::new() } else { format!("{namespace}/") };
    let expression = format!(
        "request.userInfo.username != '{}' \
         || (has(request.namespace) ? request.namespace : '') != '{}'",
        kubeadm::USER,
        namespace.escape_default()
    );
    MatchCondition { name: format!("{prefix}spare-kubeadm"), expression }
}

pub fn sparing_the_writer_of(refused: &RefusedStep) -> MatchCondition {
    match refused.step {
        InstallerStep::HealthCheck | InstallerStep::Rewrite | InstallerStep::NodeAnnotation => {
            sparing_kubeadm(&refused.namespace)
        }
        _ => sparing_system_users(&refused.namespace),
    }
}

#[derive(Clone, Debug, Default)]
pub struct Remedy {
    /// New expressions for the webhook's own conditions, by name.
    repaired: BTreeMap<String, String>,
    excluded: BTreeSet<String>,
    added: BTreeSet<MatchCondition>,
    fails_open: bool,
    timeout: Option<u32>,
}

/// Nearly every pod is a controller's, so to spare those of a namespace is to spare the namespace.
/// That is then the plainer fix, unless the webhook guards more or was aimed at that namespace.
fn may_exclude_namespaces(webhook: &Webhook) -> bool {
    let mut resources = webhook.rules.iter().flat_map(|rule| &rule.resources);
    webhook.namespace_selector.only_excludes()
        && resources.all(|entry| entry == "pods" || entry.starts_with("pods/"))
}

/// Whether sparing system users would leave the webhook nothing to see.
fn is_for_system_users(
    webhook: &Webhook,
    requests: &[&Request],
    conditions: &ConditionEvaluator,
) -> bool {
    let is_systems = |rule: &RuleWithOperations| {
        rule.resources.iter().all(|entry| {
            SYSTEM_RESOURCES.contains(&entry.as_str())
                || (entry == "nodes" && rule.operations == ["CREATE"])
        })
    };
    let spares_tenants = |request: &&Request| {
        let tenants = Request { actor: Actor::Tenant, ..Request::clone(request) };
        matches(webhook, &tenants, conditions) == Match::No
    };
    webhook.rules.iter().all(is_systems) || requests.iter().all(spares_tenants)
}

impl Remedy {
    pub fn timeout(seconds: u32) -> Self {
        Self { timeout: Some(seconds), ..Self::default() }
    }

    pub fn adding(conditions: impl IntoIterator<Item = MatchCondition>) -> Self {
        Self { added: conditions.into_iter().collect(), ..Self::default() }
    }

    /// Repairs the conditions that raise errors for `requests`, and spares those that are left.
    pub fn sparing(
        webhook: &Webhook,
        requests: &[&Request],
        conditions: &ConditionEvaluator,
    ) -> Self {
        let mut remedy = Self::default();
        let mut webhook = webhook.clone();
        for condition in &mut webhook.match_conditions {
            if let Some(expression) = repaired(&condition.expression, requests, conditions) {
                remedy.repaired.insert(condition.name.clone(), expression.clone());
                condition.expression = expression;
            }
        }
        let is_left = |request: &&Request| matches(&webhook, request, conditions) != Match::No;
        let left: Vec<&Request> = requests.iter().copied().filter(is_left).collect();
        if may_exclude_namespaces(&webhook) {
            remedy.excluded.extend(left.iter().map(|request| request.namespace_name().into()));
        } else if !left.is_empty() && is_for_system_users(&webhook, &left, conditions) {
            remedy.fails_open = true;
        } else {
            remedy.added.extend(left.iter().map(|request| match request.actor {
                Actor::ApiServer => sparing_the_api_server(),
                Actor::Kubeadm => sparing_kubeadm(request.namespace_name()),
                _ => sparing_system_users(request.namespace_name()),
            }));
        }
        remedy
    }

    pub fn fails_open(&self) -> bool {
        self.fails_open
    }

    pub fn spares_users(&self) -> bool {
        !self.added.is_empty()
    }

    pub fn merge(&mut self, other: &Self) {
        self.repaired.extend(other.repaired.clone());
        self.excluded.extend(other.excluded.iter().cloned());
        self.added.extend(other.added.iter().cloned());
        self.fails_open |= other.fails_open;
        self.timeout = self.timeout.into_iter().chain(other.timeout).min();
    }

    fn exclusion(&self) -> Option<Requirement> {
        (!self.excluded.is_empty()).then(|| Requirement {
            key: NAMESPACE_NAME.into(),
            operator: SelectorOperator::NotIn,
            values: self.excluded.iter().cloned().collect(),
        })
    }

    /// What to paste into the webhook's manifest. JSON is also YAML.
    pub fn edits(&self) -> Fix {
        let mut edits = Vec::new();
        for (name, expression) in &self.repaired {
            let condition = json!({"name": name, "expression": expression});
            edits.push(Fix::new("replace in matchConditions: ").quote(condition));
        }
        if let Some(exclusion) = self.exclusion() {
            edits.push(append("namespaceSelector.matchExpressions", &exclusion));
        }
        edits.extend(self.added.iter().map(|condition| append("matchConditions", condition)));
        if self.fails_open {
            edits.push(Fix::new(FAIL_OPEN));
        }
        if let Some(seconds) = self.timeout {
            edits.push(Fix::new(format!("set timeoutSeconds: {seconds}")));
        }
        let joined = edits.into_iter().reduce(|all, edit| all.say(" and ").then(edit));
        joined.unwrap_or_else(|| Fix::new(""))
    }

    /// For the manifest of the webhook at `index`. They add to its lists and rewrite none, since a
    /// live list may have entries that the platform put there.
    pub fn manifest_edits(&self, index: usize, webhook: &Webhook) -> Vec<FieldEdit> {
        let at = |field: &str| format!("/webhooks/{index}/{field}");
        let mut edits = vec![FieldEdit::test(at("name"), &webhook.name)];
        for (position, condition) in webhook.match_conditions.iter().enumerate() {
            if let Some(repaired) = self.repaired.get(&condition.name) {
                let field = at(&format!("matchConditions/{position}/expression"));
                edits.push(FieldEdit::test(&field, &condition.expression));
                edits.push(FieldEdit::replace(field, repaired));
            }
        }
        if let Some(exclusion) = self.exclusion() {
            edits.push(FieldEdit::add(at("namespaceSelector/matchExpressions/-"), exclusion));
        }
        for condition in &self.added {
            edits.push(FieldEdit::add(at("matchConditions/-"), condition));
        }
        if self.fails_open {
            edits.push(FieldEdit::add(at("failurePolicy"), "Ignore"));
        }
        if let Some(seconds) = self.timeout {
            edits.push(FieldEdit::add(at("timeoutSeconds"), seconds));
        }
        edits
    }

    /// The new value of each field of `webhook` that changes.
    pub fn fields(&self, webhook: &Webhook) -> Vec<(&'static str, Value)> {
        let mut fields = Vec::new();
        if let Some(exclusion) = self.exclusion() {
            let mut selector = webhook.namespace_selector.clone();
            selector.match_expressions.push(exclusion);
            fields.push(("namespaceSelector", json!(selector)));
        }
        if !self.repaired.is_empty() || !self.added.is_empty() {
            let mut conditions = webhook.match_conditions.clone();
            for condition in &mut conditions {
                if let Some(repaired) = self.repaired.get(&condition.name) {
                    condition.expression.clone_from(repaired);
                }
            }
            conditions.extend(self.added.iter().cloned());
            fields.push(("matchConditions", json!(conditions)));
        }
        if self.fails_open {
            fields.push(("failurePolicy", json!("Ignore")));
        }
        if let Some(seconds) = self.timeout {
            fields.push(("timeoutSeconds", json!(seconds)));
        }
        fields
    }
}

/// `None` if it raises no error for `requests`, or cannot be made not to.
fn repaired(
    source: &str,
    requests: &[&Request],
    conditions: &ConditionEvaluator,
) -> Option<String> {
    let mut expression = source.to_owned();
    for _ in 0..MOST_REPAIRS {
        let raised = requests.iter().find_map(|request| {
            let ConditionResult::Raises(missing) = conditions.evaluate(&expression, request) else {
                return None;
            };
            Some(missing)
        });
        match raised {
            Some(missing) => expression = repair::guarded(&expression, &missing)?,
            None => return (expression != source).then_some(expression),
        }
    }
    None
}

pub fn condition_edit(condition: &MatchCondition) -> String {
    append("matchConditions", condition).to_string()
}

/// The edit that excludes one namespace.
pub fn exclusion_edit(namespace: &str) -> String {
    Remedy { excluded: [namespace.into()].into(), ..Remedy::default() }.edits().to_string()
}

fn append(field: &str, entry: &impl Serialize) -> Fix {
    Fix::new(format!("append to {field}: ")).quote(serde_json::to_string(entry).unwrap_or_default())
}
