//! Every pod of a cluster.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use crate::k8s::{
    metered,
    pod::{Pod, PodSet},
};

/// In the order of each set's first pod.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Pods(pub Vec<PodSet>);

/// Sorts pods into their sets as a list streams past.
#[derive(Clone, Default)]
pub struct PodSorter(HashMap<PodSet, Vec<Pod>>);

impl PodSorter {
    pub fn add(&mut self, json: &str) -> serde_json::Result<()> {
        let (pod, set) = Pod::from_json(json)?;
        self.insert(pod, set)
    }

    pub fn insert(&mut self, pod: Pod, set: PodSet) -> serde_json::Result<()> {
        if let Some(pods) = self.0.get_mut(&set) {
            pods.push(pod);
        } else {
            metered::check_kept::<serde_json::Error>(&(&set, &pod))?;
            self.0.insert(set, vec![pod]);
        }
        Ok(())
    }

    pub fn finish(self) -> Pods {
        let filled = |(mut set, mut pods): (PodSet, Vec<Pod>)| {
            pods.shrink_to_fit();
            set.pods = pods;
            set
        };
        let mut sets = Vec::from_iter(self.0.into_iter().map(filled));
        sets.sort_by_cached_key(|set| set.pods.first().map(|pod| set.id_of(pod)));
        Pods(sets)
    }
}
