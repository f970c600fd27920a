//! Why a request to the API server failed.

use std::time::Duration;

use http::StatusCode;

use crate::text::{printable, shorten};

#[derive(Debug, thiserror::Error)]
pub enum ApiError {
    #[error("cannot load the cluster's configuration: {0}")]
    Configure(String),
    #[error("{request} failed: {cause}")]
    Transport { request: String, cause: String },
    #[error("{request} was not answered within {timeout:?}")]
    Timeout { request: String, timeout: Duration },
    #[error("{request} answered {status}: {}", printable(&shorten(.message, 300)))]
    Status { request: String, status: StatusCode, message: String, retry_after: Option<Duration> },
    #[error("{request} gave an unreadable answer: {cause}")]
    Decode { request: String, cause: String },
    /// With what it lacks, such as `pods`.
    #[error("the dump lacks {0}")]
    NotInDump(String),
}

impl ApiError {
    pub fn status(&self) -> Option<StatusCode> {
        if let Self::Status { status, .. } = self { Some(*status) } else { None }
    }

    /// How long the server asked to be left alone.
    pub fn retry_after(&self) -> Option<Duration> {
        if let Self::Status { retry_after, .. } = self { *retry_after } else { None }
    }
}
