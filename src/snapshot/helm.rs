//! Of each Helm release, the revision that its next upgrade starts from.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::inputs::{Input, Observation};
use crate::{
    cluster::helm::{Driver, Rendered, RevisionError, removed_apis},
    k8s::{
        identity::{Kind, ObjectRef},
        wire::Metadata,
    },
};

/// Helm starts from the newest deployed revision, and without one from a failed one.
pub const SELECTOR: &str = "owner=helm,status in (deployed,failed)";

#[derive(Clone, Debug, Default)]
pub struct HelmReleases {
    /// By driver, namespace and the release's name.
    revisions: BTreeMap<(Driver, String, String), HelmRevision>,
    /// Both drivers' objects could be listed.
    pub is_whole: bool,
}

impl Observation for HelmReleases {
    const INPUT: Input = Input::HELM_RELEASES;
}

#[derive(Clone, Debug)]
pub struct HelmRevision {
    /// The Secret or ConfigMap.
    pub id: ObjectRef,
    pub driver: Driver,
    pub release: String,
    pub number: u32,
    pub is_deployed: bool,
    pub removed: Result<Vec<Rendered>, RevisionError>,
}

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

impl HelmReleases {
    pub fn revisions(&self) -> impl Iterator<Item = &HelmRevision> {
        self.revisions.values()
    }

    pub fn extend(&mut self, other: Self) {
        self.revisions.extend(other.revisions);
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
        let key = (driver, namespace.to_owned(), label("name").to_owned());
        let is_deployed = label("status") == "deployed";
        let is_better =
            |kept: &HelmRevision| (kept.is_deployed, kept.number) < (is_deployed, number);
        if self.revisions.get(&key).is_none_or(is_better) {
            let name = metadata.name.as_deref().unwrap_or_default();
            let revision = HelmRevision {
                id: ObjectRef::namespaced(kind_of(driver), namespace, name),
                driver,
                release: label("name").into(),
                number,
                is_deployed,
                removed: removed_apis(driver, &stored),
            };
            self.revisions.insert(key, revision);
        }
        Ok(())
    }
}
