//! What a cluster or a manifest uses that a later release drops.

pub mod clients;
pub mod components;
pub mod helm;
pub mod judged;
pub mod options;
pub mod successors;
pub mod unknowns;
pub mod volumes;
pub mod webhook_versions;
