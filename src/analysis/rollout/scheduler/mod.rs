//! The default scheduler's filters, which say whether a pod fits a node. Its scoring, which picks
//! one of those nodes, is left to the caller.
//!
//! A [`Scheduler`] holds what never changes during a roll: the hosts, the shapes of the pods, and
//! each shape's rules. A [`Layout`] holds what does change: which hosts are open, and which pods
//! are where. An [`attempt::Attempt`] asks the filters about one shape in one layout.
//!
//! The filters run in the order of the default profile:
//! <https://github.com/kubernetes/kubernetes/blob/v1.34.1/pkg/scheduler/apis/config/v1/default_plugins.go>

pub mod attempt;
mod compiler;
pub mod eligibility;
pub mod failure;
pub mod inputs;
mod inter_pod;
pub mod layout;
pub mod numbered;
mod ports;
pub mod resources;
mod shape_index;
mod shape_rules;
pub mod spread;
pub mod tables;
mod volumes;
pub mod work;

use oxc_index::index_vec;
use smallvec::SmallVec;

use self::{
    inputs::{Access, ByShape, Host, HostId, ShapeId, Shapes},
    layout::{DomainCounts, Layout},
    resources::ResourceFit,
    shape_rules::{CompiledRules, ShapeRules},
    tables::{Counted, HostListId, Tables, TallyId, TopologyId},
    work::Work,
};

pub struct Scheduler<'s, 'a> {
    pub hosts: Vec<Host<'a>>,
    pub shapes: Shapes<'s, 'a>,
    pub resources: ResourceFit<'a>,
    pub tables: Tables,
    pub rules: ByShape<ShapeRules>,
    /// The shapes whose rules took more work than they may. No host is eligible for them.
    pub too_costly: Vec<ShapeId>,
    /// The tallies that count its pods: as a rule, one for a spread and one for anti-affinity.
    tallies_of_shape: ByShape<SmallVec<[TallyId; 2]>>,
    /// The tallies that count hosts.
    tallies_of_hosts: Vec<TallyId>,
}

impl<'s, 'a> Scheduler<'s, 'a> {
    pub fn new(hosts: Vec<Host<'a>>, shapes: Shapes<'s, 'a>, work: &Work) -> Self {
        let CompiledRules { tables, rules, too_costly } =
            shape_rules::compile(&hosts, &shapes, work);
        let mut tallies_of_shape = index_vec![SmallVec::new(); shapes.len()];
        let mut tallies_of_hosts = Vec::new();
        for (id, tally) in tables.tallies.iter() {
            match tally.counted {
                Counted::Hosts => tallies_of_hosts.push(id),
                Counted::Pods(selection) => {
                    for &shape in &tables.selections[selection] {
                        tallies_of_shape[shape].push(id);
                    }
                }
            }
        }
        let resources = ResourceFit::new(&hosts, &shapes);
        Self {
            hosts,
            shapes,
            resources,
            tables,
            rules,
            too_costly,
            tallies_of_shape,
            tallies_of_hosts,
        }
    }

    /// No host is present in it yet.
    pub fn empty_layout(&self) -> Layout {
        Layout {
            access: vec![Access::Absent; self.hosts.len()],
            pods: vec![Vec::new(); self.hosts.len()],
            free: self.resources.allocatable().to_vec(),
            counts: index_vec![DomainCounts::default(); self.tables.tallies.count()],
        }
    }

    pub fn add(&self, layout: &mut Layout, shape: ShapeId, host: HostId) {
        layout.pods[host].push(shape);
        self.resources.take(layout, shape, host);
        self.count(layout, &self.tallies_of_shape[shape], host, DomainCounts::add);
    }

    pub fn remove(&self, layout: &mut Layout, shape: ShapeId, host: HostId) {
        let Some(position) = layout.pods[host].iter().position(|&pod| pod == shape) else { return };
        layout.pods[host].swap_remove(position);
        self.resources.release(layout, shape, host);
        self.count(layout, &self.tallies_of_shape[shape], host, DomainCounts::remove);
    }

    pub fn set_access(&self, layout: &mut Layout, host: HostId, access: Access) {
        // Whether a tally counts a host and its pods depends on the host's access.
        self.count_host_and_pods(layout, host, DomainCounts::remove);
        layout.access[host] = access;
        self.count_host_and_pods(layout, host, DomainCounts::add);
    }

    fn count_host_and_pods(&self, layout: &mut Layout, host: HostId, change: layout::Change) {
        self.count(layout, &self.tallies_of_hosts, host, change);
        for position in 0..layout.pods[host].len() {
            let shape = layout.pods[host][position];
            self.count(layout, &self.tallies_of_shape[shape], host, change);
        }
    }

    fn count(
        &self,
        layout: &mut Layout,
        tallies: &[TallyId],
        host: HostId,
        change: layout::Change,
    ) {
        for &tally in tallies {
            if let Some(domain) = self.tables.counted_domain(tally, host, layout.access[host]) {
                change(&mut layout.counts[tally], domain);
            }
        }
    }

    /// The hosts that the shape would fit if they were open and empty, in order.
    pub fn eligible(&self, shape: ShapeId) -> &[HostId] {
        &self.tables.host_lists[self.rules[shape].eligible]
    }

    /// The lists of the hosts that the shape may go to, or that its spread compares.
    pub fn surroundings(&self, shape: ShapeId) -> impl Iterator<Item = HostListId> {
        let rules = &self.rules[shape];
        rules.spread.iter().map(|constraint| constraint.area).chain([rules.eligible])
    }

    /// The tallies of the pods that can make room for this shape by being there.
    pub fn helping_tallies(&self, shape: ShapeId) -> impl Iterator<Item = TallyId> {
        let rules = &self.rules[shape];
        let spread = rules.spread.iter().map(|constraint| constraint.pods);
        spread.chain(rules.affinity.sought.iter().copied())
    }

    /// The tallies of all the pods that have a say in where this shape may go.
    pub fn consulted_tallies(&self, shape: ShapeId) -> impl Iterator<Item = TallyId> {
        self.helping_tallies(shape).chain(self.rules[shape].affinity.repelling())
    }

    /// The topology keys that the rules on this shape use.
    pub fn topologies(&self, shape: ShapeId) -> impl Iterator<Item = TopologyId> {
        self.consulted_tallies(shape).map(|tally| self.tables.tallies[tally].topology)
    }
}
