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
    analysis::webhooks::{
        requests::{
            request::{Impact, Request},
            shapes::{LEASE, POD},
        },
        webhook_rule::WebhookRule,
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

/// The requests whose rules are on, at this severity.
fn graded<'a>(
    inputs: &'a Inputs,
    config: &Config,
    severity: Severity,
) -> impl Iterator<Item = (&'static str, &'a Request)> {
    let ruled = inputs.requests.iter().map(|request| (rule_for(request), request));
    let graded = ruled.filter(move |(rule, _)| {
        config.is_on(rule.name())
            && config.severity(rule.name()).unwrap_or(rule.severity()) == severity
    });
    graded.map(|(rule, request)| (rule.name(), request))
}

pub fn denying(inputs: &Inputs, config: &Config) -> Vec<Value> {
    let errors = graded(inputs, config, Severity::Error);
    let proved = errors.filter(|(_, request)| request.doubt.is_none());
    validations(&targets::group(proved), HitFilter::Denied, inputs, config)
}

pub fn warning(inputs: &Inputs, config: &Config) -> Vec<Value> {
    let at = |severity| targets::group(graded(inputs, config, severity));
    // A policy sees one configuration, so it adds up no timeouts.
    let timeout = WebhookRule::Timeout.name();
    let is_urgent = |own: &&Request| {
        own.shape.resource == LEASE.resource
            || (own.shape == POD && own.impact == Impact::CriticalPod)
    };
    let mut urgent: Vec<&Request> = inputs.requests.iter().filter(is_urgent).collect();
    urgent.retain(|own| config.is_on(timeout) && own.doubt.is_none());
    // One workload stands for its namespace, or their labels could outgrow what etcd stores.
    let mut namespaces = BTreeSet::new();
    urgent.retain(|own| own.workload.as_ref().is_none_or(|id| namespaces.insert(id.namespace())));
    // The shorter timeout, which Leases need, cures both.
    urgent.sort_by_key(|own| own.shape == POD);
    let parts = [
        (at(Severity::Error), HitFilter::Tolerated),
        (at(Severity::Warning), HitFilter::All),
        (targets::group(urgent.into_iter().map(|own| (timeout, own))), HitFilter::Slow),
    ];
    parts.iter().flat_map(|(all, wanted)| validations(all, *wanted, inputs, config)).collect()
}

fn validations(
    all: &[Target<'_>],
    wanted: HitFilter,
    inputs: &Inputs,
    config: &Config,
) -> Vec<Value> {
    let validation = |targets| {
        let search = Search { targets, wanted, inputs, config };
        let rules: Vec<String> = search.rules().iter().map(|rule| format!("[{rule}]")).collect();
        let message = Some(cel::compact(&message::expression(&search)));
        json!({
            "expression": cel::compact(&search.finds_nothing()),
            "messageExpression": message.filter(|message| message.len() <= cel::LONGEST),
            "message": format!(
                "upgate: a webhook breaks {}. `upgate check --cluster` prints the fix.",
                rules.join(" or ")
            ),
            "reason": "Forbidden",
        })
    };
    within_limits(all).into_iter().map(validation).collect()
}

/// The limits on cost and length apply to each expression.
fn within_limits<'a>(mut rest: &'a [Target<'a>]) -> Vec<&'a [Target<'a>]> {
    let mut chunks = Vec::new();
    while !rest.is_empty() {
        let (mut weight, mut length) = (0, 0);
        let fitting = rest.iter().take_while(|target| {
            weight += target.weight();
            length += target.literal(true).len();
            weight <= MOST_WEIGHT && length <= LONGEST_TABLE
        });
        let (chunk, others) = rest.split_at(fitting.count().max(1));
        chunks.push(chunk);
        rest = others;
    }
    chunks
}
