//! The filter NodeResourcesFit:
//! <https://github.com/kubernetes/kubernetes/blob/v1.34.1/pkg/scheduler/framework/plugins/noderesources/fit.go>

use std::collections::HashSet;

use indexmap::IndexSet;

use super::{
    inputs::{ByShape, Host, HostId, ShapeId, Shapes},
    layout::Layout,
    numbered::{NumberedSet, id_type},
};
use crate::k8s::quantity::Quantity;

id_type! {
    /// Shapes with the same requests have the same number.
    RequestsId
}

pub struct ResourceFit<'a> {
    requests: NumberedSet<RequestsId, Box<[Request<'a>]>>,
    requests_of_shape: ByShape<RequestsId>,
    /// How many resources each host has in `allocatable`.
    columns: usize,
    /// By host, and then by resource.
    allocatable: Vec<Quantity>,
}

#[derive(PartialEq, Eq, Hash)]
struct Request<'a> {
    resource: &'a str,
    /// The place of the resource among each host's amounts.
    column: usize,
    amount: Quantity,
}

/// A resource of which a host has less than a pod requests.
#[derive(Clone, Copy)]
pub struct ResourceShortage<'a> {
    pub resource: &'a str,
    pub requested: Quantity,
    pub free: Quantity,
}

/// Stands for every resource that no node offers, so that made-up names cost no memory.
const NOT_OFFERED: &str = "";

/// The scheduler counts CPU in thousandths, and all else in whole units.
fn rounded(resource: &str, amount: Quantity) -> Quantity {
    if resource == "cpu" { amount } else { amount.rounded_up() }
}

fn offered(host: &Host<'_>, resource: &str) -> Quantity {
    match host.node.allocatable.get(resource) {
        Some(&amount) => rounded(resource, amount),
        // No kubelet has reported on this node, so nothing can be proved not to fit.
        None if host.node.allocatable.is_empty() => Quantity::ONE.times(u32::MAX).times(u32::MAX),
        None => Quantity::ZERO,
    }
}

impl<'a> ResourceFit<'a> {
    pub fn new(hosts: &[Host<'a>], shapes: &Shapes<'_, 'a>) -> Self {
        let on_offer: HashSet<&str> = hosts
            .iter()
            .flat_map(|host| host.node.allocatable.keys())
            .map(|name| &**name)
            .collect();
        let mut columns = IndexSet::new();
        let mut requests = NumberedSet::default();
        let mut requests_of_shape = ByShape::with_capacity(shapes.len());
        for shape in shapes {
            let mut of_shape = Vec::new();
            // What a pod does not ask for is not checked, even on a node that is overcommitted.
            for (resource, amount) in shape.footprint.requests() {
                if amount > Quantity::ZERO {
                    let name = if on_offer.contains(resource) { resource } else { NOT_OFFERED };
                    let (column, _) = columns.insert_full(name);
                    of_shape.push(Request { resource, column, amount: rounded(resource, amount) });
                }
            }
            requests_of_shape.push(requests.number(of_shape.into()));
        }
        let allocatable =
            hosts.iter().flat_map(|host| columns.iter().map(|name| offered(host, name))).collect();
        Self { requests, requests_of_shape, columns: columns.len(), allocatable }
    }

    pub(super) fn allocatable(&self) -> &[Quantity] {
        &self.allocatable
    }

    pub fn requests_of(&self, shape: ShapeId) -> RequestsId {
        self.requests_of_shape[shape]
    }

    /// Each request of the shape, with the place of the host's amount of that resource.
    fn requests_on(
        &self,
        shape: ShapeId,
        host: HostId,
    ) -> impl Iterator<Item = (&Request<'a>, usize)> {
        let first = host * self.columns;
        let requests = &self.requests[self.requests_of_shape[shape]];
        requests.iter().map(move |request| (request, first + request.column))
    }

    pub(super) fn take(&self, layout: &mut Layout, shape: ShapeId, host: HostId) {
        for (request, place) in self.requests_on(shape, host) {
            layout.free[place] = layout.free[place] - request.amount;
        }
    }

    pub(super) fn release(&self, layout: &mut Layout, shape: ShapeId, host: HostId) {
        for (request, place) in self.requests_on(shape, host) {
            layout.free[place] = layout.free[place] + request.amount;
        }
    }

    /// The first resource of which the host has too little for one more pod of the shape.
    pub fn shortage(
        &self,
        layout: &Layout,
        shape: ShapeId,
        host: HostId,
    ) -> Option<ResourceShortage<'a>> {
        self.requests_on(shape, host).find_map(|(&Request { resource, amount, .. }, place)| {
            let free = layout.free[place];
            (amount > free).then_some(ResourceShortage { resource, requested: amount, free })
        })
    }

    pub fn fits_when_empty(&self, shape: ShapeId, host: HostId) -> bool {
        self.requests_on(shape, host)
            .all(|(request, place)| request.amount <= self.allocatable[place])
    }

    /// How many more pods of the shape the host has the resources for.
    pub fn room_for(&self, layout: &Layout, shape: ShapeId, host: HostId) -> u32 {
        let fitting = self.requests_on(shape, host).map(|(request, place)| {
            let free = layout.free[place].max(Quantity::ZERO);
            let rounded_up = free.in_units_of(request.amount);
            rounded_up - u32::from(request.amount.times(rounded_up) > free)
        });
        fitting.min().unwrap_or(u32::MAX)
    }

    /// The share of the host that is free, from 0 to 1, by which the scheduler scores it.
    pub fn emptiness(&self, layout: &Layout, shape: ShapeId, host: HostId) -> f64 {
        let share =
            |place: usize| layout.free[place].approximate() / self.allocatable[place].approximate();
        self.requests_on(shape, host).map(|(_, place)| share(place)).fold(1.0, f64::min)
    }
}
