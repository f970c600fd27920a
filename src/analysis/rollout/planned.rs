//! The pods that a namespace's budgets would select, worked out from its workloads.

use std::collections::{BTreeMap, BTreeSet};

use super::{budget_index::BudgetIndex, budget_pods::BudgetPods, overlaps::Overlaps};
use crate::{
    k8s::{
        autoscaler::Autoscaler,
        identity::{Kind, ObjectRef},
        labels::KnownLabels,
        object::Object,
        owner::Owner,
        workload::{Workload, selects_by_ordinal},
    },
    snapshot::view::View,
};

/// Of a larger StatefulSet, the further pods are taken to be selected as the last of these is.
const MOST_ORDINALS: u32 = 1000;

#[derive(Debug, Default)]
pub struct Plan {
    pub budgets: BTreeMap<ObjectRef, Planned>,
    pub overlaps: Overlaps,
}

/// With each workload at the fewest replicas that it may run.
#[derive(Debug, Default)]
pub struct Planned {
    pub pods: BudgetPods,
    pub workloads: BTreeSet<ObjectRef>,
    pub is_autoscaled: bool,
    /// The pods of CronJobs, which are there only now and then.
    occasional: u32,
    has_daemons: bool,
}

impl Plan {
    pub fn of(view: &View<'_>, namespace: &str, budgets: &[&Object]) -> Self {
        let budgets = || budgets.iter().copied();
        let index = BudgetIndex::new(budgets());
        let by_ordinal =
            budgets().filter_map(|it| it.pdb()?.selector.as_ref()).any(selects_by_ordinal);
        let autoscalers: BTreeMap<(&str, &str), (&Kind, &Autoscaler)> =
            [Kind::HPA, Kind::SCALED_OBJECT]
                .iter()
                .flat_map(|kind| view.within(kind, namespace))
                .filter_map(|object| Some((&object.id.kind, object.body::<Autoscaler>()?)))
                .map(|own @ (_, it)| {
                    ((&*it.scale_target_ref.kind, &*it.scale_target_ref.name), own)
                })
                .collect();
        let mut plan = Self::default();
        // A ReplicaSet with an owner is counted through that.
        let replica_sets = view.within(&Kind::REPLICA_SET, namespace);
        let replica_sets = replica_sets
            .filter(|object| !matches!(object.owner.as_deref(), Some(Owner::Controller { .. })));
        let replica_sets = replica_sets.filter_map(|object| Some((object, object.workload()?)));
        for (object, workload) in view.workloads_in(namespace).chain(replica_sets) {
            let autoscaler = autoscalers.get(&(object.id.kind.name(), &*object.id.name));
            plan.add_workload(&index, object, workload, autoscaler.copied(), by_ordinal);
        }
        for object in
            [Kind::JOB, Kind::CRON_JOB].iter().flat_map(|kind| view.within(kind, namespace))
        {
            let Some(job) = object.workload().filter(|job| job.wanted > 0) else { continue };
            plan.add(&index, &object.id, &job.labels_of_any_pod(&object.id.kind), |planned, _| {
                planned.pods.unscalable.get_or_insert_with(|| object.id.clone());
                let count = match object.id.kind == Kind::JOB {
                    true => &mut planned.pods.returning,
                    false => &mut planned.occasional,
                };
                *count = count.saturating_add(job.wanted);
            });
        }
        for Planned { pods, occasional, has_daemons, .. } in plan.budgets.values_mut() {
            if pods.returning == 0 {
                pods.returning = *occasional;
            }
            // With one on each of an unknown number of nodes, no count proves a lack of room.
            if *has_daemons {
                pods.staying = u32::MAX / 2;
            }
        }
        plan
    }

    fn add_workload(
        &mut self,
        index: &BudgetIndex,
        Object { id, .. }: &Object,
        workload: &Workload,
        autoscaler: Option<(&Kind, &Autoscaler)>,
        by_ordinal: bool,
    ) {
        if id.kind == Kind::DAEMON_SET {
            return self.add(index, id, &workload.labels_of_any_pod(&id.kind), |planned, _| {
                planned.pods.unscalable.get_or_insert_with(|| id.clone());
                planned.has_daemons = true;
            });
        }
        let replicas = match autoscaler {
            Some((kind, autoscaler)) => autoscaler.fewest_replicas(kind, workload.replicas),
            None => workload.replicas.unwrap_or(1),
        };
        let mut add = |labels: &KnownLabels, count: u32| {
            self.add(index, id, labels, |planned, is_first| {
                let pods = &mut planned.pods;
                pods.returning = pods.returning.saturating_add(count);
                pods.lasting = pods.lasting.saturating_add(count);
                pods.scale = pods.scale.saturating_add(if is_first { replicas } else { 0 });
                if replicas == 1 {
                    pods.single_replica.get_or_insert_with(|| id.clone());
                }
                planned.is_autoscaled |= autoscaler.is_some();
            });
        };
        if replicas == 0 {
            for budget in selecting(index, id, &workload.labels_of_any_pod(&id.kind)) {
                self.budgets.entry(budget).or_default();
            }
        } else if by_ordinal && id.kind == Kind::STATEFUL_SET {
            for nth in 0..replicas.min(MOST_ORDINALS) {
                let ordinal = workload.first_ordinal.saturating_add(nth);
                let count = if nth + 1 == MOST_ORDINALS { replicas - nth } else { 1 };
                add(&workload.labels_of_ordinal(&id.name, ordinal), count);
            }
        } else {
            add(&workload.labels_of_any_pod(&id.kind), replicas);
        }
    }

    /// Calls `count` for each budget that is sure to select such a pod, and tells it whether this
    /// is the first pod of `workload` there.
    fn add(
        &mut self,
        index: &BudgetIndex,
        workload: &ObjectRef,
        labels: &KnownLabels,
        count: impl Fn(&mut Planned, bool),
    ) {
        let budgets = selecting(index, workload, labels);
        for budget in self.overlaps.countable(&budgets) {
            let planned = self.budgets.entry(budget.clone()).or_default();
            let is_first = planned.workloads.insert(workload.clone());
            count(planned, is_first);
        }
        if workload.kind != Kind::DAEMON_SET {
            self.overlaps.add(&budgets, workload);
        }
    }
}

fn selecting(index: &BudgetIndex, workload: &ObjectRef, labels: &KnownLabels) -> Vec<ObjectRef> {
    (index.candidates(workload.namespace(), &labels.labels))
        .filter(|(_, selector)| selector.decide(labels) == Some(true))
        .map(|(id, _)| id.clone())
        .collect()
}
