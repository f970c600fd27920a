//! A cluster's pods, counted by budget.
//!
//! This is kept for the whole of an audit, beside the simulated roll, so it must stay small.

use std::collections::BTreeMap;

use internment::ArcIntern;
use smol_str::SmolStr;

use super::{
    budget_index::BudgetIndex,
    budget_pods::{BudgetPods, has_scale},
    node_drains::{DrainKind, NodeDrains},
    operators::Operators,
    overlaps::Overlaps,
};
use crate::{
    analysis::workloads,
    k8s::{
        identity::{Kind, ObjectRef},
        object::Object,
        pdb::Status,
        pod::{Phase, Pod, PodSet},
    },
    snapshot::{packed, view::View},
};

#[derive(Debug, Default)]
pub struct PodSummary {
    /// One for each of the snapshot's sets of pods, in their order.
    pub sets: Vec<PodOwnership>,
    /// Only the budgets that select some pod.
    pub budgets: BTreeMap<ObjectRef, SelectedPods>,
    pub overlaps: Overlaps,
    /// How many active pods each workload has.
    pod_counts: BTreeMap<ObjectRef, u32>,
    pub operators: Operators,
}

/// What one set of pods belongs to.
#[derive(Debug)]
pub struct PodOwnership {
    /// What users edit, such as a ReplicaSet's Deployment.
    pub workload: Option<ObjectRef>,
    pub budgets: Box<[ObjectRef]>,
}

/// The pods that one budget selects.
#[derive(Debug, Default)]
pub struct SelectedPods {
    counts: BudgetPods,
    pub workloads: PodsByWorkload,
    /// The first that is not ready.
    pub unready_pod: Option<Box<UnreadyPod>>,
    /// The gravest of the drains that would evict one of them, and a node that has such a drain.
    pub drain: Option<DrainKind>,
    pub node: Option<SmolStr>,
    /// True if some platform's drain does not evict one of them, although `kubectl drain` would.
    pub has_unevicted_pods: bool,
}

/// How many active pods of each workload, sorted by workload. Nearly every budget has just one, for
/// which a `BTreeMap` would take ten times the memory.
#[derive(Debug, Default)]
pub struct PodsByWorkload(Vec<(ObjectRef, u32)>);

impl PodsByWorkload {
    pub fn keys(&self) -> impl Iterator<Item = &ObjectRef> {
        self.0.iter().map(|(workload, _)| workload)
    }

    fn add(&mut self, workload: &ObjectRef, pods: u32) {
        match self.0.binary_search_by(|(known, _)| known.cmp(workload)) {
            Ok(position) => {
                let (_, count) = &mut self.0[position];
                *count += pods;
            }
            Err(position) => {
                self.0.reserve_exact(1);
                self.0.insert(position, (workload.clone(), pods));
            }
        }
    }
}

#[derive(Debug)]
pub struct UnreadyPod {
    pub id: ObjectRef,
    /// In the scheduler's or the kubelet's words.
    pub waits_for: Option<ArcIntern<String>>,
}

impl PodSummary {
    pub fn of(view: &View<'_>, drains: &NodeDrains<'_>) -> Self {
        let index = BudgetIndex::new(view.all(&Kind::PDB));
        let mut summary = Self::default();
        summary.sets.reserve_exact(view.pod_sets().len());
        for set in view.pod_sets() {
            let budgets = index
                .selecting(&set.namespace, &set.labels, |selector| selector.matches(&set.labels));
            summary.add(set, workloads::of_pods(view, set), &budgets, drains);
        }
        Self { budgets: packed(summary.budgets), pod_counts: packed(summary.pod_counts), ..summary }
    }

    fn add(
        &mut self,
        set: &PodSet,
        workload: Option<ObjectRef>,
        budgets: &[ObjectRef],
        drains: &NodeDrains<'_>,
    ) {
        let counted_budgets = self.overlaps.countable(budgets);
        for budget in counted_budgets {
            let selected = self.budgets.entry(budget.clone()).or_default();
            for pod in &set.pods {
                selected.add(set, pod, workload.as_ref(), drains);
            }
        }
        if let Some(workload) = &workload {
            *self.pod_counts.entry(workload.clone()).or_default() += set.active().count() as u32;
        }
        if !set.is_static {
            self.operators.add(set);
        }
        // The eviction API looks for budgets only if the pod runs, so only then do two clash.
        if budgets.len() > 1
            && let Some(pod) =
                set.active().find(|pod| pod.phase == Phase::Running && drains.evicts(set, pod))
        {
            self.overlaps.add(budgets, &set.id_of(pod));
        }
        self.sets.push(PodOwnership { workload, budgets: counted_budgets.into() });
    }

