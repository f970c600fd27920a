//! Reads manifests from files, folders, kustomizations, charts and standard input.

mod chart;
mod copies;
mod culprit;
mod entry;
mod error;
mod fields;
mod file;
mod install;
mod json;
mod json_text;
mod kept;
mod locate;
pub mod origins;
pub mod patching;
mod place;
pub mod reader;
pub mod repository;
mod role;
mod section;
mod stream;
mod template;
#[cfg(test)]
mod tests;
pub mod unfollowed;
mod variables;
mod yaml;

pub use self::{error::ManifestError, install::Manifests, yaml::yaml_as_json};
