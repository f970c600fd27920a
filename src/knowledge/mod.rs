//! What upgate knows without asking a cluster. Each table names its source.

pub mod platforms;
pub mod pools;
pub mod registries;
pub mod releases;
pub mod upgrade_path;
