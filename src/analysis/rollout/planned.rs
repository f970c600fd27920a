//! The pods that a namespace's budgets would select, worked out from its workloads.
//!
//! Admission and `check` have no pods to count, so they go by this.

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
/// Stands for a DaemonSet's pods. It has one on each of an unknown number of nodes, so no count
/// may prove a lack of room.
const COUNTLESS_PODS: u32 = u32::MAX / 2;

#[derive(Debug, Default)]
pub struct Plan {
    /// Only the budgets that match some workload.
    pub budgets: BTreeMap<ObjectRef, Planned>,
    pub overlaps: Overlaps,
}

/// The pods under one budget, with each workload at the fewest replicas that it may run.
#[derive(Debug, Default)]
pub struct Planned {
    pub pods: BudgetPods,
    pub workloads: BTreeSet<ObjectRef>,
    pub is_autoscaled: bool,
    /// The pods of CronJobs, which are there only now and then.
    occasional_pods: u32,
}

/// Some pods of one workload, which all have the same labels.
enum PlannedPods {
    Replicas { count: u32, scale: Scale },
    Daemons,
    OfJob { count: u32 },
}

#[derive(Clone, Copy)]
struct Scale {
    replicas: u32,
    is_autoscaled: bool,
}

impl Plan {
    pub fn of(view: &View<'_>, namespace: &str, budgets: &[&Object]) -> Self {
        let mut selectors = budgets.iter().filter_map(|budget| budget.pdb()?.selector.as_ref());
        let mut planner = Planner {
            index: BudgetIndex::new(budgets.iter().copied()),
            tells_ordinals_apart: selectors.any(selects_by_ordinal),
            plan: Self::default(),
        };

        let autoscalers = Autoscalers::within(view, namespace);
        for (object, workload) in
            view.workloads_in(namespace).chain(lone_replica_sets(view, namespace))
        {
            if object.id.kind == Kind::DAEMON_SET {
                planner.add_alike(&object.id, workload, PlannedPods::Daemons);
            } else {
                planner.add_replicas(
                    &object.id,
                    workload,
                    autoscalers.scale_of(&object.id, workload),
                );
            }
        }
        for kind in [Kind::JOB, Kind::CRON_JOB] {
            for object in view.within(&kind, namespace) {
                if let Some(job) = object.workload().filter(|job| job.wanted > 0) {
                    planner.add_alike(&object.id, job, PlannedPods::OfJob { count: job.wanted });
                }
            }
        }

        // A CronJob's pods make no room for others, since they are often absent. They count only
        // where a budget has nothing else to hold.
        let mut plan = planner.plan;
        for planned in plan.budgets.values_mut().filter(|planned| planned.pods.returning == 0) {
            planned.pods.returning = planned.occasional_pods;
        }
        plan
    }
}

/// A ReplicaSet that has an owner is counted through that owner.
fn lone_replica_sets<'a>(
    view: &View<'a>,
    namespace: &str,
) -> impl Iterator<Item = (&'a Object, &'a Workload)> + use<'a> {
    view.within(&Kind::REPLICA_SET, namespace)
        .filter(|object| !matches!(object.owner.as_deref(), Some(Owner::Controller { .. })))
        .filter_map(|object| Some((object, object.workload()?)))
}

/// By the kind and the name of the workload that each scales.
struct Autoscalers<'a>(BTreeMap<(&'a str, &'a str), &'a Object>);

impl<'a> Autoscalers<'a> {
    fn within(view: &View<'a>, namespace: &str) -> Self {
        let mut by_target = BTreeMap::new();
        for kind in [Kind::HPA, Kind::SCALED_OBJECT] {
            for object in view.within(&kind, namespace) {
                if let Some(Autoscaler { scale_target_ref: target, .. }) = object.body() {
                    by_target.insert((&*target.kind, &*target.name), object);
                }
            }
        }
        Self(by_target)
    }

