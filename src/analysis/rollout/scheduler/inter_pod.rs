//! The filter InterPodAffinity:
//! <https://github.com/kubernetes/kubernetes/blob/v1.34.1/pkg/scheduler/framework/plugins/interpodaffinity/filtering.go>

use std::{
    collections::{BTreeMap, HashMap},
    slice,
};

use smallvec::SmallVec;

use super::{
    compiler::Compiler,
    failure::FilterFailure,
    inputs::{ByShape, HostId, PodShape, ShapeId},
    layout::Layout,
    tables::{Counted, SelectionId, Tables, Tally, TallyId},
    work::{OutOfWork, Work},
};
use crate::k8s::{labels::Labels, placement::PodTerm};

/// A host is *near* a tally's pods if its domain has one of them.
#[derive(Default, PartialEq)]
pub struct AffinityRules {
    /// One for each term of its affinity. Each counts the pods that match all of the terms.
    pub sought: Box<[TallyId]>,
    /// One for each term of its anti-affinity.
    pub shunned: SmallVec<[TallyId; 1]>,
    /// The pods whose anti-affinity means this one.
    shunned_by: Vec<TallyId>,
}

/// A shape's affinity at one moment.
pub struct AffinityState<'a> {
    rules: &'a AffinityRules,
    tables: &'a Tables,
    layout: &'a Layout,
    /// No pod that it seeks exists, and it is such a pod itself. It may then go anywhere, or else
    /// no pod of a workload that seeks itself could ever start.
    is_first_of_its_kind: bool,
}

impl AffinityRules {
    /// The tallies of the pods that it may not be near.
    pub fn repelling(&self) -> impl Iterator<Item = TallyId> {
        self.shunned.iter().chain(&self.shunned_by).copied()
    }

    pub fn state<'a>(
        &'a self,
        tables: &'a Tables,
        layout: &'a Layout,
        shape: ShapeId,
    ) -> AffinityState<'a> {
        let is_first_of_its_kind = self.sought.iter().all(|&tally| {
            layout.counts[tally].occupied_domains() == 0
                && tables.shapes_in(tally).binary_search(&shape).is_ok()
        });
        AffinityState { rules: self, tables, layout, is_first_of_its_kind }
    }
}

impl AffinityState<'_> {
    pub fn failure(&self, host: HostId) -> Option<FilterFailure<'static>> {
        self.failure_when(host, |tally| self.is_near(tally, host))
    }

    pub fn admits_a_node_like(&self, host: HostId) -> bool {
        let is_near =
            |tally| !self.tables.topology_of(tally).is_per_host && self.is_near(tally, host);
        self.failure_when(host, is_near).is_none()
    }

    fn failure_when(
        &self,
        host: HostId,
        is_near: impl Fn(TallyId) -> bool,
    ) -> Option<FilterFailure<'static>> {
        let has_key = |tally| self.tables.topology_of(tally).domains[host].is_some();
        let is_satisfied =
            |&tally: &TallyId| is_near(tally) || (self.is_first_of_its_kind && has_key(tally));
        if !self.rules.sought.iter().all(is_satisfied) {
            Some(FilterFailure::Affinity)
        } else if self.rules.shunned.iter().copied().any(&is_near) {
            Some(FilterFailure::AntiAffinity)
        } else if self.rules.shunned_by.iter().copied().any(&is_near) {
            Some(FilterFailure::OthersAntiAffinity)
        } else {
            None
        }
    }

    fn is_near(&self, tally: TallyId, host: HostId) -> bool {
        let domain = self.tables.topology_of(tally).domains[host];
        domain.is_some_and(|domain| self.layout.counts[tally].of(domain) > 0)
    }
}

/// Terms that must all hold, and the namespace of the pod that has them if any term reads it.
#[derive(PartialEq, Eq, Hash)]
struct TermsInNamespace<'c> {
    terms: &'c [PodTerm],
    namespace: Option<&'c str>,
}

/// Compiles the terms of shapes, and each wide selector only once.
#[derive(Default)]
pub struct AffinityTerms<'c> {
    selections: HashMap<TermsInNamespace<'c>, SelectionId>,
}

