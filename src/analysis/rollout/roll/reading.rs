//! Makes the scenario of a running cluster.

use std::collections::HashMap;

use super::{
    doubt::RollDoubt,
    scenario::{NodeId, OnDrain, PlacedPod, PoolNode, Protection, ReplicaGroup, Scenario},
};
use crate::{
    analysis::{
        context::Context,
        rollout::{
            budget_state::BudgetStates,
            new_nodes::NewNodes,
            node_pools::{NamedNode, NodePool, NodePools, PoolId},
            pod_summary::{PodOwnership, PodSummary},
            scheduler::inputs::{BoundVolume, Host, PodShape},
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
    knowledge::{platform_table::Strategy, pool_managers::PoolManager},
    snapshot::{rehearsal::Rehearsal, view::View},
};

pub fn scenario<'a>(
    context: &Context<'a>,
    pools: &'a NodePools<'a>,
    summary: &'a PodSummary,
    budgets: &BudgetStates,
) -> Scenario<'a> {
    let view = &context.view;
    let nodes = nodes_of(view, pools);
    let volumes = view.bodies::<Volume>(&Kind::VOLUME);
    let mut reader = GroupReader {
        view,
        budgets,
        nodes_by_name: HashMap::new(),
        extras_like: HashMap::new(),
        volumes_by_claim: volumes
            .filter_map(|(id, volume)| Some((volume.claim.as_ref()?, BoundVolume { id, volume })))
            .collect(),
    };
    for (id, node) in nodes.iter().enumerate() {
        if node.extra.is_some() {
            let like = reader.nodes_by_name[node.host.original];
            reader.extras_like.entry(like).or_default().push(id);
        } else {
            reader.nodes_by_name.insert(node.host.original, id);
        }
    }
    let mut groups = Vec::with_capacity(summary.sets.len());
    groups.extend(grouped_sets(view, summary).map(|(set, ownership)| reader.group(set, ownership)));
    Scenario { spares: spares(&nodes), nodes, groups }
}

/// The sets that become the scenario's groups, in the same order. In the others, every pod has
/// finished or is being deleted.
pub fn grouped_sets<'s, 'a>(
    view: &View<'a>,
    summary: &'s PodSummary,
) -> impl Iterator<Item = (&'a PodSet, &'s PodOwnership)> + use<'s, 'a> {
    view.pod_sets().iter().zip(&summary.sets).filter(|(set, _)| set.active().next().is_some())
}

/// The cluster's nodes in the order of their names, and then those that are added for the roll.
fn nodes_of<'a>(view: &View<'a>, pools: &'a NodePools<'a>) -> Vec<PoolNode<'a>> {
    let count = pools.all.iter().map(|pool| pool.nodes.len() + pool.extras.len()).sum();
    let mut nodes = Vec::with_capacity(count);
    for pool in &pools.all {
        let mut new_nodes = NewNodes::of(view, pool);
        for &named in &pool.nodes {
            nodes.push(pool_node(view, pool, named, &mut new_nodes));
        }
        for (number, extra) in pool.extras.iter().enumerate() {
            let like = pool_node(view, pool, extra.like, &mut new_nodes);
            let host = like.host.copy(format_args!("extra {number}"), like.changes.clone());
            nodes.push(PoolNode { host, extra: Some(extra.joins_in), ..like });
        }
    }
    nodes.sort_by_key(|node| (node.extra.is_some(), node.host.original));
    nodes
}

fn pool_node<'a>(
    view: &View<'a>,
    pool: &'a NodePool<'a>,
    NamedNode { name, node }: NamedNode<'a>,
    new_nodes: &mut NewNodes<'a>,
) -> PoolNode<'a> {
    let csi = view.get(&ObjectRef::global(Kind::CSI_NODE, name)).and_then(Object::body);
    let host = Host { name: name.into(), original: name, node, csi, changes: None };
    PoolNode { host, pool, changes: new_nodes.changes_from(node), extra: None }
}

/// A pool that is upgraded in place with a surge has that many extra nodes throughout.
fn spares(nodes: &[PoolNode<'_>]) -> Vec<NodeId> {
    let mut spares = Vec::new();
    let mut spares_in_pool: HashMap<PoolId, usize> = HashMap::new();
    for (id, PoolNode { pool, .. }) in nodes.iter().enumerate() {
        let count = spares_in_pool.entry(pool.id).or_default();
        if pool.policy.strategy.value == Strategy::InPlace && *count < pool.pace.surge {
            *count += 1;
            spares.push(id);
        }
    }
    spares
}

struct GroupReader<'v, 'a> {
    view: &'v View<'a>,
    budgets: &'v BudgetStates,
    nodes_by_name: HashMap<&'a str, NodeId>,
    /// By a node, the extra nodes that are like it.
    extras_like: HashMap<NodeId, Vec<NodeId>>,
    volumes_by_claim: HashMap<&'a ObjectRef, BoundVolume<'a>>,
}

/// The best guess at a set's next pod.
struct NextPod<'a> {
    template: &'a PodTemplate,
    doubt: Option<RollDoubt>,
}

