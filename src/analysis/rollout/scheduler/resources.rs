//! The filter NodeResourcesFit.

use std::collections::BTreeMap;

use super::{
    inputs::{Host, HostId, Misfit, PodShape, ShapeId},
    layout::Layout,
    work::{OutOfWork, Work},
};
use crate::k8s::quantity::Quantity;

pub struct ResourceFit<'a> {
    /// Only those that some pod requests.
    names: Vec<&'a str>,
    /// By shape. Each resource is a position in `names`.
    requests: Vec<Box<[(usize, Quantity)]>>,
    /// By host, and then by resource.
    pub(super) allocatable: Vec<Quantity>,
}

/// The scheduler counts CPU in thousandths, and all else in whole units.
fn counted(resource: &str, amount: Quantity) -> Quantity {
    if resource == "cpu" { amount } else { amount.rounded_up() }
}

impl<'a> ResourceFit<'a> {
    pub fn new(
        hosts: &[Host<'a>],
        shapes: &[PodShape<'a>],
        work: &Work,
    ) -> Result<Self, OutOfWork> {
        let (mut names, mut positions) = (Vec::new(), BTreeMap::new());
        let mut requests_of = |shape: &PodShape<'a>| {
            // What a pod does not ask for is not checked, even on a node that is overcommitted.
            let asked = shape.footprint.requests().filter(|(_, amount)| *amount > Quantity::ZERO);
            let numbered = asked.map(|(name, amount)| {
                let position = positions.entry(name).or_insert_with(|| {
                    names.push(name);
                    names.len() - 1
                });
                (*position, counted(name, amount))
            });
            numbered.collect()
        };
        let requests = shapes.iter().map(&mut requests_of).collect();
        work.keep(hosts.len() * names.len() * 4)?;
        let offered = |host: &Host<'_>, name: &str| match host.node.allocatable.get(name) {
            Some(&amount) => counted(name, amount),
            // No kubelet has reported on this node, so nothing can be proved not to fit.
            None if host.node.allocatable.is_empty() => {
                Quantity::ONE.times(u32::MAX).times(u32::MAX)
            }
            None => Quantity::ZERO,
        };
        let allocatable =
            hosts.iter().flat_map(|host| names.iter().map(|name| offered(host, name))).collect();
        Ok(Self { names, requests, allocatable })
    }

    /// The resource's name, the amount that the shape asks for, and the place of the host's share.
    fn claims(
        &self,
        shape: ShapeId,
        host: HostId,
    ) -> impl Iterator<Item = (&'a str, Quantity, usize)> {
        let first = host * self.names.len();
        self.requests[shape].iter().map(move |&(at, amount)| (self.names[at], amount, first + at))
    }

    pub fn take(&self, layout: &mut Layout, shape: ShapeId, host: HostId) {
        self.claims(shape, host)
            .for_each(|(_, amount, at)| layout.free[at] = layout.free[at] - amount);
    }

    pub fn release(&self, layout: &mut Layout, shape: ShapeId, host: HostId) {
        self.claims(shape, host)
            .for_each(|(_, amount, at)| layout.free[at] = layout.free[at] + amount);
    }

    pub fn misfit(&self, layout: &Layout, shape: ShapeId, host: HostId) -> Option<Misfit<'a>> {
        let lacking = self.claims(shape, host).find(|&(_, amount, at)| amount > layout.free[at]);
        lacking.map(|(name, ..)| Misfit::Insufficient(name))
    }

    /// Each resource that the shape asks for, with that amount and what the host has free.
    pub fn room(
        &self,
        layout: &Layout,
        shape: ShapeId,
        host: HostId,
    ) -> impl Iterator<Item = (&'a str, Quantity, Quantity)> {
        self.claims(shape, host).map(|(name, amount, at)| (name, amount, layout.free[at]))
    }

    /// The share of the host that is free, from 0 to 1, by which the scheduler scores it.
    pub fn emptiness(&self, layout: &Layout, shape: ShapeId, host: HostId) -> f64 {
        let share = |at: usize| layout.free[at].approximate() / self.allocatable[at].approximate();
        self.claims(shape, host).map(|(.., at)| share(at)).fold(1.0, f64::min)
    }
}
