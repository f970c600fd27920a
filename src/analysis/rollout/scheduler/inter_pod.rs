//! The filter InterPodAffinity.

use std::{
    collections::{BTreeSet, HashMap},
    rc::Rc,
};

use super::{
    inputs::{HostId, Misfit, PodShape, ShapeId},
    layout::Layout,
    topology::{Domain, Domains, Topology},
    work::OutOfWork,
};
use crate::k8s::{labels::Labels, placement::PodTerm};

/// Some pods, and the key by which a node is near one of them.
pub struct Nearness {
    pub shapes: Rc<[ShapeId]>,
    domains: Domains,
}

#[derive(Default)]
pub struct Relations {
    /// Each has the pods that match all of its terms.
    pub seeks: Vec<Rc<Nearness>>,
    pub shuns: Vec<Rc<Nearness>>,
    pub is_shunned_by: Vec<Rc<Nearness>>,
}

/// A pod's relations at one moment.
pub struct Company<'a> {
    sought: Vec<Occupied<'a>>,
    shunned: Vec<Occupied<'a>>,
    shunning: Vec<Occupied<'a>>,
    /// No pod that it seeks exists, and it is such a pod itself.
    is_first: bool,
}

struct Occupied<'a>(&'a Domains, BTreeSet<Domain>);

/// Whether `term`, of a pod in `namespace`, means `other`.
fn means(term: &PodTerm, namespace: &str, other: &PodShape<'_>) -> bool {
    let is_in_namespace = match &term.namespace_selector {
        None if term.namespaces.is_empty() => other.namespace == namespace,
        selector => {
            term.namespaces.iter().any(|name| name == other.namespace)
                || selector.as_ref().is_some_and(|it| {
                    it.matches(other.namespace_labels.unwrap_or(&Labels::default()))
                })
        }
    };
    is_in_namespace && term.label_selector.as_ref().is_some_and(|it| it.matches(other.labels))
}

fn meant_by_all(
    topology: &Topology<'_>,
    terms: &[PodTerm],
    namespace: &str,
) -> Result<Rc<[ShapeId]>, OutOfWork> {
    let namespaces = match &terms[0] {
        PodTerm { namespace_selector: Some(_), .. } => {
            topology.by_namespace.keys().copied().collect()
        }
        term => Vec::from_iter(term.namespaces.iter().map(|name| &**name).chain([namespace])),
    };
    topology.select(namespaces, |other| terms.iter().all(|term| means(term, namespace, other)))
}

/// For each shape.
pub fn relations(topology: &mut Topology<'_>) -> Result<Vec<Relations>, OutOfWork> {
    let shapes = topology.shapes;
    let mut all = Vec::from_iter(shapes.iter().map(|_| Relations::default()));
    // In the order in which they occur, so that no answer depends on a hash.
    let (mut positions, mut holders) = (HashMap::new(), Vec::<(_, Vec<ShapeId>)>::new());
    for (id, PodShape { namespace, placement, .. }) in shapes.iter().enumerate() {
        if !placement.affinity.is_empty() {
            let sought = meant_by_all(topology, &placement.affinity, namespace)?;
            for term in &placement.affinity {
                let domains = topology.domains(&term.topology_key)?;
                all[id].seeks.push(Nearness { shapes: sought.clone(), domains }.into());
            }
        }
        for term in &placement.anti_affinity {
            let position = *positions.entry((namespace, term)).or_insert(holders.len());
            if position == holders.len() {
                holders.push(((namespace, term), Vec::new()));
            }
            holders[position].1.push(id);
        }
    }
    for ((namespace, term), holders) in holders {
        let domains = topology.domains(&term.topology_key)?;
        let shapes = meant_by_all(topology, std::slice::from_ref(term), namespace)?;
        let shunned = Rc::new(Nearness { shapes, domains: domains.clone() });
        let shunning = Rc::new(Nearness { shapes: holders.into(), domains });
        shunning.shapes.iter().for_each(|&id| all[id].shuns.push(shunned.clone()));
        shunned.shapes.iter().for_each(|&id| all[id].is_shunned_by.push(shunning.clone()));
    }
    Ok(all)
}

impl Relations {
    pub fn all(&self) -> impl Iterator<Item = &Rc<Nearness>> {
        self.seeks.iter().chain(&self.shuns).chain(&self.is_shunned_by)
    }

    pub fn company<'a>(&'a self, layout: &Layout, own: ShapeId) -> Company<'a> {
        let occupied = |relations: &'a [Rc<Nearness>]| {
            Vec::from_iter(relations.iter().map(|it| {
                Occupied(
                    &it.domains,
                    layout.hosts_of(&it.shapes).filter_map(|host| it.domains[host]).collect(),
                )
            }))
        };
        let sought = occupied(&self.seeks);
        let is_first = sought.iter().all(|it| it.1.is_empty())
            && self.seeks.iter().all(|it| it.shapes.binary_search(&own).is_ok());
        Company {
            sought,
            shunned: occupied(&self.shuns),
            shunning: occupied(&self.is_shunned_by),
            is_first,
        }
    }
}

impl Company<'_> {
    pub fn misfit(&self, host: HostId) -> Option<Misfit<'static>> {
        let is_near = |Occupied(domains, occupied): &Occupied<'_>| {
            domains[host].is_some_and(|it| occupied.contains(&it))
        };
        if !self.sought.iter().all(|it| is_near(it) || (self.is_first && it.0[host].is_some())) {
            Some(Misfit::Affinity)
        } else if self.shunned.iter().any(is_near) {
            Some(Misfit::AntiAffinity)
        } else {
            self.shunning.iter().any(is_near).then_some(Misfit::OthersAntiAffinity)
        }
    }
}
