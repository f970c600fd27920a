//! A scenario that is ready to be rolled.

use std::{
    collections::{BTreeMap, HashMap},
    ops::Range,
};

use indexmap::IndexMap;
use oxc_index::IndexVec;
use smallvec::SmallVec;

use super::scenario::{GroupId, NodeId, PoolNode, Protection, ReplicaGroup, Scenario};
use crate::{
    analysis::rollout::scheduler::{
        Scheduler,
        inputs::{Access, ByShape, Host, HostId, PodShape, ShapeId, Shapes},
        layout::Layout,
        numbered::{NumberedSet, id_type},
        work::Work,
    },
    analysis::rollout::{node_pools::PoolId, pools::PodTreatment},
    k8s::identity::ObjectRef,
};

id_type!(WorkloadId);
id_type!(BudgetId);

pub type ByWorkload<T> = IndexVec<WorkloadId, T>;
pub type ByBudget<T> = IndexVec<BudgetId, T>;
/// Most workloads have one shape.
pub type ShapesByWorkload<'a> = IndexMap<&'a ObjectRef, SmallVec<[ShapeId; 1]>>;

pub struct RollModel<'s, 'a> {
    pub scenario: &'s Scenario<'a>,
    pub scheduler: Scheduler<'s, 'a>,
    pub roles: ByShape<ShapeRole>,
    /// By node.
    pub node_hosts: Vec<NodeHosts>,
    /// By host: the node that it is, or is a copy of.
    pub node_of_host: Vec<NodeId>,
    /// The nodes of each pool that is drained, with its extra ones.
    pub nodes_of_pool: BTreeMap<PoolId, Vec<NodeId>>,
    /// Each workload with its shapes. Its position is its id.
    pub workloads: ShapesByWorkload<'a>,
    /// How many of its healthy pods may be missing at the start.
    pub budget_room: ByBudget<i32>,
    /// By host, one entry for each pod before the roll.
    pub pods_at_start: Vec<Box<[ShapeId]>>,
}

/// What a shape is to the roll. The scheduler knows the rest.
#[derive(Clone, Copy)]
pub struct ShapeRole {
    pub group: GroupId,
    pub workload: Option<WorkloadId>,
    pub budget: Option<BudgetId>,
    /// A replacement is taken to become ready.
    pub is_ready: bool,
    pub replacement: ShapeId,
}

pub struct NodeHosts {
    /// The node itself, then its replacement, then its spares.
    pub all: Range<HostId>,
    /// The host that joins for it, if its pool replaces nodes.
    pub replacement: Option<HostId>,
}

impl NodeHosts {
    pub fn original(&self) -> HostId {
        self.all.start
    }
}

/// The shapes that a group's running pods have.
struct RunningShapes {
    ready: ShapeId,
    unready: ShapeId,
}

/// Numbers the shapes, workloads and budgets of a scenario's groups.
#[derive(Default)]
struct Numbering<'s, 'a> {
    shapes: Shapes<'s, 'a>,
    roles: ByShape<ShapeRole>,
    workloads: ShapesByWorkload<'a>,
    budgets: NumberedSet<BudgetId, &'a ObjectRef>,
    budget_room: ByBudget<i32>,
}

impl<'s, 'a> Numbering<'s, 'a> {
    fn add_group(&mut self, id: GroupId, group: &'s ReplicaGroup<'a>) -> RunningShapes {
        let role = ShapeRole {
            group: id,
            workload: group.workload.map(|workload| {
                let entry = self.workloads.entry(workload);
                let id = entry.index();
                entry.or_default();
                id.into()
            }),
            budget: self.add_budget(group.protection),
            is_ready: true,
            // The first shape that is added below.
            replacement: self.shapes.next_idx(),
        };
        if let Some(replacement) = &group.replacement {
            self.add_shape(replacement, role);
        }
        let ready = self.add_shape(&group.running, role);
        if group.ready_pods() == group.pods.len() {
            return RunningShapes { ready, unready: ready };
        }
        let unready = self.add_shape(&group.running, ShapeRole { is_ready: false, ..role });
        RunningShapes { ready, unready }
    }

    fn add_budget(&mut self, protection: Protection<'a>) -> Option<BudgetId> {
        let Protection::Budget { id, room, .. } = protection else { return None };
        let budget = self.budgets.number(id);
        if budget == self.budget_room.next_idx() {
            self.budget_room.push(room);
        }
        Some(budget)
    }

