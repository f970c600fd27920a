//! What the rules of all shapes refer to by number. Equal entries are stored once, so thousands of
//! workloads with like rules cost little more than one.

use std::{collections::HashMap, hash::Hash};

use indexmap::IndexMap;
use oxc_index::Idx;
use smol_str::SmolStr;

use super::{
    inputs::{Access, Host, HostId, ShapeId},
    numbered::{NumberedSet, id_type},
    work::{OutOfWork, Work},
};
use crate::k8s::placement::Selectable;

id_type!(HostListId);
id_type!(SelectionId);
id_type!(TopologyId);
id_type!(TallyId);

/// Stands for one value of a topology key, such as one zone.
pub type Domain = u32;

#[derive(Default)]
pub struct Tables {
    /// Each is sorted.
    pub host_lists: NumberedSet<HostListId, Box<[HostId]>>,
    /// The shapes that some selector means. Each is sorted.
    pub selections: NumberedSet<SelectionId, Box<[ShapeId]>>,
    /// By topology key.
    topologies: IndexMap<SmolStr, Topology>,
    pub tallies: NumberedSet<TallyId, Tally>,
}

/// How one topology key divides the hosts.
pub struct Topology {
    /// By host. `None` for one that lacks the key.
    pub domains: Box<[Option<Domain>]>,
    /// True for a key such as the hostname, under which a new node is a new domain.
    pub is_per_host: bool,
}

/// Something that a layout counts in each domain of a topology. The counts are kept current as pods
/// move, so that no filter has to walk over all the pods of a large workload.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Tally {
    pub counted: Counted,
    pub topology: TopologyId,
    /// If set, only these hosts count.
    pub area: Option<HostListId>,
    pub counts_cordoned: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Counted {
    Hosts,
    Pods(SelectionId),
}

impl Tables {
    pub fn add_hosts(&mut self, hosts: Vec<HostId>, work: &Work) -> Result<HostListId, OutOfWork> {
        numbered(&mut self.host_lists, hosts, work)
    }

    pub fn add_selection(
        &mut self,
        shapes: Vec<ShapeId>,
        work: &Work,
    ) -> Result<SelectionId, OutOfWork> {
        numbered(&mut self.selections, shapes, work)
    }

    pub fn add_topology(
        &mut self,
        key: &SmolStr,
        hosts: &[Host<'_>],
        work: &Work,
    ) -> Result<TopologyId, OutOfWork> {
        if let Some(id) = self.topologies.get_index_of(key) {
            return Ok(id.into());
        }
        work.keep(hosts.len())?;
        Ok(self.topologies.insert_full(key.clone(), Topology::new(key, hosts)).0.into())
    }

    pub fn add_tally(&mut self, tally: Tally, work: &Work) -> Result<TallyId, OutOfWork> {
        if let Some(id) = self.tallies.id_of(&tally) {
            return Ok(id);
        }
        work.keep(match tally.counted {
            Counted::Pods(selection) => self.selections[selection].len(),
            Counted::Hosts => self.topology(tally.topology).domains.len(),
        })?;
        Ok(self.tallies.number(tally))
    }

    /// The two tables that grow with the number of workloads.
    pub fn shrink_to_fit(&mut self) {
        self.selections.shrink_to_fit();
        self.tallies.shrink_to_fit();
    }

    pub fn topology(&self, id: TopologyId) -> &Topology {
        &self.topologies[id.index()]
    }

    pub fn topology_of(&self, tally: TallyId) -> &Topology {
        self.topology(self.tallies[tally].topology)
    }

    /// The shapes whose pods a tally counts, in order.
    pub fn shapes_in(&self, tally: TallyId) -> &[ShapeId] {
        match self.tallies[tally].counted {
            Counted::Pods(selection) => &self.selections[selection],
            Counted::Hosts => &[],
        }
    }

    /// The domain in which a tally counts a host and the pods on it, if it does.
    pub fn counted_domain(&self, tally: TallyId, host: HostId, access: Access) -> Option<Domain> {
        let Tally { topology, area, counts_cordoned, .. } = self.tallies[tally];
        let is_counted = match access {
            Access::Open => true,
            Access::Cordoned => counts_cordoned,
            Access::Absent => false,
        };
        if !is_counted || area.is_some_and(|area| !self.has_host(area, host)) {
            return None;
        }
        self.topology(topology).domains[host]
    }

    pub fn has_host(&self, list: HostListId, host: HostId) -> bool {
        self.host_lists[list].binary_search(&host).is_ok()
    }
}

/// The list's number in `table`. Only a list that is new costs work.
fn numbered<Id: Idx, T: Eq + Hash>(
    table: &mut NumberedSet<Id, Box<[T]>>,
    list: Vec<T>,
    work: &Work,
) -> Result<Id, OutOfWork> {
    if let Some(id) = table.id_of(&list[..]) {
        return Ok(id);
    }
    work.keep(list.len())?;
    Ok(table.number(list.into()))
}

impl Topology {
    fn new(key: &str, hosts: &[Host<'_>]) -> Self {
        let mut numbers: HashMap<&str, Domain> = HashMap::new();
        let domains = hosts.iter().map(|host| {
            let next_number = numbers.len() as Domain;
            Some(*numbers.entry(host.label(key)?).or_insert(next_number))
        });
        let is_own_domain = |host: &Host<'_>| {
            host.label(key).is_none_or(|value| value == host.name || host.is_named_by(value))
        };
        Self { domains: domains.collect(), is_per_host: hosts.iter().all(is_own_domain) }
    }
}
