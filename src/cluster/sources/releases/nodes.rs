//! The nodes, and what no API tells of them.

use super::exempting;
use crate::{
    analysis::releases::components::PodFeatures,
    cluster::{
        api::ApiError,
        list::Paging,
        path,
        reader::{Access, Reader, Source},
    },
    k8s::{
        component::API_SERVER,
        identity::Kind,
        node::{Node, Nodes},
        version::KubeVersion,
    },
    knowledge::releases::dropped::Dropped,
    snapshot::inputs::{
        GapCause::{Unknowable, Unreadable},
        Observation,
    },
    text::list,
};

pub static SOURCE: Source = Source {
    input: Nodes::INPUT,
    access: Access::Required,
    precedes_objects: false,
    read: |reader| Box::pin(read(reader)),
};

async fn read(reader: &mut Reader<'_>) -> Result<(), ApiError> {
    let add = |nodes: &mut Nodes, json: &str| {
        let node = Node::from_json(json).map_err(|error| error.to_string())?;
        nodes.0.insert(node.id.name.to_string(), node);
        Ok(())
    };
    let (kind, paging) = (Kind::written("v1", "Node"), Paging { size: 200, metadata_only: false });
    let nodes = exempting::fold(reader, &kind, &path::all(&kind), paging, add).await?;
    let unversioned = nodes.0.values().filter(|node| node.kubelet.is_none());
    let unversioned = list(unversioned.map(|node| &node.id.name), 5);
    if !unversioned.is_empty() {
        let reason = format!("no version that can be read is reported for {unversioned}");
        reader.gap("kubelet versions", Unreadable, reason);
    }
    if let Some(oldest) = nodes.0.values().filter_map(|node| node.kubelet).min() {
        note_what_hosts_hide(reader, oldest);
        note_what_pods_hide(reader);
    }
    reader.snapshot.observe(nodes);
    Ok(())
}

fn note_what_hosts_hide(reader: &mut Reader<'_>, oldest_kubelet: KubeVersion) {
    let Some(target) = reader.path().target else { return };
    let mut flags = Vec::new();
    for (release, dropped) in Dropped::between(oldest_kubelet, target) {
        match dropped {
            Dropped::Flag { component: "kubelet", name } => flags.push(name),
            Dropped::SelinuxMount => {
                let reason = format!(
                    "on nodes with SELinux, pods with different labels cannot share a volume from \
                     {release}; the selinux-warning-controller finds them"
                );
                reader.gap("SELinux labels of volumes", Unknowable, reason);
            }
            _ => {}
        }
    }
    if !flags.is_empty() {
        let flags = flags.join(", ");
        let reason = format!("no API shows them; a kubelet of {target} exits on {flags}");
        reader.gap("kubelet flags", Unknowable, reason);
    }
}

fn note_what_pods_hide(reader: &mut Reader<'_>) {
    let Some(pods) = reader.snapshot.observed::<PodFeatures>() else { return };
    let untagged = pods.components.iter().filter(|pod| pod.component.release.is_none());
    let untagged = list(untagged.map(|pod| &pod.id.name), 5);
    if pods.components.iter().all(|pod| pod.component.name != API_SERVER) {
        let reason = "it does not run as pods in kube-system";
        reader.gap("the control plane's versions and flags", Unknowable, reason);
    }
    if !untagged.is_empty() {
        let reason = format!("the images of {untagged} have no version in their tags");
        reader.gap("component versions", Unknowable, reason);
    }
}
