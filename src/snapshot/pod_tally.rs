//! What is kept of a cluster's pods while they stream past, each once.

use super::{
    Snapshot,
    inputs::{Input, Observation},
};
use crate::k8s::{identity::Kind, pod::Pod, pod_spec::PodSpec};

/// Its `INPUT` is `PODS`.
pub trait PodTally: Observation + Clone {
    /// `snapshot` has the cluster's other objects.
    fn new(snapshot: &Snapshot) -> Self;
    /// `json` is the whole pod.
    fn add(&mut self, pod: &Pod, json: &str, snapshot: &Snapshot);
}

pub const PODS: Input = Input::Objects(Kind::POD);

#[derive(Clone, Debug, Default)]
pub struct OomKilledPods(pub Vec<Pod>);

impl Observation for OomKilledPods {
    const INPUT: Input = PODS;
}

impl PodTally for OomKilledPods {
    fn new(_: &Snapshot) -> Self {
        Self::default()
    }

    fn add(&mut self, pod: &Pod, _: &str, _: &Snapshot) {
        if !pod.oom_kills.is_empty() {
            self.0.push(Pod { spec: PodSpec::default(), ..pod.clone() });
        }
    }
}
