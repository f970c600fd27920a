//! A webhook that names an old version is sent requests in the newer ones too, but only for as long
//! as the old one is served.

use serde_json::json;

use super::{judged::JudgedReleases, successors::move_to};
use crate::{
    analysis::{context::Context, fault::Fault},
    finding::{
        Caveat,
        fix::{Command, Effect, Fix, Patch},
    },
    k8s::{
        object::Object,
        webhook::{RuleWithOperations, Webhook},
    },
    knowledge::releases::kinds::BuiltInKind,
    text::list,
};

/// A resource that a webhook's rule loses, and the version that would keep it.
struct Loss {
    rule: usize,
    old: &'static BuiltInKind,
    successor: &'static BuiltInKind,
}

pub fn check(context: &Context<'_>, configuration: &Object) -> Vec<Fault> {
    let webhooks = configuration.webhooks().iter().enumerate();
    let fault = |(at, webhook)| judge(JudgedReleases::of(context), configuration, at, webhook);
    webhooks.filter_map(fault).collect()
}

fn names(rule: &RuleWithOperations, row: &BuiltInKind) -> bool {
    let has = |names: &[String], name: &str| names.iter().any(|own| own == name || own == "*");
    let is_resource =
        |path: &String| [row.resource, "*"].contains(&path.split('/').next().unwrap_or_default());
    has(&rule.api_groups, row.group())
        && has(&rule.api_versions, row.version())
        && rule.resources.iter().any(is_resource)
}

fn losses(judged: JudgedReleases, webhook: &Webhook) -> Vec<Loss> {
    let loss = |old: &'static BuiltInKind| {
        let api = old.removal().filter(|api| judged.crosses(api.release))?;
        let is_today = judged.running.is_none_or(|running| old.is_in(running));
        let rule = webhook.rules.iter().position(|rule| is_today && names(rule, old))?;
        let then = judged.certain.max(api.release);
        let mut later = BuiltInKind::all()
            .filter(|row| row.kind == old.kind && row.group() == old.group() && row.is_in(then));
        let is_kept = later.any(|row| webhook.rules.iter().any(|rule| names(rule, row)));
        Some(Loss { rule, old, successor: move_to(api, judged).filter(|_| !is_kept)? })
    };
    BuiltInKind::all().filter_map(loss).collect()
}

fn judge(
    judged: JudgedReleases,
    configuration: &Object,
    at: usize,
    webhook: &Webhook,
) -> Option<Fault> {
    let losses = losses(judged, webhook);
    let release = losses.iter().filter_map(|loss| loss.old.removed).min()?;
    let named = |loss: &Loss| format!("{} in {}", loss.old.resource, loss.old.api_version);
    let message = format!(
        "Webhook {} of {configuration} names only {}. From {release} it is no longer called for \
         them.",
        webhook.name,
        list(losses.iter().map(named), 3),
    );
    let mut additions = Vec::from_iter(losses.iter().map(|l| (l.rule, l.successor.version())));
    additions.sort_unstable();
    additions.dedup();
    let versions = list(additions.iter().map(|(_, version)| version), 3);
    let guard =
        json!({"op": "test", "path": format!("/webhooks/{at}/name"), "value": webhook.name});
    let add = |&(rule, version): &(usize, &str)| {
        let path = format!("/webhooks/{at}/rules/{rule}/apiVersions/-");
        json!({"op": "add", "path": path, "value": version})
    };
    let patch = Patch::Json([guard].into_iter().chain(additions.iter().map(add)).collect());
    let patch = Command::patch(&configuration.id, patch);
    let fix = Fix::new(format!("Once its backend can read {versions}, add that to apiVersions: "))
        .run(patch.having(Effect::NeedsDecision))
        .say(".");
    let fault = Fault::new(&configuration.id, "names only removed versions", message, fix);
    Some(fault.of_webhook(webhook).biting_in(release).only_a_warning(Caveat::Advisory))
}
