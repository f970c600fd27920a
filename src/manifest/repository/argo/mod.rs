//! What an Argo CD Application or ApplicationSet deploys.

pub mod application;
pub mod application_set;
mod clusters;
mod environment;
mod generators;
mod git_generator;
mod helm_settings;
mod kustomize_settings;
mod templater;