impl<'c> AffinityTerms<'c> {
    pub fn of(
        &mut self,
        compiler: &mut Compiler<'c, '_>,
        shape: ShapeId,
        work: &Work,
    ) -> Result<AffinityRules, OutOfWork> {
        let PodShape { namespace, placement, .. } = compiler.shapes[shape];
        let mut sought = Vec::new();
        for term in &placement.affinity {
            let selection = self.selection(compiler, &placement.affinity, namespace, work)?;
            sought.push(tally_of(compiler, selection, term, work)?);
        }
        let mut shunned = SmallVec::new();
        for term in &placement.anti_affinity {
            let selection = self.selection(compiler, slice::from_ref(term), namespace, work)?;
            shunned.push(tally_of(compiler, selection, term, work)?);
        }
        Ok(AffinityRules { sought: sought.into(), shunned, shunned_by: Vec::new() })
    }

    fn selection(
        &mut self,
        compiler: &mut Compiler<'c, '_>,
        terms: &'c [PodTerm],
        namespace: &'c str,
        work: &Work,
    ) -> Result<SelectionId, OutOfWork> {
        let reads_namespace = terms.iter().any(means_own_namespace);
        let key = TermsInNamespace { terms, namespace: reads_namespace.then_some(namespace) };
        let known = self.selections.entry(key);
        // A pod must match every term, so any one term narrows the search.
        let first = &terms[0];
        let namespaces = match first.namespace_selector {
            Some(_) => None,
            None => Some(first.namespaces.iter().map(|name| &**name).chain([namespace]).collect()),
        };
        let is_meant =
            |other: &PodShape<'_>| terms.iter().all(|term| means(term, namespace, other));
        compiler.select(known, first.label_selector.as_ref(), namespaces, is_meant, work)
    }
}

/// Anti-affinity works both ways: a pod may not go near one that shuns it either. `rules` has
/// those of every shape.
pub fn repel_the_shunned(tables: &mut Tables, mut rules: ByShape<&mut AffinityRules>) {
    let mut shunning: BTreeMap<TallyId, Vec<ShapeId>> = BTreeMap::new();
    for (shape, rules) in rules.iter_enumerated() {
        for &shunned in &rules.shunned {
            shunning.entry(shunned).or_default().push(shape);
        }
    }
    for (shunned, mut shapes) in shunning {
        shapes.dedup();
        let selection = tables.selections.number(shapes.into());
        let tally = Tally { counted: Counted::Pods(selection), ..tables.tallies[shunned] };
        let tally = tables.tallies.number(tally);
        for &shape in tables.shapes_in(shunned) {
            let rules = &mut rules[shape];
            // The usual workload shuns only itself, and needs no second test of the same tally.
            if !rules.shunned.contains(&tally) {
                rules.shunned_by.push(tally);
            }
        }
    }
}

fn tally_of(
    compiler: &mut Compiler<'_, '_>,
    selection: SelectionId,
    term: &PodTerm,
    work: &Work,
) -> Result<TallyId, OutOfWork> {
    let topology = compiler.tables.add_topology(&term.topology_key, compiler.hosts, work)?;
    let tally =
        Tally { counted: Counted::Pods(selection), topology, area: None, counts_cordoned: true };
    compiler.tables.add_tally(tally, work)
}

fn means_own_namespace(term: &PodTerm) -> bool {
    term.namespaces.is_empty() && term.namespace_selector.is_none()
}

/// Whether `term`, of a pod in `namespace`, means `other`.
fn means(term: &PodTerm, namespace: &str, other: &PodShape<'_>) -> bool {
    let is_in_namespace = if means_own_namespace(term) {
        other.namespace == namespace
    } else {
        let no_labels = Labels::default();
        let labels = other.namespace_labels.unwrap_or(&no_labels);
        term.namespaces.iter().any(|name| name == other.namespace)
            || term.namespace_selector.as_ref().is_some_and(|selector| selector.matches(labels))
    };
    is_in_namespace
        && term.label_selector.as_ref().is_some_and(|selector| selector.matches(other.labels))
}
