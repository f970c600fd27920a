//! How long each workload's ready pods took to become so.

use std::collections::HashMap;

use jiff::SignedDuration;

use crate::{
    analysis::workloads,
    k8s::{identity::ObjectRef, pod::Pod},
    snapshot::view::View,
};

/// A new pod may take this many times as long as its peers did: its node's caches are cold.
const MARGIN_OVER_PEERS: f64 = 1.5;

/// What to expect of a workload's next pod.
#[derive(Clone, Copy)]
pub struct ExpectedStartup {
    pub quick: SignedDuration,
    pub slow: SignedDuration,
}

/// Leaves out the workloads that have no pod which shows its time.
pub fn by_workload(view: &View<'_>) -> HashMap<ObjectRef, ExpectedStartup> {
    let mut by_workload: HashMap<ObjectRef, Vec<SignedDuration>> = HashMap::new();
    for set in view.pod_sets() {
        let mut times = set.pods.iter().filter_map(Pod::startup_time).peekable();
        if times.peek().is_some()
            && let Some(workload) = workloads::of_pods(view, set)
        {
            by_workload.entry(workload).or_default().extend(times);
        }
    }
    by_workload.into_iter().map(|(workload, times)| (workload, expected(times))).collect()
}

/// The slowest pods say nothing, since one that was unready for a moment looks as if it had started
/// slowly.
fn expected(mut times: Vec<SignedDuration>) -> ExpectedStartup {
    times.sort();
    let lower_quartile = times[times.len() / 4];
    let median = times[times.len() / 2];
    ExpectedStartup { quick: lower_quartile, slow: median.mul_f64(MARGIN_OVER_PEERS) }
}
