//! Each namespace's plan, worked out once for all of its budgets.

use std::{cell::RefCell, collections::HashMap, rc::Rc};

use super::planned::Plan;
use crate::{
    analysis::context::Context,
    k8s::{identity::Kind, object::Object},
    snapshot::view::Reads,
};

/// By namespace, with the inputs that each was made from.
#[derive(Default)]
pub struct Plans(RefCell<HashMap<String, (Rc<Plan>, Reads)>>);

impl Plans {
    /// The plan of the namespace that `budget` is in.
    pub fn with(&self, context: &Context<'_>, budget: &Object) -> Rc<Plan> {
        let view = &context.view;
        let namespace = budget.id.namespace();
        let build = || {
            let others = view.within(&Kind::PDB, namespace).filter(|other| other.id != budget.id);
            let budgets: Vec<&Object> = others.chain([budget]).collect();
            Rc::new(Plan::of(view, namespace, &budgets))
        };
        // An install can have several budgets of one name. The view has only the last, so each of
        // the others needs a plan of its own.
        if view.get(&budget.id) != Some(budget) {
            return build();
        }
        let mut plans = self.0.borrow_mut();
        // An audit goes through the namespaces in order, so it never needs an earlier plan again.
        if context.is_audit() && !plans.contains_key(namespace) {
            plans.clear();
        }
        let (plan, reads) = plans.entry(namespace.into()).or_insert_with(|| view.tracking(build));
        // A rule that gets the plan from the cache still depends on what it was made from.
        view.note_all(reads);
        plan.clone()
    }
}
