//! The workloads whose pods could not be evicted, or whose replacements could not be created.
//!
//! There are three witnesses. From the most trusted to the least:
//!
//! 1. A rehearsal's dry run, which is the API server's answer of a moment ago.
//! 2. The controller's report of the last pod that it could not create, which may be older.
//! 3. upgate's own reading of quotas, of Pod Security labels, and of the objects that a pod names.

use std::{
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
};

use super::{
    budget_state::BudgetStates,
    insecure_pods::{SecurityDoubt, SecurityJudge, SecurityRefusal},
    pod_groups::{PodGroup, PodGroups},
    quota_overruns::{QuotaOverrun, quota_refusals},
    replacement::{Replacement, replacements},
    unmet_needs::replaces_nodes,
};
use crate::{
    analysis::{context::Context, refusers},
    k8s::{
        identity::{Kind, ObjectRef},
        refusal::{Refusal, RefusalCause},
    },
    knowledge::operators::OwningOperator,
    snapshot::{
        rehearsal::{DryRun, DryRunDoubt},
        replacements::OperatorState,
    },
};

/// One workload, and one thing that refuses its pods.
pub struct RefusedPods<'a> {
    pub workload: ObjectRef,
    /// The quota, policy or other object that refuses. The workload itself if none is known.
    pub refuser: ObjectRef,
    /// The pods that the workload has now.
    pub group: Option<&'a PodGroup>,
    pub refusal: PodRefusal,
    pub effect: DrainEffect,
    /// Why this is less than an error, if it is.
    pub reservation: Option<Reservation>,
}

pub enum PodRefusal {
    /// The API server has refused the new pod, or would for lack of an object that the pod names.
    Creation(Refusal),
    Insecure(SecurityRefusal),
    OverQuota(Rc<QuotaOverrun>),
    /// The API server has refused the eviction.
    Eviction(Refusal),
    /// The pod runs a virtual machine that may only be migrated, and cannot be. It has the refusal
    /// of the eviction, if that was rehearsed.
    Unmovable(Option<Refusal>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum DrainEffect {
    NotEvicted,
    /// The first pods go, none comes back, and the budget then holds the rest.
    Stalls,
    Vanishes,
    MissingOnFreshNodes,
    /// A drain makes nothing worse.
    Unchanged,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reservation {
    DryRun(DryRunDoubt),
    Security(SecurityDoubt),
    /// The controller was refused, and the same pod has since been admitted for upgate's user.
    AdmittedForCaller,
    /// A running pod names the missing object, and its controller's template is not known.
    NamedByRunningPod,
    /// The quota has room once other pods have gone, so the order of evictions decides.
    OrderOfEvictions,
    /// No node is replaced, and a drain leaves a DaemonSet's pods.
    DaemonMayRunOn,
    NoPodToLose,
    /// The quota is exactly full, and a DaemonSet's new pod comes before its old one goes.
    RoomOnceNodeIsGone,
    /// The quota is exactly full.
    EvictionFreesRoom,
    OperatorMovesPod,
}

/// In the order of namespaces, and of the controllers within each.
pub fn refused_pods<'a>(
    context: &Context<'a>,
    groups: &'a PodGroups,
    budgets: &BudgetStates,
) -> Vec<RefusedPods<'a>> {
    let finder = Finder { context, budgets, security: SecurityJudge::new(context) };

    let mut by_namespace: BTreeMap<String, Vec<Replacement<'a>>> = BTreeMap::new();
    for replacement in replacements(&context.view, groups) {
        let replacement = replacement.rehearsed(&context.view);
        by_namespace.entry(replacement.workload.namespace().into()).or_default().push(replacement);
    }
    let mut found = Vec::new();
    for (namespace, replacements) in by_namespace {
        found.extend(finder.in_namespace(&namespace, &replacements));
    }
    found
}

struct Finder<'a, 'c> {
    context: &'c Context<'a>,
    budgets: &'c BudgetStates,
    security: SecurityJudge<'a, 'c>,
}

impl<'a> Finder<'a, '_> {
    fn in_namespace(
        &self,
        namespace: &str,
        replacements: &[Replacement<'a>],
    ) -> Vec<RefusedPods<'a>> {
        // Quotas are shared, so they are counted for the namespace as a whole.
        let over_quota = self.over_quota(namespace, replacements);
        let workloads_over_quota: BTreeSet<&ObjectRef> =
            over_quota.iter().map(|refused| &refused.workload).collect();

        let mut found = Vec::new();
        for replacement in replacements {
            let is_over_quota = workloads_over_quota.contains(&replacement.workload);
            found.extend(self.refused_by_server(replacement, is_over_quota));
            found.extend(self.lacking_objects(replacement));
            found.extend(self.insecure(replacement));
            found.extend(self.not_evicted(replacement));
        }
        found.extend(over_quota);
        found
    }

