//! What each PodDisruptionBudget does to a drain of a running cluster.
//!
//! This is decided here and nowhere else. The audit reports it, the simulated roll paces itself by
//! it, and `status` names it as the cause of a stall. It mirrors two parts of Kubernetes:
//!
//! - The disruption controller counts a budget's pods, and writes the result to its status:
//!   <https://github.com/kubernetes/kubernetes/blob/v1.34.1/pkg/controller/disruption/disruption.go>
//! - The eviction API reads that status, and never counts for itself:
//!   `eviction.go` in
//!   <https://github.com/kubernetes/kubernetes/tree/master/pkg/registry/core/pod/storage>

use std::collections::BTreeMap;

use super::{
    budget_pods::{BudgetPods, BudgetProblem},
    operators::OperatorHold,
    pod_summary::PodSummary,
};
use crate::{
    k8s::{
        identity::{Kind, ObjectRef},
        object::Object,
        pdb::Terms,
    },
    knowledge::operators::OwningOperator,
    snapshot::view::View,
};

#[derive(Debug)]
pub struct BudgetState {
    pub terms: Terms,
    pub pods: BudgetPods,
    /// Why a drain would not get past this budget. `None` if it would.
    pub problem: Option<BudgetProblem>,
    /// True if the eviction API refuses a healthy pod at this moment. That is also so for a while
    /// after each eviction, so it is no problem by itself.
    pub refuses_evictions_now: bool,
    /// True if it shares a pod with another budget. Such a pod can never be evicted.
    pub overlaps: bool,
    /// Set for the budget of an operator that moves its pods itself, unless the budget has a
    /// problem that no operator causes on purpose.
    pub operator: Option<OperatorHold>,
}

/// The state of every budget of a cluster.
#[derive(Debug)]
pub struct BudgetStates(BTreeMap<ObjectRef, BudgetState>);

impl BudgetStates {
    pub fn of(view: &View<'_>, summary: &PodSummary) -> Self {
        let states = view.all(&Kind::PDB).filter_map(|budget| {
            let state = BudgetState::of(budget, view, summary)?;
            Some((budget.id.clone(), state))
        });
        Self(states.collect())
    }

    pub fn get(&self, budget: &ObjectRef) -> Option<&BudgetState> {
        self.0.get(budget)
    }
}

impl BudgetState {
    fn of(object: &Object, view: &View<'_>, summary: &PodSummary) -> Option<Self> {
        let budget = object.pdb()?;
        let terms = budget.terms();
        let pods = summary.pods_under(object, view).unwrap_or_default();

        let status = summary.status_of(object);
        let is_reported_shut = budget.sync_failure.is_some()
            || status.is_some_and(|status| status.disruptions_allowed == 0);
        let is_reported_open = status.is_some() && !is_reported_shut;

        // The eviction API goes by the status, so the status has the last word on the room that
        // there is now. Only upgate's own count can tell that the room will run out later.
        let problem = match pods.obstacle(terms) {
            Some(problem) if problem.is_lack_of_room() && is_reported_open => None,
            None if is_reported_shut && pods.evictable() > 0 => Some(BudgetProblem::Unhealthy),
            counted => counted,
        };

        let operator = match OwningOperator::of(&object.id, budget) {
            Some(operator) if problem.is_none_or(BudgetProblem::is_lack_of_room) => {
                Some(summary.operators.hold(operator, &object.id, budget, &pods, view))
            }
            _ => None,
        };

        // The eviction API also refuses while the controller has not seen the latest spec.
        let refuses_evictions_now = budget.sync_failure.is_some()
            || budget.status.is_none_or(|status| status.disruptions_allowed == 0);
        let overlaps = summary.overlaps.of(&object.id).is_some();
        Some(Self { terms, pods, problem, refuses_evictions_now, overlaps, operator })
    }

    /// How many healthy pods may be missing at once. `None` if no drain gets past this budget by
    /// evicting, which the rules on budgets report.
    pub fn room(&self) -> Option<u32> {
        if self.problem.is_some() || self.overlaps {
            return None;
        }
        let required = self.terms.desired_healthy(self.pods.scale)?;
        let room = self.pods.healthy().saturating_sub(required);
        (room > 0).then_some(room)
    }

    /// Whether the budget shuts before the drain's end if `lost` of its healthy pods get no
    /// replacement. `are_last` is true if those are the last to be evicted.
    pub fn stalls_without(&self, lost: u32, are_last: bool) -> bool {
        let Some(required) = self.terms.desired_healthy(self.pods.scale) else { return true };
        let left = self.pods.healthy().saturating_sub(lost);
        // With no room left, the drain ends only if nothing remains to be evicted.
        let has_more_to_evict = self.pods.evictable() > lost && !are_last;
        left < required || (left == required && has_more_to_evict)
    }

    /// True if an operator holds the budget shut on purpose, and is able to move the pods itself.
    pub fn is_lifted_by_operator(&self) -> bool {
        self.operator.as_ref().is_some_and(|hold| hold.obstacle.is_none())
    }
}
