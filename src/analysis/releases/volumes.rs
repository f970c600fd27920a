//! Volume types. It is the kubelet that drops them, so one works until its node is upgraded.

use std::collections::BTreeMap;

use super::judged::JudgedReleases;
use crate::{
    analysis::{context::Context, workloads},
    k8s::{
        identity::{Kind, ObjectRef},
        object::Object,
        version::KubeVersion,
        volume::Volume,
    },
    knowledge::releases::dropped::Dropped,
    snapshot::view::View,
};

/// A type of volume that kubelets stop mounting.
#[derive(Clone, Copy)]
pub struct DroppedType<'a> {
    /// Its field in a pod's or a volume's spec, such as `gitRepo`.
    pub field: &'a str,
    pub release: KubeVersion,
}

/// A live workload or PersistentVolume of such a type.
pub struct DroppedVolume<'a> {
    pub object: ObjectRef,
    pub dropped: DroppedType<'a>,
    /// Its kubelets are past that release already.
    pub is_unmountable_today: bool,
    /// `None` for a workload.
    pub persistent: Option<&'a Volume>,
}

impl DroppedType<'_> {
    /// The release that removes the feature gate which turns the type back on, if there is a gate.
    pub fn gate_removed_in(self) -> Option<KubeVersion> {
        Dropped::releases_without(self.field).find(|&later| later > self.release)
    }
}

pub fn in_manifest(subject: &Object, judged: JudgedReleases) -> Vec<DroppedType<'_>> {
    let in_pods =
        subject.workload().into_iter().flat_map(|workload| &workload.template.volume_types);
    let types = in_pods.chain(subject.body::<Volume>().map(|volume| &volume.volume_type));
    let dropped = types.filter_map(|field| {
        let reached =
            || Dropped::releases_without(field).filter(|&release| judged.reaches(release));
        let release = reached().filter(|&at| at <= judged.certain).last().or(reached().next())?;
        Some(DroppedType { field, release })
    });
    dropped.collect()
}

pub fn in_cluster<'a>(context: &Context<'a>) -> Vec<DroppedVolume<'a>> {
    let judged = JudgedReleases::of(context);
    let Some(running) = judged.running else { return Vec::new() };
    let view = &context.view;
    let mut found = Vec::new();
    for ((workload, field), kubelets) in kubelets_by_workload_and_type(view) {
        let oldest = kubelets.into_iter().min().unwrap_or(running);
        found.extend(judge(workload, field, oldest, judged));
    }
    let oldest = view.nodes().filter_map(|(_, node)| node.kubelet()).min().unwrap_or(running);
    for (id, volume) in view.bodies::<Volume>(&Kind::VOLUME) {
        let dropped = judge(id.clone(), &volume.volume_type, oldest, judged);
        found.extend(dropped.map(|dropped| DroppedVolume { persistent: Some(volume), ..dropped }));
    }
    found
}

/// Only for the types that some release drops.
fn kubelets_by_workload_and_type<'a>(
    view: &View<'a>,
) -> BTreeMap<(ObjectRef, &'a str), Vec<KubeVersion>> {
    let mut kubelets: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for set in view.pod_sets() {
        let types = set.template.volume_types.iter();
        for field in types.filter(|field| Dropped::releases_without(field).next().is_some()) {
            for pod in set.active() {
                let workload = workloads::of_pod(view, set, pod);
                let kubelet = pod.node().and_then(|name| view.node(name)?.kubelet());
                kubelets.entry((workload, field.as_str())).or_default().extend(kubelet);
            }
        }
    }
    kubelets
}

fn judge(
    object: ObjectRef,
    field: &str,
    oldest_kubelet: KubeVersion,
    judged: JudgedReleases,
) -> Option<DroppedVolume<'_>> {
    let releases = || Dropped::releases_without(field);
    let ahead = releases().find(|&release| oldest_kubelet < release && judged.reaches(release));
    // While a gate can bring a type back, a pod that has it shows that the gate is on.
    let release = ahead.or_else(|| releases().last().filter(|&last| judged.reaches(last)))?;
    Some(DroppedVolume {
        object,
        dropped: DroppedType { field, release },
        is_unmountable_today: ahead.is_none(),
        persistent: None,
    })
}
