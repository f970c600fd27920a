//! Reads what people have saved of a cluster: kubectl's output, a support bundle or a must-gather.
//!
//! `archive` finds the files, and `layout` says what each is by its path. `noise` takes out what
//! kubectl printed around the objects, which `json` or `yaml` then hand over one at a time. The
//! `collector` puts them into a `Recording`, from which `gather` fills a snapshot as it would from
//! an API server. `lacks` then decides what the dump's gaps mean for a verdict.

mod archive;
mod collector;
mod contents;
mod error;
mod json;
mod lacks;
mod layout;
mod limits;
mod moment;
mod noise;
#[cfg(test)]
mod tests;
mod yaml;

use std::{path::PathBuf, sync::Arc};

pub use self::{archive::Opened, error::DumpError};
use self::{collector::Collector, limits::Limits};
use crate::{
    cluster::{
        api::{Api, ApiError},
        gather::{Needs, gather},
        reader::Progress,
        recording::Recording,
    },
    snapshot::{
        Snapshot,
        inputs::{Gap, Input},
    },
    stack::with_deep_stack,
};

pub struct Dump {
    recording: Arc<Recording>,
    /// Those that were found while its files were read.
    gaps: Vec<(Input, Gap)>,
}

impl Dump {
    /// `parts` are of one cluster. `asked_for` names resources that they would have, if the
    /// cluster had any.
    pub fn read(
        parts: Vec<Opened>,
        asked_for: &[String],
        progress: Progress<'_>,
    ) -> Result<Self, DumpError> {
        Self::read_within(Limits::STATED, parts, asked_for, progress)
    }

    fn read_within(
        limits: Limits,
        parts: Vec<Opened>,
        asked_for: &[String],
        progress: Progress<'_>,
    ) -> Result<Self, DumpError> {
        let first: PathBuf = parts.first().map(|part| part.path().into()).unwrap_or_default();
        let read_all = || {
            let mut collector = Collector::new(limits, progress);
            collector.expect(asked_for)?;
            for part in parts {
                collector.add(part)?;
            }
            let (recording, gaps) = lacks::assess(collector.finish());
            Ok(Self { recording: recording.into(), gaps })
        };
        with_deep_stack(read_all).map_err(|error| DumpError::Read(first, error))?
    }

    pub async fn snapshot(
        self,
        mut needs: Needs,
        progress: Progress<'_>,
    ) -> Result<Snapshot, ApiError> {
        let live_only = needs.split_off(|input| !input.comes_from_objects());
        if self.recording.git_version.is_none() {
            needs.split_off(|input| *input == Input::Version);
        }
        let api = Api::of_recording(self.recording.clone());
        let mut snapshot = gather(&api, &needs, progress, Snapshot::default()).await?;
        if snapshot.read_at(&Input::Version).is_none() {
            // Ages are counted from this time.
            snapshot.mark_read(&Input::Version, self.recording.taken_at);
        }
        lacks::weigh(&mut snapshot, &self.recording, live_only.inputs());
        for (input, gap) in self.gaps {
            snapshot.add_gap(&input, gap);
        }
        Ok(snapshot)
    }
}
