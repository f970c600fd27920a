//! The metadata of every kind that once had another API version.

use std::collections::BTreeSet;

use http::StatusCode;

use super::exempting;
use crate::{
    cluster::{
        api::ApiError,
        list::Paging,
        path,
        reader::{Access, Reader, Source},
    },
    k8s::{identity::Kind, version::KubeVersion, writers::Writers},
    knowledge::releases::kinds::BuiltInKind,
    snapshot::inputs::{GapCause, Observation},
    text::list,
};

pub static SOURCE: Source = Source {
    input: Writers::INPUT,
    access: Access::Required,
    precedes_objects: false,
    read: |reader| Box::pin(read(reader)),
};

const PAGING: Paging = Paging { size: 500, metadata_only: true };

/// Only stable versions, since a request to any other would show in the server's metric.
fn kinds(running: KubeVersion) -> BTreeSet<&'static BuiltInKind> {
    let removed = BuiltInKind::all().filter_map(BuiltInKind::removal);
    let successors = removed.filter_map(|api| api.successor(Some(running), running));
    // Reviews are not stored, and the other two are numerous and never written by hand.
    let is_listed =
        |kind: &str| !kind.ends_with("Review") && !["Event", "ControllerRevision"].contains(&kind);
    successors.filter(|row| row.is_stable() && row.is_in(running) && is_listed(row.kind)).collect()
}

async fn read(reader: &mut Reader<'_>) -> Result<(), ApiError> {
    let Some(running) = reader.snapshot.release else { return Ok(()) };
    let (mut writers, mut refused) = (Writers::default(), Vec::new());
    for row in kinds(running) {
        let kind = Kind::written(row.api_version, row.kind);
        let listed_kind = kind.clone();
        let add = move |writers: &mut Writers, json: &str| {
            writers.add(&listed_kind, json).map_err(|error| format!("{}: {error}", row.resource))
        };
        let collection = path::collection(row.api_version, row.resource, "");
        match exempting::fold(reader, &kind, &collection, PAGING, add).await {
            Ok(Writers(traces)) => writers.0.extend(traces),
            Err(error) if error.status() == Some(StatusCode::NOT_FOUND) => {}
            Err(error) if error.status() == Some(StatusCode::FORBIDDEN) => {
                refused.push(row.resource)
            }
            Err(error) => return Err(error),
        }
    }
    if !refused.is_empty() {
        let reason = format!("it takes permission to list {}", list(refused, 5));
        reader.gap(SOURCE.input.to_string(), GapCause::Refused, reason);
    }
    reader.snapshot.observe(writers);
    Ok(())
}
