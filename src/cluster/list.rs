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
    /// The most objects on one page.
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
    let mut so_far = None;
    let mut pages = Pages::new(first_page);
    loop {
        let read = |response| {
            let listed = so_far.take().unwrap_or_else(&empty);
            let add = add.clone();
            stream(response, move |body| read_page(body, listed, add))
        };
        let outcome = api.get(&pages.next).header(ACCEPT, form).bulky().run_once(read).await;
        let (listed, metadata) = match outcome {
            Ok(page) => page,
            Err(error) => {
                // A page that broke off has taken the earlier ones with it.
                let has_earlier_pages = so_far.is_some();
                if pages.recover(error, has_earlier_pages).await? == Resume::FromTheStart {
                    so_far = None;
                }
                continue;
            }
        };
        let request = || format!("listing {collection}");
        if listed.items > api.most_items {
            let cause = format!("it has over {} items", api.most_items);
            return Err(ApiError::Transport { request: request(), cause });
        }
        if metadata.r#continue.is_empty() {
            return Ok(Listed { resource_version: metadata.resource_version, ..listed });
        }
        if !pages.turn(&metadata.r#continue) {
            let cause = "the server gave the same continue token twice".into();
            return Err(ApiError::Decode { request: request(), cause });
        }
        so_far = Some(listed);
    }
}

/// How far one list has got, and how often it has failed.
struct Pages {
    first: String,
    /// The path of the page to ask for.
    next: String,
    /// The fingerprint of each continue token since the list last started.
    tokens: HashSet<String>,
    /// By the page's number, since the tokens differ from one start to the next.
    retries: HashMap<usize, Retry>,
    restarts: usize,
}

#[derive(PartialEq)]
enum Resume {
    WithTheSamePage,
    FromTheStart,
}

impl Pages {
    fn new(first: String) -> Self {
        let next = first.clone();
        Self { first, next, tokens: HashSet::new(), retries: HashMap::new(), restarts: 0 }
    }

    /// False if the token has come before, so that the list would never end.
    fn turn(&mut self, token: &str) -> bool {
        self.next = path::with_query(&self.first, "continue", token);
        self.tokens.insert(fingerprint(token))
    }

    /// Gives the error back if the list is not to go on.
    async fn recover(
        &mut self,
        error: ApiError,
        has_earlier_pages: bool,
    ) -> Result<Resume, ApiError> {
        let page_number = self.tokens.len();
        let has_expired = page_number > 0 && error.status() == Some(StatusCode::GONE);
        let must_restart = has_expired || (page_number > 0 && !has_earlier_pages);
        if must_restart && self.restarts == MOST_RESTARTS {
            return Err(error);
        }
        // An expired token is no failure of the server's, so it costs no retry.
        let retry = self.retries.entry(page_number).or_insert_with(Retry::of_read);
        if !has_expired && !retry.again(&error).await {
            return Err(error);
        }
        if !must_restart {
            return Ok(Resume::WithTheSamePage);
        }
        self.restarts += 1;
        self.next = self.first.clone();
        self.tokens.clear();
        Ok(Resume::FromTheStart)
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
    let listed_kind = kind.clone();
    let add = move |snapshot: &mut Snapshot, json: &str| {
        let mut object = Object::or_gap(&listed_kind, json).map_err(|error| error.to_string())?;
        if with_writers {
            object.writers =
                writers_of(&listed_kind, json).map_err(|error| error.to_string())?.into();
        }
        // Most ReplicaSets and Jobs are history, and of other kinds only the writers are read.
        let is_idle = match listed_kind.kept() {
            Kept::Audited => object.workload().is_some_and(|workload| workload.wanted == 0),
            kept => kept == Kept::Never,
        };
        if !is_idle || object.is_notable() {
            snapshot.apply_sharing(object, &current);
        }
        Ok(())
    };
    // The API server holds a whole page in memory, and these objects are large.
    let size = match kind.name() {
        "CustomResourceDefinition" => 50,
        "Node" => 200,
        _ => Paging::WHOLE.size,
    };
    let paging = Paging { size, metadata_only: kind.known().is_none() };
    fold_pages(api, &path::all(kind), paging, Snapshot::default(), add).await
}
