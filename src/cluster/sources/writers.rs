//! The writers of each kind that once had another API version, and that nothing else lists.

use std::collections::BTreeSet;

use futures::{StreamExt, stream};
use http::StatusCode;

use crate::{
    cluster::{
        api::ApiError,
        list,
        reader::{AT_ONCE, Reader},
    },
    k8s::{identity::Kind, version::KubeVersion},
    knowledge::releases::kinds::BuiltInKind,
    snapshot::{Snapshot, inputs::GapCause},
    text::list,
};

/// Only stable versions, since a request to any other would show in the server's metric.
fn kinds(running: KubeVersion) -> BTreeSet<&'static BuiltInKind> {
    let removed = BuiltInKind::all().filter_map(BuiltInKind::removal);
    let successors = removed.filter_map(|api| api.successor(Some(running), running));
    // Reviews are not stored, and the other two are numerous and never written by hand.
    let is_listed =
        |kind: &str| !kind.ends_with("Review") && !["Event", "ControllerRevision"].contains(&kind);
    successors.filter(|row| row.is_stable() && row.is_in(running) && is_listed(row.kind)).collect()
}

pub async fn read(reader: &mut Reader<'_>) -> Result<(), ApiError> {
    let Some(running) = reader.known.release else { return Ok(()) };
    let api = reader.api;
    // The known kinds are listed anyway, with their writers.
    let other_kinds: Vec<Kind> = kinds(running)
        .into_iter()
        .map(|row| Kind::written(row.api_version, row.kind))
        .filter(|kind| kind.known().is_none())
        .collect();
    let mut lists =
        stream::iter(other_kinds)
            .map(|kind| async move {
                (list::objects(api, &kind, Snapshot::default(), true).await, kind)
            })
            .buffered(AT_ONCE);
    let mut refused = Vec::new();
    while let Some((listed, kind)) = lists.next().await {
        match listed {
            Err(error) if error.status() == Some(StatusCode::NOT_FOUND) => {}
            Err(error) if error.status() == Some(StatusCode::FORBIDDEN) => {
                refused.push(kind.resource())
            }
            Err(ApiError::NotInDump(_)) => reader.not_in_dump("some kinds whose APIs change"),
            listed => {
                let objects = reader.state_of(listed?);
                reader.found.replace(&kind, &objects);
            }
        }
    }
    if !refused.is_empty() {
        let reason = format!("it takes permission to list {}", list(refused, 5));
        reader.gap(reader.input.to_string(), GapCause::Refused, reason);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_is_listed_under_its_real_name() {
        for row in KubeVersion::known().flat_map(kinds) {
            assert_eq!(Kind::written(row.api_version, row.kind).resource(), row.resource);
        }
    }
}
