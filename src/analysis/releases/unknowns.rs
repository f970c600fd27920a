//! What a snapshot cannot tell of the way to one target.

use super::components::components;
use crate::{
    k8s::{component::API_SERVER, identity::Kind, version::KubeVersion},
    knowledge::releases::dropped::Dropped,
    snapshot::{
        inputs::{
            Gap,
            GapCause::{self, NotAsked, Unknowable, Unreadable},
            Input,
        },
        pods::Pods,
        rehearsal::Rehearsal,
        view::View,
    },
    text::list,
};

fn gap(subject: &str, cause: GapCause, reason: String) -> Gap {
    Gap { subject: subject.into(), reason, cause }
}

pub fn gaps(view: &View<'_>, target: KubeVersion) -> Vec<(Input, Gap)> {
    let mut gaps = Vec::new();
    let unversioned =
        view.nodes().filter(|(_, node)| node.kubelet().is_none() && !node.is_virtual());
    let unversioned = list(unversioned.map(|(id, _)| &id.name), 5);
    if !unversioned.is_empty() {
        let reason = format!("no version that can be read is reported for {unversioned}");
        gaps.push(gap("kubelet versions", Unreadable, reason));
    }
    if let Some(oldest) = view.nodes().filter_map(|(_, node)| node.kubelet()).min() {
        gaps.extend(hidden_on_hosts(oldest, target));
        gaps.extend(view.observed::<Pods>().into_iter().flat_map(|_| hidden_in_pods(view)));
    }
    let of_nodes = gaps.into_iter().map(|gap| (Input::Objects(Kind::NODE), gap));
    let rehearsed = view.observed::<Rehearsal>().and_then(|rehearsal| rehearsal.target);
    let unrehearsed = rehearsed.filter(|&rehearsed| rehearsed < target).map(|rehearsed| {
        let reason = format!("the snapshot was saved with {rehearsed} as its target");
        (Input::Rehearsal, gap("the rehearsal of later API servers' writes", NotAsked, reason))
    });
    of_nodes.chain(unrehearsed).collect()
}

fn hidden_on_hosts(oldest_kubelet: KubeVersion, target: KubeVersion) -> Vec<Gap> {
    let mut gaps = Vec::new();
    let mut flags = Vec::new();
    for (release, dropped) in Dropped::between(oldest_kubelet, target) {
        match dropped {
            Dropped::Flag { component: "kubelet", name } => flags.push(name),
            Dropped::SelinuxMount => {
                let reason = format!(
                    "on nodes with SELinux, pods with different labels cannot share a volume from \
                     {release}; the selinux-warning-controller finds them"
                );
                gaps.push(gap("SELinux labels of volumes", Unknowable, reason));
            }
            _ => {}
        }
    }
    if !flags.is_empty() {
        let flags = flags.join(", ");
        let reason = format!("no API shows them; a kubelet of {target} exits on {flags}");
        gaps.push(gap("kubelet flags", Unknowable, reason));
    }
    gaps
}

fn hidden_in_pods(view: &View<'_>) -> Vec<Gap> {
    let mut gaps = Vec::new();
    if components(view).all(|component| component.name != API_SERVER) {
        let reason = "it does not run as pods in kube-system".into();
        gaps.push(gap("the control plane's versions and flags", Unknowable, reason));
    }
    let untagged = components(view).filter(|component| component.release.is_none());
    let untagged = list(untagged.map(|component| component.pod.name), 5);
    if !untagged.is_empty() {
        let reason = format!("the images of {untagged} have no version in their tags");
        gaps.push(gap("component versions", Unknowable, reason));
    }
    gaps
}
