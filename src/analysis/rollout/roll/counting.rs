//! Proves by counting that a drain stalls.
//!
//! A drain ends only when the node has none of the workload's pods, and the budget keeps a certain
//! number of them running all the while. So that many must then run on the other nodes. If the
//! other nodes cannot hold so many, in whatever order they were rolled, the drain stalls.
//!
//! These limit how many they can hold:
//!
//! | Rule | Limit |
//! |---|---|
//! | Requests, host ports, node selectors and taints | So many pods on each node |
//! | Anti-affinity to itself | One pod in each domain |
//! | A spread, whose drained domain still counts | An even share, plus the skew, in each domain |
//! | A spread with a domain that takes no pod | That domain's pods, plus the skew, in each domain |
//!
//! For example, 21 pods spread over three zones have at most 7 in each. While the only node of one
//! zone is drained, at most 14 run, and a budget that lets one go at a time needs 20.

use std::collections::{BTreeSet, HashMap};

use super::{model::RollModel, scenario::NodeId};
use crate::{
    analysis::rollout::pools::PodTreatment,
    analysis::rollout::scheduler::{
        inputs::{Access, HostId, ShapeId},
        spread::SpreadConstraint,
        tables::{Domain, TallyId},
    },
    k8s::identity::ObjectRef,
};

/// A node without which too few of a workload's pods can run.
#[derive(Clone, Debug)]
pub struct Bottleneck {
    pub node: String,
    pub most_elsewhere: usize,
    /// By its budget.
    pub needed: usize,
}

/// A limit on the workload's pods in each domain of one topology.
struct DomainLimit {
    /// By host. `None` where the limit does not hold.
    domains: Vec<Option<Domain>>,
    /// A domain that starts with more pods than the rule allows may keep them.
    most: HashMap<Domain, usize>,
}

struct Count<'m, 'a> {
    model: &'m RollModel<'m, 'a>,
    /// All of the workload's shapes, in order.
    shapes: &'m [ShapeId],
    /// A replacement that stands for all of them.
    replacement: ShapeId,
    /// The hosts that any replacement is eligible for.
    eligible: BTreeSet<HostId>,
    /// By host, the workload's pods at the start.
    pods_at_start: Vec<usize>,
}

/// `model` is that of the workload alone. Of equal bottlenecks, `suspect` is the one named.
pub fn bottleneck(
    model: &RollModel<'_, '_>,
    workload: &ObjectRef,
    suspect: &str,
) -> Option<Bottleneck> {
    let count = Count::new(model, workload)?;
    let needed = count.needed_by_budget()?;
    let most_elsewhere = count.most_pods_without_each_host();
    let nodes = &model.scenario.nodes;
    let without = |node: NodeId| most_elsewhere[model.node_hosts[node].original()];
    let worst = (0..nodes.len())
        .filter(|&node| nodes[node].pool.policy.drains() && without(node) < needed)
        .min_by_key(|&node| (nodes[node].host.original != suspect, without(node)))?;
    Some(Bottleneck {
        node: nodes[worst].host.original.into(),
        most_elsewhere: without(worst),
        needed,
    })
}

impl<'m, 'a> Count<'m, 'a> {
    /// `None` where the argument does not hold.
    fn new(model: &'m RollModel<'m, 'a>, workload: &ObjectRef) -> Option<Self> {
        let scheduler = &model.scheduler;
        let shapes = &model.workloads.get(workload)?[..];
        let replacement = model.replacements_of(workload).next()?;
        let has_the_same_rules = |shape: ShapeId| {
            scheduler.shapes[shape].placement == scheduler.shapes[replacement].placement
                && scheduler.resources.requests_of(shape)
                    == scheduler.resources.requests_of(replacement)
                && scheduler.rules[shape].spread == scheduler.rules[replacement].spread
        };
        // Replaced nodes come and go, and so do the domains that they make up.
        let has_fixed_nodes = (0..model.node_of_host.len()).all(|host| model.is_lasting(host));
        // Only an eviction makes the budget keep its pods running.
        let is_evicted_from = |node| {
            shapes.iter().all(|&shape| model.treatment(shape, node) == PodTreatment::Evicted)
        };
        if !has_fixed_nodes
            || !(0..model.node_hosts.len()).all(is_evicted_from)
            || scheduler.shapes[replacement].passes_cordon()
            || !shapes.iter().copied().all(has_the_same_rules)
        {
            return None;
        }
        let lists: BTreeSet<_> =
            shapes.iter().map(|&shape| scheduler.rules[shape].eligible).collect();
        let eligible = lists
            .into_iter()
            .flat_map(|list| &scheduler.tables.host_lists[list])
            .copied()
            .collect();
        let is_of_workload = |shape: &&ShapeId| shapes.binary_search(shape).is_ok();
        let pods_at_start = model
            .pods_at_start
            .iter()
            .map(|pods| pods.iter().filter(is_of_workload).count())
            .collect();
        Some(Self { model, shapes, replacement, eligible, pods_at_start })
    }