    fn add_shape(&mut self, shape: &'s PodShape<'a>, role: ShapeRole) -> ShapeId {
        let id = self.shapes.push(shape);
        self.roles.push(role);
        if let Some(workload) = role.workload {
            self.workloads[workload.index()].push(id);
        }
        id
    }
}

impl<'s, 'a> RollModel<'s, 'a> {
    /// For a part of a scenario that has been through [`Self::within`].
    pub fn new(scenario: &'s Scenario<'a>) -> Self {
        Self::within(scenario, &Work::unlimited())
    }

    /// `work` bounds what compiling the pods' placement rules may cost.
    pub fn within(scenario: &'s Scenario<'a>, work: &Work) -> Self {
        let (hosts, node_hosts) = hosts_of(scenario);
        let nodes = node_hosts.iter().enumerate();
        let node_of_host =
            nodes.flat_map(|(node, hosts)| hosts.all.clone().map(move |_| node)).collect();

        let mut numbering = Numbering::default();
        let groups = scenario.groups.iter().enumerate();
        let running = Vec::from_iter(groups.map(|(id, group)| numbering.add_group(id, group)));
        let Numbering { shapes, mut roles, mut workloads, budget_room, .. } = numbering;
        roles.shrink_to_fit();
        workloads.shrink_to_fit();

        let scheduler = Scheduler::new(hosts, shapes, work);
        let pods_at_start = pods_by_host(scenario, &node_hosts, &running);
        Self {
            scenario,
            scheduler,
            roles,
            node_hosts,
            node_of_host,
            nodes_of_pool: nodes_of_drained_pools(scenario),
            workloads,
            budget_room,
            pods_at_start,
        }
    }

    /// The cluster before the roll. It is built anew each time, since a large one takes megabytes.
    pub fn starting_layout(&self) -> Layout {
        let mut layout = self.scheduler.empty_layout();
        for (host, pods) in self.pods_at_start.iter().enumerate() {
            self.scheduler.set_access(&mut layout, host, self.access_at_start(host));
            for &shape in pods {
                self.scheduler.add(&mut layout, shape, host);
            }
        }
        layout
    }

    pub fn access_at_start(&self, host: HostId) -> Access {
        let hosts = &self.node_hosts[self.node_of_host[host]];
        if host == hosts.original() && self.node(host).extra.is_some() {
            Access::Absent
        } else if host == hosts.original() {
            self.scheduler.hosts[host].access()
        } else if Some(host) == hosts.replacement {
            Access::Absent
        } else {
            Access::Open
        }
    }

    pub fn group(&self, shape: ShapeId) -> &'s ReplicaGroup<'a> {
        &self.scenario.groups[self.roles[shape].group]
    }

    /// The groups of a workload, each once.
    pub fn groups_of(&self, workload: &ObjectRef) -> impl Iterator<Item = &'s ReplicaGroup<'a>> {
        self.replacements_of(workload).map(|shape| self.group(shape))
    }

    /// The shapes of a workload's replacements: one for each of its groups.
    pub fn replacements_of(&self, workload: &ObjectRef) -> impl Iterator<Item = ShapeId> {
        let shapes = self.workloads.get(workload).into_iter().flatten().copied();
        shapes.filter(|&shape| self.roles[shape].replacement == shape)
    }

    pub fn node(&self, host: HostId) -> &'s PoolNode<'a> {
        &self.scenario.nodes[self.node_of_host[host]]
    }

    /// Whether the shape could run on none of the hosts that are left in the end, were they empty.
    pub fn has_no_lasting_host(&self, shape: ShapeId) -> bool {
        !self.scheduler.eligible(shape).iter().any(|&host| self.is_lasting(host))
    }

    /// Whether the host is there when the roll has ended.
    pub fn is_lasting(&self, host: HostId) -> bool {
        let node = self.node(host);
        let is_removed = node.is_replaced() || node.extra.is_some();
        !is_removed || host != self.node_hosts[self.node_of_host[host]].original()
    }

    /// What the drain of a node does with a pod that does not stay on it for good.
    pub fn treatment(&self, shape: ShapeId, node: NodeId) -> PodTreatment {
        let pod = self.scheduler.shapes[shape];
        self.scenario.nodes[node].pool.policy.eviction_rules().treatment(pod.labels, &pod.placement)
    }

    pub fn too_costly_workloads(&self) -> impl Iterator<Item = &'a ObjectRef> {
        self.scheduler.too_costly.iter().filter_map(|&shape| self.group(shape).workload)
    }
}

