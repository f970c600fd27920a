//! The filters that other pods have no part in: NodeName, TaintToleration, NodeAffinity, and where
//! a volume can be reached.

use std::{
    collections::{HashMap, HashSet},
    rc::Rc,
};

use super::{
    inputs::{Host, HostId, Misfit, PodShape},
    volumes,
    work::{OutOfWork, Work},
};
use crate::k8s::placement::HOSTNAME;

pub fn misfit<'a>(pod: &PodShape<'_>, host: &Host<'a>) -> Option<Misfit<'a>> {
    let placement = &pod.placement;
    let is_bound = !placement.node_name.is_empty();
    (is_bound && *placement.node_name != *host.name)
        .then_some(Misfit::NodeName)
        .or_else(|| host.untolerated(placement).filter(|_| !is_bound).map(Misfit::Taint))
        .or_else(|| (!placement.selects(host)).then_some(Misfit::NodeAffinity))
        .or_else(|| volumes::out_of_reach(pod, host))
}

/// The one node that a pod or one of its volumes names.
pub fn only_node<'a>(pod: &'a PodShape<'_>) -> Option<&'a str> {
    let mut affinities = pod.volumes.iter().flat_map(|(_, volume)| &volume.node_affinity);
    pod.placement.only_node().or_else(|| affinities.find_map(|it| it.only_node()))
}

/// For each shape, the hosts that pass, in order. Most shapes share a list.
pub fn lists(
    hosts: &[Host<'_>],
    shapes: &[PodShape<'_>],
    work: &Work,
) -> Result<Vec<Rc<[HostId]>>, OutOfWork> {
    let mut by_name: HashMap<&str, Vec<HostId>> = HashMap::new();
    for (id, host) in hosts.iter().enumerate() {
        let hostname = host.node.labels.get(HOSTNAME).filter(|name| *name != host.original);
        hostname
            .into_iter()
            .chain([host.original])
            .for_each(|it| by_name.entry(it).or_default().push(id));
    }
    let all = Vec::from_iter(0..hosts.len());
    let (mut by_demands, mut distinct) = (HashMap::new(), HashSet::<Rc<[HostId]>>::new());
    let mut lists = Vec::new();
    for shape in shapes {
        let own = &shape.placement;
        let volumes =
            Vec::from_iter(shape.volumes.iter().map(|(_, it)| (&it.node_affinity, &it.zones)));
        let demands =
            (&own.node_name, &own.node_selector, &own.node_affinity, &own.tolerations, volumes);
        if let Some(list) = by_demands.get(&demands) {
            lists.push(Rc::clone(list));
            continue;
        }
        let tried = only_node(shape).and_then(|name| by_name.get(name)).unwrap_or(&all);
        work.spend(tried.len() * 4)?;
        let passing = tried.iter().copied().filter(|&id| misfit(shape, &hosts[id]).is_none());
        let list: Rc<[HostId]> = passing.collect();
        if distinct.insert(list.clone()) {
            work.keep(list.len())?;
        }
        let list = distinct.get(&list).cloned().unwrap_or(list);
        by_demands.insert(demands, list.clone());
        lists.push(list);
    }
    Ok(lists)
}
