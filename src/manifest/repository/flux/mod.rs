//! What a Flux Kustomization or HelmRelease deploys.

pub mod helm_release;
pub mod kustomization;
mod source;
mod source_ignore;
