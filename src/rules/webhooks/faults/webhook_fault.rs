//! The fault and the remedy that follow from the requests that a webhook intercepts.

use std::collections::{BTreeSet, HashSet};

use crate::{
    analysis::{
        context::Context,
        fault::Fault,
        harm::{Harm, Interference},
        requests::request::Request,
        webhooks::{hits::Hits, remedy::Remedy},
    },
    finding::{Caveat, fix::Fix},
    k8s::{
        identity::{Kind, ObjectRef},
        object::Object,
        webhook::Webhook,
    },
    text,
};

const MOST_NAMED: usize = 2;

/// A fault whose fix is still to be put into words.
pub struct WebhookFault {
    pub fault: Fault,
    pub remedy: Remedy,
}

impl WebhookFault {
    /// `harm_of` names what blocking one request amounts to. The remedy spares every hit.
    pub fn new(
        context: &Context<'_>,
        subject: &Object,
        webhook: &Webhook,
        hits: &Hits<'_>,
        mut message: String,
        harm_of: impl Fn(&Request) -> Harm,
    ) -> Self {
        if let Some(unseen) = hits.unseen_labels(webhook) {
            message += &format!(
                " This assumes that namespace {} has no label {}; `--cluster` or `--against` \
                 would tell.",
                text::list(unseen.namespaces, MOST_NAMED),
                Vec::from_iter(unseen.keys).join(" or "),
            );
        }
        let mut seen = HashSet::new();
        let harms = hits.reported().iter().map(|request| harm_of(request));
        let harms = harms.filter(|harm| seen.insert(harm.clone())).collect();
        let victims = hits.reported().iter().filter_map(|request| request.workload.clone());

        let all_hits = hits.all();
        let namespaces = all_hits.iter().filter_map(|request| request.namespace.as_ref());
        let namespaces = BTreeSet::from_iter(namespaces.map(|namespace| namespace.name.as_str()));
        let mut fault = Fault::doing(&subject.id, harms, message, Fix::default())
            .of_webhook(webhook)
            .hurting(victims)
            .resting_on(namespaces.iter().map(|name| ObjectRef::global(Kind::NAMESPACE, name)));
        if let Some(doubt) = hits.doubt() {
            let to_settle = "apply the fix, which spares those requests for certain";
            fault = fault.only_a_warning(Caveat::risk(doubt, to_settle));
        }
        Self { fault, remedy: Remedy::sparing(webhook, &all_hits, &context.conditions) }
    }

    pub fn map(self, change: impl FnOnce(Fault) -> Fault) -> Self {
        Self { fault: change(self.fault), ..self }
    }
}

/// The first few requests, for a message.
pub fn requests_of(hits: &Hits<'_>) -> String {
    text::list(hits.reported(), MOST_NAMED)
}

pub fn harm(subject: &Object, interference: Interference, request: &Request) -> Harm {
    Harm::Request { configuration: subject.id.clone(), interference, request: request.id() }
}
