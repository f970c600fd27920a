//! Follows an object back through everything that built it: from a live object to its manifest,
//! from a chart's field to a value, and from a value to the HelmRelease that sets it.

pub mod catalog;
pub mod live;
pub mod pointing;
pub(super) mod value_layers;
pub(super) mod value_proof;
