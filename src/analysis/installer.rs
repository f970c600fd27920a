//! What reading tells of whether `kubeadm upgrade` will finish, and what only a rehearsal can tell
//! of any installer's writes.

use std::collections::BTreeSet;

use super::{
    context::Context,
    installer_pods::plans_at_work,
    requests::{kubeadm, pods, request::KUBE_SYSTEM},
    webhooks::{
        admission_policies::{bindings, may_cover},
        matching,
    },
};
use crate::{
    k8s::{
        admission_policy::AdmissionPolicy,
        identity::{Kind, ObjectRef},
        node::Node,
        object::Object,
    },
    snapshot::{pods::Pods, rehearsal::Rehearsal, view::View},
};

const COMPONENTS: [&str; 3] = ["kube-apiserver", "kube-controller-manager", "kube-scheduler"];

/// The API's copy of one of kubeadm's static pods.
pub struct MirrorPod<'a> {
    pub id: ObjectRef,
    pub node: &'a str,
    component: &'a str,
}

pub fn mirror_pods<'a>(view: &View<'a>) -> impl Iterator<Item = MirrorPod<'a>> + use<'a> {
    let sets = view.pod_sets().iter().filter(|set| set.is_control_plane());
    let pods = sets.flat_map(|set| set.pods.iter().map(move |pod| (set, pod)));
    pods.filter_map(|(set, pod)| {
        let node = pod.node()?;
        let component = set.labels.get("component")?;
        Some(MirrorPod { id: set.id_of(pod), node, component })
    })
}

/// Each ready control-plane node that lacks mirror pods, with their components.
pub fn missing_mirrors<'a>(view: &View<'a>) -> Vec<(&'a ObjectRef, Vec<&'static str>)> {
    if kubeadm::settings(view).is_none() || view.observed::<Pods>().is_none() {
        return Vec::new();
    }
    let mirrors = Vec::from_iter(mirror_pods(view));
    let nodes = view.nodes().filter(|(_, node)| node.is_ready && node.is_control_plane());
    let lacking = nodes.map(|(id, _)| {
        let has = |name: &str| {
            mirrors.iter().any(|mirror| mirror.node == &*id.name && mirror.component == name)
        };
        (id, Vec::from_iter(COMPONENTS.into_iter().filter(|name| !has(name))))
    });
    lacking.filter(|(_, missing)| !missing.is_empty()).collect()
}

/// If a taint keeps the health check's pod off every node that is not cordoned, one of those nodes
/// and its taint. Where all are cordoned, kubeadm skips the check.
pub fn taint_against_health_check<'a>(view: &View<'a>) -> Option<(&'a ObjectRef, &'a str)> {
    let job = kubeadm::health_check(kubeadm::settings(view)?).to_string();
    let job = Object::from_json(&Kind::JOB, &job).ok()?;
    let placement = &job.workload()?.template.placement;
    let repelling = |(id, node): (&'a ObjectRef, &'a Node)| {
        let mut taints = node.taints.iter().filter(|taint| taint.effect != "PreferNoSchedule");
        Some((id, &*taints.find(|taint| !placement.tolerates(taint))?.key))
    };
    let open = view.nodes().filter(|(_, node)| !node.is_cordoned);
    open.map(repelling).collect::<Option<Vec<_>>>()?.into_iter().next()
}

/// What could refuse kubeadm's writes or a Plan's pod, unless a rehearsal has tried them all.
pub fn untried_refusers(context: &Context<'_>) -> Vec<ObjectRef> {
    let view = &context.view;
    let mut requests = kubeadm::requests(view);
    let mut namespaces = BTreeSet::from([KUBE_SYSTEM]);
    if requests.is_empty() {
        namespaces = plans_at_work(view).iter().map(|plan| plan.jobs.plan.namespace()).collect();
        requests.extend(namespaces.iter().map(|namespace| pods::of_job(view, namespace)));
    }
    if requests.is_empty()
        || view.consult::<Rehearsal>().is_some_and(|rehearsal| rehearsal.installer.is_whole)
    {
        return Vec::new();
    }
    let policies = [Kind::ADMISSION_POLICY, Kind::MUTATING_POLICY].map(|kind| view.all(&kind));
    let policies = policies.into_iter().flatten().filter(|object| {
        let Some(policy) = object.body::<AdmissionPolicy>() else { return false };
        let covered =
            || requests.iter().filter(|request| may_cover(&policy.match_constraints, request));
        let mut denying = bindings(view, object).filter(|(_, binding)| binding.can_refuse());
        denying.any(|(_, binding)| {
            covered().any(|request| may_cover(&binding.match_resources, request))
        })
    });
    let webhooks = view.webhook_configurations().filter(|object| {
        let mut others =
            object.webhooks().iter().filter(|webhook| !webhook.name.ends_with(".upgate.dev"));
        others.any(|webhook| {
            requests.iter().any(|request| matching::may_match(context, webhook, request))
        })
    });
    // Reading is enough to tell that Pod Security refuses a Plan's pod.
    let level = kubeadm::settings(view).and_then(|_| view.namespace_labels(KUBE_SYSTEM));
    let level = level.and_then(|labels| labels.get("pod-security.kubernetes.io/enforce"));
    let namespace = level.filter(|level| *level != "privileged");
    let namespace = namespace.map(|_| ObjectRef::global(Kind::NAMESPACE, KUBE_SYSTEM));
    let quotas = namespaces.into_iter().flat_map(|name| view.within(&Kind::RESOURCE_QUOTA, name));
    let objects = policies.chain(webhooks).chain(quotas);
    objects.map(|object| object.id.clone()).chain(namespace).collect()
}
