use std::collections::BTreeMap;

use super::{fixes::fix, words::sentence};
use crate::{
    analysis::{
        fault::Fault,
        upgrade::regressions::{Excuse, Regression, regressions},
    },
    finding::{Caveat, Severity},
    rules::{
        rule::{Check, Example, Rule},
        rule_context::RuleContext,
    },
    text::list,
};

pub static RULE: Rule = Rule {
    name: "worse-than-before",
    severity: Severity::Error,
    summary: "Something that was well has not come back",
    what: "Only with `upgate status --since`: a workload with fewer ready pods than it had and \
           still wants, a node that is not Ready, a Job that lost its pod and failed, or an \
           APIService, webhook or OpenAPI document that was well and is not. Each gets five \
           minutes, unless its pods are shown to be stuck. What was down before, was scaled down \
           or was deleted is no finding. An operator's resource that has no pod at all is a \
           warning, and so is a Job that began after the save.",
    why: "An installer ends once the nodes have rolled, whatever became of their pods.",
    example: Example::Cluster {
        bad: "a database's pod was drained, and its replacement cannot pull its image.",
        good: "the database was scaled down on purpose.",
    },
    check: Check::Live(check),
};

fn check(context: &RuleContext<'_>) -> Vec<Fault> {
    let mut by_cause: BTreeMap<_, Vec<Regression>> = BTreeMap::new();
    for regression in regressions(context) {
        if !regression.may_return && !context.is_exempt(RULE.name, &regression.object) {
            by_cause.entry(regression.chain.root.fix_key()).or_default().push(regression);
        }
    }
    let groups = by_cause.values().filter_map(|same_cause| same_cause.split_first());
    groups.map(|(first, others)| fault(context, first, others)).collect()
}

fn fault(context: &RuleContext<'_>, first: &Regression, others: &[Regression]) -> Fault {
    let others = Vec::from_iter(others.iter().map(|regression| regression.object.clone()));
    let mut message = sentence(context, &first.chain);
    if !others.is_empty() {
        message += &format!(" The same cause keeps down {}.", list(&others, 3));
    }
    let fix = fix(context, &first.chain.root);
    let fault = Fault::new(&first.object, "is worse than before", message, fix).hurting(others);
    let because = match first.excuse {
        None => return fault,
        Some(Excuse::MayBeRemoved) => "it may have been deleted or scaled down",
        Some(Excuse::MayHaveFailedByItself) => {
            "it began after the cluster was saved, and may have failed by itself"
        }
    };
    fault.only_a_warning(Caveat::tolerable(because))
}
