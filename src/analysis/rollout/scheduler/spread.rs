//! The filter PodTopologySpread.

use std::{
    collections::{BTreeMap, HashMap},
    rc::Rc,
};

use super::{
    inputs::{Access, HostId, Misfit, ShapeId},
    layout::Layout,
    topology::{Domain, Domains, Topology},
    work::OutOfWork,
};
use crate::k8s::{
    labels::{Labels, Selector},
    placement::{Placement, Selectable, Spread, Taint},
};

pub struct Constraint {
    domains: Domains,
    pub area: Rc<Area>,
    pub counted: Rc<[ShapeId]>,
    counts_itself: bool,
    /// Unless taints are honoured, a cordoned node is a domain, and often the emptiest.
    counts_cordoned: bool,
    max_skew: usize,
    min_domains: usize,
}

/// The hosts whose pods a constraint counts, and whose domains it compares.
pub struct Area {
    /// In order.
    pub hosts: Vec<HostId>,
    /// The same, by domain.
    by_domain: Vec<(Domain, HostId)>,
    /// Where each domain starts in that, and its end.
    starts: Vec<usize>,
}

/// A constraint at one moment.
pub struct Skew<'a> {
    constraint: &'a Constraint,
    pods: BTreeMap<Domain, usize>,
    fewest: usize,
}

/// For each shape.
pub fn constraints(topology: &mut Topology<'_>) -> Result<Vec<Box<[Constraint]>>, OutOfWork> {
    let (mut areas, mut selections, mut all) = (HashMap::new(), HashMap::new(), Vec::new());
    for shape in topology.shapes {
        let (pod, mut own) = (&*shape.placement, Vec::new());
        for spread in &pod.spread {
            let domains = topology.domains(&spread.topology_key)?;
            let honours_taints = spread.node_taints_policy == "Honor";
            let honours_affinity = spread.node_affinity_policy != "Ignore";
            let demands = (
                &spread.topology_key,
                Vec::from_iter(pod.spread.iter().map(|it| &it.topology_key)),
                honours_taints.then_some(&pod.tolerations),
                honours_affinity.then_some((&pod.node_selector, &pod.node_affinity)),
            );
            if !areas.contains_key(&demands) {
                let area = Area::new(topology, &domains, pod, honours_taints, honours_affinity)?;
                areas.insert(demands.clone(), Rc::new(area));
            }
            let selector = selector(spread, shape.labels);
            let counts_itself = selector.as_ref().is_some_and(|it| it.matches(shape.labels));
            // An empty selector matches the pod itself, and counts none.
            let selection = (shape.namespace, selector.filter(|it| *it != Selector::default()));
            if !selections.contains_key(&selection) {
                let is_meant =
                    |labels: &Labels| selection.1.as_ref().is_some_and(|it| it.matches(labels));
                let counted = topology.select([shape.namespace], |other| is_meant(other.labels))?;
                selections.insert(selection.clone(), counted);
            }
            own.push(Constraint {
                domains,
                area: areas[&demands].clone(),
                counted: selections[&selection].clone(),
                counts_itself,
                counts_cordoned: !honours_taints || pod.tolerates(&Taint::CORDON),
                max_skew: spread.max_skew as usize,
                min_domains: spread.min_domains.unwrap_or(1) as usize,
            });
        }
        all.push(own.into());
    }
    Ok(all)
}

fn selector(spread: &Spread, own: &Labels) -> Option<Selector> {
    let mut selector = spread.label_selector.clone()?;
    for (key, value) in spread.match_label_keys.iter().filter_map(|key| Some((key, own.get(key)?)))
    {
        selector.match_labels = selector.match_labels.with(key, value);
    }
    Some(selector)
}

impl Area {
    fn new(
        topology: &Topology<'_>,
        domains: &Domains,
        pod: &Placement,
        honours_taints: bool,
        honours_affinity: bool,
    ) -> Result<Self, OutOfWork> {
        let is_within = |&id: &HostId| {
            let host = &topology.hosts[id];
            pod.spread.iter().all(|it| host.label(&it.topology_key).is_some())
                && (!honours_affinity || pod.selects(host))
                && (!honours_taints || host.untolerated(pod).is_none())
        };
        let hosts = Vec::from_iter((0..topology.hosts.len()).filter(is_within));
        topology.work.spend(topology.hosts.len() * 4)?;
        topology.work.keep(hosts.len() * 4)?;
        let mut by_domain = Vec::from_iter(hosts.iter().filter_map(|&id| Some((domains[id]?, id))));
        by_domain.sort_unstable();
        let mut starts = vec![0];
        for domain in by_domain.chunk_by(|one, other| one.0 == other.0) {
            starts.push(starts[starts.len() - 1] + domain.len());
        }
        Ok(Self { hosts, by_domain, starts })
    }
}

impl Constraint {
    pub fn skew<'a>(&'a self, layout: &Layout) -> Skew<'a> {
        let Area { hosts, by_domain, starts } = &*self.area;
        let counts = |host: HostId| match layout.access[host] {
            Access::Open => true,
            Access::Cordoned => self.counts_cordoned,
            Access::Absent => false,
        };
        let mut pods = BTreeMap::new();
        let within = layout
            .hosts_of(&self.counted)
            .filter(|it| counts(*it) && hosts.binary_search(it).is_ok());
        for domain in within.filter_map(|host| self.domains[host]) {
            *pods.entry(domain).or_default() += 1;
        }
        let has_empty_domain = starts.windows(2).any(|ends| {
            let domain = &by_domain[ends[0]..ends[1]];
            !pods.contains_key(&domain[0].0) && domain.iter().any(|&(_, host)| counts(host))
        });
        let fewest = match has_empty_domain || pods.len() < self.min_domains {
            true => 0,
            false => pods.values().copied().min().unwrap_or(0),
        };
        Skew { constraint: self, pods, fewest }
    }
}

impl Skew<'_> {
    pub fn misfit(&self, host: HostId) -> Option<Misfit<'static>> {
        let Constraint { domains, counts_itself, max_skew, .. } = self.constraint;
        let Some(domain) = domains[host] else { return Some(Misfit::SpreadLabel) };
        let pods = self.pods.get(&domain).unwrap_or(&0) + usize::from(*counts_itself);
        (pods > self.fewest + max_skew).then_some(Misfit::Spread)
    }
}
