//! What a source of facts works with.

use std::collections::BTreeSet;

use http::StatusCode;

use super::{
    api::{Api, ApiError},
    list::{self, Listed, Paging},
    path,
};
use crate::{
    k8s::{
        identity::{Kind, ObjectRef},
        object::Object,
        version::KubeVersion,
        wire::id_in,
    },
    knowledge::upgrade_path::UpgradePath,
    snapshot::{
        Snapshot,
        inputs::{Gap, GapCause, Input},
    },
};

/// How many sources are read side by side, and how many requests one of them makes at once.
pub const AT_ONCE: usize = 8;

/// Told what is being read.
pub type Progress<'a> = &'a (dyn Fn(&str) + Sync);

pub struct Reader<'a> {
    pub api: &'a Api,
    pub progress: Progress<'a>,
    /// What the rounds before this one have read.
    pub known: &'a Snapshot,
    /// What this source adds to that.
    pub found: Snapshot,
    pub target: Option<KubeVersion>,
    /// Whether objects are read with the traces of their writers.
    pub with_writers: bool,
    pub input: Input,
}

impl Reader<'_> {
    pub fn begin(&mut self) {
        (self.progress)(&self.input.to_string());
        self.found.mark_read(&self.input, self.api.now());
    }

    pub fn path(&self) -> UpgradePath {
        UpgradePath::audited(self.known.release, self.target)
    }

    /// Notes that a part of the input was not read.
    pub fn gap(&mut self, subject: impl Into<String>, cause: GapCause, reason: impl Into<String>) {
        let gap = Gap { subject: subject.into(), reason: reason.into(), cause };
        self.found.add_gap(&self.input, gap);
    }

    /// The same, for a request that failed.
    pub fn fail(&mut self, subject: impl Into<String>, error: &ApiError) {
        if let ApiError::NotInDump(resource) = error {
            return self.not_in_dump(resource.clone());
        }
        let cause = match error.status() {
            Some(StatusCode::FORBIDDEN) if self.input.takes_more_access() => GapCause::NotGranted,
            Some(StatusCode::FORBIDDEN) => GapCause::Refused,
            _ => GapCause::Failed,
        };
        self.gap(subject, cause, error.to_string());
    }

    pub fn not_in_dump(&mut self, subject: impl Into<String>) {
        self.gap(subject, GapCause::BeyondDump, Gap::NOT_IN_DUMP);
    }

    /// Whether an object that a list lacked does not exist. A dump may have only some of a kind,
    /// which is then noted as a gap.
    pub fn is_known_to_be_gone(&mut self, id: &ObjectRef) -> bool {
        let is_known = self.api.recording().is_none_or(|recording| recording.would_have(id));
        if !is_known {
            self.not_in_dump(format!("some {}", id.kind.resource()));
        }
        is_known
    }

    /// `None` in place of something that a dump lacks, which is noted as a gap.
    pub fn if_dumped<T>(
        &mut self,
        read: Result<Option<T>, ApiError>,
    ) -> Result<Option<T>, ApiError> {
        if let Err(ApiError::NotInDump(resource)) = read {
            self.not_in_dump(resource);
            return Ok(None);
        }
        read
    }

    /// What a list was folded into. An item that could not be read is a gap.
    pub fn state_of<S>(&mut self, listed: Listed<S>) -> S {
        if let Some(reason) = listed.unreadable {
            self.gap(self.input.to_string(), GapCause::Failed, reason);
        }
        listed.state
    }

    /// Folds the objects of a kind. `None`, and a gap, if they were not all read.
    pub async fn fold<S: Clone + Default + Send + Sync + 'static>(
        &mut self,
        kind: &Kind,
        (collection, paging): (&str, Paging),
        add: impl Fn(&mut S, &str) -> serde_json::Result<()> + Clone + Send + 'static,
    ) -> Option<S> {
        let add =
            move |state: &mut S, json: &str| add(state, json).map_err(|error| error.to_string());
        match list::fold_pages(self.api, collection, paging, S::default(), add).await {
            Ok(Listed { state, unreadable: None, .. }) => return Some(state),
            Ok(Listed { unreadable: Some(reason), .. }) => {
                self.gap(kind.resource(), GapCause::Failed, reason)
            }
            Err(error) => self.fail(kind.resource(), &error),
        }
        None
    }

    /// The names of a kind's objects, as far as `is_wanted`.
    pub async fn names(
        &mut self,
        kind: &Kind,
        is_wanted: impl Fn(&ObjectRef) -> bool + Clone + Send + 'static,
    ) -> Option<BTreeSet<ObjectRef>> {
        let listed_kind = kind.clone();
        let add = move |names: &mut BTreeSet<ObjectRef>, json: &str| {
            let id = id_in(&listed_kind, json)?;
            if is_wanted(&id) {
                names.insert(id);
            }
            Ok(())
        };
        self.fold(kind, (&path::all(kind), Paging::METADATA), add).await
    }

    /// For a kind that is not kept as objects. Those with `upgate.dev/allow` are, for the verdict.
    pub async fn fold_keeping_exemptions<S: Clone + Default + Send + Sync + 'static>(
        &mut self,
        kind: &Kind,
        (collection, paging): (&str, Paging),
        add: impl Fn(&mut S, &str) -> Result<(), String> + Clone + Send + 'static,
    ) -> Result<S, ApiError> {
        let listed_kind = kind.clone();
        let add = move |(state, annotated): &mut (S, Snapshot), json: &str| {
            // Few objects have the annotation, so only those are parsed a second time.
            if json.contains("\"upgate.dev/allow\"")
                && let Ok(object) = Object::from_json(&listed_kind, json)
            {
                annotated.apply(object);
            }
            add(state, json)
        };
        let listed =
            list::fold_pages(self.api, collection, paging, Default::default(), add).await?;
        let (state, annotated) = self.state_of(listed);
        self.found.replace(kind, &annotated);
        Ok(state)
    }
}
