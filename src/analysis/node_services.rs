//! The pods that every other pod of a node depends on.

use jiff::SignedDuration;

use super::{context::Context, requests::pods::is_cni};
use crate::k8s::{
    component,
    identity::Kind,
    pod::{Pod, PodSet},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum NodeService {
    Cni,
    Proxy,
    Dns,
}

pub struct DownService<'a> {
    pub service: NodeService,
    pub set: &'a PodSet,
    pub pod: &'a Pod,
}

impl NodeService {
    pub fn name(self) -> &'static str {
        match self {
            Self::Cni => "the CNI",
            Self::Proxy => "kube-proxy",
            Self::Dns => "DNS",
        }
    }

    fn of(context: &Context<'_>, set: &PodSet) -> Option<Self> {
        let mut containers = set.template.containers.iter();
        let daemon_set = set.controller.as_ref().filter(|id| id.kind == Kind::DAEMON_SET);
        if set.template.host_network
            && daemon_set.and_then(|id| context.view.get(id)).is_some_and(is_cni)
        {
            Some(Self::Cni)
        } else if set.stays_on_node()
            && containers.any(|container| {
                component::named(&container.name, &container.image) == Some("kube-proxy")
            })
        {
            Some(Self::Proxy)
        } else {
            let is_dns = matches!(set.labels.get("k8s-app"), Some("kube-dns" | "node-local-dns"));
            (is_dns && &*set.namespace == "kube-system").then_some(Self::Dns)
        }
    }
}

/// Those that have been down for `time`, on nodes that report. The cluster's DNS is down only if
/// none of its pods is ready.
pub fn down_for<'a>(context: &Context<'a>, time: SignedDuration) -> Vec<DownService<'a>> {
    let view = &context.view;
    let mut down = Vec::new();
    let is_shared_dns = |set: &PodSet| {
        !set.stays_on_node() && NodeService::of(context, set) == Some(NodeService::Dns)
    };
    let has_dns =
        view.pod_sets().iter().any(|set| is_shared_dns(set) && set.active().any(|pod| pod.ready));
    for set in view.pod_sets() {
        let Some(service) = NodeService::of(context, set) else { continue };
        if has_dns && is_shared_dns(set) {
            continue;
        }
        let pods = set.active().filter(|pod| {
            let node = pod.node().and_then(|name| view.node(name));
            view.is_older(pod.unready_since(), time) && node.is_none_or(|node| !node.is_silent())
        });
        down.extend(pods.map(|pod| DownService { service, set, pod }));
    }
    down
}
