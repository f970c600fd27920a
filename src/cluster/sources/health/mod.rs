//! The health of the API server and of what it calls.

use super::tally::AnyTally;
use crate::snapshot::{
    Snapshot,
    pod_tally::{OomKilledPods, PodTally},
};

crate::cluster::reader::declare![
    readyz,
    openapi_v2,
    openapi_protobuf,
    openapi_v3,
    endpoints,
    own_policies
];

pub fn tallies(snapshot: &Snapshot) -> Vec<Box<dyn AnyTally>> {
    vec![Box::new(OomKilledPods::new(snapshot))]
}
