//! Shares out the requests among a policy's validations.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{
    cel,
    hits::{HitFilter, Search},
    inputs::Inputs,
    message,
    targets::{self, Target},
};
use crate::{
    analysis::{
        requests::{
            request::{Impact, Request},
            shapes::{LEASE, POD},
        },
        webhooks::webhook_rule::WebhookRule,
    },
    config::Config,
    finding::Severity,
};

/// As much as fits the cost limit of one expression, with 100 webhooks that cover everything.
const MOST_WEIGHT: usize = 120;
/// Leaves room for the rest of an expression.
const LONGEST_TABLE: usize = cel::LONGEST / 2;

fn rule_for(request: &Request) -> WebhookRule {
    match request.impact {
        Impact::CriticalPod => WebhookRule::CriticalPods,
        Impact::Backend => WebhookRule::Deadlock,
        Impact::Startup | Impact::ControlPlane => WebhookRule::ControlPlane,
        Impact::SystemObject => WebhookRule::SystemObjects,
    }
}

/// The requests whose rules are on at this severity, each with the name of its rule.
fn graded<'a>(
    inputs: &'a Inputs,
    config: &Config,
    severity: Severity,
) -> impl Iterator<Item = (&'static str, &'a Request)> {
    inputs.requests.iter().filter_map(move |request| {
        let rule = rule_for(request);
        let configured = config.severity(rule.name()).unwrap_or(rule.severity());
        (config.is_on(rule.name()) && configured == severity).then_some((rule.name(), request))
    })
}

pub fn denying(inputs: &Inputs, config: &Config) -> Vec<Value> {
    let errors = graded(inputs, config, Severity::Error);
    let proved = errors.filter(|(_, request)| request.doubt.is_none());
    validations(&targets::group(proved), HitFilter::Denied, inputs, config)
}

pub fn warning(inputs: &Inputs, config: &Config) -> Vec<Value> {
    let errors = targets::group(graded(inputs, config, Severity::Error));
    let mut all = validations(&errors, HitFilter::Tolerated, inputs, config);

    let warnings = targets::group(graded(inputs, config, Severity::Warning));
    all.extend(validations(&warnings, HitFilter::All, inputs, config));

    // A policy sees one configuration, so it adds up no timeouts.
    let timeout = WebhookRule::Timeout.name();
    if config.is_on(timeout) {
        let urgent = targets::group(urgent(inputs).into_iter().map(|request| (timeout, request)));
        all.extend(validations(&urgent, HitFilter::Slow, inputs, config));
    }
    all
}

/// The requests that a slow webhook makes fail.
fn urgent(inputs: &Inputs) -> Vec<&Request> {
    let mut urgent = Vec::new();
    let mut namespaces = BTreeSet::new();
    for request in inputs.requests.iter().filter(|request| request.doubt.is_none()) {
        let is_critical_pod = request.shape == POD && request.impact == Impact::CriticalPod;
        if !is_critical_pod && request.shape.resource != LEASE.resource {
            continue;
        }
        // One workload stands for its namespace, or their labels could outgrow what etcd stores.
        if request.workload.as_ref().is_none_or(|id| namespaces.insert(id.namespace())) {
            urgent.push(request);
        }
    }
    // Leases go first. The shorter timeout that they need cures both.
    urgent.sort_by_key(|request| request.shape == POD);
    urgent
}

fn validations(
    all: &[Target<'_>],
    wanted: HitFilter,
    inputs: &Inputs,
    config: &Config,
) -> Vec<Value> {
    let searches = within_limits(all).into_iter();
    searches.map(|targets| validation(&Search { targets, wanted, inputs, config })).collect()
}

fn validation(search: &Search<'_>) -> Value {
    let rules: Vec<String> = search.rules().iter().map(|rule| format!("[{rule}]")).collect();
    let message = cel::compact(&message::expression(search));
    json!({
        "expression": cel::compact(&search.finds_nothing()),
        "messageExpression": (message.len() <= cel::LONGEST).then_some(message),
        // The API server falls back on this if there is no such expression, or it fails.
        "message": format!(
            "upgate: a webhook breaks {}. `upgate check --cluster` prints the fix.",
            rules.join(" or ")
        ),
        "reason": "Forbidden",
    })
}

/// The limits on cost and length apply to each expression.
fn within_limits<'a>(mut rest: &'a [Target<'a>]) -> Vec<&'a [Target<'a>]> {
    let mut chunks = Vec::new();
    while !rest.is_empty() {
        let mut weight = 0;
        let mut length = 0;
        let fitting = rest.iter().take_while(|target| {
            weight += target.weight();
            length += target.literal_with_purposes().len();
            weight <= MOST_WEIGHT && length <= LONGEST_TABLE
        });
        let (chunk, others) = rest.split_at(fitting.count().max(1));
        chunks.push(chunk);
        rest = others;
    }
    chunks
}
