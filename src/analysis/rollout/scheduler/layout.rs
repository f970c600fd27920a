//! Which pods are where, at one moment.

use super::inputs::{Access, HostId, ShapeId};
use crate::k8s::quantity::Quantity;

#[derive(Clone)]
pub struct Layout {
    /// By host.
    pub access: Vec<Access>,
    /// By host.
    pub pods: Vec<Vec<ShapeId>>,
    /// By shape, a host for each pod.
    pub hosts: Vec<Vec<HostId>>,
    /// By host, and then by resource.
    pub(super) free: Vec<Quantity>,
}

impl Layout {
    /// A host for each pod of these shapes. Those that wait on an absent host do not count.
    pub fn hosts_of<'a>(&'a self, shapes: &'a [ShapeId]) -> impl Iterator<Item = HostId> + 'a {
        let hosts = shapes.iter().flat_map(|&shape| &self.hosts[shape]).copied();
        hosts.filter(|&host| self.access[host] != Access::Absent)
    }
}
