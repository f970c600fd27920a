//! What drains need to know of a cluster's pods. It grows with the workloads, not with the pods.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use super::{
    budget_index::BudgetIndex,
    budget_pods::{BudgetPods, has_scale},
    drain_problem::{DrainLimit, DrainProblem, hindrances},
    operators::Operators,
    overlaps::Overlaps,
};
use crate::{
    k8s::{
        identity::{Kind, ObjectRef},
        labels::Labels,
        object::Object,
        pdb::Status,
        pod::{Phase, Pod},
        pod_spec::PodSpec,
        quota::Footprint,
        refusal::Dependency,
        workload::added_labels,
    },
    snapshot::{
        Snapshot,
        inputs::{Input, Observation},
        pod_tally::{PODS, PodTally},
        view::View,
    },
};

/// In one namespace. Further pods without a controller are counted with the last of these.
const MOST_BARE_PODS_NAMED: u32 = 20;
/// Of one pod. One local volume is enough to tie it to its node.
const MOST_CLAIMS: usize = 16;

#[derive(Clone, Debug, Default)]
pub struct PodSummary {
    index: BudgetIndex,
    taken_at: Timestamp,
    pub drain_limit: DrainLimit,
    pub budgets: BTreeMap<ObjectRef, Guarded>,
    pub overlaps: Overlaps,
    /// By controller. Pods without one are filed under their Namespace.
    pub groups: BTreeMap<ObjectRef, PodGroup>,
    /// How many pods each workload has.
    sizes: BTreeMap<ObjectRef, u32>,
    pub hindered: BTreeMap<(ObjectRef, DrainProblem), AffectedPods>,
    /// The claims of pods under a budget, each with its workload.
    pub guarded_claims: BTreeMap<ObjectRef, ObjectRef>,
    pub operators: Operators,
}

#[derive(Clone, Debug, Default)]
pub struct Guarded {
    pods: BudgetPods,
    /// How many pods of each workload the budget selects.
    pub workloads: BTreeMap<ObjectRef, u32>,
    pub unready_pod: Option<ObjectRef>,
}

#[derive(Clone, Debug)]
pub struct AffectedPods {
    pub first: ObjectRef,
    pub pods: u32,
}

/// Pods that are neither finished nor being deleted. The first stands for all.
#[derive(Clone, Debug)]
pub struct PodGroup {
    pub workload: ObjectRef,
    pub pods: u32,
    pub ready: u32,
    pub budgets: BTreeSet<ObjectRef>,
    pub sample: ObjectRef,
    /// Those of its labels that its controller added.
    pub added_labels: Labels,
    pub footprint: Footprint,
    pub dependencies: Vec<(Dependency, String)>,
    pub priority: Option<i32>,
    pub never_preempts: bool,
    last_named: ObjectRef,
}

pub fn dependencies(spec: &PodSpec) -> Vec<(Dependency, String)> {
    // Kubernetes puts back the default account and its own two classes.
    let is_built_in = |dependency, name: &str| match dependency {
        Dependency::ServiceAccount => name == "default",
        Dependency::PriorityClass => name.starts_with("system-"),
        Dependency::RuntimeClass => false,
    };
    let named = [
        (Dependency::PriorityClass, &spec.priority_class_name),
        (Dependency::ServiceAccount, &spec.service_account_name),
        (Dependency::RuntimeClass, &spec.runtime_class_name),
    ];
    (named.into_iter())
        .filter(|(dependency, name)| !name.is_empty() && !is_built_in(*dependency, name))
        .map(|(dependency, name)| (dependency, name.clone()))
        .collect()
}

/// A Deployment names its ReplicaSets after itself and the hash of their template.
fn workload_of(pod: &Pod, snapshot: &Snapshot) -> Option<ObjectRef> {
    let controller = pod.controller.as_ref()?;
    let deployment = || {
        let hash = pod.labels.get("pod-template-hash")?;
        let name = controller.name.strip_suffix(hash)?.strip_suffix('-')?;
        snapshot.get(&ObjectRef::namespaced(Kind::DEPLOYMENT, pod.id.namespace(), name))
    };
    let deployment = (controller.kind == Kind::REPLICA_SET).then(deployment).flatten();
    Some(deployment.map_or(controller, |object| &object.id).clone())
}

impl Observation for PodSummary {
    const INPUT: Input = PODS;
}

