//! Outside an audit, a faulty budget is only a warning, unless the user asks for more.

use crate::{
    analysis::context::Moment, finding::Severity, k8s::object::Object,
    knowledge::operators::OwningOperator, rules::rule_context::RuleContext,
};

/// Whether a fault of `budget` may deny the change that is being judged.
pub fn may_deny(context: &RuleContext<'_>, rule: &str, budget: &Object) -> bool {
    if context.config.severity(rule) != Some(Severity::Error) {
        return false;
    }
    // An operator would write its budget again and again, and get no further with its other work.
    if is_kept_by_operator(budget) {
        return false;
    }
    match context.moment {
        // The gate also sees DaemonSets. It must not hold up a network plugin for a budget's sake.
        Moment::Admission { written, .. } => *written == budget.id,
        _ => true,
    }
}

/// Whether an operator or the platform writes this budget, so that the user cannot edit it.
pub fn is_kept_by_operator(object: &Object) -> bool {
    object.pdb().is_some_and(|budget| {
        budget.keeper.is_some() || OwningOperator::of(&object.id, budget).is_some()
    })
}
