//! Requests as CEL literals. A target holds those that no selector or known match condition can
//! tell apart, so that these are tested once for all of them.

use std::collections::BTreeMap;

use super::{cel, conditions};
use crate::{
    analysis::webhooks::{
        conditions::ConditionEvaluator,
        requests::request::{Impact, Request},
    },
    k8s::labels::KnownLabels,
    text,
};

/// No label has these values, or this key.
pub const SOME_VALUE: &str = "?";
pub const PERHAPS_THERE: &str = "??";
pub const OTHER_KEYS: &str = "*";

pub struct Target<'a> {
    /// The entries of its record, but for the requests.
    fields: Vec<(&'static str, String)>,
    pub rule: &'static str,
    /// One of each shape.
    pub requests: Vec<&'a Request>,
}

/// Keeps the order of `requests`, each of which comes with its rule.
pub fn group<'a>(requests: impl Iterator<Item = (&'static str, &'a Request)>) -> Vec<Target<'a>> {
    let evaluator = ConditionEvaluator::default();
    let mut targets: Vec<Target<'a>> = Vec::new();
    for (rule, request) in requests {
        let fields = fields(rule, request, &evaluator);
        match targets.iter_mut().find(|target| target.fields == fields) {
            Some(target) if target.requests.iter().any(|own| own.shape == request.shape) => {}
            Some(target) => target.requests.push(request),
            None => targets.push(Target { fields, rule, requests: vec![request] }),
        }
    }
    targets
}

fn fields(
    rule: &str,
    request: &Request,
    evaluator: &ConditionEvaluator,
) -> Vec<(&'static str, String)> {
    let mut fields = vec![
        ("rule", cel::string(rule)),
        ("scope", cel::string(request.shape.scope())),
        ("labels", labels(request.object_labels())),
        ("keys", cel::strings(conditions::keys_for(request, evaluator))),
    ];
    match &request.namespace {
        // The namespace is that of each webhook's Service.
        _ if request.impact == Impact::Backend => fields.push(("own", "true".into())),
        Some(namespace) => fields.push(("ns", labels(&namespace.labels))),
        None => {}
    }
    fields.extend(request.doubt.is_some().then(|| ("guess", "true".into())));
    fields
}

fn labels(known: &KnownLabels) -> String {
    let open = [(known.valueless, SOME_VALUE), (known.possible, PERHAPS_THERE)];
    let open = open.into_iter().flat_map(|(keys, value)| keys.iter().map(move |key| (*key, value)));
    let others = (!known.complete).then_some((OTHER_KEYS, ""));
    // A config or a manifest can hold any key, and a map must not hold one twice.
    let entries: BTreeMap<_, _> = known.labels.iter().chain(open).chain(others).collect();
    cel::map(entries)
}

impl Target<'_> {
    /// Each request is its operation, group, resource and subresource, and for a message its
    /// purpose.
    pub fn literal(&self, has_purposes: bool) -> String {
        let requests = self.requests.iter().map(|request| {
            let (shape, purpose) = (request.shape, text::printable(&request.purpose));
            let purpose =
                if request.impact == Impact::Backend { "its own backend" } else { &purpose };
            let parts = [shape.operation.name(), shape.group, shape.resource, shape.subresource];
            cel::strings(parts.into_iter().chain(has_purposes.then_some(purpose)))
        });
        cel::record(&[&self.fields[..], &[("requests", cel::list(requests))]].concat())
    }

    pub fn is_backend(&self) -> bool {
        self.requests.iter().any(|request| request.impact == Impact::Backend)
    }

    /// Roughly what it costs to test one webhook against it, in requests.
    pub fn weight(&self) -> usize {
        3 + self.requests.len()
    }
}