impl PodTally for PodSummary {
    fn new(snapshot: &Snapshot) -> Self {
        let index = BudgetIndex::new(snapshot.all(&Kind::PDB));
        Self {
            index,
            taken_at: Timestamp::now(),
            drain_limit: DrainLimit::of(snapshot),
            ..Self::default()
        }
    }

    fn add(&mut self, pod: &Pod, _: &str, snapshot: &Snapshot) {
        let selecting: Vec<ObjectRef> = (self.index.candidates(pod.id.namespace(), &pod.labels))
            .filter(|(_, selector)| selector.matches(&pod.labels))
            .map(|(id, _)| id.clone())
            .collect();
        let budgets = self.overlaps.countable(&selecting);
        let workload = workload_of(pod, snapshot);
        for budget in budgets {
            self.budgets.entry(budget.clone()).or_default().add(pod, workload.as_ref());
        }
        let mut subject = workload.clone().unwrap_or_else(|| pod.id.clone());
        if pod.is_active() && !pod.is_static {
            self.operators.add(pod);
            subject = self.add_to_group(pod, &subject, budgets);
        }
        if let Some(workload) = workload.filter(|_| pod.is_active()) {
            *self.sizes.entry(workload).or_default() += 1;
        }
        if pod.stays_on_node() {
            return;
        }
        for hindrance in hindrances(pod, !budgets.is_empty(), self.drain_limit, self.taken_at) {
            let first = || AffectedPods { first: pod.id.clone(), pods: 0 };
            self.hindered.entry((subject.clone(), hindrance)).or_insert_with(first).pods += 1;
        }
        if pod.is_active() && pod.phase == Phase::Running && !budgets.is_empty() {
            for name in pod.spec.claims().filter(|_| pod.controller.is_some()).take(MOST_CLAIMS) {
                let kind = Kind::new("v1", "PersistentVolumeClaim");
                let claim = ObjectRef::namespaced(kind, pod.id.namespace(), name);
                self.guarded_claims.insert(claim, subject.clone());
            }
            self.overlaps.add(&selecting, &pod.id);
        }
    }
}

impl PodSummary {
    /// Returns the object that findings about the pod are filed under.
    fn add_to_group(
        &mut self,
        pod: &Pod,
        workload: &ObjectRef,
        budgets: &[ObjectRef],
    ) -> ObjectRef {
        let namespace = || ObjectRef::global(Kind::NAMESPACE, pod.id.namespace());
        let key = pod.controller.clone().unwrap_or_else(namespace);
        let group = self.groups.entry(key).or_insert_with(|| PodGroup {
            workload: workload.clone(),
            pods: 0,
            ready: 0,
            budgets: BTreeSet::new(),
            sample: pod.id.clone(),
            added_labels: added_labels(&pod.labels),
            footprint: pod.spec.footprint(),
            dependencies: dependencies(&pod.spec),
            priority: pod.spec.priority,
            never_preempts: pod.spec.preemption_policy == "Never",
            last_named: workload.clone(),
        });
        group.pods += 1;
        group.ready += u32::from(pod.ready);
        group.budgets.extend(budgets.iter().cloned());
        if pod.controller.is_none() && group.pods <= MOST_BARE_PODS_NAMED {
            group.last_named = pod.id.clone();
        }
        group.last_named.clone()
    }

    /// A pod's change has the controller look at only one of its budgets, so where they overlap
    /// a status may be stale.
    pub fn status_of(&self, budget: &Object) -> Option<Status> {
        budget.pdb()?.status.filter(|_| self.overlaps.of(&budget.id).is_none())
    }

    /// The pods under a budget, with the controller's own figures where it has given them.
    pub fn population(&self, budget: &Object, view: &View<'_>) -> Option<BudgetPods> {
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
    fn add(&mut self, pod: &Pod, workload: Option<&ObjectRef>) {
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
        let count = match (pod.ready, pod.stays_on_node()) {
            (true, true) => &mut pods.staying,
            (true, false) if !pod.comes_back() => &mut pods.leaving,
            (true, false) => &mut pods.returning,
            (false, false) if pod.phase == Phase::Running => &mut pods.unready,
            (false, _) => &mut pods.absent,
        };
        *count += 1;
        if !pod.ready {
            self.unready_pod.get_or_insert_with(|| pod.id.clone());
        }
    }
}
