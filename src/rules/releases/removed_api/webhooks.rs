//! A webhook that will no longer be called for a resource.

use std::collections::BTreeSet;

use crate::{
    analysis::{
        fault::Fault,
        releases::{
            judged::JudgedReleases,
            webhook_versions::{LostResource, lost_resources},
        },
    },
    finding::{
        Caveat,
        fix::{Command, Effect, FieldEdit, Fix, Patch},
    },
    k8s::{object::Object, webhook::Webhook},
    text::list,
};

pub fn faults(configuration: &Object, judged: JudgedReleases) -> Vec<Fault> {
    let webhooks = configuration.webhooks().iter().enumerate();
    webhooks.filter_map(|(index, webhook)| fault(judged, configuration, index, webhook)).collect()
}

fn fault(
    judged: JudgedReleases,
    configuration: &Object,
    index: usize,
    webhook: &Webhook,
) -> Option<Fault> {
    let losses = lost_resources(webhook, judged);
    let release = losses.iter().filter_map(|loss| loss.old.removed).min()?;
    let named = |loss: &LostResource| format!("{} in {}", loss.old.resource, loss.old.api_version);
    let message = format!(
        "Webhook {} of {configuration} names only {}. From {release} it is no longer called for \
         them.",
        webhook.name,
        list(losses.iter().map(named), 3),
    );

    let additions =
        BTreeSet::from_iter(losses.iter().map(|loss| (loss.rule_index, loss.successor.version())));
    let mut edits = vec![FieldEdit::test(format!("/webhooks/{index}/name"), &webhook.name)];
    for (rule, version) in &additions {
        edits
            .push(FieldEdit::add(format!("/webhooks/{index}/rules/{rule}/apiVersions/-"), version));
    }
    let versions = list(additions.iter().map(|(_, version)| version), 3);
    let fix = Fix::new(format!("Once its backend can read {versions}, add that to apiVersions: "))
        .run(Command::patch(&configuration.id, Patch::Edits(edits)).having(Effect::NeedsDecision))
        .say(".");
    let fault = Fault::new(&configuration.id, "names only removed versions", message, fix);
    Some(fault.of_webhook(webhook).biting_in(release).only_a_warning(Caveat::Advisory))
}
