//! The writes of an installer's upgrade that a rehearsal saw refused.

use super::webhook_fault::WebhookFault;
use crate::{
    analysis::{
        context::Context,
        fault::Fault,
        webhooks::remedy::{Remedy, sparing_the_writer_of},
    },
    finding::{Caveat, fix::Fix},
    k8s::{identity::ObjectRef, object::Object, refusal::RefusalCause, webhook::Webhook},
    rules::dry_run_doubt,
    snapshot::rehearsal::{InstallerStep, RefusedStep, Rehearsal},
    text::{list, shorten},
};

pub fn all<'a>(context: &Context<'a>) -> &'a [RefusedStep] {
    if !context.is_audit() {
        return &[];
    }
    context.view.consult::<Rehearsal>().map_or(&[], |rehearsal| &rehearsal.installer.refused)
}

/// `None` if there are no `steps`.
pub fn fault(refuser: &ObjectRef, steps: &[&RefusedStep], fix: Fix) -> Option<Fault> {
    // Only older releases of kubeadm are known to write the Node.
    let is_guess = |step: &RefusedStep| step.step == InstallerStep::NodeAnnotation;
    let first = steps.iter().min_by_key(|step| (step.doubt, is_guess(step), step.step))?;
    let consequence = match first.step {
        InstallerStep::HealthCheck | InstallerStep::HealthCheckPod => {
            "kubeadm upgrade fails its preflight checks"
        }
        InstallerStep::MirrorPod => {
            "kubeadm upgrade waits five minutes for the mirror pod, and then rolls back"
        }
        InstallerStep::Rewrite | InstallerStep::NodeAnnotation => {
            "kubeadm upgrade fails, with the control plane already upgraded"
        }
        InstallerStep::AddonPod => "The add-on loses its pods when kubeadm upgrades it",
        InstallerStep::PlanPod => "The Plan upgrades a node by such a pod, so it upgrades none",
    };
    let message = format!(
        "{refuser} refused a dry run of {}: \"{}\". {consequence}.",
        list(steps.iter().map(|step| &step.write), 3),
        shorten(&first.refusal.message, 600),
    );
    let guess = is_guess(first).then(|| {
        Caveat::risk(
            "not every kubeadm writes the Node",
            "apply the fix, or try the upgrade on a test cluster",
        )
    });
    let is_of_plan = first.step == InstallerStep::PlanPod;
    let state = if is_of_plan { "refuses a Plan's pods" } else { "refuses kubeadm's writes" };
    let fault = Fault::new(refuser, state, message, fix);
    Some(match first.doubt.map(dry_run_doubt::caveat).or(guess) {
        Some(caveat) => fault.only_a_warning(caveat),
        None => fault,
    })
}

pub fn by_webhooks(context: &Context<'_>, subject: &Object) -> Vec<WebhookFault> {
    let of_webhook = |refuser: &Webhook| {
        let steps = Vec::from_iter(all(context).iter().filter(|step| {
            matches!(
                &step.refusal.cause,
                RefusalCause::WebhookDenied { webhook } | RefusalCause::WebhookFailed { webhook }
                    if *webhook == refuser.name
            )
        }));
        let fault = fault(&subject.id, &steps, Fix::default())?.of_webhook(refuser);
        let remedy = Remedy::adding(steps.into_iter().map(sparing_the_writer_of));
        Some(WebhookFault { fault, remedy })
    };
    subject.webhooks().iter().filter_map(of_webhook).collect()
}
