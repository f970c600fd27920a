use std::collections::BTreeMap;

use crate::{
    analysis::{
        context::Context,
        fault::Fault,
        upgrade::regressions::{Regression, regressions},
    },
    finding::Severity,
    rules::rule::{Check, Example, Rule},
    text::list,
};

pub static RULE: Rule = Rule {
    name: "worse-than-before",
    severity: Severity::Error,
    summary: "Something that was well has not come back",
    what: "Only with `upgate status --since`: a workload with fewer ready pods than it had and \
           still wants, or a node, APIService, webhook or OpenAPI document that was well and is \
           not. Each gets five minutes, unless its pods are shown to be stuck. What was down \
           before, was scaled down or was deleted is no finding. An operator's resource that has \
           no pod at all is a warning.",
    why: "An installer ends once the nodes have rolled, whatever became of their pods.",
    example: Example::Cluster {
        bad: "a database's pod was drained, and its replacement cannot pull its image.",
        good: "the database was scaled down on purpose.",
    },
    check: Check::Live(check),
};

fn check(context: &Context<'_>) -> Vec<Fault> {
    let all = regressions(context);
    let mut by_cause: BTreeMap<_, Vec<&Regression>> = BTreeMap::new();
    for regression in
        all.iter().filter(|it| !it.may_return && !context.is_exempt(RULE.name, &it.object))
    {
        by_cause.entry(&regression.cause.key).or_default().push(regression);
    }
    let fault = |same: &Vec<&Regression>| {
        let Regression { object, cause, caveat, .. } = same[0];
        let others = || same[1..].iter().map(|it| &it.object);
        let more = match same.len() {
            1 => String::new(),
            _ => format!(" The same cause keeps down {}.", list(others(), 5)),
        };
        let message = format!("{}.{more}", cause.chain.join(" → "));
        let fault = Fault::new(object, "is worse than before", message, cause.fix.clone());
        caveat.clone().into_iter().fold(fault.hurting(others().cloned()), Fault::only_a_warning)
    };
    by_cause.values().map(fault).collect()
}
