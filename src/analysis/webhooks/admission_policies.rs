//! Which requests an admission policy and its bindings cover.

use super::matcher::rule_covers;
use crate::{
    analysis::requests::request::Request,
    k8s::{
        admission_policy::{MatchConstraints, NamedRule},
        identity::{Kind, ObjectRef},
        object::Object,
        policy_binding::PolicyBinding,
    },
    snapshot::view::View,
};

pub fn bindings<'a>(
    view: &View<'a>,
    policy: &'a Object,
) -> impl Iterator<Item = (&'a ObjectRef, &'a PolicyBinding)> + use<'a> {
    let is_mutating = policy.id.kind == Kind::MUTATING_POLICY;
    let all =
        view.bodies(if is_mutating { &Kind::MUTATING_BINDING } else { &Kind::POLICY_BINDING });
    all.filter(|(_, binding): &(_, &PolicyBinding)| binding.policy_name == *policy.id.name)
}

/// Only a binding may have no rules, and it then covers every resource.
pub fn may_cover(constraints: &MatchConstraints, request: &Request) -> bool {
    let covers = |named: &NamedRule| {
        let is_named =
            request.name.as_ref().is_some_and(|name| named.resource_names.contains(name));
        rule_covers(&named.rule, request.shape) && (is_named || named.resource_names.is_empty())
    };
    let in_namespace = match &request.namespace {
        Some(namespace) => constraints.namespace_selector.decide(&namespace.labels),
        None => Some(true),
    };
    (constraints.resource_rules.is_empty() || constraints.resource_rules.iter().any(covers))
        && !constraints.exclude_resource_rules.iter().any(covers)
        && in_namespace != Some(false)
        && constraints.object_selector.decide(request.object_labels()) != Some(false)
}
