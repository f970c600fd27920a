use std::{cmp::Reverse, time::Duration};

use super::openapi_unavailable::{answers, endpoint};
use crate::{
    analysis::fault::Fault,
    finding::{Severity, fix::Fix},
    k8s::{identity::Kind, object::Object},
    rules::{
        rule::{Check, Example, Rule},
        rule_context::RuleContext,
    },
    text,
};

const SLOW: Duration = Duration::from_secs(10);

pub static RULE: Rule = Rule {
    name: "openapi-slow",
    severity: Severity::Warning,
    summary: "The OpenAPI document takes over 10 seconds to serve",
    what: "A form of the document that took over 10 seconds. The finding names the largest CRDs.",
    why: "The document is rebuilt after every CRD change and every restart. Clients with a \
          30-second timeout start to fail when the control plane is busiest, which is during an \
          upgrade.",
    example: Example::Cluster {
        bad: "`/openapi/v2` takes 15 seconds.",
        good: "It takes 3 seconds.",
    },
    check: Check::Live(check),
};

const MOST_CRDS_NAMED: usize = 5;

fn check(context: &RuleContext<'_>) -> Vec<Fault> {
    let served = answers(context)
        .into_iter()
        .filter(|answer| answer.failure.is_none() && answer.elapsed > SLOW);
    let Some(slowest) = served.max_by_key(|answer| answer.elapsed) else { return Vec::new() };
    let mut crds = Vec::from_iter(context.view.all(&Kind::CRD));
    crds.sort_by_cached_key(|crd| Reverse(schema_bytes(crd)));

    let id = endpoint(slowest.form);
    let mut message = format!("GET {} took {} s.", id.name, slowest.elapsed.as_secs());
    if !crds.is_empty() {
        let sizes =
            crds.iter().map(|crd| format!("{} ({} kB)", crd.id.name, schema_bytes(crd) / 1000));
        message += &format!(" The largest CRDs: {}.", text::list(sizes, MOST_CRDS_NAMED));
    }
    let fix = "Set served: false on unused versions, or delete unused CRDs (which destroys their \
               objects).";
    let largest = crds.iter().take(MOST_CRDS_NAMED).map(|crd| crd.id.clone());
    vec![Fault::new(&id, "is slow", message, Fix::new(fix)).hurting(largest)]
}

/// Of the versions that are served, since only those are in the document.
fn schema_bytes(crd: &Object) -> usize {
    let served = crd.crd().into_iter().flat_map(|crd| crd.served());
    served.map(|version| version.schema_bytes).sum()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{A_CRD, assert_reports, audit, observing, openapi, snapshot};

    #[test]
    fn example() {
        let taking = |seconds| {
            let mut document = openapi(r#"{"paths": {"/apis/pets.test/v1/cats": {}}}"#);
            document.answer.elapsed = Duration::from_secs(seconds);
            audit(&observing(snapshot(A_CRD), document))
        };
        assert_reports(&RULE, &taking(15), &taking(3));
    }
}
