//! Picks, of each release, the revision that its next upgrade starts from.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::decode::{Driver, RevisionContents, RevisionError, contents};
use crate::{
    k8s::{
        identity::{Kind, ObjectRef},
        wire::Metadata,
    },
    snapshot::helm::HelmRevision,
};

/// Helm starts from the newest deployed revision, and without one from a failed one.
pub const SELECTOR: &str = "owner=helm,status in (deployed,failed)";

/// By namespace and the release's name, each with why its manifest could not be read.
#[derive(Clone, Default)]
pub struct LatestRevisions(BTreeMap<(String, String), (HelmRevision, Option<RevisionError>)>);

#[derive(Deserialize)]
struct Stored {
    metadata: Metadata,
    data: Option<Data>,
}

#[derive(Deserialize)]
struct Data {
    release: Option<String>,
}

pub fn kind_of(driver: Driver) -> Kind {
    Kind::written("v1", if driver == Driver::Secret { "Secret" } else { "ConfigMap" })
}

impl LatestRevisions {
    pub fn finish(self) -> impl Iterator<Item = (HelmRevision, Option<RevisionError>)> {
        self.0.into_values()
    }

    /// `json` is an object that `SELECTOR` selects.
    pub fn add(&mut self, driver: Driver, json: &str) -> Result<(), String> {
        // The parser's own error could quote the data.
        let Stored { metadata, data } =
            serde_json::from_str(json).map_err(|_| "it is not as Helm writes it")?;
        let label = |key: &str| metadata.labels.get(key).unwrap_or_default();
        let (Some(stored), Ok(number)) =
            (data.and_then(|data| data.release), label("version").parse())
        else {
            return Ok(());
        };
        let namespace = metadata.namespace.as_deref().unwrap_or_default();
        let key = (namespace.to_owned(), label("name").to_owned());
        let is_deployed = label("status") == "deployed";
        if self
            .0
            .get(&key)
            .is_none_or(|(kept, _)| (kept.is_deployed, kept.number) < (is_deployed, number))
        {
            let (name, read) =
                (metadata.name.as_deref().unwrap_or_default(), contents(driver, &stored));
            let error = read.as_ref().err().copied();
            let RevisionContents { removed, kube_version } = read.unwrap_or_default();
            let revision = HelmRevision {
                id: ObjectRef::namespaced(kind_of(driver), namespace, name),
                release: label("name").into(),
                number,
                is_deployed,
                removed,
                kube_version,
            };
            self.0.insert(key, (revision, error));
        }
        Ok(())
    }
}
