//! One workload's roll by itself: without the pods that can only stand in its way, and on no more
//! nodes than it could ever use. What fails even so, fails by its own rules.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use indexmap::IndexMap;

use super::{
    likeness::{Distinctions, Likeness},
    model::{BudgetId, RollModel},
    scenario::{GroupId, NodeId, PlacedPod, Protection, Scenario},
};
use crate::{
    analysis::rollout::scheduler::{
        inputs::ShapeId,
        tables::{Domain, HostListId},
    },
    k8s::identity::ObjectRef,
};

/// A workload is not alone if its rules or its budget tie it to more other pods than this.
const MOST_COMPANIONS: usize = 500;
/// Each entry of the cache of like nodes can list every node, so it is emptied at this size.
const MOST_CACHED: usize = 64;

/// Cuts single workloads out of one model.
pub struct Isolator<'m, 'a> {
    model: &'m RollModel<'m, 'a>,
    shapes_of_budget: HashMap<BudgetId, Vec<ShapeId>>,
    /// How many nodes are drained at once, at most.
    widest_batch: usize,
    /// True if some pool has no open node when its first drain begins.
    closes_a_pool: bool,
    like_nodes: HashMap<Distinctions, Vec<Vec<NodeId>>>,
    fewest_choices: HashMap<Distinctions, usize>,
}

/// The groups without which a workload's roll would be harder than it is.
#[derive(Default)]
struct Companions {
    groups: BTreeSet<GroupId>,
    /// The replacements of those that a drain evicts.
    moving_shapes: Vec<ShapeId>,
    pods: usize,
}

impl<'m, 'a> Isolator<'m, 'a> {
    pub fn new(model: &'m RollModel<'m, 'a>) -> Self {
        let mut shapes_of_budget: HashMap<BudgetId, Vec<ShapeId>> = HashMap::new();
        for (shape, role) in model.roles.iter_enumerated() {
            if let Some(budget) = role.budget {
                shapes_of_budget.entry(budget).or_default().push(shape);
            }
        }
        let widest_batch =
            model.scenario.nodes.iter().map(|node| node.pool.pace.at_once).max().unwrap_or(1);
        Self {
            model,
            shapes_of_budget,
            widest_batch,
            closes_a_pool: model
                .scenario
                .nodes
                .iter()
                .any(|node| node.pool.cordons_first() && node.pool.pace.surge == 0),
            like_nodes: HashMap::new(),
            fewest_choices: HashMap::new(),
        }
    }

    /// Whether the workload's own rules could leave one of its pods without a node. They cannot if
    /// each zone, or whatever it spreads over, has an open node left that none of its pods is on.
    pub fn is_cramped(&mut self, workload: &ObjectRef) -> bool {
        let model = self.model;
        let scheduler = &model.scheduler;
        let moving =
            || model.replacements_of(workload).filter(|&shape| model.group(shape).is_evicted());
        if self.closes_a_pool && moving().any(|shape| model.roles[shape].budget.is_some()) {
            return true;
        }
        if moving().any(|shape| !scheduler.rules[shape].affinity.sought.is_empty()) {
            return true;
        }
        let pods: usize = moving().map(|shape| model.group(shape).pods.len()).sum();
        let distinctions = Distinctions::of(scheduler, moving());
        let fewest_choices = *self
            .fewest_choices
            .entry(distinctions)
            .or_insert_with_key(|distinctions| fewest_choices(model, distinctions));
        fewest_choices <= pods + self.widest_batch
    }

    /// `None` if the workload is tied to too many other pods.
    pub fn scenario_of(&mut self, workload: &ObjectRef) -> Option<Scenario<'a>> {
        let model = self.model;
        let companions = self.companions_of(workload)?;
        let nodes = self.sample_of_nodes(&companions);

        // The workload could preempt DaemonSet pods of a lower priority, so those are left out.
        let preempting = model.groups_of(workload).filter(|group| group.preempts);
        let priority = preempting.map(|group| group.priority).max().unwrap_or(i32::MIN);
        let mut scenario = part(model, &nodes, |id| {
            let group = &model.scenario.groups[id];
            companions.groups.contains(&id) || (!group.is_evicted() && group.priority >= priority)
        });

