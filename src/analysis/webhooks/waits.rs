//! How long webhooks can hold up a request whose sender will not wait for ever.

use super::{matcher::Match, matching};
use crate::{
    analysis::{
        context::Context,
        requests::{
            request::Request,
            shapes::{LEASE, POD},
        },
    },
    k8s::{identity::Kind, object::Object, webhook::Webhook},
    knowledge::providers::is_run_by_a_provider,
};

/// Leader election gives a renewal this long.
const RENEWAL_SECONDS: u32 = 5;
/// What one webhook may take of that.
pub const LEASE_SECONDS: u32 = 3;
/// About when the API server gives up on a write.
pub const REQUEST_SECONDS: u32 = 30;

/// The longest that all webhooks together can hold up one request.
#[derive(Default)]
pub struct Wait {
    /// The position of that request among the context's.
    request: usize,
    webhooks: u32,
    mutating_seconds: u32,
    validating_seconds: u32,
}

/// The waits that outlast their sender, with `subject` in place of the view's copy.
pub fn too_long(context: &Context<'_>, subject: &Object) -> Vec<Wait> {
    let mut waits = Vec::new();
    for (position, request) in context.requests().iter().enumerate() {
        if request.shape != POD && !is_lease(request) {
            continue;
        }
        let mut wait = Wait { request: position, ..Wait::default() };
        for (configuration, webhook) in matching::webhooks(context, subject) {
            if !is_run_by_a_provider(webhook) && is_called(context, webhook, request) {
                wait.add(&configuration.id.kind, webhook);
            }
        }
        if wait.is_too_long_for(request) {
            waits.push(wait);
        }
    }
    waits
}

pub fn is_lease(request: &Request) -> bool {
    request.shape.resource == LEASE.resource
}

fn is_called(context: &Context<'_>, webhook: &Webhook, request: &Request) -> bool {
    matching::matches(context, webhook, request) == Match::Yes
}

impl Wait {
    /// Mutating webhooks are called in turn, and validating ones side by side.
    fn add(&mut self, kind: &Kind, webhook: &Webhook) {
        self.webhooks += 1;
        if *kind == Kind::MUTATING_WEBHOOKS {
            self.mutating_seconds = self.mutating_seconds.saturating_add(webhook.timeout_seconds);
        } else {
            self.validating_seconds = self.validating_seconds.max(webhook.timeout_seconds);
        }
    }

    fn is_too_long_for(&self, request: &Request) -> bool {
        if is_lease(request) {
            // Unless timeouts add up, each slow webhook is a fault by itself.
            self.webhooks > 1 && self.mutating_seconds > 0 && self.seconds() >= RENEWAL_SECONDS
        } else {
            self.seconds() >= REQUEST_SECONDS
        }
    }

    pub fn seconds(&self) -> u32 {
        self.mutating_seconds.saturating_add(self.validating_seconds)
    }

    pub fn request<'a>(&self, context: &'a Context<'_>) -> &'a Request {
        &context.requests()[self.request]
    }

    /// Of the validating webhooks, only the slowest adds to the wait.
    pub fn is_lengthened_by(&self, context: &Context<'_>, kind: &Kind, webhook: &Webhook) -> bool {
        (*kind == Kind::MUTATING_WEBHOOKS || webhook.timeout_seconds >= self.validating_seconds)
            && is_called(context, webhook, self.request(context))
    }
}
