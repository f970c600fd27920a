//! What a source of observations is, and what it works with.

use futures::future::BoxFuture;
use http::StatusCode;
use jiff::Timestamp;

use super::{
    api::{Api, ApiError},
    list::Listed,
};
use crate::{
    k8s::version::KubeVersion,
    knowledge::upgrade_path::UpgradePath,
    snapshot::{
        Snapshot,
        inputs::{Gap, GapCause, Input},
    },
};

/// Told what is being read.
pub type Progress<'a> = &'a (dyn Fn(&str) + Sync);

pub struct Source {
    pub input: Input,
    pub access: Access,
    /// Otherwise it follows the objects, and the sources that are listed before it.
    pub precedes_objects: bool,
    /// Puts its observations into the reader's snapshot. An error becomes a gap.
    pub read: for<'a> fn(&'a mut Reader<'_>) -> BoxFuture<'a, Result<(), ApiError>>,
}

/// Declares each source's file, and lists the sources as `SOURCES`.
macro_rules! declare {
    ($($file:ident),* $(,)?) => {
        $(mod $file;)*
        pub static SOURCES: &[&$crate::cluster::reader::Source] = &[$(&$file::SOURCE),*];
    };
}
pub(super) use declare;

#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    /// The auditor's ClusterRole grants it, and there is no verdict without it.
    Required,
    /// It takes more than that role. If RBAC refuses it, it is listed as unchecked.
    Optional,
    /// The same, and it is read only on request.
    OptIn,
}

pub struct Reader<'a> {
    pub api: &'a Api,
    pub progress: Progress<'a>,
    /// What has been read so far.
    pub snapshot: Snapshot,
    target: Option<KubeVersion>,
    /// What is being read now.
    input: Input,
    access: Access,
}

impl<'a> Reader<'a> {
    pub(super) fn new(
        api: &'a Api,
        progress: Progress<'a>,
        target: Option<KubeVersion>,
        snapshot: Snapshot,
    ) -> Self {
        Self { api, progress, snapshot, target, input: Input::Version, access: Access::Required }
    }

    pub(super) fn begin(&mut self, input: Input, access: Access, at: Timestamp) {
        (self.progress)(&input.to_string());
        self.snapshot.mark_read(&input, at);
        (self.input, self.access) = (input, access);
    }

    pub fn path(&self) -> UpgradePath {
        UpgradePath::audited(self.snapshot.release, self.target)
    }

    /// Notes that a part of the input was not read.
    pub fn gap(&mut self, subject: impl Into<String>, cause: GapCause, reason: impl Into<String>) {
        let gap = Gap { subject: subject.into(), reason: reason.into(), cause };
        self.snapshot.add_gap(&self.input, gap);
    }

    /// The same, for a request that failed.
    pub fn fail_part(&mut self, subject: impl Into<String>, error: &ApiError) {
        match (error.status() == Some(StatusCode::FORBIDDEN), self.access) {
            (false, _) => self.gap(subject, GapCause::Failed, error.to_string()),
            (true, Access::Required) => self.gap(subject, GapCause::Refused, error.to_string()),
            (true, _) => self.gap(subject, GapCause::NotGranted, error.to_string()),
        }
    }

    pub(super) fn fail(&mut self, error: &ApiError) {
        self.fail_part(self.input.to_string(), error);
    }

    /// What a list was folded into. An item that could not be read is a gap.
    pub fn state_of<S>(&mut self, listed: Listed<S>) -> S {
        if let Some(reason) = listed.unreadable {
            self.gap(self.input.to_string(), GapCause::Failed, reason);
        }
        listed.state
    }
}
