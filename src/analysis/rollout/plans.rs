//! Each namespace's plan, worked out once for all of its budgets.

use std::{cell::RefCell, collections::HashMap, rc::Rc};

use super::planned::Plan;
use crate::{
    analysis::context::Context,
    k8s::{identity::Kind, object::Object},
    snapshot::view::Reads,
};

#[derive(Default)]
struct Plans(RefCell<HashMap<String, (Rc<Plan>, Reads)>>);

/// The plan of the namespace of the budget `subject`.
pub fn plan_with(context: &Context<'_>, subject: &Object) -> Rc<Plan> {
    let (view, namespace) = (&context.view, subject.id.namespace());
    let build = || {
        let others = view.within(&Kind::PDB, namespace).filter(|other| other.id != subject.id);
        Rc::new(Plan::of(view, namespace, &others.chain([subject]).collect::<Vec<_>>()))
    };
    // An install can have several budgets of one name, of which the view has the last.
    if view.get(&subject.id) != Some(subject) {
        return build();
    }
    let plans = context.derived(Plans::default);
    let mut plans = plans.0.borrow_mut();
    let (plan, reads) = plans.entry(namespace.into()).or_insert_with(|| view.tracking(build));
    view.note_all(reads);
    plan.clone()
}
