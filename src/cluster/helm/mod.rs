//! Helm's stored revisions.

pub mod decode;
pub mod revisions;
