//! A cluster's pods, counted by budget and by controller.

use std::{
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
};

use internment::ArcIntern;

use super::{
    budget_index::BudgetIndex,
    budget_pods::{BudgetPods, has_scale},
    operators::Operators,
    overlaps::Overlaps,
};
use crate::{
    analysis::context::Context,
    k8s::{
        identity::{Kind, ObjectRef},
        labels::Labels,
        object::Object,
        pdb::Status,
        pod::{Phase, Pod, PodSet},
        pod_template::PodTemplate,
        workload::added_labels,
    },
    snapshot::{pods::Pods, view::View},
};

#[derive(Debug, Default)]
pub struct PodSummary {
    /// One for each of the snapshot's sets of pods, in their order.
    pub sets: Vec<Belonging>,
    pub budgets: BTreeMap<ObjectRef, Guarded>,
    pub overlaps: Overlaps,
    /// By controller. Pods without one are filed under their Namespace.
    pub groups: BTreeMap<ObjectRef, PodGroup>,
    /// How many pods each workload has.
    sizes: BTreeMap<ObjectRef, u32>,
    pub operators: Operators,
}

#[derive(Debug)]
pub struct Belonging {
    /// What users edit: a ReplicaSet's Deployment.
    pub workload: Option<ObjectRef>,
    pub budgets: Box<[ObjectRef]>,
}

#[derive(Debug, Default)]
pub struct Guarded {
    pods: BudgetPods,
    /// How many pods of each workload the budget selects.
    pub workloads: BTreeMap<ObjectRef, u32>,
    pub unready_pod: Option<UnreadyPod>,
}

#[derive(Debug)]
pub struct UnreadyPod {
    pub id: ObjectRef,
    /// In the scheduler's or the kubelet's words.
    pub waits_for: Option<ArcIntern<String>>,
}

/// Pods that are neither finished nor being deleted. The first stands for all.
#[derive(Debug)]
pub struct PodGroup {
    pub workload: ObjectRef,
    pub pods: u32,
    pub ready: u32,
    pub budgets: BTreeSet<ObjectRef>,
    pub sample: ObjectRef,
    /// Those of its labels that its controller added.
    pub added_labels: Labels,
    pub template: ArcIntern<PodTemplate>,
}

/// `None` if the pods were not read.
pub fn pod_summary(context: &Context<'_>) -> Option<Rc<PodSummary>> {
    context.view.observed::<Pods>()?;
    Some(context.derived(|| PodSummary::of(&context.view)))
}

impl PodSummary {
    pub fn of(view: &View<'_>) -> Self {
        let (mut summary, index) = (Self::default(), BudgetIndex::new(view.all(&Kind::PDB)));
        for set in view.pod_sets() {
            let selecting: Vec<ObjectRef> = (index.candidates(&set.namespace, &set.labels))
                .filter(|(_, selector)| selector.matches(&set.labels))
                .map(|(id, _)| id.clone())
                .collect();
            let deployment = set.deployment().and_then(|id| Some(&view.get(&id)?.id));
            summary.add(set, deployment.or(set.controller.as_ref()), &selecting);
        }
        summary
    }

    fn add(&mut self, set: &PodSet, workload: Option<&ObjectRef>, selecting: &[ObjectRef]) {
        let budgets = self.overlaps.countable(selecting);
        for budget in budgets {
            let guarded = self.budgets.entry(budget.clone()).or_default();
            set.pods.iter().for_each(|pod| guarded.add(set, pod, workload));
        }
        if let Some(workload) = workload {
            *self.sizes.entry(workload.clone()).or_default() += set.active().count() as u32;
        }
        if !set.is_static {
            self.operators.add(set);
            self.add_to_group(set, workload, budgets);
        }
        let running = set.active().find(|pod| pod.phase == Phase::Running);
        if let Some(pod) = running.filter(|_| !set.stays_on_node()) {
            self.overlaps.add(selecting, &set.id_of(pod));
        }
        self.sets.push(Belonging { workload: workload.cloned(), budgets: budgets.into() });
    }

