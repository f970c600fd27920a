//! The default scheduler's filters, which say whether a pod fits a node. Its scoring, which picks
//! one of those nodes, is left to chance.

pub mod eligibility;
pub mod inputs;
mod inter_pod;
pub mod layout;
mod ports;
mod resources;
mod spread;
mod topology;
mod volumes;
pub mod work;

use std::{
    collections::{BTreeMap, HashMap},
    hash::{DefaultHasher, Hash, Hasher},
    rc::Rc,
};

use self::{
    inputs::{Access, Host, HostId, Misfit, PodShape, ShapeId},
    inter_pod::{Company, Relations},
    layout::Layout,
    resources::ResourceFit,
    spread::{Constraint, Skew},
    topology::{Domains, Topology},
    work::{OutOfWork, Work},
};
use crate::k8s::placement::Taint;

pub struct Scheduler<'a> {
    pub hosts: Vec<Host<'a>>,
    pub shapes: Vec<PodShape<'a>>,
    pub resources: ResourceFit<'a>,
    /// By shape, the hosts that it would fit if they were open and empty.
    pub eligible: Vec<Rc<[HostId]>>,
    spread: Vec<Box<[Constraint]>>,
    relations: Vec<Relations>,
    topologies: Vec<Domains>,
}

/// One pod's search for a node.
pub struct Attempt<'s, 'a> {
    scheduler: &'s Scheduler<'a>,
    layout: &'s Layout,
    shape: ShapeId,
    passes_cordon: bool,
    skews: Vec<Skew<'s>>,
    company: Company<'s>,
}

impl<'a> Scheduler<'a> {
    pub fn new(
        hosts: Vec<Host<'a>>,
        shapes: Vec<PodShape<'a>>,
        work: &Work,
    ) -> Result<Self, OutOfWork> {
        let mut topology = Topology::new(&hosts, &shapes, work);
        let spread = spread::constraints(&mut topology)?;
        let relations = inter_pod::relations(&mut topology)?;
        let topologies = topology.by_key.into_values().collect();
        let resources = ResourceFit::new(&hosts, &shapes, work)?;
        let eligible = eligibility::lists(&hosts, &shapes, work)?;
        Ok(Self { hosts, shapes, resources, eligible, spread, relations, topologies })
    }

    /// Every node as it is now, without pods.
    pub fn empty_layout(&self) -> Layout {
        Layout {
            access: self.hosts.iter().map(Host::access).collect(),
            pods: vec![Vec::new(); self.hosts.len()],
            hosts: vec![Vec::new(); self.shapes.len()],
            free: self.resources.allocatable.clone(),
        }
    }

    pub fn add(&self, layout: &mut Layout, shape: ShapeId, host: HostId) {
        layout.pods[host].push(shape);
        layout.hosts[shape].push(host);
        self.resources.take(layout, shape, host);
    }

    pub fn remove(&self, layout: &mut Layout, shape: ShapeId, host: HostId) {
        for (list, entry) in [(&mut layout.pods[host], shape), (&mut layout.hosts[shape], host)] {
            if let Some(at) = list.iter().position(|&it| it == entry) {
                list.swap_remove(at);
            }
        }
        self.resources.release(layout, shape, host);
    }

    pub fn attempt<'s>(
        &'s self,
        layout: &'s Layout,
        shape: ShapeId,
        work: &Work,
    ) -> Result<Attempt<'s, 'a>, OutOfWork> {
        let counted = self.spread[shape].iter().map(|it| &it.counted);
        let others = counted
            .chain(self.relations[shape].all().map(|it| &it.shapes))
            .flat_map(|it| it.iter());
        work.spend(1 + others.map(|&other| 1 + layout.hosts[other].len()).sum::<usize>() / 4)?;
        let placement = &self.shapes[shape].placement;
        Ok(Attempt {
            scheduler: self,
            layout,
            shape,
            passes_cordon: !placement.node_name.is_empty() || placement.tolerates(&Taint::CORDON),
            skews: self.spread[shape].iter().map(|it| it.skew(layout)).collect(),
            company: self.relations[shape].company(layout, shape),
        })
    }

    /// The shapes whose pods can make room for this one by being there.
    pub fn helpers(&self, shape: ShapeId) -> impl Iterator<Item = ShapeId> {
        let counted = self.spread[shape].iter().map(|it| &it.counted);
        let sought = self.relations[shape].seeks.iter().map(|it| &it.shapes);
        counted.chain(sought).flat_map(|shapes| shapes.iter().copied())
    }

    /// The lists of the hosts that it may go to, or that its spread compares.
    pub fn surroundings(&self, shape: ShapeId) -> impl Iterator<Item = &[HostId]> {
        self.spread[shape].iter().map(|it| &it.area.hosts[..]).chain([&self.eligible[shape][..]])
    }

    /// By host. Two with the same number can change places, and no filter would notice.
    pub fn likeness(&self, work: &Work) -> Result<Vec<u64>, OutOfWork> {
        let mut hashers = Vec::from_iter(self.hosts.iter().map(|host| {
            let mut hasher = DefaultHasher::new();
            (&*host.node.allocatable, host.csi).hash(&mut hasher);
            hasher
        }));
        let lists = (0..self.shapes.len()).flat_map(|shape| self.surroundings(shape));
        for (number, list) in
            BTreeMap::from_iter(lists.map(|it| (it.as_ptr(), it))).values().enumerate()
        {
            work.spend(list.len())?;
            list.iter().for_each(|&host| number.hash(&mut hashers[host]));
        }
        for domains in &self.topologies {
            let mut sizes: HashMap<_, usize> = HashMap::new();
            domains.iter().for_each(|domain| *sizes.entry(domain).or_default() += 1);
            for (domain, hasher) in domains.iter().zip(&mut hashers) {
                domain.map(|own| (sizes[domain] > 1).then_some(own)).hash(hasher);
            }
        }
        Ok(hashers.iter().map(Hasher::finish).collect())
    }
}

impl<'a> Attempt<'_, 'a> {
    /// For a host that is eligible.
    pub fn fits(&self, host: HostId) -> bool {
        self.is_open(host) && self.crowding(host).is_none()
    }

    /// For any host that is present.
    pub fn misfit(&self, host: HostId) -> Option<Misfit<'a>> {
        let Scheduler { hosts, shapes, .. } = self.scheduler;
        (!self.is_open(host))
            .then_some(Misfit::Cordoned)
            .or_else(|| eligibility::misfit(&shapes[self.shape], &hosts[host]))
            .or_else(|| self.crowding(host))
    }

    fn is_open(&self, host: HostId) -> bool {
        match self.layout.access[host] {
            Access::Open => true,
            Access::Cordoned => self.passes_cordon,
            Access::Absent => false,
        }
    }

    /// The filters that other pods have a part in.
    fn crowding(&self, host: HostId) -> Option<Misfit<'a>> {
        let Scheduler { hosts, shapes, resources, .. } = self.scheduler;
        let (pod, neighbours) =
            (&shapes[self.shape], self.layout.pods[host].iter().map(|&it| &shapes[it]));
        ports::are_taken(pod, neighbours.clone())
            .then_some(Misfit::Ports)
            .or_else(|| resources.misfit(self.layout, self.shape, host))
            .or_else(|| {
                volumes::are_too_many(pod, &hosts[host], neighbours).then_some(Misfit::VolumeLimit)
            })
            .or_else(|| self.skews.iter().find_map(|skew| skew.misfit(host)))
            .or_else(|| self.company.misfit(host))
    }
}
