//! A webhook that names an old version is sent requests in the newer ones too, but only for as long
//! as the old one is served.

use super::{judged::JudgedReleases, successors::move_to};
use crate::{
    k8s::webhook::{RuleWithOperations, Webhook},
    knowledge::releases::kinds::BuiltInKind,
};

/// A resource that a webhook's rule loses, and the version that would keep it.
pub struct LostResource {
    pub rule_index: usize,
    pub old: &'static BuiltInKind,
    pub successor: &'static BuiltInKind,
}

pub fn lost_resources(webhook: &Webhook, judged: JudgedReleases) -> Vec<LostResource> {
    BuiltInKind::all().filter_map(|old| loss_of(old, webhook, judged)).collect()
}

fn names(rule: &RuleWithOperations, kind: &BuiltInKind) -> bool {
    let has =
        |entries: &[String], name: &str| entries.iter().any(|entry| entry == name || entry == "*");
    let names_resource = |entry: &String| {
        let resource = entry.split('/').next().unwrap_or_default();
        resource == kind.resource || resource == "*"
    };
    has(&rule.api_groups, kind.group())
        && has(&rule.api_versions, kind.version())
        && rule.resources.iter().any(names_resource)
}

fn loss_of(
    old: &'static BuiltInKind,
    webhook: &Webhook,
    judged: JudgedReleases,
) -> Option<LostResource> {
    let removal = old.removal()?;
    let is_served_today = judged.running.is_none_or(|running| old.is_in(running));
    if !is_served_today || !judged.crosses(removal.release) {
        return None;
    }
    let rule_index = webhook.rules.iter().position(|rule| names(rule, old))?;
    let afterwards = judged.certain.max(removal.release);
    let mut later_versions = BuiltInKind::all().filter(|later| {
        later.kind == old.kind && later.group() == old.group() && later.is_in(afterwards)
    });
    if later_versions.any(|later| webhook.rules.iter().any(|rule| names(rule, later))) {
        return None;
    }
    Some(LostResource { rule_index, old, successor: move_to(removal, judged)? })
}