    /// The budget's status, if it can be trusted. When a pod changes, the disruption controller
    /// looks at only one of its budgets, so the status of budgets that overlap may be stale.
    pub(super) fn status_of(&self, budget: &Object) -> Option<Status> {
        if self.overlaps.of(&budget.id).is_some() {
            return None;
        }
        budget.pdb()?.status
    }

    /// The pods under a budget, with the controller's own figures where it has given them. `None`
    /// if it selects no pod.
    pub(super) fn pods_under(&self, object: &Object, view: &View<'_>) -> Option<BudgetPods> {
        let budget = object.pdb()?;
        let selected = self.budgets.get(&object.id)?;
        let mut pods = selected.counts.clone();
        for (workload, count) in &selected.workloads.0 {
            if has_scale(&workload.kind) != Some(false) {
                self.add_replicas(&mut pods, workload, *count, view);
            }
        }
        if budget.terms().needs_scale()
            && let Some(status) = self.status_of(object)
        {
            pods.scale = status.expected_pods;
        }
        // Only the controller's failure shows that a custom resource has no scale subresource.
        if budget.sync_failure.is_some() && pods.unscalable.is_none() {
            let mut owners = selected.workloads.keys();
            pods.unscalable =
                owners.find(|owner| has_scale(&owner.kind).is_none()).cloned().map(Box::new);
        }
        Some(pods)
    }

    /// Adds what the workload's `replicas` says. The budget selects `selected` of its pods.
    fn add_replicas(
        &self,
        pods: &mut BudgetPods,
        workload: &ObjectRef,
        selected: u32,
        view: &View<'_>,
    ) {
        let existing = self.pod_counts.get(workload).copied().unwrap_or(selected);
        let replicas = view.get(workload).and_then(|object| object.workload()?.replicas);
        let replicas = replicas.unwrap_or(existing);
        if replicas == 1 && selected > 0 {
            pods.single_replica.get_or_insert_with(|| Box::new(workload.clone()));
        }
        // A budget that selects all of a workload's pods will also select those that are missing.
        let expected = if selected == existing { replicas } else { selected };
        pods.scale = pods.scale.saturating_add(replicas);
        pods.lasting = pods.lasting.saturating_add(expected);
        pods.absent = pods.absent.saturating_add(expected.saturating_sub(selected));
    }
}

impl SelectedPods {
    fn add(
        &mut self,
        set: &PodSet,
        pod: &Pod,
        workload: Option<&ObjectRef>,
        drains: &NodeDrains<'_>,
    ) {
        // The disruption controller asks for the scale of a finished pod's owner too.
        if let Some(workload) = workload {
            match has_scale(&workload.kind) {
                Some(true) => {}
                Some(false) => {
                    self.counts.unscalable.get_or_insert_with(|| Box::new(workload.clone()));
                }
                None => self.counts.may_lack_scale = true,
            }
            self.workloads.add(workload, u32::from(pod.is_active()));
        }
        if !pod.is_active() {
            return;
        }

        let is_evicted = drains.evicts(set, pod);
        self.has_unevicted_pods |= !is_evicted && !set.stays_on_node();
        let count = match (pod.ready, is_evicted) {
            (true, false) => &mut self.counts.staying,
            (true, true) if set.comes_back() => &mut self.counts.returning,
            (true, true) => &mut self.counts.leaving,
            (false, true) if pod.phase == Phase::Running => &mut self.counts.unready,
            (false, _) => &mut self.counts.absent,
        };
        *count += 1;

        if is_evicted && let Some(node) = pod.node() {
            let drain = drains.meeting(pod).map_or(DrainKind::MayStall, |drain| drain.kind);
            if self.drain < Some(drain) {
                self.drain = Some(drain);
                self.node = Some(node.into());
            }
        }
        if !pod.ready {
            self.unready_pod.get_or_insert_with(|| {
                Box::new(UnreadyPod { id: set.id_of(pod), waits_for: pod.waits_for().cloned() })
            });
        }
    }
}
