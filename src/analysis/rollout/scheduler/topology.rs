//! What spread and affinity both need: the domain of each host, and the pods that a selector means.

use std::{collections::HashMap, rc::Rc};

use smol_str::SmolStr;

use super::{
    inputs::{Host, PodShape, ShapeId},
    work::{OutOfWork, Work},
};
use crate::k8s::placement::Selectable;

/// Stands for one value of a topology key.
pub type Domain = usize;
/// By host. `None` for one that lacks the key.
pub type Domains = Rc<[Option<Domain>]>;

pub struct Topology<'a> {
    pub hosts: &'a [Host<'a>],
    pub shapes: &'a [PodShape<'a>],
    pub work: &'a Work,
    pub by_key: HashMap<SmolStr, Domains>,
    pub by_namespace: HashMap<&'a str, Vec<ShapeId>>,
}

impl<'a> Topology<'a> {
    pub fn new(hosts: &'a [Host<'a>], shapes: &'a [PodShape<'a>], work: &'a Work) -> Self {
        let mut by_namespace: HashMap<_, Vec<_>> = HashMap::new();
        for (id, shape) in shapes.iter().enumerate() {
            by_namespace.entry(shape.namespace).or_default().push(id);
        }
        Self { hosts, shapes, work, by_key: HashMap::new(), by_namespace }
    }

    pub fn domains(&mut self, key: &SmolStr) -> Result<Domains, OutOfWork> {
        if let Some(domains) = self.by_key.get(key) {
            return Ok(domains.clone());
        }
        self.work.keep(self.hosts.len() * 2)?;
        let mut numbers = HashMap::new();
        let numbered = self.hosts.iter().enumerate();
        let domains: Domains = numbered
            .map(|(id, host)| Some(*numbers.entry(host.label(key)?).or_insert(id)))
            .collect();
        self.by_key.insert(key.clone(), domains.clone());
        Ok(domains)
    }

    /// The shapes in `namespaces` that `is_meant`.
    pub fn select<'n>(
        &self,
        namespaces: impl IntoIterator<Item = &'n str>,
        is_meant: impl Fn(&PodShape<'_>) -> bool,
    ) -> Result<Rc<[ShapeId]>, OutOfWork> {
        let mut selected = Vec::new();
        for ids in namespaces.into_iter().filter_map(|name| self.by_namespace.get(name)) {
            self.work.spend(ids.len())?;
            selected.extend(ids.iter().filter(|&&id| is_meant(&self.shapes[id])));
        }
        self.work.keep(selected.len())?;
        selected.sort_unstable();
        selected.dedup();
        Ok(selected.into())
    }
}
