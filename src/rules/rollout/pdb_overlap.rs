use crate::{
    analysis::{
        context::Context,
        fault::Fault,
        harm::Harm,
        rollout::{plans::plan_with, pod_summary::pod_summary, pools::if_drained},
    },
    finding::{
        Caveat, Severity,
        fix::{Command, Fix},
    },
    k8s::{identity::Kind, object::Object},
    rules::rule::{Check, Example, Rule},
    text,
};

pub static RULE: Rule = Rule {
    name: "pdb-overlap",
    severity: Severity::Error,
    summary: "Two PodDisruptionBudgets select one pod",
    what: "Two budgets that select the same pod. At admission and in `check` it is a warning, \
           worked out from the workloads' pod templates.",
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

fn check(context: &Context<'_>, subject: &Object) -> Vec<Fault> {
    Vec::from_iter(fault(context, subject).map(|fault| if_drained(context, fault)))
}

fn fault(context: &Context<'_>, subject: &Object) -> Option<Fault> {
    let budget = subject.pdb()?;
    // Where the controller is at work the real pods decide; elsewhere, the pod templates too.
    let is_unseen = budget.status.is_none() && budget.sync_failure.is_none();
    let plan = (!context.is_audit() || is_unseen).then(|| plan_with(context, subject));
    let summary = context.is_audit().then(|| pod_summary(context)).flatten();
    let live = summary.as_ref().and_then(|summary| summary.overlaps.of(&subject.id));
    let partners = live.or_else(|| plan.as_ref()?.overlaps.of(&subject.id))?;
    let others: Vec<&Object> = partners.keys().filter_map(|id| context.view.get(id)).collect();
    let (first, shared) = others.first().zip(partners.values().next())?;

    let (message, fix) = if context.may_name(&first.id) {
        let pods = if shared.kind == Kind::POD { "" } else { "the pods of " };
        let more = match &others[1..] {
            [] => String::new(),
            more => format!(" It also shares pods with {}.", text::list(more, 3)),
        };
        let is_users = |it: &&Object| it.pdb().is_some_and(|budget| budget.keeper.is_none());
        let deletion = [*first, subject]
            .into_iter()
            .find(is_users)
            .map(|spare| Fix::new(", or delete one budget: ").run(Command::delete(&spare.id)));
        let message = format!("{subject} and {first} both select {pods}{shared}.{more}");
        (message, Fix::new("Narrow one selector").then(deletion.unwrap_or_default()).say("."))
    } else {
        let fix = Fix::new(
            "Narrow one selector, or delete one budget; `upgate check --cluster` names the other.",
        );
        (format!("{subject} and another budget select the same pods."), fix)
    };
    let message = message + " The eviction API refuses such a pod, so a node drain fails.";
    let harms = others.iter().map(|other| Harm::overlap(&subject.id, &other.id)).collect();
    let victims = others.iter().map(|other| &other.id).chain([shared]).cloned();
    let fault = Fault::doing(&subject.id, harms, message, fix).hurting(victims);
    // With several partners, exempting one of them leaves the overlap with the others.
    let fault = if others.len() == 1 { fault.against(&first.id) } else { fault };
    Some(fault.only_a_warning_if(!context.is_audit(), Caveat::Advisory))
}
