//! Lists all objects of one kind for a source, and notes a gap if that fails.

use std::collections::BTreeSet;

use super::{
    list::{self, Paging},
    path,
    reader::Reader,
};
use crate::{
    k8s::{
        identity::{Kind, ObjectRef},
        wire::Metadata,
    },
    snapshot::inputs::GapCause,
};

pub enum Part {
    Whole,
    Metadata,
    WithField(&'static str),
}

/// Folds the objects of a kind. `None`, and a gap, if they were not all read.
pub async fn fold<S: Clone + Default + Send + Sync + 'static>(
    reader: &mut Reader<'_>,
    kind: &Kind,
    part: Part,
    add: impl Fn(&mut S, &str) -> serde_json::Result<()> + Clone + Send + 'static,
) -> Option<S> {
    let resource = kind.resource();
    (reader.progress)(&resource);
    let mut collection = path::collection(kind.api_version(), &resource, "");
    if let Part::WithField(selector) = part {
        collection = path::with_query(&collection, "fieldSelector", selector);
    }
    let add = move |state: &mut S, json: &str| add(state, json).map_err(|error| error.to_string());
    let paging = Paging { size: 500, metadata_only: matches!(part, Part::Metadata) };
    match list::fold_pages(reader.api, &collection, paging, S::default(), add).await {
        Ok(listed) => match listed.unreadable {
            None => return Some(listed.state),
            Some(reason) => reader.gap(resource, GapCause::Failed, reason),
        },
        Err(error) => reader.fail_part(resource, &error),
    }
    None
}

pub fn id_in(kind: &Kind, json: &str) -> serde_json::Result<ObjectRef> {
    Metadata::of_object(&mut serde_json::Deserializer::from_str(json)).map(|it| id_of(kind, it))
}

pub fn id_of(kind: &Kind, metadata: Metadata) -> ObjectRef {
    let name = metadata.name.unwrap_or_default();
    ObjectRef { kind: kind.clone(), namespace: metadata.namespace, name }
}

pub async fn names(reader: &mut Reader<'_>, kind: &Kind) -> Option<BTreeSet<ObjectRef>> {
    let own_kind = kind.clone();
    let add = move |names: &mut BTreeSet<ObjectRef>, json: &str| {
        names.insert(id_in(&own_kind, json)?);
        Ok(())
    };
    fold(reader, kind, Part::Metadata, add).await
}
