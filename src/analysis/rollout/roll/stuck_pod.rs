//! A replacement that fits on no node, and why.

use std::collections::BTreeSet;

use indexmap::IndexMap;

use super::{doubt::RollDoubt, model::RollModel, play::Setback, scenario::PoolNode};
use crate::{
    analysis::rollout::{
        new_nodes::LabelLoss,
        node_pools::NodePool,
        scheduler::{
            attempt::Attempt,
            eligibility::only_node,
            failure::FilterFailure,
            inputs::{Access, PodShape, ShapeId},
            layout::Layout,
            resources::ResourceShortage,
        },
    },
    k8s::identity::ObjectRef,
};

/// It has no id of the model that it was found in, and so outlasts that model.
pub struct StuckPod<'a> {
    pub shape: PodShape<'a>,
    /// The node whose drain it stalls, or else the one that it has left.
    pub node: PoolNode<'a>,
    /// The budget through which it stalls a drain, if it does.
    pub stalling_budget: Option<&'a ObjectRef>,
    /// Each with the number of nodes that it holds for.
    pub filter_failures: IndexMap<FilterFailure<'a>, usize>,
    /// On the node that came closest to having enough.
    pub smallest_shortage: Option<ResourceShortage<'a>>,
    /// No node that is left in the end could take it, even if that node were empty.
    pub has_no_lasting_node: bool,
    /// It names one node, or has to share one with certain pods, so no new node would do.
    pub needs_an_existing_node: bool,
    /// The pools in which one more node would take it.
    pub pools_worth_growing: BTreeSet<&'a NodePool<'a>>,
    /// A label that it or its volume depends on, and that a new node lacks.
    pub lost_label: Option<LostLabel>,
    pub priority: i32,
    /// Pods of a lower priority may be what is in its way.
    pub may_preempt: bool,
    /// That of its group.
    pub doubt: Option<RollDoubt>,
}

#[derive(Clone, Debug)]
pub struct LostLabel {
    pub key: String,
    pub pool: String,
    pub loss: LabelLoss,
    /// True if it is a volume of the pod that needs it.
    pub is_for_volume: bool,
}

impl LostLabel {
    /// Of several, the least certain: if that label stays, the pod may get through.
    fn of(model: &RollModel<'_, '_>, shape: ShapeId) -> Option<Self> {
        let pod = model.scheduler.shapes[shape];
        let selected_keys = BTreeSet::from_iter(pod.tested_labels());
        let topologies = BTreeSet::from_iter(pod.placement.needed_topologies());
        let eligible = model.scheduler.eligible(shape);
        let mut found: Option<Self> = None;
        for &host in eligible.iter().filter(|&&host| !model.is_lasting(host)) {
            let node = model.node(host);
            let replacement = model.node_hosts[model.node_of_host[host]].replacement;
            let is_place_lost =
                replacement.is_some_and(|new| eligible.binary_search(&new).is_err());
            for (&key, &loss) in node.changes.iter().flat_map(|changes| &changes.lost_labels) {
                let is_topology = topologies.contains(key) && loss != LabelLoss::NamesImage;
                let is_needed = is_topology || (is_place_lost && selected_keys.contains(key));
                if is_needed && found.as_ref().is_none_or(|known| known.loss < loss) {
                    let is_for_volume =
                        !is_topology && pod.placement.tested_labels().all(|tested| tested != key);
                    let pool = node.pool.policy.pool.into();
                    found = Some(Self { key: key.into(), pool, loss, is_for_volume });
                }
            }
        }
        found
    }
}

impl<'a> StuckPod<'a> {
    pub fn explain(model: &RollModel<'_, 'a>, setback: &Setback<'_>) -> Self {
        let scheduler = &model.scheduler;
        let shape = setback.pod.shape;
        let group = model.group(shape);
        let seeks_a_host = |&tally| scheduler.tables.topology_of(tally).is_per_host;
        let mut pod = Self {
            shape: scheduler.shapes[shape].clone(),
            node: model.scenario.nodes[setback.stalled_node.unwrap_or(setback.pod.from)].clone(),
            stalling_budget: setback.stalled_node.and(group.protection.budget()),
            filter_failures: IndexMap::new(),
            smallest_shortage: None,
            has_no_lasting_node: model.has_no_lasting_host(shape),
            needs_an_existing_node: only_node(scheduler.shapes[shape]).is_some()
                || scheduler.rules[shape].affinity.sought.iter().any(seeks_a_host),
            pools_worth_growing: BTreeSet::new(),
            lost_label: LostLabel::of(model, shape),
            priority: group.priority,
            may_preempt: false,
            doubt: group.doubt,
        };
        let layout = &setback.state.layout;
        let attempt = Attempt::new(scheduler, layout, shape);
        pod.ask_the_filters(model, layout, &attempt, shape);
        if !pod.needs_an_existing_node {
            pod.find_pools_worth_growing(model, &attempt, shape);
        }
        pod
    }

    fn ask_the_filters(
        &mut self,
        model: &RollModel<'_, 'a>,
        layout: &Layout,
        attempt: &Attempt<'_, 'a>,
        shape: ShapeId,
    ) {
        let group = model.group(shape);
        let is_outranked = |&other: &ShapeId| model.group(other).priority < group.priority;
        for host in (0..layout.access.len()).filter(|&host| layout.access[host] != Access::Absent) {
            let Some(failure) = attempt.failure(host) else { continue };
            *self.filter_failures.entry(failure).or_default() += 1;
            if group.preempts && !self.may_preempt && failure.yields_to_preemption() {
                self.may_preempt = layout.pods[host].iter().any(is_outranked);
            }
            // The fix says how much is missing, so remember the node that came closest to fitting.
            if let FilterFailure::Insufficient(_) = failure
                && let Some(shortage) = model.scheduler.resources.shortage(layout, shape, host)
                && self.smallest_shortage.is_none_or(|known| {
                    known.resource == shortage.resource && known.free < shortage.free
                })
            {
                self.smallest_shortage = Some(shortage);
            }
        }
    }

    fn find_pools_worth_growing(
        &mut self,
        model: &RollModel<'_, 'a>,
        attempt: &Attempt<'_, 'a>,
        shape: ShapeId,
    ) {
        for &host in model.scheduler.eligible(shape) {
            // A node that is replaced has labels that no new one will have.
            if model.is_lasting(host) && attempt.fits_a_node_like(host) {
                self.pools_worth_growing.insert(model.node(host).pool);
            }
        }
    }

    pub fn fails_on(&self, failure: FilterFailure<'a>) -> bool {
        self.filter_failures.contains_key(&failure)
    }
}
