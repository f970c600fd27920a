//! All that the policies take from the cluster.

use std::collections::BTreeSet;

use crate::{
    analysis::requests::{
        pods,
        request::{Impact, Request},
        shapes::POD,
        table,
    },
    config::Config,
    k8s::{
        identity::Kind,
        service::{Service, ServiceRef},
    },
    knowledge::upgrade_path::UpgradePath,
    snapshot::{Snapshot, view::View},
};

/// Past this the cost budget is at risk. The audit still judges the other workloads.
const MOST_WORKLOADS: usize = 120;
/// Of the workloads after each namespace's first. A policy must fit in 1.5 MiB of etcd.
const MOST_LABEL_BYTES: usize = 64_000;
const MOST_SERVICES: usize = 200;

#[derive(PartialEq)]
pub struct Inputs {
    /// The first workload of a namespace comes with all else, so that one fix covers the most.
    pub(super) requests: Vec<Request>,
    /// As `NAMESPACE/NAME`, the likely backends that select pods. A Service that is not known may
    /// be an ExternalName made a moment ago, so a webhook behind it is not denied as a deadlock.
    pub(super) with_pods: Vec<String>,
    /// A webhook behind one of these cannot block its own backend.
    pub(super) without_pods: Vec<String>,
}

impl Inputs {
    pub fn new(snapshot: &Snapshot, config: &Config) -> Self {
        let view = &View::new(snapshot);
        let path = UpgradePath { running: snapshot.release, target: None };
        let mut all = table::requests(view, config, path);
        if path.running.is_none() {
            // With every release to allow for, there is no room for guesses about any of them.
            all.retain(|request| request.release.is_none() || request.doubt.is_none());
        }
        let mut requests = within_limits(all);
        for namespace in requests.iter_mut().filter_map(|request| request.namespace.as_mut()) {
            // The policy runs on a real cluster, where even kube-system may have an opt-out label.
            namespace.labels.complete = namespace.is_seen;
        }
        let has_pods = |service: &Service| service.pod_selector().is_some();
        Self {
            requests,
            with_pods: services(view, |service| service.suits_a_webhook && has_pods(service)),
            without_pods: services(view, |service| !has_pods(service)),
        }
    }
}

/// Everything about each namespace's first workload, and then as many others as fit.
fn within_limits(all: Vec<Request>) -> Vec<Request> {
    let mut namespaces = BTreeSet::new();
    let workloads = all.iter().filter_map(|request| request.workload.clone());
    let firsts =
        BTreeSet::from_iter(workloads.filter(|id| namespaces.insert(id.namespace.clone())));
    let (mut requests, later): (Vec<Request>, Vec<Request>) = all
        .into_iter()
        .partition(|request| request.workload.as_ref().is_none_or(|id| firsts.contains(id)));

    requests.extend(of_any_backend());
    // A message names the first hits, so the gravest go first.
    requests.sort_by_key(|request| match request.impact {
        Impact::CriticalPod => 0,
        Impact::Backend => 1,
        _ => 2,
    });

    let mut bytes = 0;
    let later_pods = later.into_iter().filter(|request| request.shape == POD);
    let fitting = later_pods.take_while(|pod| {
        bytes += label_bytes(pod);
        bytes <= MOST_LABEL_BYTES
    });
    requests.extend(fitting.take(MOST_WORKLOADS.saturating_sub(firsts.len())));
    requests
}

/// A backend's pods are often created with its webhook, so their labels are never known.
fn of_any_backend() -> Vec<Request> {
    let backend = ServiceRef { namespace: "any".into(), name: "any".into() };
    pods::of_backend(&View::new(&Snapshot::default()), &backend)
}

/// As `NAMESPACE/NAME`.
fn services(view: &View<'_>, is_wanted: impl Fn(&Service) -> bool) -> Vec<String> {
    let wanted = view.all(&Kind::SERVICE).filter(|object| object.service().is_some_and(&is_wanted));
    let names = wanted.map(|object| format!("{}/{}", object.id.namespace(), object.id.name));
    names.take(MOST_SERVICES).collect()
}

fn label_bytes(request: &Request) -> usize {
    let of_namespace =
        request.namespace.iter().flat_map(|namespace| namespace.labels.labels.iter());
    let labels = request.labels.labels.iter().chain(of_namespace);
    labels.map(|(key, value)| key.len() + value.len()).sum()
}
