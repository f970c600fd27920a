//! Reads manifests from files, folders, kustomizations, charts and standard input.

mod copies;
mod entry;
mod error;
mod install;
mod json;
mod json_text;
mod locate;
mod place;
pub mod reader;
pub mod repository;
mod section;
mod stream;
mod template;
#[cfg(test)]
mod tests;
mod unfollowed;
mod yaml;

pub use self::{error::ManifestError, install::Manifests};