impl<'a> GroupReader<'_, 'a> {
    fn group(&self, set: &'a PodSet, ownership: &'a PodOwnership) -> ReplicaGroup<'a> {
        let on_drain = on_drain(set);
        let pods = self.placed_pods(set, on_drain);
        let controller = set.controller.as_ref().and_then(|id| self.view.get(id)?.workload());
        let next = self.next_pod(set, ownership, controller);

        let running = self.shape(set, &set.template);
        let mut replacement = self.shape(set, next.template);
        // Every running pod has a nodeName, so only the controller shows whether it was asked for.
        if let Some(controller) = controller
            && !controller.template.placement.node_name.is_empty()
        {
            replacement.placement = controller.template.placement.clone();
        }
        let is_same = running.placement == replacement.placement
            && running.footprint == replacement.footprint;

        let placement = &next.template.placement;
        let has_default_filters = placement.scheduler.is_empty()
            || PoolManager::is_packing_scheduler(&placement.scheduler);
        let is_modelled = has_default_filters && !placement.has_resource_claims;
        let starts_in_turn = controller.is_some_and(|controller| !controller.starts_in_parallel);
        ReplicaGroup {
            workload: ownership.workload.as_ref(),
            on_drain,
            running,
            replacement: (!is_same).then(|| replacement.into()),
            protection: ownership
                .budgets
                .first()
                .map_or(Protection::None, |id| self.protection(id)),
            pods,
            priority: set.template.priority.unwrap_or(0),
            preempts: !next.template.never_preempts,
            turn: if starts_in_turn { set.ordinal() } else { None },
            start_time: next.template.probes.least_time(),
            doubt: if is_modelled { next.doubt } else { Some(RollDoubt::NotModelled) },
        }
    }

    fn placed_pods(&self, set: &PodSet, on_drain: OnDrain) -> Box<[PlacedPod]> {
        let mut pods = Vec::with_capacity(set.pods.len());
        for pod in set.active() {
            let Some(&node) = pod.node().and_then(|name| self.nodes_by_name.get(name)) else {
                continue;
            };
            pods.push(PlacedPod::new(node, pod.ready));
            // An extra node gets the same DaemonSet pods when it joins.
            if on_drain == OnDrain::Stays {
                let extras = self.extras_like.get(&node).into_iter().flatten();
                pods.extend(extras.map(|&extra| PlacedPod::new(extra, pod.ready)));
            }
        }
        pods.into()
    }

    fn protection(&self, id: &'a ObjectRef) -> Protection<'a> {
        let Some(state) = self.budgets.get(id) else {
            return Protection::None;
        };
        match state.room().and_then(|room| i32::try_from(room).ok()) {
            Some(room) => Protection::Budget {
                id,
                room,
                always_evicts_unready: state.terms.always_evicts_unready,
            },
            None => Protection::Shut,
        }
    }

    /// A running pod shows what admission adds, so it is a better guess than its template.
    fn next_pod(
        &self,
        set: &'a PodSet,
        ownership: &PodOwnership,
        controller: Option<&'a Workload>,
    ) -> NextPod<'a> {
        let (Some(controller_id), Some(controller)) = (&set.controller, controller) else {
            return NextPod { template: &set.template, doubt: Some(RollDoubt::UnknownController) };
        };
        let rehearsed = self
            .view
            .consult::<Rehearsal>()
            .and_then(|rehearsal| rehearsal.pods.get(controller_id));
        let admitted = rehearsed.and_then(|dry_runs| dry_runs.admitted.as_deref());
        let workload = ownership.workload.as_ref().and_then(|id| self.view.get(id));

        // A lone ReplicaSet leaves its pods as they are when its template changes.
        let is_lone = workload.is_some_and(|workload| !Kind::WORKLOADS.contains(&workload.id.kind));
        let has_drifted = set.is_edited
            || controller.has_outdated(&set.labels)
            || (is_lone && !ask_the_same(&controller.template, &set.template));
        let owner = workload.and_then(|workload| workload.owner.as_deref());

        let doubt = if !set.active().any(|pod| pod.ready) {
            Some(RollDoubt::AlreadyUnready)
        } else if controller_id.kind == Kind::JOB {
            Some(RollDoubt::JobMayFinish)
        } else if matches!(owner, Some(Owner::Controller { .. })) {
            Some(RollDoubt::Operator)
        } else if has_drifted && admitted.is_none() {
            Some(RollDoubt::TemplateChanged)
        } else {
            None
        };
        let guess = if has_drifted { &controller.template } else { &set.template };
        NextPod { template: admitted.unwrap_or(guess), doubt }
    }

    fn shape(&self, set: &'a PodSet, template: &'a PodTemplate) -> PodShape<'a> {
        let volume_of =
            |claim: &str| self.volumes_by_claim.get(&claim_id(&set.namespace, claim)).copied();
        PodShape {
            namespace: &set.namespace,
            namespace_labels: self.view.namespace_labels(&set.namespace),
            labels: &set.labels,
            placement: template.placement.clone(),
            footprint: &template.footprint,
            volumes: set.claims.iter().filter_map(|claim| volume_of(claim)).collect(),
        }
    }
}

fn on_drain(set: &PodSet) -> OnDrain {
    match &set.controller {
        _ if set.stays_on_node() => OnDrain::Stays,
        None if set.comes_back() => OnDrain::Stays,
        None => OnDrain::Leaves,
        Some(controller) if controller.kind == Kind::JOB => OnDrain::MayReturn,
        Some(_) => OnDrain::Returns,
    }
}

/// Leaves out tolerations, which admission adds to every pod.
fn ask_the_same(one: &PodTemplate, other: &PodTemplate) -> bool {
    one.footprint.usage == other.footprint.usage
        && one.placement.node_selector == other.placement.node_selector
        && one.placement.node_affinity == other.placement.node_affinity
        && one.placement.spread == other.placement.spread
        && one.placement.affinity == other.placement.affinity
        && one.placement.anti_affinity == other.placement.anti_affinity
}