        // A stall under another budget is another workload's failure.
        let budgets: HashSet<&ObjectRef> =
            model.groups_of(workload).filter_map(|group| group.protection.budget()).collect();
        for group in &mut scenario.groups {
            if group.protection.budget().is_some_and(|budget| !budgets.contains(budget)) {
                group.protection = Protection::None;
            }
        }
        Some(scenario)
    }

    /// The workload, the pods that share its budget, those that its spread counts or its affinity
    /// seeks, and theirs in turn.
    fn companions_of(&self, workload: &ObjectRef) -> Option<Companions> {
        let model = self.model;
        let own_pods: usize = model.groups_of(workload).map(|group| group.pods.len()).sum();
        let mut companions = Companions::default();
        let mut budgets_seen = HashSet::new();
        let mut tallies_seen = HashSet::new();
        let mut unvisited = Vec::from_iter(model.replacements_of(workload));
        while let Some(shape) = unvisited.pop() {
            let role = model.roles[shape];
            let group = model.group(shape);
            if !companions.groups.insert(role.group) {
                continue;
            }
            companions.pods += group.pods.len();
            if companions.pods > own_pods + MOST_COMPANIONS {
                return None;
            }
            if !group.is_evicted() {
                continue;
            }
            companions.moving_shapes.push(role.replacement);
            if let Some(budget) = role.budget
                && budgets_seen.insert(budget)
            {
                unvisited.extend(&self.shapes_of_budget[&budget]);
            }
            for tally in model.scheduler.helping_tallies(role.replacement) {
                if tallies_seen.insert(tally) {
                    unvisited.extend(model.scheduler.tables.shapes_in(tally));
                }
            }
        }
        Some(companions)
    }

    /// The nodes that the pods are on, and of each sort of node that they could go to, enough that
    /// one is always open and empty.
    fn sample_of_nodes(&mut self, companions: &Companions) -> Vec<NodeId> {
        let model = self.model;
        let pods = companions.groups.iter().flat_map(|&group| &model.scenario.groups[group].pods);
        let mut nodes: BTreeSet<NodeId> = pods.map(|pod| pod.node()).collect();

        let constraints =
            companions.moving_shapes.iter().flat_map(|&shape| &model.scheduler.rules[shape].spread);
        let min_domains = constraints.map(|constraint| constraint.min_domains()).max().unwrap_or(0);
        let enough = companions.pods.max(min_domains) + self.widest_batch + 1;

        if self.like_nodes.len() == MOST_CACHED {
            self.like_nodes.clear();
        }
        let distinctions =
            Distinctions::of(&model.scheduler, companions.moving_shapes.iter().copied());
        let sorts = self
            .like_nodes
            .entry(distinctions)
            .or_insert_with_key(|distinctions| like_nodes(model, distinctions));
        for like in sorts.iter() {
            nodes.extend(like.iter().take(enough));
        }
        nodes.into_iter().collect()
    }
}

/// The scenario with only `nodes`, and on them only the pods of the groups that are `kept`.
fn part<'a>(
    model: &RollModel<'_, 'a>,
    nodes: &[NodeId],
    kept: impl Fn(GroupId) -> bool,
) -> Scenario<'a> {
    let mut pods_by_group: BTreeMap<GroupId, Vec<PlacedPod>> = BTreeMap::new();
    for (new_id, &node) in nodes.iter().enumerate() {
        for &shape in &model.pods_at_start[model.node_hosts[node].original()] {
            let role = model.roles[shape];
            if kept(role.group) {
                pods_by_group
                    .entry(role.group)
                    .or_default()
                    .push(PlacedPod::new(new_id, role.is_ready));
            }
        }
    }
    let mut part = model.scenario.without_pods(nodes);
    let groups = pods_by_group.into_iter();
    part.groups =
        groups.map(|(group, pods)| model.scenario.groups[group].with_pods(pods)).collect();
    part
}

fn nodes_in(model: &RollModel<'_, '_>, list: HostListId) -> Vec<NodeId> {
    let hosts = &model.scheduler.tables.host_lists[list];
    let mut nodes = Vec::from_iter(hosts.iter().map(|&host| model.node_of_host[host]));
    nodes.dedup();
    nodes
}

/// The nodes that are in any of the lists, sorted by likeness.
fn like_nodes(model: &RollModel<'_, '_>, distinctions: &Distinctions) -> Vec<Vec<NodeId>> {
    let nodes: BTreeSet<NodeId> =
        distinctions.lists.iter().flat_map(|&list| nodes_in(model, list)).collect();
    let mut by_likeness: IndexMap<Likeness, Vec<NodeId>> = IndexMap::new();
    for node in nodes {
        by_likeness.entry(distinctions.likeness(model, node)).or_default().push(node);
    }
    by_likeness.into_values().collect()
}

/// The number of nodes in the shortest list, or in the smallest domain of a list.
fn fewest_choices(model: &RollModel<'_, '_>, distinctions: &Distinctions) -> usize {
    let mut fewest = usize::MAX;
    for &list in &distinctions.lists {
        let mut nodes = nodes_in(model, list);
        nodes.retain(|&node| model.scenario.nodes[node].extra.is_none());
        fewest = fewest.min(nodes.len());
        let topologies =
            distinctions.topologies.iter().map(|&id| model.scheduler.tables.topology(id));
        for topology in topologies.filter(|topology| !topology.is_per_host) {
            let mut sizes: HashMap<Domain, usize> = HashMap::new();
            for domain in
                nodes.iter().filter_map(|&node| topology.domains[model.node_hosts[node].original()])
            {
                *sizes.entry(domain).or_default() += 1;
            }
            fewest = sizes.into_values().fold(fewest, usize::min);
        }
    }
    fewest
}