/// A node's copies come right after it, so that a scan of the hosts soon meets one that is present.
fn hosts_of<'a>(scenario: &Scenario<'a>) -> (Vec<Host<'a>>, Vec<NodeHosts>) {
    let mut spares_of_node: HashMap<NodeId, usize> = HashMap::new();
    for &node in &scenario.spares {
        *spares_of_node.entry(node).or_default() += 1;
    }
    let replaced = scenario.nodes.iter().filter(|node| node.is_replaced()).count();
    let mut hosts = Vec::with_capacity(scenario.nodes.len() + replaced + scenario.spares.len());
    let mut node_hosts = Vec::with_capacity(scenario.nodes.len());
    for (id, node) in scenario.nodes.iter().enumerate() {
        let original = hosts.len();
        hosts.push(node.host.clone());
        if node.is_replaced() && node.pool.policy.reimages() {
            hosts.push(Host { changes: node.changes.clone(), ..node.host.clone() });
        } else if node.is_replaced() {
            hosts.push(node.host.copy("new", node.changes.clone()));
        }
        let spares = 0..spares_of_node.get(&id).copied().unwrap_or(0);
        hosts.extend(spares.map(|number| node.host.copy(number, node.changes.clone())));
        let replacement = node.is_replaced().then_some(original + 1);
        node_hosts.push(NodeHosts { all: original..hosts.len(), replacement });
    }
    (hosts, node_hosts)
}

fn nodes_of_drained_pools(scenario: &Scenario<'_>) -> BTreeMap<PoolId, Vec<NodeId>> {
    let mut by_pool: BTreeMap<PoolId, Vec<NodeId>> = BTreeMap::new();
    for (id, node) in scenario.nodes.iter().enumerate() {
        if node.pool.policy.drains() {
            by_pool.entry(node.pool.id).or_default().push(id);
        }
    }
    by_pool
}

fn pods_by_host(
    scenario: &Scenario<'_>,
    node_hosts: &[NodeHosts],
    running: &[RunningShapes],
) -> Vec<Box<[ShapeId]>> {
    let host_count = node_hosts.last().map_or(0, |hosts| hosts.all.end);
    let mut by_host = vec![Vec::new(); host_count];
    for (group, shapes) in scenario.groups.iter().zip(running) {
        for pod in &group.pods {
            let shape = if pod.is_ready { shapes.ready } else { shapes.unready };
            let hosts = &node_hosts[pod.node()];
            if group.is_evicted() {
                by_host[hosts.original()].push(shape);
            } else {
                // A copy of a node gets the same DaemonSet pods when it joins.
                hosts.all.clone().for_each(|host| by_host[host].push(shape));
            }
        }
    }
    by_host.into_iter().map(Vec::into_boxed_slice).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::analysis::rollout::{
        roll::testing::{Cluster, spread},
        scheduler::tables::TallyId,
    };

    #[test]
    fn a_namespace_with_many_rules_uses_up_only_what_the_others_leave() {
        let mut cluster = Cluster::three().running("zzz/web", "abc", &spread("zone", ""));
        for number in 0..100 {
            cluster = cluster.running(&format!("aaa/w{number}"), "abc", &spread("zone", ""));
        }
        cluster.with_scenario(|scenario| {
            let model = RollModel::within(scenario, &Work::new(2000));
            let namespaces = Vec::from_iter(model.too_costly_workloads().map(ObjectRef::namespace));
            assert!(namespaces.contains(&"aaa") && !namespaces.contains(&"zzz"), "{namespaces:?}");
        });
    }

    #[test]
    fn a_selector_that_many_workloads_share_is_paid_for_once() {
        let of_all = "topologySpreadConstraints: [{topologyKey: zone, maxSkew: 1, \
            whenUnsatisfiable: DoNotSchedule, \
            labelSelector: {matchExpressions: [{key: app, operator: Exists}]}}]";
        let mut cluster = Cluster::three();
        for number in 0..300 {
            cluster = cluster.running(&format!("w{number}"), "a", of_all);
        }
        cluster.with_scenario(|scenario| {
            let model = RollModel::within(scenario, &Work::new(300 * 300 / 2));
            assert_eq!(model.scheduler.tables.shapes_in(TallyId::new(0)).len(), 300);
            assert_eq!(model.too_costly_workloads().count(), 0);
        });
    }
}
