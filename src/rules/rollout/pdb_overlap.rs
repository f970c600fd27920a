use super::drain_words::{drain_under, if_it_stalls};
use super::strict_budgets::{self, is_kept_by_operator};
use crate::{
    analysis::{context::Moment, fault::Fault, harm::Harm},
    finding::{
        Caveat, Severity,
        fix::{Command, Culprit, Fix},
    },
    k8s::{
        identity::{Kind, ObjectRef},
        object::Object,
    },
    rules::{
        rule::{Check, Example, Rule},
        rule_context::RuleContext,
    },
    text,
};

pub static RULE: Rule = Rule {
    name: "pdb-overlap",
    severity: Severity::Error,
    summary: "Two PodDisruptionBudgets select one pod",
    what: "Two budgets that select the same pod. Admission and `check` go by the workloads' pod \
           templates, and only warn. If the config sets this rule to `error`, they deny a budget \
           that adds an overlap, unless an operator keeps it.",
    why: "The eviction API refuses a pod that has more than one budget, however much room they \
          have, so the drain of its node fails.",
    example: Example::Manifests {
        config: "",
        existing: "\
apiVersion: apps/v1
kind: Deployment
metadata: {name: api}
spec: {replicas: 3, template: {metadata: {labels: {app: api}}}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: api}
spec: {maxUnavailable: 1, selector: {matchLabels: {app: api}}}
",
        bad: "\
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: others}
spec: {maxUnavailable: 1, selector: {}}
",
        good: "\
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: others}
spec:
  maxUnavailable: 1
  selector: {matchExpressions: [{key: app, operator: NotIn, values: [api]}]}
",
    },
    check: Check::Object(&[Kind::PDB], check),
};

/// The budgets that share pods with one budget.
struct Overlap<'a> {
    first: &'a Object,
    more: Vec<&'a Object>,
    /// A pod, or a workload, that `first` selects too.
    shared: ObjectRef,
}

fn check(context: &RuleContext<'_>, budget: &Object) -> Vec<Fault> {
    let Some(overlap) = find_overlap(context, budget) else { return Vec::new() };
    let (message, fix) = describe(context, budget, &overlap);
    let fix = fix.blaming(Culprit::field("/spec/selector"));
    let Overlap { first, more, shared } = overlap;

    let partners = || [first].into_iter().chain(more.iter().copied());
    let harms = partners().map(|partner| Harm::overlap(&budget.id, &partner.id)).collect();
    let mut fault = Fault::doing(&budget.id, harms, message, fix)
        .hurting(partners().map(|partner| partner.id.clone()))
        .hurting([shared]);
    // With several partners, exempting one of them leaves the overlap with the others.
    if more.is_empty() {
        fault = fault.against(&first.id);
    }

    // One finding stands for both sides of an overlap, so any side that is written can be to blame.
    let mut written_sides = partners().filter(|side| is_incoming(context, side)).chain([budget]);
    let is_error = context.is_audit()
        || written_sides.any(|side| strict_budgets::may_deny(context, RULE.name, side));
    let fault = fault.only_a_warning_if(!is_error, Caveat::Advisory);
    vec![if_it_stalls(context, drain_under(context, &budget.id), fault)]
}

fn is_incoming(context: &RuleContext<'_>, budget: &Object) -> bool {
    match context.moment {
        Moment::Check { incoming, .. } => incoming.iter().any(|object| object.id == budget.id),
        _ => false,
    }
}

fn find_overlap<'a>(context: &RuleContext<'a>, budget: &Object) -> Option<Overlap<'a>> {
    let mut partners = None;
    if context.is_audit() {
        partners = context.pod_summary().and_then(|pods| pods.overlaps.of(&budget.id).cloned());
    }
    // Where the controller is at work, the real pods decide. Elsewhere the pod templates count too.
    let is_unseen = budget.pdb()?.is_unseen_by_controller();
    if partners.is_none() && (!context.is_audit() || is_unseen) {
        partners = context.plan_with(budget).overlaps.of(&budget.id).cloned();
    }
    let mut partners = partners?.into_iter();
    let (first, shared) = partners.next()?;
    let more = partners.filter_map(|(id, _)| context.view.get(&id)).collect();
    Some(Overlap { first: context.view.get(&first)?, more, shared })
}

fn describe(context: &RuleContext<'_>, budget: &Object, overlap: &Overlap<'_>) -> (String, Fix) {
    const EFFECT: &str = "The eviction API refuses such a pod, so a node drain fails.";
    let Overlap { first, more, shared } = overlap;
    if !context.may_name(&first.id) {
        let message = format!("{budget} and another budget select the same pods. {EFFECT}");
        let fix = Fix::new(
            "Narrow one selector, or delete one budget; `upgate check --cluster` names the other.",
        );
        return (message, fix);
    }

    let pods = if shared.kind == Kind::POD { "" } else { "the pods of " };
    let mut message = format!("{budget} and {first} both select {pods}{shared}.");
    if !more.is_empty() {
        message += &format!(" It also shares pods with {}.", text::list(more, 3));
    }
    let fix = match budget_to_delete([budget, first]) {
        Some(spare) => Fix::new("Narrow one selector, or delete one budget: ")
            .run(Command::delete(&spare.id))
            .say("."),
        None => Fix::new("Narrow one selector."),
    };
    (format!("{message} {EFFECT}"), fix)
}

/// The choice goes by the two budgets alone, so that it is the same from either side and in every
/// command. It is the one with the narrower selector, whose pods the other goes on protecting.
fn budget_to_delete(pair: [&Object; 2]) -> Option<&Object> {
    let requirements = |budget: &Object| {
        let selector = budget.pdb().and_then(|budget| budget.selector.as_ref());
        selector.map_or(0, |selector| {
            selector.match_labels.iter().count() + selector.match_expressions.len()
        })
    };
    let deletable = pair.into_iter().filter(|budget| !is_kept_by_operator(budget));
    deletable.max_by_key(|budget| (requirements(budget), &budget.id))
}
