//! A cluster as the roll sees it. It is plain data, so a part of it or a changed copy can be
//! rolled.

use std::collections::{BTreeSet, HashMap};

use crate::{
    analysis::{
        context::Context,
        rollout::{
            pod_summary::{Belonging, PodSummary},
            pools::Pool,
            scheduler::inputs::{Host, PodShape},
        },
    },
    k8s::{
        identity::{Kind, ObjectRef},
        object::Object,
        owner::Owner,
        pod::PodSet,
        pod_template::PodTemplate,
        volume::{Volume, claim_id},
        workload::Workload,
    },
    knowledge::platform_table::Strategy,
    snapshot::{rehearsal::Rehearsal, view::View},
};

/// A position among a scenario's nodes.
pub type NodeId = usize;

#[derive(Clone)]
pub struct Scenario<'a> {
    pub nodes: Vec<(Host<'a>, Pool<'a>)>,
    /// A copy of each of these is there from the start, and needs no upgrade.
    pub spares: Vec<NodeId>,
    pub groups: Vec<Replicas<'a>>,
}

/// Like pods of one workload.
#[derive(Clone)]
pub struct Replicas<'a> {
    pub workload: Option<&'a ObjectRef>,
    pub on_drain: OnDrain,
    pub running: PodShape<'a>,
    /// `None` if it is like the running pods.
    pub replacement: Option<PodShape<'a>>,
    pub protection: Protection<'a>,
    /// Each one's node, and whether it is ready.
    pub pods: Vec<(NodeId, bool)>,
    pub priority: i32,
    pub preempts: bool,
    /// In a StatefulSet that starts its pods in turn.
    pub turn: Option<u32>,
    /// Why the roll can prove nothing about it.
    pub doubt: Option<&'static str>,
}

/// What a drain does to a pod.
#[derive(Clone, Copy, PartialEq)]
pub enum OnDrain {
    /// Each node has its own.
    Stays,
    Leaves,
    /// Unless it has finished by then.
    MayReturn,
    Returns,
}

#[derive(Clone, Copy)]
pub enum Protection<'a> {
    None,
    /// Its budget stops a drain by itself, which other rules report. The roll passes it.
    Shut,
    /// `room` is how many healthy pods may be missing.
    Budget {
        id: &'a ObjectRef,
        room: i32,
        always_evicts_unready: bool,
    },
}

pub const NOT_MODELLED: &str = "another scheduler, or a resource claim, decides where it runs";

impl<'a> Protection<'a> {
    fn of(budget: &'a Object, summary: &PodSummary, view: &View<'_>) -> Option<Self> {
        let (pdb, pods) = (budget.pdb()?, summary.pods_under(budget, view)?);
        let terms = pdb.terms();
        let is_open = pods.obstacle(terms).is_none()
            && pdb.sync_failure.is_none()
            && summary.overlaps.of(&budget.id).is_none();
        let room = pods.healthy().saturating_sub(terms.desired_healthy(pods.scale)?);
        let room = i32::try_from(room).ok().filter(|&room| is_open && room > 0)?;
        Some(Self::Budget {
            id: &budget.id,
            room,
            always_evicts_unready: terms.always_evicts_unready,
        })
    }

    pub fn budget(self) -> Option<&'a ObjectRef> {
        if let Self::Budget { id, .. } = self { Some(id) } else { None }
    }
}

impl<'a> Scenario<'a> {
    pub fn of(context: &Context<'a>, summary: &'a PodSummary) -> Self {
        let view = &context.view;
        let nodes = Vec::from_iter(view.nodes().map(|(id, node)| {
            let csi = view.get(&ObjectRef::global(Kind::CSI_NODE, &id.name)).and_then(Object::body);
            (
                Host { name: (*id.name).into(), original: &id.name, node, csi },
                Pool::of(context, node),
            )
        }));
        let mut taken: HashMap<Pool<'_>, usize> = HashMap::new();
        let is_copied = |&node: &NodeId| {
            let pool = nodes[node].1;
            let count = taken.entry(pool).or_default();
            *count += 1;
            pool.strategy == Strategy::InPlace && *count <= pool.surge
        };
        let spares = (0..nodes.len()).filter(is_copied).collect();
        let protection = |budget: &'a Object| {
            (&budget.id, Protection::of(budget, summary, view).unwrap_or(Protection::Shut))
        };
        let volumes = view.bodies::<Volume>(&Kind::VOLUME);
        let reading = Reading {
            view,
            nodes: nodes.iter().zip(0..).map(|((host, _), id)| (host.original, id)).collect(),
            protections: view.all(&Kind::PDB).map(protection).collect(),
            volumes: volumes.filter_map(|(id, it)| Some((it.claim.as_ref()?, (id, it)))).collect(),
        };
        let sets = view.pod_sets().iter().zip(&summary.sets);
        let groups = sets.filter_map(|(set, belonging)| reading.group(set, belonging)).collect();
        Self { nodes, spares, groups }
    }

    pub fn pod_count(&self) -> usize {
        self.groups.iter().map(|group| group.pods.len()).sum()
    }

    /// With only these nodes, and what these groups have on them.
    pub fn part(&self, nodes: &BTreeSet<NodeId>, groups: impl Iterator<Item = usize>) -> Self {
        let renumbered: HashMap<NodeId, NodeId> = nodes.iter().copied().zip(0..).collect();
        let groups = groups.map(|group| {
            let mut group = self.groups[group].clone();
            group
                .pods
                .retain_mut(|(node, _)| renumbered.get(node).map(|&new| *node = new).is_some());
            group
        });
        Self {
            nodes: nodes.iter().map(|&node| self.nodes[node].clone()).collect(),
            spares: self.spares.iter().filter_map(|node| renumbered.get(node).copied()).collect(),
            groups: groups.filter(|group| !group.pods.is_empty()).collect(),
        }
    }
}

