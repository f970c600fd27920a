//! Everything that runs for good in a cluster, or that an install would run.

use std::borrow::Cow;

use crate::{
    analysis::context::{Context, Moment},
    k8s::{
        identity::{Kind, ObjectRef},
        image::Image,
        object::Object,
        pod::PodSet,
        pod_template::Container,
    },
    knowledge::bundled::WorkloadPods,
    snapshot::{pods::Pods, view::View},
};

/// A DaemonSet, a Deployment, a StatefulSet or a static pod.
pub struct Program<'a> {
    pub id: Cow<'a, ObjectRef>,
    pub pods: WorkloadPods<'a>,
    pub version_label: Option<&'a str>,
}

/// In a check, only those that the install brings.
pub fn all<'a>(context: &Context<'a>) -> Vec<Program<'a>> {
    if let Moment::Check { incoming, .. } = context.moment {
        let workloads = incoming.iter().filter(|object| Kind::WORKLOADS.contains(&object.id.kind));
        return workloads.filter_map(Program::of_workload).collect();
    }
    let view = &context.view;
    let workloads = Kind::WORKLOADS.iter().flat_map(|kind| view.all(kind));
    let mut programs = Vec::from_iter(workloads.filter_map(Program::of_workload));
    let sets = view.consult::<Pods>().into_iter().flat_map(|pods| &pods.0);
    programs.extend(sets.filter_map(|set| Program::known_only_by_pods(set, view)));
    programs
}

impl<'a> Program<'a> {
    fn of_workload(object: &'a Object) -> Option<Self> {
        let workload = object.workload().filter(|workload| workload.replicas != Some(0))?;
        let pods = WorkloadPods {
            namespace: object.id.namespace(),
            labels: &workload.pod_labels,
            template: &workload.template,
        };
        let version_label = workload.version_label.as_deref();
        Some(Self { id: Cow::Borrowed(&object.id), pods, version_label })
    }

    /// Static pods have no workload, and some dumps lack a kind of workload but have its pods.
    fn known_only_by_pods(set: &'a PodSet, view: &View<'_>) -> Option<Self> {
        let pod = set.active().next()?;
        let id = if set.is_static {
            set.id_of(pod)
        } else {
            let workload = set.deployment().or_else(|| set.controller.clone())?;
            if !Kind::WORKLOADS.contains(&workload.kind) || view.get(&workload).is_some() {
                return None;
            }
            workload
        };
        let version_label = set.labels.get("app.kubernetes.io/version");
        Some(Self { id: Cow::Owned(id), pods: WorkloadPods::of(set), version_label })
    }

    /// Without its init containers.
    pub fn containers(&self) -> impl Iterator<Item = &'a Container> + use<'a> {
        self.pods.template.containers.iter().filter(|container| !container.is_init)
    }

    pub fn images(&self) -> impl Iterator<Item = Image<'a>> + use<'a> {
        self.containers().map(|container| Image::parse(&container.image))
    }
}
