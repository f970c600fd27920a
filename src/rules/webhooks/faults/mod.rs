//! The faults of a webhook configuration, each with its fix. All errors carry one patch, since
//! separate ones would each overwrite what the last had added. The warnings' patch includes it.

mod blocking;
mod deadlocks;
pub mod parameters;
pub mod refused_steps;
pub mod refused_writes;
mod timeouts;
mod webhook_fault;

use jiff::Timestamp;

use self::webhook_fault::WebhookFault;
use crate::{
    analysis::{
        fault::{Fault, Weight},
        requests::request::Impact,
        webhooks::{remedy::Remedy, webhook_rule::WebhookRule},
    },
    finding::{
        Severity,
        fix::{Command, Effect, FieldEdit, Fix, ManifestEdit, Patch},
    },
    k8s::{
        object::Object,
        webhook::{Webhook, WebhookConfiguration},
    },
    knowledge::providers::is_run_by_a_provider,
    rules::rule_context::RuleContext,
};

fn without_fixes(
    context: &RuleContext<'_>,
    subject: &Object,
    rule: WebhookRule,
) -> Vec<WebhookFault> {
    let on = |impact| blocking::find(context, subject, impact);
    let mut faults = match rule {
        WebhookRule::CriticalPods => on(Impact::CriticalPod),
        WebhookRule::Deadlock => deadlocks::find(context, subject),
        WebhookRule::ControlPlane => {
            [Impact::Startup, Impact::ControlPlane].into_iter().flat_map(on).collect()
        }
        WebhookRule::SystemObjects => on(Impact::SystemObject),
        WebhookRule::Timeout => timeouts::find(context, subject),
        WebhookRule::Installer => refused_steps::by_webhooks(context, subject),
    };
    for webhook in subject.webhooks().iter().filter(|webhook| is_run_by_a_provider(webhook)) {
        faults.retain(|found| found.fault.part.as_ref() != Some(&webhook.name));
    }
    if context.is_audit() {
        faults.retain(|found| !is_advice_on_a_stock_webhook(context, subject, rule, &found.fault));
    }
    faults
}

/// Every install of that add-on would get it, and its user has no change of their own to undo.
fn is_advice_on_a_stock_webhook(
    context: &RuleContext<'_>,
    subject: &Object,
    rule: WebhookRule,
    fault: &Fault,
) -> bool {
    let is_risk = matches!(&fault.weight, Weight::Lowered(caveat) if caveat.is_risk());
    let is_stock = |webhook: &Webhook| {
        fault.part.as_ref() == Some(&webhook.name)
            && context.config.addons().any(|addon| addon.ships(webhook))
    };
    rule.severity() == Severity::Warning
        && !is_risk
        && !is_error(context, rule, fault)
        && subject.webhooks().iter().any(is_stock)
}

fn is_error(context: &RuleContext<'_>, rule: WebhookRule, fault: &Fault) -> bool {
    let configured = context.config.severity(rule.name());
    fault.weight.severity(rule.severity(), configured) == Severity::Error
}

/// The commands for one rule's findings about a live configuration.
struct Patches {
    for_errors: Command,
    for_all: Command,
}

/// A fix is an edit of the manifest. In an audit, where the object exists, it has a command too.
pub fn of_rule(context: &RuleContext<'_>, subject: &Object, rule: WebhookRule) -> Vec<Fault> {
    let found = without_fixes(context, subject, rule);
    if found.is_empty() {
        return Vec::new();
    }
    let keeper = subject.body::<WebhookConfiguration>().and_then(|body| body.keeper.as_ref());
    let patches = (context.is_audit() && keeper.is_none()).then(|| patches(context, subject, rule));
    let mut faults = Vec::new();
    for WebhookFault { fault, remedy } in found {
        let webhook = fault.part.as_deref().unwrap_or_default();
        let mut fix = Fix::new(format!("In webhook {webhook}, ")).then(remedy.edits());
        if keeper.is_none()
            && let Some(edit) = manifest_edit(subject, webhook, &remedy)
        {
            fix = fix.editing(edit);
        }
        if let Some(Patches { for_errors, for_all }) = &patches {
            let patch = if is_error(context, rule, &fault) { for_errors } else { for_all };
            fix = fix
                .say(", in its chart or controller. Until then, for this whole configuration: ")
                .run(patch.clone());
        } else if let Some(keeper) = keeper
            && context.is_audit()
        {
            fix = fix.say(format!(". {keeper} keeps this webhook, so do that in its settings"));
        }
        if rule == WebhookRule::SystemObjects && remedy.spares_users() {
            fix = fix.say(". If upgrades run as another user, spare that one too.");
        }
        faults.push(Fault { fix, ..fault });
    }
    faults
}

fn manifest_edit(subject: &Object, name: &str, remedy: &Remedy) -> Option<ManifestEdit> {
    let mut webhooks = subject.webhooks().iter().enumerate();
    let (index, webhook) = webhooks.find(|(_, webhook)| webhook.name == name)?;
    let effect = if remedy.fails_open() { Effect::Destroys } else { Effect::Changes };
    Some(ManifestEdit::new(&subject.id, remedy.manifest_edits(index, webhook), effect))
}

/// They mend the faults of the other rules too, unless the user has turned those off or exempted
/// the configuration.
fn patches(context: &RuleContext<'_>, subject: &Object, reporting: WebhookRule) -> Patches {
    let mut errors = Vec::new();
    let mut warnings = Vec::new();
    for rule in WebhookRule::ALL {
        let mut exemptions = context.config.exemptions(rule.name(), Timestamp::now());
        let is_exempt =
            subject.allows(rule.name()) || exemptions.any(|entry| entry.covers(&subject.id));
        if rule != reporting && (is_exempt || !context.config.is_on(rule.name())) {
            continue;
        }
        for found in without_fixes(context, subject, rule) {
            let is_error = is_error(context, rule, &found.fault);
            if is_error { errors.push(found) } else { warnings.push(found) }
        }
    }
    Patches {
        for_errors: patch(subject, &Vec::from_iter(&errors)),
        for_all: patch(subject, &Vec::from_iter(errors.iter().chain(&warnings))),
    }
}

fn patch(subject: &Object, faults: &[&WebhookFault]) -> Command {
    let mut edits = Vec::new();
    for (index, webhook) in subject.webhooks().iter().enumerate() {
        let mut remedy = Remedy::default();
        for found in faults {
            if found.fault.part.as_ref() == Some(&webhook.name) {
                remedy.merge(&found.remedy);
            }
        }
        let fields = remedy.fields(webhook);
        if fields.is_empty() {
            continue;
        }
        // The patch goes by position, so it must fail if the webhooks have been reordered.
        edits.push(FieldEdit::test(format!("/webhooks/{index}/name"), &webhook.name));
        for (field, value) in fields {
            edits.push(FieldEdit::add(format!("/webhooks/{index}/{field}"), value));
        }
    }
    let ends_a_protection = faults.iter().any(|found| found.remedy.fails_open());
    let effect = if ends_a_protection { Effect::Destroys } else { Effect::Changes };
    Command::patch(&subject.id, Patch::Edits(edits)).having(effect)
}