    fn refused_by_server(
        &self,
        replacement: &Replacement<'a>,
        is_over_quota: bool,
    ) -> Option<RefusedPods<'a>> {
        let refusal = replacement.known_refusal()?.clone();
        let is_quota_full = matches!(refusal.cause, RefusalCause::QuotaFull { .. });
        if !is_quota_full || replacement.group.is_none() {
            return Some(self.not_created(replacement, refusal, reservation_about(replacement)));
        }

        // A quota that is exactly full refuses one more pod, and has room for a replacement. One
        // that has no room for replacements is reported from the count, with its amounts.
        let reservation = if is_over_quota {
            return None;
        } else if replacement.controller.kind == Kind::DAEMON_SET {
            Reservation::RoomOnceNodeIsGone
        } else if replacement.reported.is_some() {
            Reservation::EvictionFreesRoom
        } else {
            return None;
        };
        let refused = self.not_created(replacement, refusal, Some(reservation));
        Some(RefusedPods { effect: DrainEffect::Unchanged, ..refused })
    }

    /// One for each object that the pod names and that does not exist.
    fn lacking_objects(&self, replacement: &Replacement<'a>) -> Vec<RefusedPods<'a>> {
        if replacement.passed_rehearsal() {
            return Vec::new();
        }
        let known_cause = replacement.known_refusal().map(|refusal| &refusal.cause);
        let reservation = (!replacement.has_own_template).then_some(Reservation::NamedByRunningPod);
        replacement
            .missing
            .iter()
            .map(|&reference| RefusalCause::Missing(reference.clone()))
            .filter(|cause| known_cause != Some(cause))
            .map(|cause| Refusal { message: String::new(), cause })
            .map(|refusal| self.not_created(replacement, refusal, reservation.clone()))
            .collect()
    }

    fn insecure(&self, replacement: &Replacement<'a>) -> Option<RefusedPods<'a>> {
        let known_cause = replacement.known_refusal().map(|refusal| &refusal.cause);
        if known_cause == Some(&RefusalCause::PodSecurity) {
            return None;
        }
        let refusal = self.security.refusal(replacement)?;
        let is_daemon = replacement.controller.kind == Kind::DAEMON_SET;
        let reservation = match &refusal.doubt {
            Some(doubt) => Some(Reservation::Security(doubt.clone())),
            None if is_daemon && !replaces_nodes(self.context) => Some(Reservation::DaemonMayRunOn),
            None => None,
        };
        Some(RefusedPods {
            workload: replacement.workload.clone(),
            refuser: ObjectRef::global(Kind::NAMESPACE, replacement.controller.namespace()),
            group: replacement.group,
            effect: self.effect_of_losing_all(replacement),
            reservation,
            refusal: PodRefusal::Insecure(refusal),
        })
    }

    fn over_quota(
        &self,
        namespace: &str,
        replacements: &[Replacement<'a>],
    ) -> Vec<RefusedPods<'a>> {
        let refusals = quota_refusals(&self.context.view, namespace, replacements).into_iter();
        let refused = refusals.map(|refusal| RefusedPods {
            workload: refusal.replacement.workload.clone(),
            refuser: refusal.overrun.quota.clone(),
            group: refusal.replacement.group,
            effect: self.effect(refusal.replacement, refusal.pods_lost, refusal.loses_last_pods),
            reservation: (!refusal.is_lasting).then_some(Reservation::OrderOfEvictions),
            refusal: PodRefusal::OverQuota(refusal.overrun),
        });
        refused.collect()
    }

    fn not_evicted(&self, replacement: &Replacement<'a>) -> Option<RefusedPods<'a>> {
        let workload = &replacement.workload;
        let refused = |refuser, refusal, reservation| RefusedPods {
            workload: workload.clone(),
            refuser,
            group: replacement.group,
            refusal,
            effect: DrainEffect::NotEvicted,
            reservation,
        };
        let operators = self.context.view.observed::<OperatorState>();
        if operators.is_some_and(|state| state.unmovable_machines.contains(workload)) {
            return Some(refused(workload.clone(), PodRefusal::Unmovable(None), None));
        }

        let DryRun::Refused(refusal, doubt) = &replacement.dry_runs?.eviction else { return None };
        let refuser = self.refuser(replacement, refusal);
        // Such a webhook asks for a retry even when it will never agree, so the doubt is dropped.
        if OwningOperator::is_denial_for_good(&refusal.message) {
            return Some(refused(refuser, PodRefusal::Unmovable(Some(refusal.clone())), None));
        }
        let reservation = match &refusal.cause {
            RefusalCause::WebhookDenied { webhook }
                if OwningOperator::moves_pods_through(webhook) =>
            {
                Some(Reservation::OperatorMovesPod)
            }
            _ => doubt.map(Reservation::DryRun),
        };
        Some(refused(refuser, PodRefusal::Eviction(refusal.clone()), reservation))
    }

    fn not_created(
        &self,
        replacement: &Replacement<'a>,
        refusal: Refusal,
        reservation: Option<Reservation>,
    ) -> RefusedPods<'a> {
        let has_pods = replacement.group.is_some();
        RefusedPods {
            workload: replacement.workload.clone(),
            refuser: self.refuser(replacement, &refusal),
            group: replacement.group,
            refusal: PodRefusal::Creation(refusal),
            effect: self.effect_of_losing_all(replacement),
            reservation: if has_pods { reservation } else { Some(Reservation::NoPodToLose) },
        }
    }

    fn refuser(&self, replacement: &Replacement<'_>, refusal: &Refusal) -> ObjectRef {
        let workload = &replacement.workload;
        refusers::refuser(&self.context.view, &refusal.cause, workload.namespace())
            .unwrap_or_else(|| workload.clone())
    }

    fn effect_of_losing_all(&self, replacement: &Replacement<'_>) -> DrainEffect {
        self.effect(replacement, u32::MAX, false)
    }

    /// What a drain does if `lost` of the controller's pods get no replacement. `are_last` is true
    /// if those are the last of its pods to be evicted.
    fn effect(&self, replacement: &Replacement<'_>, lost: u32, are_last: bool) -> DrainEffect {
        let Some(group) = replacement.group else { return DrainEffect::Unchanged };
        if replacement.controller.kind == Kind::DAEMON_SET {
            return DrainEffect::MissingOnFreshNodes;
        }
        let mut budgets = group.budgets.iter().filter_map(|budget| self.budgets.get(budget));
        if budgets.any(|budget| budget.stalls_without(lost.min(group.ready), are_last)) {
            DrainEffect::Stalls
        } else {
            DrainEffect::Vanishes
        }
    }
}

/// Why the refusal that the API server gave may not hold for the real replacement.
fn reservation_about(replacement: &Replacement<'_>) -> Option<Reservation> {
    let reported_cause = replacement.reported.as_ref().map(|refusal| &refusal.cause);
    match replacement.dry_runs.map(|dry_runs| &dry_runs.creation) {
        // The controller's own report shows that it gets the same answer as upgate's user.
        Some(DryRun::Refused(refusal, Some(DryRunDoubt::OtherWriter)))
            if reported_cause == Some(&refusal.cause) =>
        {
            None
        }
        Some(DryRun::Refused(_, doubt)) => doubt.map(Reservation::DryRun),
        Some(DryRun::Admitted { .. }) => Some(Reservation::AdmittedForCaller),
        Some(DryRun::NotMade) | None => (reported_cause == Some(&RefusalCause::Other))
            .then_some(Reservation::DryRun(DryRunDoubt::UnknownCause)),
    }
}
