//! Divides a cluster into parts whose rolls cannot affect each other, such as pools that taints
//! keep apart. A small pool is then judged as closely as if it were the whole cluster.

use std::collections::{BTreeMap, HashMap, HashSet};

use disjoint::DisjointSet;

use super::{
    model::{BudgetId, RollModel, ShapeRole, WorkloadId},
    scenario::{GroupId, NodeId, PlacedPod, ReplicaGroup, Scenario},
};
use crate::analysis::rollout::scheduler::{
    inputs::ShapeId,
    tables::{HostListId, TallyId},
};

/// Something through which the pods of one group can affect those of another.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Link {
    Workload(WorkloadId),
    Budget(BudgetId),
    Hosts(HostListId),
    Tally(TallyId),
}

/// Sorts nodes into sets that are connected.
struct Connections {
    sets: DisjointSet,
    /// By node: whether any evicted pod has to do with it.
    is_involved: Vec<bool>,
    /// For each link, the node that stands for all those that it connects.
    anchors: HashMap<Link, NodeId>,
}

impl Connections {
    fn new(node_count: usize) -> Self {
        Self {
            sets: DisjointSet::with_len(node_count),
            is_involved: vec![false; node_count],
            anchors: HashMap::new(),
        }
    }

    fn join(&mut self, home: NodeId, node: NodeId) {
        self.is_involved[node] = true;
        self.sets.join(home, node);
    }

    /// Joins `home` to the nodes that a group's pods are on.
    fn join_pods(&mut self, home: NodeId, group: &ReplicaGroup<'_>) {
        for pod in &group.pods {
            self.join(home, pod.node());
        }
    }

    /// Joins `home` to the nodes that have this link too. Returns whether the link is new.
    fn join_link(&mut self, home: NodeId, link: Link) -> bool {
        let anchor = self.anchors.insert(link, home);
        if let Some(anchor) = anchor {
            self.join(home, anchor);
        }
        anchor.is_none()
    }

    fn add_evicted_shape(&mut self, model: &RollModel<'_, '_>, shape: ShapeId) {
        let RollModel { scheduler, roles, node_of_host, .. } = model;
        let group = model.group(shape);
        let Some(home) = group.pods.first().map(|pod| pod.node()) else { return };
        self.join_pods(home, group);
        let ShapeRole { workload, budget, .. } = roles[shape];
        for link in workload.map(Link::Workload).into_iter().chain(budget.map(Link::Budget)) {
            self.join_link(home, link);
        }
        // Thousands of groups share a list or a tally, whose members are joined only once.
        for list in scheduler.surroundings(shape) {
            let hosts = &scheduler.tables.host_lists[list];
            if !hosts.is_empty() && self.join_link(home, Link::Hosts(list)) {
                hosts.iter().for_each(|&host| self.join(home, node_of_host[host]));
            }
        }
        for tally in scheduler.consulted_tallies(shape) {
            if self.join_link(home, Link::Tally(tally)) {
                for &counted in scheduler.tables.shapes_in(tally) {
                    self.join_pods(home, model.group(counted));
                }
            }
        }
    }

    /// The sets of the nodes that are involved, each in order.
    fn into_regions(self) -> Vec<Vec<NodeId>> {
        let mut regions = self.sets.sets();
        regions.retain(|nodes| self.is_involved[nodes[0]]);
        regions
    }
}

/// Which nodes form the regions that have a pod to evict.
pub struct Regions {
    /// By region, in order.
    nodes: Vec<Vec<NodeId>>,
    /// These groups are left out, since their rules could not be compiled.
    too_costly: HashSet<GroupId>,
}

impl Regions {
    pub fn of(model: &RollModel<'_, '_>) -> Self {
        let too_costly: HashSet<GroupId> =
            model.scheduler.too_costly.iter().map(|&shape| model.roles[shape].group).collect();
        let mut connections = Connections::new(model.node_hosts.len());
        for (shape, role) in model.roles.iter_enumerated() {
            let is_placed_anew = role.replacement == shape && model.group(shape).is_evicted();
            if is_placed_anew && !too_costly.contains(&role.group) {
                connections.add_evicted_shape(model, shape);
            }
        }
        Self { nodes: connections.into_regions(), too_costly }
    }

