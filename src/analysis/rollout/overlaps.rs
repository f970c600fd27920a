//! Budgets that share a pod. What is kept grows with the budgets, and not with their pairs.

use std::collections::{BTreeMap, BTreeSet};

use crate::k8s::identity::ObjectRef;

const MOST_PARTNERS: usize = 3;

#[derive(Clone, Debug, Default)]
pub struct Overlaps {
    /// For each budget a few of the others, each with one pod or workload that the two share.
    partners: BTreeMap<ObjectRef, BTreeMap<ObjectRef, ObjectRef>>,
    /// Budgets under which some pod was not counted, as it has too many others.
    uncounted: BTreeSet<ObjectRef>,
}

impl Overlaps {
    /// `budgets` are all that select `shared`.
    pub fn add(&mut self, budgets: &[ObjectRef], shared: &ObjectRef) {
        for budget in budgets.iter().filter(|_| budgets.len() > 1) {
            let partners = self.partners.entry(budget.clone()).or_default();
            let others = budgets.iter().filter(|other| *other != budget);
            for other in others.take(MOST_PARTNERS - partners.len()) {
                partners.entry(other.clone()).or_insert_with(|| shared.clone());
            }
        }
    }

    /// Those of one pod's budgets to count it under.
    pub fn countable<'a>(&mut self, budgets: &'a [ObjectRef]) -> &'a [ObjectRef] {
        let (counted, rest) = budgets.split_at(budgets.len().min(MOST_PARTNERS + 1));
        self.uncounted.extend(rest.iter().cloned());
        counted
    }

    pub fn has_whole_count(&self, budget: &ObjectRef) -> bool {
        !self.uncounted.contains(budget)
    }

    pub fn of(&self, budget: &ObjectRef) -> Option<&BTreeMap<ObjectRef, ObjectRef>> {
        self.partners.get(budget)
    }
}