struct Reading<'v, 'a> {
    view: &'v View<'a>,
    nodes: HashMap<&'a str, NodeId>,
    protections: HashMap<&'a ObjectRef, Protection<'a>>,
    /// By claim.
    volumes: HashMap<&'a ObjectRef, (&'a ObjectRef, &'a Volume)>,
}

impl<'a> Reading<'_, 'a> {
    fn group(&self, set: &'a PodSet, belonging: &'a Belonging) -> Option<Replicas<'a>> {
        let placed =
            set.active().filter_map(|pod| Some((*self.nodes.get(pod.node()?)?, pod.ready)));
        let pods = set.active().next().map(|_| Vec::from_iter(placed))?;
        let controller = set.controller.as_ref().and_then(|id| self.view.get(id));
        let own = controller.and_then(Object::workload);
        let on_drain = match &set.controller {
            _ if set.stays_on_node() => OnDrain::Stays,
            None if set.comes_back() => OnDrain::Stays,
            None => OnDrain::Leaves,
            Some(job) if job.kind == Kind::JOB => OnDrain::MayReturn,
            Some(_) => OnDrain::Returns,
        };
        let (next, doubt) = self.next_template(set, belonging, own);
        let (running, mut replacement) = (self.shape(set, &set.template), self.shape(set, next));
        if let Some(own) = own.filter(|own| !own.template.placement.node_name.is_empty()) {
            replacement.placement = own.template.placement.clone();
        }
        let is_same = (&running.placement, running.footprint)
            == (&replacement.placement, replacement.footprint);
        let is_modelled =
            next.placement.scheduler.is_empty() && !next.placement.has_resource_claims;
        Some(Replicas {
            workload: belonging.workload.as_ref(),
            on_drain,
            running,
            replacement: (!is_same).then_some(replacement),
            protection: belonging
                .budgets
                .first()
                .and_then(|id| self.protections.get(id).copied())
                .unwrap_or(Protection::None),
            pods,
            priority: set.template.priority.unwrap_or(0),
            preempts: !next.never_preempts,
            turn: set.ordinal().filter(|_| own.is_some_and(|own| !own.starts_in_parallel)),
            doubt: if is_modelled { doubt } else { Some(NOT_MODELLED) },
        })
    }

    /// A running pod shows what admission adds, so it is a better guess than its template.
    fn next_template(
        &self,
        set: &'a PodSet,
        belonging: &Belonging,
        own: Option<&'a Workload>,
    ) -> (&'a PodTemplate, Option<&'static str>) {
        let (Some(controller), Some(own)) = (&set.controller, own) else {
            return (&set.template, Some("its controller may make the next pod differently"));
        };
        let rehearsed = self.view.consult::<Rehearsal>().and_then(|it| it.pods.get(controller));
        let admitted = rehearsed.and_then(|it| it.admitted.as_deref());
        let workload = belonging.workload.as_ref().and_then(|id| self.view.get(id));
        // A lone ReplicaSet leaves its pods as they are when its template changes.
        let is_lone = workload.is_some_and(|it| !Kind::WORKLOADS.contains(&it.id.kind));
        let demands = |it: &'a PodTemplate| {
            let own = &it.placement;
            (
                &it.footprint.usage,
                &own.node_selector,
                &own.node_affinity,
                &own.spread,
                &own.affinity,
                &own.anti_affinity,
            )
        };
        let has_drifted = set.is_edited
            || own.has_outdated(&set.labels)
            || (is_lone && demands(&own.template) != demands(&set.template));
        let doubt = if controller.kind == Kind::JOB {
            Some("the Job may have finished by then")
        } else if !set.active().any(|pod| pod.ready) {
            Some("these pods are not ready now either")
        } else if matches!(
            workload.and_then(|it| it.owner.as_deref()),
            Some(Owner::Controller { .. })
        ) {
            Some("its operator may change or remove it")
        } else {
            (has_drifted && admitted.is_none()).then_some(
                "its template differs from the running pod; --rehearse shows the next one",
            )
        };
        (admitted.unwrap_or(if has_drifted { &own.template } else { &set.template }), doubt)
    }

    fn shape(&self, set: &'a PodSet, template: &'a PodTemplate) -> PodShape<'a> {
        let volume = |claim: &str| self.volumes.get(&claim_id(&set.namespace, claim)).copied();
        PodShape {
            namespace: &set.namespace,
            namespace_labels: self.view.namespace_labels(&set.namespace),
            labels: &set.labels,
            placement: template.placement.clone(),
            footprint: &template.footprint,
            volumes: set.claims.iter().filter_map(|claim| volume(claim)).collect(),
        }
    }
}
