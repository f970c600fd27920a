//! Kubernetes' own components, where they run as pods.

use crate::{
    k8s::{
        component::{self, API_SERVER, Options},
        identity::ObjectRef,
        image::Image,
        pod::{Pod, PodSet},
        pod_template::Container,
        version::{KubeVersion, Version, is_vendors_build, parse_version},
    },
    knowledge::{
        bundled::{self, WorkloadPods},
        releases::dropped::Dropped,
    },
    snapshot::view::View,
};

pub struct Component<'a> {
    pub pod: ObjectRef,
    pub node: Option<&'a str>,
    pub name: &'static str,
    /// `None` if the image's tag does not say.
    pub release: Option<KubeVersion>,
    /// The same, with its patch number.
    pub version: Option<Version>,
    pub is_vendors_build: bool,
    pub is_ready: bool,
    options: &'a Options,
}

struct SystemContainer<'a> {
    set: &'a PodSet,
    pod: &'a Pod,
    container: &'a Container,
}

/// Control planes in other namespaces are those of hosted clusters.
fn system_containers<'a>(view: &View<'a>) -> impl Iterator<Item = SystemContainer<'a>> + use<'a> {
    let sets = view.pod_sets().iter().filter(|set| &*set.namespace == "kube-system");
    let pods = sets.flat_map(|set| set.active().map(move |pod| (set, pod)));
    pods.flat_map(|(set, pod)| {
        set.template.containers.iter().map(move |container| SystemContainer { set, pod, container })
    })
}

pub fn components<'a>(view: &View<'a>) -> impl Iterator<Item = Component<'a>> + use<'a> {
    system_containers(view).filter_map(|SystemContainer { set, pod, container }| {
        let tag = Image::parse(&container.image).tag.unwrap_or_default();
        Some(Component {
            options: container.options.as_deref()?,
            name: component::named(&container.name, &container.image)?,
            pod: set.id_of(pod),
            node: pod.node(),
            is_ready: pod.ready,
            release: tag.parse().ok(),
            version: parse_version(tag),
            is_vendors_build: is_vendors_build(tag),
        })
    })
}

/// The API servers that a platform runs as static pods outside `kube-system`. Their images have
/// neither a component's name nor a version.
pub fn platforms_api_servers<'a>(view: &View<'a>) -> impl Iterator<Item = &'a Pod> + use<'a> {
    let server_version = view.git_version();
    let sets = view.pod_sets().iter().filter(move |set| {
        set.is_static
            && !set.is_control_plane()
            && set.template.containers.iter().any(|container| container.name == API_SERVER)
            && bundled::platform_of(WorkloadPods::of(set), server_version).is_some()
    });
    sets.flat_map(PodSet::active)
}

pub fn etcd_members(view: &View<'_>) -> Vec<(ObjectRef, Version)> {
    let members = system_containers(view).filter_map(|SystemContainer { set, pod, container }| {
        let image = Image::parse(&container.image);
        if image.name() != "etcd" || container.name != "etcd" {
            return None;
        }
        Some((set.id_of(pod), parse_version(image.tag?)?))
    });
    members.collect()
}

impl Component<'_> {
    pub fn uses(&self, dropped: Dropped) -> bool {
        match dropped {
            Dropped::Flag { component, name } => {
                component == self.name && self.options.flags.contains(name)
            }
            _ => self.options.gates.iter().any(|(name, &is_on)| dropped.refuses_gate(name, is_on)),
        }
    }
}
