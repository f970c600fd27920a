//! The flags of the commands that read manifests.

use std::path::PathBuf;

use clap::Args;

use super::{
    output::{Output, ThresholdArgs},
    target::TargetArgs,
};

#[derive(Debug, Args)]
pub struct CheckArgs {
    /// Files, folders, kustomizations, charts, or - for standard input
    #[arg(required = true, value_name = "PATH")]
    pub paths: Vec<PathBuf>,
    /// Judge every path as an install of its own
    #[arg(long)]
    pub each: bool,
    /// Pass over paths and names that match, with * and ?; may be repeated
    #[arg(long, value_name = "PATTERN")]
    pub exclude: Vec<String>,
    /// Let kustomize and Helm fetch remote bases, charts, dependencies and schemas
    #[arg(long)]
    pub allow_remote: bool,
    #[command(flatten)]
    pub install: InstallArgs,
    #[command(flatten)]
    pub output: Output,
}

#[derive(Debug, Args)]
pub struct InstallArgs {
    #[command(flatten)]
    pub existing: Existing,
    /// The namespace of objects that name none
    #[arg(long, short, default_value = "default")]
    pub namespace: String,
    #[command(flatten)]
    pub target: TargetArgs,
    #[command(flatten)]
    pub threshold: ThresholdArgs,
}

#[derive(Debug, Args)]
pub struct Existing {
    /// Manifests or a dump of what exists already; may be repeated
    #[arg(long, value_name = "PATH", conflicts_with = "cluster")]
    pub against: Vec<PathBuf>,
    /// Read what exists already from the cluster
    #[arg(long)]
    pub cluster: bool,
}