    fn scale_of(&self, id: &ObjectRef, workload: &Workload) -> Scale {
        let minimum = self.0.get(&(id.kind.name(), &*id.name)).and_then(|object| {
            Some(object.body::<Autoscaler>()?.fewest_replicas(&object.id.kind, workload.replicas))
        });
        // The API server gives a workload without `replicas` one.
        let replicas = minimum.or(workload.replicas).unwrap_or(1);
        Scale { replicas, is_autoscaled: minimum.is_some() }
    }
}

struct Planner {
    index: BudgetIndex,
    /// True if some budget selects single pods of a StatefulSet.
    tells_ordinals_apart: bool,
    plan: Plan,
}

impl Planner {
    fn add_replicas(&mut self, id: &ObjectRef, workload: &Workload, scale: Scale) {
        if scale.replicas == 0 {
            // Such a budget matches a workload, and has no pods.
            for budget in self.budgets_over(id, &workload.labels_of_any_pod(&id.kind)) {
                self.plan.budgets.entry(budget).or_default();
            }
        } else if self.tells_ordinals_apart && id.kind == Kind::STATEFUL_SET {
            for nth in 0..scale.replicas.min(MOST_ORDINALS) {
                let ordinal = workload.first_ordinal.saturating_add(nth);
                let count = if nth + 1 == MOST_ORDINALS { scale.replicas - nth } else { 1 };
                let labels = workload.labels_of_ordinal(&id.name, ordinal);
                self.add(id, &labels, PlannedPods::Replicas { count, scale });
            }
        } else {
            self.add_alike(id, workload, PlannedPods::Replicas { count: scale.replicas, scale });
        }
    }

    /// For pods that no budget can tell apart.
    fn add_alike(&mut self, id: &ObjectRef, workload: &Workload, pods: PlannedPods) {
        self.add(id, &workload.labels_of_any_pod(&id.kind), pods);
    }

    fn add(&mut self, workload: &ObjectRef, labels: &KnownLabels, pods: PlannedPods) {
        let budgets = self.budgets_over(workload, labels);
        for budget in self.plan.overlaps.countable(&budgets) {
            self.plan.budgets.entry(budget.clone()).or_default().add(workload, &pods);
        }
        // A drain never asks to evict a DaemonSet's pod, so two budgets over it do no harm.
        if workload.kind != Kind::DAEMON_SET {
            self.plan.overlaps.add(&budgets, workload);
        }
    }

    /// Those that are sure to select a pod with these labels.
    fn budgets_over(&self, workload: &ObjectRef, labels: &KnownLabels) -> Vec<ObjectRef> {
        self.index.selecting(workload.namespace(), &labels.labels, |selector| {
            selector.decide(labels) == Some(true)
        })
    }
}

impl Planned {
    fn add(&mut self, workload: &ObjectRef, added: &PlannedPods) {
        let is_new_workload = self.workloads.insert(workload.clone());
        let pods = &mut self.pods;
        match *added {
            PlannedPods::Replicas { count, scale } => {
                pods.returning = pods.returning.saturating_add(count);
                pods.lasting = pods.lasting.saturating_add(count);
                // The controller counts all of a workload's replicas once, however few it selects.
                if is_new_workload {
                    pods.scale = pods.scale.saturating_add(scale.replicas);
                }
                if scale.replicas == 1 {
                    pods.single_replica.get_or_insert_with(|| Box::new(workload.clone()));
                }
                self.is_autoscaled |= scale.is_autoscaled;
            }
            PlannedPods::Daemons => {
                pods.unscalable.get_or_insert_with(|| Box::new(workload.clone()));
                pods.staying = COUNTLESS_PODS;
            }
            PlannedPods::OfJob { count } => {
                pods.unscalable.get_or_insert_with(|| Box::new(workload.clone()));
                if workload.kind == Kind::JOB {
                    pods.returning = pods.returning.saturating_add(count);
                } else {
                    self.occasional_pods = self.occasional_pods.saturating_add(count);
                }
            }
        }
    }
}
