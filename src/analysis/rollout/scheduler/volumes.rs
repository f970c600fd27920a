//! The filters VolumeBinding, VolumeZone and NodeVolumeLimits, for claims that are bound.

use std::collections::BTreeSet;

use super::inputs::{Host, Misfit, PodShape};
use crate::k8s::{placement::Selectable, volume::ZONE_LABELS};

pub fn out_of_reach(pod: &PodShape<'_>, host: &Host<'_>) -> Option<Misfit<'static>> {
    let volumes = || pod.volumes.iter().map(|(_, volume)| volume);
    if volumes().flat_map(|volume| &volume.node_affinity).any(|it| !it.selects(host)) {
        return Some(Misfit::VolumeNode);
    }
    let is_elsewhere = |(key, zones): (&str, &str)| {
        let successor = || ZONE_LABELS.iter().find(|[old, _]| *old == key).map(|[_, new]| *new);
        let own = host.label(key).or_else(|| host.label(successor()?));
        !zones.split("__").any(|zone| Some(zone) == own)
    };
    let has_zone = || ZONE_LABELS.as_flattened().iter().any(|key| host.label(key).is_some());
    (volumes().flat_map(|volume| volume.zones.iter()).any(is_elsewhere) && has_zone())
        .then_some(Misfit::VolumeZone)
}

pub fn are_too_many<'a>(
    pod: &PodShape<'_>,
    host: &Host<'_>,
    neighbours: impl Iterator<Item = &'a PodShape<'a>> + Clone,
) -> bool {
    pod.volumes.iter().filter_map(|(_, volume)| volume.csi_driver.as_ref()).any(|driver| {
        let Some(&limit) = host.csi.and_then(|csi| csi.limits.get(&**driver)) else { return false };
        let of_driver = |shape: &PodShape<'_>| {
            let volumes =
                shape.volumes.iter().filter(|(_, it)| it.csi_driver.as_ref() == Some(driver));
            Vec::from_iter(volumes.map(|(id, _)| id.name.clone()))
        };
        let mut attached = BTreeSet::from_iter(neighbours.clone().flat_map(of_driver));
        let before = attached.len();
        attached.extend(of_driver(pod));
        attached.len() > before.max(limit)
    })
}
