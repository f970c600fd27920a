//! What upgate knows without asking a cluster. Each table names its source.

pub mod addons;
pub mod bundled;
pub mod chart_range;
pub mod karpenter;
pub mod last_images;
pub mod operators;
pub mod platform_table;
pub mod platforms;
pub mod pool_managers;
pub mod pool_settings;
pub mod procedures;
pub mod providers;
pub mod releases;
mod table;
pub mod upgrade_path;
