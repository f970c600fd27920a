//! The requests and webhooks of the cluster, as the rules match them against each other.

use super::matcher::{self, Match};
use crate::{
    analysis::{context::Context, requests::request::Request},
    k8s::{object::Object, webhook::Webhook},
};

pub fn matches(context: &Context<'_>, webhook: &Webhook, request: &Request) -> Match {
    matcher::matches(webhook, request, &context.conditions)
}

pub fn may_match(context: &Context<'_>, webhook: &Webhook, request: &Request) -> bool {
    matches(context, webhook, request) != Match::No
}

/// Every webhook of the cluster, with `subject` in place of the view's copy.
pub fn webhooks<'a>(
    context: &Context<'a>,
    subject: &'a Object,
) -> impl Iterator<Item = (&'a Object, &'a Webhook)> + use<'a> {
    let others = context.view.webhook_configurations().filter(|other| other.id != subject.id);
    others
        .chain([subject])
        .flat_map(|object| object.webhooks().iter().map(move |webhook| (object, webhook)))
}
