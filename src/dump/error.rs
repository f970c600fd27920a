//! Why a dump as a whole cannot be read. One bad file among others is only a gap.

use std::{io, path::PathBuf};

#[derive(Debug, thiserror::Error)]
pub enum DumpError {
    #[error("cannot read {0}")]
    Read(PathBuf, #[source] io::Error),
    #[error("{0} is cut short or damaged")]
    Damaged(PathBuf, #[source] io::Error),
    #[error("{0} is packed with {1}, which upgate does not read; unpack it first")]
    Packing(PathBuf, &'static str),
    #[error("{0} is past the limit of {1}")]
    PastLimit(PathBuf, String),
    #[error("{0}: {1}")]
    Unparsed(PathBuf, String),
    #[error(
        "{0} has no Kubernetes objects; --from takes a file from --save, the output of `kubectl \
         get -A -o json` or `-o yaml`, a cluster-info dump, a support bundle or a must-gather"
    )]
    NoObjects(PathBuf),
    #[error("{0} has objects of more than one cluster; give --from one cluster's dump")]
    SeveralClusters(PathBuf),
    #[error("--dumped takes plural names such as poddisruptionbudgets, and {0:?} is not one")]
    UnknownResource(String),
}
