//! How a command ends.

use std::{io, path::PathBuf};

use crate::{
    cluster::api::ApiError, config::ConfigError, dump::DumpError, manifest::ManifestError,
    server::ServeError, snapshot::file::FileError,
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Exit {
    Clean = 0,
    Findings = 1,
    CouldNotCheck = 2,
}

#[derive(Debug, thiserror::Error)]
pub enum CliError {
    #[error(transparent)]
    Config(#[from] ConfigError),
    #[error(transparent)]
    Manifest(#[from] ManifestError),
    #[error(transparent)]
    Api(#[from] ApiError),
    #[error(transparent)]
    Serve(#[from] ServeError),
    #[error(transparent)]
    Snapshot(#[from] FileError),
    #[error(transparent)]
    Dump(#[from] DumpError),
    #[error("cannot start")]
    Start(#[source] io::Error),
    #[error("cannot finish")]
    Stopped(#[source] io::Error),
    #[error("cannot write the output")]
    Write(#[source] io::Error),
    #[error("cannot write to {0}")]
    Split(PathBuf, #[source] io::Error),
    #[error("{0}")]
    Input(String),
}
