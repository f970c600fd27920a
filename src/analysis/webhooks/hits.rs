//! The requests that one webhook intercepts.

use std::collections::BTreeSet;

use super::matcher::{self, Match, Raised};
use crate::{
    analysis::{context::Context, requests::request::Request},
    k8s::webhook::Webhook,
};

/// The namespaces that upgate has not seen, and the labels with which the webhook would spare them.
pub struct UnseenLabels<'a> {
    pub namespaces: BTreeSet<&'a str>,
    pub keys: BTreeSet<&'a str>,
}

/// The requests that one webhook is, or may be, called for. Never empty.
#[derive(Default)]
pub struct Hits<'a> {
    pub certain: Vec<&'a Request>,
    /// Those of the certain ones for which a match condition raises an error.
    pub raising: Vec<(&'a Request, Raised)>,
    doubtful: Vec<&'a Request>,
    first_doubt: Option<String>,
}

impl<'a> Hits<'a> {
    pub fn find(
        context: &Context<'_>,
        webhook: &Webhook,
        requests: impl IntoIterator<Item = &'a Request>,
    ) -> Option<Self> {
        let mut hits = Self::default();
        for request in requests {
            match matcher::matches(webhook, request, &context.conditions) {
                Match::Yes => hits.certain.push(request),
                Match::Raises(raised) => {
                    hits.certain.push(request);
                    hits.raising.push((request, raised));
                }
                Match::Maybe(doubt) => {
                    hits.doubtful.push(request);
                    hits.first_doubt.get_or_insert(doubt);
                }
                Match::No => {}
            }
        }
        (hits.is_certain() || !hits.doubtful.is_empty()).then_some(hits)
    }

    pub fn is_certain(&self) -> bool {
        !self.certain.is_empty()
    }

    /// For where the certain ones do no harm without the doubtful ones.
    pub fn doubted(self) -> Self {
        Self { doubtful: self.all(), first_doubt: self.first_doubt, ..Self::default() }
    }

    pub fn all(&self) -> Vec<&'a Request> {
        [&self.certain[..], &self.doubtful].concat()
    }

    /// The certain hits, or failing those the doubtful ones.
    pub fn reported(&self) -> &[&'a Request] {
        if self.is_certain() { &self.certain } else { &self.doubtful }
    }

    /// Why no hit is certain, if none is.
    pub fn doubt(&self) -> Option<&str> {
        if self.is_certain() { None } else { self.first_doubt.as_deref() }
    }

    /// `None` if the certain hits rest only on labels that upgate has seen.
    pub fn unseen_labels<'b>(&'b self, webhook: &'b Webhook) -> Option<UnseenLabels<'b>> {
        let mut unseen = UnseenLabels { namespaces: BTreeSet::new(), keys: BTreeSet::new() };
        let namespaces = self.certain.iter().filter_map(|request| request.namespace.as_ref());
        for namespace in namespaces.filter(|namespace| !namespace.is_seen) {
            for key in webhook.namespace_selector.keys_outside(&namespace.labels.labels) {
                unseen.namespaces.insert(&namespace.name);
                unseen.keys.insert(key);
            }
        }
        (!unseen.keys.is_empty()).then_some(unseen)
    }
}
