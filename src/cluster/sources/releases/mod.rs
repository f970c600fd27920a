//! What the cluster uses that a release may drop.

mod exempting;

use super::tally::AnyTally;
use crate::{
    analysis::releases::components::PodFeatures,
    snapshot::{Snapshot, pod_tally::PodTally},
};

crate::cluster::reader::declare![
    nodes,
    kubelets,
    in_tree_volumes,
    helm_releases,
    writers,
    deprecated_requests,
];

pub fn tallies(snapshot: &Snapshot) -> Vec<Box<dyn AnyTally>> {
    vec![Box::new(PodFeatures::new(snapshot))]
}
