//! Which pods are where, at one moment.

use oxc_index::IndexVec;

use super::{
    inputs::{Access, ShapeId},
    tables::{Domain, TallyId},
};
use crate::k8s::quantity::Quantity;

/// Only the scheduler changes it, which keeps its parts in step.
#[derive(Clone)]
pub struct Layout {
    /// By host.
    pub access: Vec<Access>,
    /// By host, one entry for each pod.
    pub pods: Vec<Vec<ShapeId>>,
    /// By host, and then by resource.
    pub(super) free: Vec<Quantity>,
    pub(super) counts: IndexVec<TallyId, DomainCounts>,
}

/// The count of each domain that has any, sorted by domain.
///
/// Most tallies count a handful of pods, for which a map would take several times the memory.
#[derive(Clone, Default)]
pub struct DomainCounts(Vec<DomainCount>);

#[derive(Clone, Copy)]
struct DomainCount {
    domain: Domain,
    count: u32,
}

/// [`DomainCounts::add`] or [`DomainCounts::remove`].
pub type Change = fn(&mut DomainCounts, Domain);

impl DomainCounts {
    fn position(&self, domain: Domain) -> Result<usize, usize> {
        self.0.binary_search_by_key(&domain, |entry| entry.domain)
    }

    pub fn add(&mut self, domain: Domain) {
        match self.position(domain) {
            Ok(position) => self.0[position].count += 1,
            Err(position) => self.0.insert(position, DomainCount { domain, count: 1 }),
        }
    }

    pub fn remove(&mut self, domain: Domain) {
        let Ok(position) = self.position(domain) else { return };
        self.0[position].count -= 1;
        if self.0[position].count == 0 {
            self.0.remove(position);
        }
    }

    pub fn of(&self, domain: Domain) -> u32 {
        self.position(domain).map_or(0, |position| self.0[position].count)
    }

    pub fn occupied_domains(&self) -> usize {
        self.0.len()
    }

    /// The lowest count among the occupied domains.
    pub fn lowest(&self) -> Option<u32> {
        self.0.iter().map(|entry| entry.count).min()
    }
}
