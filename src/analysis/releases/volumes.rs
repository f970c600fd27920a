//! Volume types. It is the kubelet that drops them, so one works until its node is upgraded.

use std::fmt::Display;

use super::{components::PodFeatures, judged::JudgedReleases};
use crate::{
    analysis::{context::Context, fault::Fault},
    finding::{Caveat, fix::Fix},
    k8s::{
        identity::ObjectRef, node::Nodes, object::Object, version::KubeVersion,
        volume::InTreeVolumes,
    },
    knowledge::releases::volumes::releases_dropping,
};

fn fault(
    id: &ObjectRef,
    subject: impl Display,
    field: &'static str,
    release: KubeVersion,
) -> Fault {
    let message = format!(
        "{subject} has a volume of type {field}, which kubelets from {release} do not mount."
    );
    let mut fix = String::from(match field {
        "gitRepo" => "Clone the repository into an emptyDir from an init container.",
        _ => "Move the data to a volume of a CSI driver, or of a type that is still built in.",
    });
    if let Some(last) = releases_dropping(field).find(|&later| later > release) {
        fix += &format!(" Before {last}, the kubelet's GitRepoVolumeDriver gate turns it back on.");
    }
    Fault::new(id, format!("has a {field} volume"), message, Fix::new(fix)).biting_in(release)
}

pub fn in_manifest(context: &Context<'_>, subject: &Object) -> Vec<Fault> {
    let judge = |&field: &&'static str| {
        let horizon = JudgedReleases::of(context);
        let reached = || releases_dropping(field).filter(|&release| horizon.reaches(release));
        let release = reached().filter(|&at| at <= horizon.certain).last().or(reached().next())?;
        Some(horizon.weigh(fault(&subject.id, subject, field, release), release))
    };
    subject.dropped_volumes.iter().filter_map(judge).collect()
}

pub fn in_cluster(context: &Context<'_>) -> Vec<Fault> {
    let horizon = JudgedReleases::of(context);
    let Some(running) = horizon.running else { return Vec::new() };
    let nodes = context.view.observed::<Nodes>();
    let kubelet_on = |name: &String| nodes?.0.get(name)?.kubelet;
    let judge = |id: &ObjectRef, field, kubelet: Option<KubeVersion>| {
        let reached = || releases_dropping(field).filter(|&release| horizon.reaches(release));
        if let Some(release) = reached().find(|&release| kubelet.unwrap_or(running) < release) {
            return Some(fault(id, id, field, release));
        }
        // While a gate can bring a type back, a pod that has it shows that the gate is on.
        let last = releases_dropping(field).last().filter(|&last| horizon.reaches(last))?;
        let caveat = Caveat::tolerable("no kubelet there mounts it today either");
        Some(fault(id, id, field, last).only_a_warning(caveat))
    };

    let mut faults = Vec::new();
    let in_pods = context.view.observed::<PodFeatures>().into_iter().flat_map(|pods| &pods.volumes);
    for ((workload, field), hosts) in in_pods {
        faults.extend(judge(workload, field, hosts.iter().filter_map(kubelet_on).min()));
    }
    let oldest = nodes.and_then(|nodes| nodes.0.values().filter_map(|node| node.kubelet).min());
    for volume in context.view.observed::<InTreeVolumes>().into_iter().flat_map(|all| &all.0) {
        faults.extend(judge(&volume.id, volume.field, oldest).map(|fault| {
            let caveat = Caveat::tolerable("no claim holds it");
            fault.hurting(volume.claim.clone()).only_a_warning_if(volume.claim.is_none(), caveat)
        }));
    }
    faults
}
