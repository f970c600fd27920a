//! What the webhook rules share: the probes that a webhook intercepts, and how to report them.

use super::{Context, Fault};
use crate::{
    model::{
        identity::Kind,
        object::Object,
        observations::Input::{self, Objects},
        webhook::Webhook,
    },
    probe::{
        Probe, Stake,
        matcher::Match,
        remedy::{Remedy, patch_command},
    },
    text,
};

/// What filling the probe table takes.
pub const NEEDS: &[Input] = &[
    Objects(Kind::ValidatingWebhooks),
    Objects(Kind::MutatingWebhooks),
    Objects(Kind::Namespace),
    Objects(Kind::Service),
    Objects(Kind::DaemonSet),
    Objects(Kind::Deployment),
    Objects(Kind::StatefulSet),
];

/// The probes that one webhook is, or may be, called for. Never empty.
pub struct Hits<'a> {
    pub certain: Vec<&'a Probe>,
    doubtful: Vec<(&'a Probe, String)>,
}

impl<'a> Hits<'a> {
    pub fn find(
        context: &Context<'_>,
        webhook: &Webhook,
        probes: impl IntoIterator<Item = &'a Probe>,
    ) -> Option<Self> {
        let mut hits = Self { certain: Vec::new(), doubtful: Vec::new() };
        for probe in probes {
            match context.matches(webhook, probe) {
                Match::Yes => hits.certain.push(probe),
                Match::Maybe(doubt) => hits.doubtful.push((probe, doubt)),
                Match::No => {}
            }
        }
        (!hits.certain.is_empty() || !hits.doubtful.is_empty()).then_some(hits)
    }

    fn all(&self) -> impl Iterator<Item = &'a Probe> {
        self.certain.iter().copied().chain(self.doubtful.iter().map(|(probe, _)| *probe))
    }

    /// The certain hits, or failing those the doubtful ones.
    fn reported(&self) -> Vec<&'a Probe> {
        if self.certain.is_empty() { self.all().collect() } else { self.certain.clone() }
    }

    pub fn requests(&self) -> String {
        text::list(self.reported(), 2)
    }

    /// `harm` names what blocking one probe amounts to. The fix spares every hit.
    pub fn fault(
        &self,
        context: &Context<'_>,
        subject: &Object,
        webhook: &Webhook,
        message: String,
        harm: impl Fn(&Probe) -> String,
    ) -> Fault {
        let remedy = Remedy::sparing(self.all());
        let fix = fix(context, subject, webhook, &remedy.edits(), remedy.patch(webhook));
        let mut harms: Vec<String> = self
            .reported()
            .into_iter()
            .map(|probe| format!("{} {}", subject.id, harm(probe)))
            .collect();
        harms.dedup();
        let victims = self.reported().into_iter().filter_map(|probe| probe.workload.clone());
        let fault = Fault { harms, ..Fault::new(&subject.id, String::new(), message, fix) };
        let fault = fault.of_webhook(webhook).hurting(victims);
        match self.doubtful.first() {
            Some((_, doubt)) if self.certain.is_empty() => fault.only_a_warning(doubt),
            _ => fault,
        }
    }
}

/// An edit of the manifest; in an audit, where the object exists, a command as well.
pub fn fix(
    context: &Context<'_>,
    subject: &Object,
    webhook: &Webhook,
    edits: &str,
    patch: serde_json::Value,
) -> String {
    let edit = format!("In webhook {}, {edits}", webhook.name);
    match context.observed() {
        Some(_) => format!(
            "{edit}, in its chart or controller. Until then: `{}`",
            patch_command(&subject.id, webhook, patch)
        ),
        None => edit,
    }
}

/// One fault for each fail-closed webhook of `subject` that intercepts a probe with this stake.
pub fn fail_closed_on(
    context: &Context<'_>,
    subject: &Object,
    stake: Stake,
    consequence: &str,
) -> Vec<Fault> {
    let fault = |webhook: &Webhook| {
        let hits = Hits::find(
            context,
            webhook,
            context.probes().iter().filter(|probe| probe.stake == stake),
        )?;
        let message = format!(
            "Webhook {} of {subject} fails closed on {}. While its backend is down, {consequence}.",
            webhook.name,
            hits.requests(),
        );
        let fault =
            hits.fault(context, subject, webhook, message, |probe| format!("blocks {probe}"));
        let needs_no_pod = webhook.backend.service.is_none() && !hits.certain.is_empty();
        Some(if needs_no_pod {
            fault.only_a_warning("a URL backend needs no pod network")
        } else {
            fault
        })
    };
    subject.webhooks().iter().filter(|webhook| webhook.fails_closed()).filter_map(fault).collect()
}
