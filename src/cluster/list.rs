//! Paged lists, streamed so that one item is in memory at a time.

use std::{
    collections::{HashMap, HashSet},
    io::Read,
};

use http::{StatusCode, header::ACCEPT};

use super::{
    api::{Api, ApiError},
    backoff::Retry,
    body::stream,
    page::{self, PageMetadata},
    path,
};
use crate::{
    k8s::{
        identity::{Kept, Kind},
        object::{Object, names_in},
        writers::writers_of,
    },
    snapshot::Snapshot,
    text::fingerprint,
};

/// How often one list starts again, before it gives up.
const MOST_RESTARTS: usize = 5;

const METADATA_ONLY: &str = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1";

#[derive(Clone, Copy)]
pub struct Paging {
    /// The API server holds a whole page in memory.
    pub size: u32,
    pub metadata_only: bool,
}

impl Paging {
    pub const WHOLE: Self = Self { size: 500, metadata_only: false };
    pub const METADATA: Self = Self { metadata_only: true, ..Self::WHOLE };
}

pub struct Listed<S> {
    pub state: S,
    pub resource_version: String,
    /// Why the first item that `add` refused could not be read. The others were still added.
    pub unreadable: Option<String>,
    items: usize,
}

/// Folds the JSON of each item into `state`. A list that breaks off yields nothing.
pub async fn fold<S: Clone + Send + Sync + 'static>(
    api: &Api,
    collection: &str,
    state: S,
    add: impl Fn(&mut S, &str) -> Result<(), String> + Clone + Send + 'static,
) -> Result<Listed<S>, ApiError> {
    fold_pages(api, collection, Paging::WHOLE, state, add).await
}

pub async fn fold_pages<S: Clone + Send + Sync + 'static>(
    api: &Api,
    collection: &str,
    paging: Paging,
    state: S,
    add: impl Fn(&mut S, &str) -> Result<(), String> + Clone + Send + 'static,
) -> Result<Listed<S>, ApiError> {
    let first_page = path::with_query(collection, "limit", &paging.size.to_string());
    let form = if paging.metadata_only { METADATA_ONLY } else { "application/json" };
    let empty = move || Listed {
        state: state.clone(),
        resource_version: String::new(),
        unreadable: None,
        items: 0,
    };
    let (mut so_far, mut page) = (None, first_page.clone());
    // By the page's number, since the tokens differ from one start to the next.
    let (mut retries, mut restarts) = (HashMap::<usize, Retry>::new(), 0);
    let mut tokens = HashSet::new();
    loop {
        let read = |response| {
            let (listed, add) = (so_far.take().unwrap_or_else(&empty), add.clone());
            stream(response, move |body| read_page(body, listed, add))
        };
        match api.get(&page).header(ACCEPT, form).run_once(read).await {
            Ok((listed, _)) if listed.items > api.most_items => {
                let cause = format!("it has over {} items", api.most_items);
                return Err(ApiError::Transport {
                    request: format!("listing {collection}"),
                    cause,
                });
            }
            Ok((listed, metadata)) if metadata.r#continue.is_empty() => {
                return Ok(Listed { resource_version: metadata.resource_version, ..listed });
            }
            Ok((_, metadata)) if !tokens.insert(fingerprint(&metadata.r#continue)) => {
                let cause = "the server gave the same continue token twice".into();
                return Err(ApiError::Decode { request: format!("listing {collection}"), cause });
            }
            Ok((listed, metadata)) => {
                so_far = Some(listed);
                page = path::with_query(&first_page, "continue", &metadata.r#continue);
            }
            Err(error) => {
                let has_expired = error.status() == Some(StatusCode::GONE) && page != first_page;
                // A page that broke off has taken the earlier ones with it.
                let must_restart = has_expired || (so_far.is_none() && page != first_page);
                restarts += usize::from(must_restart);
                let retry = retries.entry(tokens.len()).or_default();
                if restarts > MOST_RESTARTS || !(has_expired || retry.again(&error).await) {
                    return Err(error);
                }
                if must_restart {
                    (so_far, page) = (None, first_page.clone());
                    tokens.clear();
                }
            }
        }
    }
}

fn read_page<S>(
    body: impl Read,
    mut listed: Listed<S>,
    add: impl Fn(&mut S, &str) -> Result<(), String>,
) -> serde_json::Result<(Listed<S>, PageMetadata)> {
    let item = |json: &str| {
        listed.items += 1;
        if let Err(cause) = add(&mut listed.state, json) {
            listed.unreadable.get_or_insert_with(|| {
                let names = names_in(json);
                let name = [names.namespace, names.name].into_iter().flatten();
                format!("{} cannot be read: {cause}", Vec::from_iter(name).join("/"))
            });
        }
    };
    let metadata = page::read(body, item)?;
    Ok((listed, metadata))
}

/// The objects of one kind. Those equal to one in `current` share its memory.
pub async fn objects(
    api: &Api,
    kind: &Kind,
    current: Snapshot,
    with_writers: bool,
) -> Result<Listed<Snapshot>, ApiError> {
    let own_kind = kind.clone();
    let add = move |snapshot: &mut Snapshot, json: &str| {
        let mut object = Object::or_gap(&own_kind, json).map_err(|error| error.to_string())?;
        if with_writers {
            object.writers = writers_of(&own_kind, json).map_err(|error| error.to_string())?;
        }
        // Most ReplicaSets and Jobs are history, and of other kinds only the writers are read.
        let is_idle = match own_kind.kept() {
            Kept::Audited => object.workload().is_some_and(|workload| workload.wanted == 0),
            kept => kept == Kept::Never,
        };
        if !is_idle || object.is_notable() {
            snapshot.apply_sharing(object, &current);
        }
        Ok(())
    };
    let size = match kind.name() {
        "CustomResourceDefinition" => 50,
        "Node" => 200,
        _ => 500,
    };
    let paging = Paging { size, metadata_only: kind.known().is_none() };
    fold_pages(api, &path::all(kind), paging, Snapshot::default(), add).await
}
