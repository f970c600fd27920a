//! Requests as CEL literals. A target holds those that no selector or known match condition can
//! tell apart, so that these are tested once for all of them.

use std::collections::BTreeMap;

use super::{cel, conditions};
use crate::{
    analysis::{
        conditions::ConditionEvaluator,
        requests::request::{Impact, Request},
    },
    k8s::labels::KnownLabels,
    text,
};

// Marks for what is not known of labels, which `cel/selects.cel` reads. No real label has them.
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
            Some(target) if target.requests.iter().any(|held| held.shape == request.shape) => {}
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
        _ if request.impact == Impact::Backend => fields.push(("isOwnBackend", "true".into())),
        Some(namespace) => fields.push(("namespaceLabels", labels(&namespace.labels))),
        None => {}
    }
    if request.doubt.is_some() {
        fields.push(("isGuess", "true".into()));
    }
    fields
}

fn labels(known: &KnownLabels) -> String {
    // A config or a manifest can hold any key, and a CEL map must not hold one twice.
    let mut entries = BTreeMap::from_iter(known.labels.iter());
    entries.extend(known.valueless.iter().map(|&key| (key, SOME_VALUE)));
    entries.extend(known.possible.iter().map(|&key| (key, PERHAPS_THERE)));
    if !known.complete {
        entries.insert(OTHER_KEYS, "");
    }
    cel::map(entries)
}

/// The parts of a `write`, which the files in `cel/` read by position.
fn parts_of(request: &Request) -> [&str; 4] {
    let shape = request.shape;
    [shape.operation.name(), shape.group, shape.resource, shape.subresource]
}

impl Target<'_> {
    pub fn literal(&self) -> String {
        self.record(|request| cel::strings(parts_of(request)))
    }

    /// For a message, which says what each request is for.
    pub fn literal_with_purposes(&self) -> String {
        self.record(|request| {
            let purpose = match request.impact {
                Impact::Backend => "its own backend".into(),
                _ => text::printable(&request.purpose),
            };
            cel::strings(parts_of(request).into_iter().chain([&*purpose]))
        })
    }

    fn record(&self, literal_of: impl Fn(&Request) -> String) -> String {
        let mut fields = self.fields.clone();
        fields.push(("requests", cel::list(self.requests.iter().copied().map(literal_of))));
        cel::record(&fields)
    }

    pub fn is_backend(&self) -> bool {
        self.requests.iter().any(|request| request.impact == Impact::Backend)
    }

    /// Roughly what it costs to test one webhook against it, in requests.
    pub fn weight(&self) -> usize {
        const SELECTORS: usize = 3;
        SELECTORS + self.requests.len()
    }
}