    /// Moves the groups out of `cluster`, since a second copy of them would take too much memory.
    pub fn take_from<'a>(self, cluster: &mut Scenario<'a>) -> Vec<Scenario<'a>> {
        let mut regions =
            Vec::from_iter(self.nodes.iter().map(|nodes| cluster.without_pods(nodes)));
        // By a node's id in the cluster: its region, and its id there.
        let mut places = vec![None; cluster.nodes.len()];
        for (region, nodes) in self.nodes.iter().enumerate() {
            for (new_id, &node) in nodes.iter().enumerate() {
                places[node] = Some((region, new_id));
            }
        }
        for (id, group) in std::mem::take(&mut cluster.groups).into_iter().enumerate() {
            if self.too_costly.contains(&id) {
                continue;
            }
            // Only pods that stay on their nodes, as a DaemonSet's do, span several regions.
            let mut pods_by_region: BTreeMap<usize, Vec<PlacedPod>> = BTreeMap::new();
            for pod in &group.pods {
                if let Some((region, node)) = places[pod.node()] {
                    pods_by_region
                        .entry(region)
                        .or_default()
                        .push(PlacedPod::new(node, pod.is_ready));
                }
            }
            for (region, pods) in pods_by_region {
                regions[region].groups.push(group.with_pods(pods));
            }
        }
        regions.iter_mut().for_each(|region| region.groups.shrink_to_fit());
        regions
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{
        analysis::rollout::roll::testing::{Cluster, HOST, pod_terms, spread},
        k8s::identity::Kind,
    };

    const IN_ZONE_1: &str = "nodeSelector: {zone: z1}";
    const IN_ZONE_2: &str = "nodeSelector: {zone: z2}";

    /// Three zones of two nodes, with `web` in the first.
    fn cluster() -> Cluster {
        Cluster::of("abcdef", "112233", "").running("web", "a", IN_ZONE_1)
    }

    fn regions_of(cluster: &Cluster) -> Vec<String> {
        let mut regions = Vec::new();
        cluster.with_scenario(|scenario| {
            for nodes in Regions::of(&RollModel::new(scenario)).nodes {
                regions.push(nodes.iter().map(|&id| scenario.nodes[id].host.original).collect());
            }
        });
        regions
    }

    #[test]
    fn pods_that_keep_to_their_own_nodes_are_rolled_apart_whatever_a_daemon_set_does() {
        let cluster = cluster().running("db", "c", IN_ZONE_2);
        let cluster = cluster.owning(Kind::DAEMON_SET, "agent", "abcdef", "");
        assert_eq!(regions_of(&cluster), ["ab", "cd"]);
    }

    #[test]
    fn a_shared_budget_joins_regions() {
        let any_app = json!({"matchExpressions": [{"key": "app", "operator": "Exists"}]});
        let budget = json!({"spec": {"maxUnavailable": 1, "selector": any_app}});
        let cluster = cluster().running("db", "c", IN_ZONE_2).with(Kind::PDB, "all", budget);
        assert_eq!(regions_of(&cluster), ["abcd"]);
    }

    #[test]
    fn a_rule_about_other_pods_joins_regions() {
        let shuns_web = format!("{IN_ZONE_2}, {}", pod_terms("podAntiAffinity", HOST, "web"));
        assert_eq!(regions_of(&cluster().running("db", "c", &shuns_web)), ["abcd"]);
    }

    #[test]
    fn a_spread_joins_all_the_nodes_that_it_compares() {
        let compares_all = format!("{IN_ZONE_2}, {}", spread("zone", "nodeAffinityPolicy: Ignore"));
        assert_eq!(regions_of(&cluster().running("db", "c", &compares_all)), ["abcdef"]);
    }

    #[test]
    fn pods_that_fit_nowhere_have_nothing_in_common_for_that() {
        let nowhere = "nodeSelector: {zone: z9}";
        let cluster = cluster().running("db", "c", nowhere).running("queue", "e", nowhere);
        assert_eq!(regions_of(&cluster), ["ab", "c", "e"]);
    }
}
