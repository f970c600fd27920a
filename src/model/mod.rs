//! The domain values that rules read. Nothing here does I/O on a cluster.

pub mod apiservice;
pub mod budget;
pub mod ca_bundle;
pub mod crd;
mod decode;
pub mod finding;
pub mod identity;
pub mod labels;
pub mod object;
pub mod observations;
pub mod openapi;
pub mod pod;
pub mod release;
pub mod schema;
pub mod view;
pub mod webhook;
mod wire;
pub mod workload;