    /// `None` unless one budget covers the workload's pods, and no others.
    fn needed_by_budget(&self) -> Option<usize> {
        let roles = &self.model.roles;
        let budget = roles[self.replacement].budget?;
        let covered = roles.indices().filter(|&shape| roles[shape].budget == Some(budget));
        if !covered.eq(self.shapes.iter().copied()) {
            return None;
        }
        let is_ready =
            |&&shape: &&ShapeId| roles[shape].is_ready && roles[shape].budget == Some(budget);
        let ready = self.model.pods_at_start.iter().flatten().filter(is_ready).count();
        ready.checked_sub(self.model.budget_room[budget].try_into().ok()?)
    }

    /// By host, the most pods that all the other hosts can ever hold.
    fn most_pods_without_each_host(&self) -> Vec<usize> {
        let limits = self.domain_limits();
        let most_on_host = self.most_pods_on_each_host(&limits);
        let most_on_all: usize = most_on_host.iter().sum();
        let mut most_elsewhere = Vec::from_iter(most_on_host.iter().map(|most| most_on_all - most));

        for limit in &limits {
            let mut room_by_domain: HashMap<Option<Domain>, usize> = HashMap::new();
            for (&domain, most) in limit.domains.iter().zip(&most_on_host) {
                *room_by_domain.entry(domain).or_default() += most;
            }
            let limited = |domain: Option<Domain>, room: usize| {
                domain.map_or(room, |domain| room.min(limit.most[&domain]))
            };
            let in_all: usize =
                room_by_domain.iter().map(|(&domain, &room)| limited(domain, room)).sum();
            for (host, &domain) in limit.domains.iter().enumerate() {
                let room = room_by_domain[&domain];
                let lost = limited(domain, room) - limited(domain, room - most_on_host[host]);
                most_elsewhere[host] = most_elsewhere[host].min(in_all - lost);
            }
        }
        most_elsewhere
    }

    fn most_pods_on_each_host(&self, limits: &[DomainLimit]) -> Vec<usize> {
        let scheduler = &self.model.scheduler;
        // Any other pod that a drain evicts may be out of the way at the right moment.
        let mut emptied = self.model.starting_layout();
        for (host, pods) in self.model.pods_at_start.iter().enumerate() {
            for &shape in pods.iter().filter(|&&shape| self.model.group(shape).is_evicted()) {
                scheduler.remove(&mut emptied, shape, host);
            }
        }
        let has_host_port = !scheduler.shapes[self.replacement].placement.host_ports.is_empty();
        let most_on = |(host, &at_start): (HostId, &usize)| {
            if !self.eligible.contains(&host) {
                return at_start;
            }
            let by_resources =
                scheduler.resources.room_for(&emptied, self.replacement, host) as usize;
            let by_domains =
                limits.iter().filter_map(|limit| Some(limit.most[&limit.domains[host]?]));
            let by_port = has_host_port.then_some(1);
            by_domains.chain(by_port).fold(by_resources, usize::min).max(at_start)
        };
        self.pods_at_start.iter().enumerate().map(most_on).collect()
    }

    fn domain_limits(&self) -> Vec<DomainLimit> {
        let rules = &self.model.scheduler.rules[self.replacement];
        let tables = &self.model.scheduler.tables;
        let mut limits = Vec::new();
        for &tally in &rules.affinity.shunned {
            if self.shapes.iter().all(|shape| tables.shapes_in(tally).binary_search(shape).is_ok())
            {
                limits.push(self.limit(tally, 1));
            }
        }
        for constraint in &rules.spread {
            if let Some(most) = self.most_under_spread(constraint) {
                limits.push(self.limit(constraint.pods, most));
            }
        }
        limits
    }

    /// By host, the domain in which a tally counts it while it is open.
    fn domains_of(&self, tally: TallyId) -> Vec<Option<Domain>> {
        let tables = &self.model.scheduler.tables;
        (0..self.pods_at_start.len())
            .map(|host| tables.counted_domain(tally, host, Access::Open))
            .collect()
    }

