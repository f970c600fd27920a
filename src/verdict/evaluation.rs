//! Runs the rules, and keeps their faults with what each rule read.

use std::collections::{BTreeMap, HashSet};

use crate::{
    analysis::{
        context::Moment,
        fault::{Fault, Weight},
    },
    finding::{Caveat, Severity},
    k8s::object::Object,
    rules::{
        self,
        rule::{Check, Rule},
        rule_context::RuleContext,
    },
    snapshot::{inputs::Input, view::Reads},
};

/// A fault with the severity that the config gives it.
pub struct Graded {
    pub rule: &'static Rule,
    pub severity: Severity,
    pub fault: Fault,
    /// Of its object among the incoming ones.
    pub position: Option<usize>,
}

impl Graded {
    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }

    pub fn lower(&mut self, caveat: Caveat) {
        self.severity = Severity::Warning;
        self.fault.weight = Weight::Lowered(caveat);
    }
}

#[derive(Default)]
pub struct Evaluation {
    pub faults: Vec<Graded>,
    /// By the rule's name.
    pub reads: BTreeMap<&'static str, Reads>,
}

fn enabled<'a>(context: &'a RuleContext<'_>) -> impl Iterator<Item = &'static Rule> + 'a {
    rules::all().filter(|rule| context.config.is_on(rule.name))
}

impl Evaluation {
    /// Judges objects in turn, each with its position if it is an incoming one. A fault that two
    /// objects share is kept for the first of them.
    pub fn judge_objects<'a>(
        &mut self,
        context: &RuleContext<'_>,
        objects: impl IntoIterator<Item = (Option<usize>, &'a Object)>,
    ) {
        let is_check = matches!(context.moment, Moment::Check { .. });
        let rules: Vec<&Rule> = enabled(context).collect();
        let mut seen = HashSet::new();
        for (position, object) in objects {
            for &rule in &rules {
                let check = match rule.check {
                    Check::Object(kinds, check) if kinds.contains(&object.id.kind) => check,
                    Check::Install { object, .. } if is_check && position.is_some() => object,
                    _ => continue,
                };
                for fault in self.run(context, rule, || check(context, object)) {
                    // Two incoming objects of one name are each judged.
                    let culprit =
                        fault.counterparts.is_empty().then(|| (fault.part.clone(), position));
                    let mut harms = fault.harms.clone();
                    harms.sort();
                    if seen.insert((harms, culprit)) {
                        let position = if fault.object == object.id { position } else { None };
                        self.faults.push(Graded { position, ..grade(context, rule, fault) });
                    }
                }
            }
        }
    }

    pub fn judge_cluster(
        &mut self,
        context: &RuleContext<'_>,
        rules: impl Iterator<Item = &'static Rule>,
    ) {
        for rule in rules.filter(|rule| context.config.is_on(rule.name)) {
            if let Check::Live(check) | Check::Install { live: Some(check), .. } = rule.check {
                let faults = self.run(context, rule, || check(context));
                self.faults.extend(faults.into_iter().map(|fault| grade(context, rule, fault)));
            }
        }
    }

    /// A rule needs the kinds that it judges, even when none of their objects could be listed.
    pub fn note_subjects(&mut self, context: &RuleContext<'_>) {
        for rule in enabled(context) {
            if let Check::Object(kinds, _) = rule.check {
                let needed = kinds.iter().cloned().map(Input::Objects).collect();
                let reads = Reads { needed, ..Reads::default() };
                self.reads.entry(rule.name).or_default().extend(&reads);
            }
        }
    }

    fn run(
        &mut self,
        context: &RuleContext<'_>,
        rule: &Rule,
        check: impl FnOnce() -> Vec<Fault>,
    ) -> Vec<Fault> {
        let (faults, reads) = context.view.tracking(check);
        self.reads.entry(rule.name).or_default().extend(&reads);
        faults
    }
}

fn grade(context: &RuleContext<'_>, rule: &'static Rule, mut fault: Fault) -> Graded {
    let configured = context.config.severity(rule.name);
    // A risk is something that could be an error, which this rule's faults then never are.
    if let Weight::Lowered(Caveat::Risk(doubt)) = &fault.weight
        && configured.unwrap_or(rule.severity) == Severity::Warning
    {
        fault.weight = Weight::Lowered(Caveat::tolerable(doubt.hangs_on.clone()));
    }
    let severity = fault.weight.severity(rule.severity, configured);
    Graded { rule, severity, fault, position: None }
}
