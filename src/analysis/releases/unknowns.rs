//! What a snapshot cannot tell of the way to one target.

use super::components::components;
use crate::{
    k8s::{component::API_SERVER, identity::Kind, version::KubeVersion},
    knowledge::{platform_table::Strategy, pool_managers::PoolManager, releases::dropped::Dropped},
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
        gaps.extend(hidden_on_hosts(view, oldest, target));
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

/// Whether the user has no say in the flags of any node's components.
fn platform_writes_flags(view: &View<'_>) -> bool {
    view.nodes().all(|(_, node)| PoolManager::of(node).writes_node_options)
}

/// A cloud that replaces all nodes, and shows none of the control plane, runs that too.
fn is_control_plane_hosted(view: &View<'_>) -> bool {
    view.nodes().all(|(_, node)| {
        !node.is_control_plane() && PoolManager::of(node).strategy == Strategy::Replace
    })
}

fn hidden_on_hosts(view: &View<'_>, oldest_kubelet: KubeVersion, target: KubeVersion) -> Vec<Gap> {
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
    if !flags.is_empty() && !platform_writes_flags(view) {
        let flags = flags.join(", ");
        let reason = format!("no API shows them; a kubelet of {target} exits on {flags}");
        gaps.push(gap("kubelet flags", Unknowable, reason));
    }
    gaps
}

fn hidden_in_pods(view: &View<'_>) -> Vec<Gap> {
    let mut gaps = Vec::new();
    let is_the_users = !platform_writes_flags(view) && !is_control_plane_hosted(view);
    if is_the_users && components(view).all(|component| component.name != API_SERVER) {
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

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{
        snapshot::Snapshot,
        testing::{with_objects, with_pods},
    };

    fn subjects_on_a_node_with(label: &str) -> Vec<String> {
        let node = json!({
            "metadata": {"name": "a", "labels": {label: "pool"}},
            "spec": {},
            "status": {"nodeInfo": {"kubeletVersion": "v1.33.1"}},
        });
        let cluster = with_pods(with_objects(Snapshot::default(), &Kind::NODE, &[node]), &[]);
        let gaps = gaps(&View::new(&cluster), KubeVersion(34));
        gaps.into_iter().map(|(_, gap)| gap.subject).collect()
    }

    #[test]
    fn what_the_platform_sets_is_not_the_users_to_check() {
        let control_plane = "the control plane's versions and flags";
        assert_eq!(subjects_on_a_node_with("team"), ["kubelet flags", control_plane]);
        assert_eq!(subjects_on_a_node_with("eks.amazonaws.com/nodegroup"), ["kubelet flags"]);
        assert_eq!(subjects_on_a_node_with("doks.digitalocean.com/node-pool"), [""; 0]);
    }
}