    fn pods_by_domain(&self, domains: &[Option<Domain>]) -> HashMap<Domain, usize> {
        let mut by_domain = HashMap::new();
        for (domain, pods) in domains.iter().zip(&self.pods_at_start) {
            if let Some(domain) = domain {
                *by_domain.entry(*domain).or_default() += pods;
            }
        }
        by_domain
    }

    fn limit(&self, tally: TallyId, most_placed: usize) -> DomainLimit {
        let domains = self.domains_of(tally);
        let mut most = self.pods_by_domain(&domains);
        for pods in most.values_mut() {
            *pods = most_placed.max(*pods);
        }
        DomainLimit { domains, most }
    }

    /// The most pods that a domain can have right after the scheduler has placed one there.
    fn most_under_spread(&self, constraint: &SpreadConstraint) -> Option<usize> {
        let tables = &self.model.scheduler.tables;
        let counts_cordoned = tables.tallies[constraint.pods].counts_cordoned;
        // Pods on a node that stays cordoned for long would be there, yet not be counted.
        let has_uncounted_pods = !counts_cordoned
            && self.model.scheduler.hosts.iter().any(|host| host.access() == Access::Cordoned);
        if has_uncounted_pods || tables.shapes_in(constraint.pods) != self.shapes {
            return None;
        }
        let skew = constraint.max_skew as usize;
        let domains = self.domains_of(constraint.pods);
        let mut pods_by_domain = self.pods_by_domain(&domains);
        if pods_by_domain.len() < constraint.min_domains() {
            return Some(skew);
        }

        // With n pods in one domain, each of the others that is compared has at least n - skew.
        let compared =
            if counts_cordoned { pods_by_domain.len() } else { constraint.min_domains() }.max(1);
        let pods: usize = self.pods_at_start.iter().sum();
        let even_share = skew.max((pods + (compared - 1) * skew) / compared);
        if !counts_cordoned {
            return Some(even_share);
        }

        // A domain without an eligible host never gains a pod, and so holds all the others down.
        for domain in self.eligible.iter().filter_map(|&host| domains[host]) {
            pods_by_domain.remove(&domain);
        }
        Some(pods_by_domain.into_values().map(|pods| pods + skew).fold(even_share, usize::min))
    }
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;
    use crate::{
        analysis::rollout::roll::{
            search::{SearchOutcome, search},
            testing::{Cluster, HOST, cpus, pod_terms, spread},
        },
        k8s::identity::Kind,
    };

    fn generated(rng: &mut Rng) -> Cluster {
        let mut some = |choices: &str, count| -> String {
            (0..count)
                .map(|_| rng.choice(choices.as_bytes()).map(|&byte| char::from(byte)).unwrap())
                .collect()
        };
        let zones = some("123", 4);
        let replicas = some("2345", 1).parse().unwrap();
        let pods = some("abcd", replicas);
        let rules = [
            spread("zone", ""),
            spread("zone", "maxSkew: 2"),
            spread("zone", "nodeTaintsPolicy: Honor"),
            spread("zone", "nodeTaintsPolicy: Honor, minDomains: 3"),
            spread(HOST, ""),
            pod_terms("podAntiAffinity", "zone", "web"),
            pod_terms("podAntiAffinity", HOST, "web"),
            "nodeSelector: {zone: z1}".into(),
        ];
        let spec =
            format!("{}, {}", rng.choice(rules).unwrap(), cpus(rng.choice([1, 1, 4, 5]).unwrap()));
        let tainted = if rng.bool() { "e" } else { "" };
        Cluster::of("abcd", &zones, "")
            .with_nodes(tainted, "4", "spec: {taints: [{key: other, effect: NoSchedule}]}")
            .guarding("web", &pods, &spec)
    }

    #[test]
    fn what_counting_proves_has_no_way_through() {
        let mut rng = Rng::with_seed(1);
        let web = ObjectRef::namespaced(Kind::STATEFUL_SET, "default", "web");
        let mut proved = 0;
        for _ in 0..400 {
            let cluster = generated(&mut rng);
            cluster.with_scenario(|scenario| {
                let model = RollModel::new(scenario);
                if let Some(bottleneck) = bottleneck(&model, &web, "") {
                    proved += 1;
                    let has_no_way = search(&model, |_| true) == SearchOutcome::NoWay;
                    assert!(has_no_way, "{bottleneck:?} {:?} {:?}", cluster.objects, cluster.pods);
                }
            });
        }
        assert!(proved >= 20, "{proved}");
    }
}
