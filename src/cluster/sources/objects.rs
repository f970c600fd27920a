//! The cluster's version, and its objects.

use serde::de::Error;

use crate::{
    cluster::{
        api::{ApiError, found},
        list::{self, Paging},
        path,
        reader::Reader,
    },
    k8s::{
        identity::{Kept, Kind},
        object::Object,
    },
    snapshot::{Snapshot, pods::PodSorter},
};

pub async fn version(reader: &mut Reader<'_>) -> Result<(), ApiError> {
    let (release, git_version) = reader.api.version().await?;
    reader.found.release = Some(release);
    reader.found.git_version = Some(git_version.into());
    Ok(())
}

pub async fn of_kind(reader: &mut Reader<'_>, kind: &Kind) -> Result<(), ApiError> {
    let listed = list::objects(reader.api, kind, reader.known.clone(), reader.with_writers).await;
    // A kind that only some clusters serve has no objects on the others.
    let listed = if kind.kept() == Kept::Listed { found(listed)? } else { Some(listed?) };
    let mut objects = listed.map(|listed| reader.state_of(listed)).unwrap_or_default();
    objects.pack();
    reader.found.replace(kind, &objects);
    Ok(())
}

pub async fn pods(reader: &mut Reader<'_>) -> Result<(), ApiError> {
    let add =
        |sorter: &mut PodSorter, json: &str| sorter.add(json).map_err(|error| error.to_string());
    let all = (&*path::all(&Kind::POD), Paging::WHOLE);
    let sorter = reader.fold_keeping_exemptions(&Kind::POD, all, add).await?;
    reader.found.observe(sorter.finish());
    Ok(())
}

/// Parses each object of a kind that has few. They are also kept as objects, so that a finding
/// knows their owners and exemptions. `None`, and a gap, if they were not all read.
pub async fn list_with_objects<T: Clone + Send + Sync + 'static>(
    reader: &mut Reader<'_>,
    kind: &Kind,
    parse: fn(&Kind, &str) -> serde_json::Result<T>,
) -> Option<Vec<T>> {
    let listed_kind = kind.clone();
    let add = move |(parsed, objects): &mut (Vec<T>, Snapshot), json: &str| {
        parsed.push(parse(&listed_kind, json)?);
        objects.apply(Object::from_json(&listed_kind, json).map_err(serde_json::Error::custom)?);
        Ok(())
    };
    let (parsed, objects) = reader.fold(kind, (&path::all(kind), Paging::WHOLE), add).await?;
    reader.found.replace(kind, &objects);
    Some(parsed)
}
