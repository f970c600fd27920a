//! Tells a pod that is slow to start from one that is stuck.

use std::{cell::OnceCell, collections::HashMap};

use jiff::SignedDuration;

use super::clock::Clock;
use crate::{
    analysis::{
        rollout::startups::{self, ExpectedStartup},
        workloads,
    },
    k8s::{
        identity::ObjectRef,
        pod::{Pod, PodSet},
    },
    snapshot::view::View,
};

pub struct StartupTimes<'a, 'c> {
    view: &'c View<'a>,
    clock: Clock,
    /// How long each workload's ready pods took. Built only once some pod is late.
    usual: OnceCell<HashMap<ObjectRef, ExpectedStartup>>,
}

impl<'a, 'c> StartupTimes<'a, 'c> {
    pub fn new(view: &'c View<'a>, clock: Clock) -> Self {
        Self { view, clock, usual: OnceCell::new() }
    }

    /// Whether the pod is not ready, and has had all the time that a healthy one needs.
    pub fn is_stuck(&self, set: &PodSet, pod: &Pod) -> bool {
        let since = pod.last_progress();
        self.clock.has_stalled(since) && self.clock.is_older(since, self.time_allowed(set, pod))
    }

    /// Whether the pod is not ready yet, and may well become so.
    pub fn is_starting(&self, set: &PodSet, pod: &Pod) -> bool {
        pod.is_active() && !pod.ready && !self.is_stuck(set, pod)
    }

    /// How long the pod may go without progress.
    pub fn time_allowed(&self, set: &PodSet, pod: &Pod) -> SignedDuration {
        // No probe explains a pod that has no node, or whose container the kubelet cannot run.
        if pod.node().is_none() || pod.is_failing() {
            return self.clock.stall_after;
        }
        let usual = self.usual.get_or_init(|| startups::by_workload(self.view));
        let of_peers = workloads::of_pods(self.view, set).and_then(|workload| usual.get(&workload));
        let of_peers = of_peers.map(|expected| expected.slow).unwrap_or_default();
        let of_probes = set.template.probes.allowed_time();
        self.clock.stall_after.saturating_add(of_probes.max(of_peers))
    }
}