    fn add_to_group(&mut self, set: &PodSet, workload: Option<&ObjectRef>, budgets: &[ObjectRef]) {
        let Some(sample) = set.active().next().map(|pod| set.id_of(pod)) else { return };
        let namespace = || ObjectRef::global(Kind::NAMESPACE, &set.namespace);
        let key = set.controller.clone().unwrap_or_else(namespace);
        let group = self.groups.entry(key).or_insert_with(|| PodGroup {
            workload: workload.unwrap_or(&sample).clone(),
            pods: 0,
            ready: 0,
            budgets: BTreeSet::new(),
            sample,
            added_labels: added_labels(&set.labels),
            template: set.template.clone(),
        });
        for pod in set.active() {
            group.pods += 1;
            group.ready += u32::from(pod.ready);
        }
        group.budgets.extend(budgets.iter().cloned());
    }

    /// A pod's change has the controller look at only one of its budgets, so where they overlap
    /// a status may be stale.
    pub fn status_of(&self, budget: &Object) -> Option<Status> {
        budget.pdb()?.status.filter(|_| self.overlaps.of(&budget.id).is_none())
    }

    /// The pods under a budget, with the controller's own figures where it has given them.
    pub fn pods_under(&self, budget: &Object, view: &View<'_>) -> Option<BudgetPods> {
        let guarded = self.budgets.get(&budget.id)?;
        let mut pods = guarded.pods.clone();
        for (workload, &selected) in &guarded.workloads {
            if has_scale(&workload.kind) == Some(false) {
                continue;
            }
            let size = self.sizes.get(workload).copied().unwrap_or(selected);
            let replicas = view.get(workload).and_then(|object| object.workload()?.replicas);
            let replicas = replicas.unwrap_or(size);
            if replicas == 1 && selected > 0 {
                pods.single_replica.get_or_insert_with(|| workload.clone());
            }
            let whole = if selected == size { replicas } else { selected };
            pods.scale = pods.scale.saturating_add(replicas);
            pods.lasting = pods.lasting.saturating_add(whole);
            pods.absent = pods.absent.saturating_add(whole.saturating_sub(selected));
        }
        let (status, budget) = (self.status_of(budget), budget.pdb()?);
        if let Some(status) = status.filter(|_| budget.terms().needs_scale()) {
            pods.scale = status.expected_pods;
        }
        if budget.sync_failure.is_some() && pods.unscalable.is_none() {
            let mut owners = guarded.workloads.keys();
            pods.unscalable = owners.find(|owner| has_scale(&owner.kind).is_none()).cloned();
        }
        Some(pods)
    }
}

impl Guarded {
    fn add(&mut self, set: &PodSet, pod: &Pod, workload: Option<&ObjectRef>) {
        let pods = &mut self.pods;
        // The controller asks for the scale of a finished pod's owner too.
        match workload.map(|owner| (owner, has_scale(&owner.kind))) {
            Some((owner, Some(false))) if pods.unscalable.is_none() => {
                pods.unscalable = Some(owner.clone());
            }
            Some((_, None)) => pods.may_lack_scale = true,
            _ => {}
        }
        if let Some(workload) = workload {
            *self.workloads.entry(workload.clone()).or_default() += u32::from(pod.is_active());
        }
        if !pod.is_active() {
            return;
        }
        let count = match (pod.ready, set.stays_on_node()) {
            (true, true) => &mut pods.staying,
            (true, false) if !set.comes_back() => &mut pods.leaving,
            (true, false) => &mut pods.returning,
            (false, false) if pod.phase == Phase::Running => &mut pods.unready,
            (false, _) => &mut pods.absent,
        };
        *count += 1;
        if !pod.ready {
            self.unready_pod.get_or_insert_with(|| UnreadyPod {
                id: set.id_of(pod),
                waits_for: pod.waits_for().cloned(),
            });
        }
    }
}
