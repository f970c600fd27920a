//! Lists a collection and follows its changes for ever.

use std::{sync::Arc, time::Duration};

use http::StatusCode;
use http_body_util::BodyExt;
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::{
    sync::Notify,
    time::{Instant, sleep, timeout},
};

use super::{
    api::{Api, ApiError},
    body::MAX_OBJECT_BYTES,
    list, path,
    readiness::Readiness,
};

const WATCH_SECONDS: u64 = 290;
/// Bookmarks come every minute, so a watch this silent has lost its server.
const SILENCE: Duration = Duration::from_secs(130);
const FIRST_RETRY: Duration = Duration::from_millis(200);
const LAST_RETRY: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum EventType {
    Added,
    Modified,
    Deleted,
    Bookmark,
    Error,
}

/// What a watch feeds.
pub trait Follower: Send + Sync {
    /// Takes in the whole collection, and returns the resource version to watch from.
    fn relist(
        &self,
        api: &Api,
        collection: &str,
    ) -> impl Future<Output = Result<String, ApiError>> + Send;
    fn event(&self, event: EventType, json: &str);
    fn connected(&self, _is_connected: bool) {}
}

pub async fn follow(
    api: Api,
    readiness: Arc<Readiness>,
    collection: String,
    follower: impl Follower,
) {
    let mut position: Option<String> = None;
    let mut retry = FIRST_RETRY;
    loop {
        readiness.wait().await;
        let attempt = async {
            if position.is_none() {
                position = Some(follower.relist(&api, &collection).await?);
            }
            let started = Instant::now();
            let outcome = watch(&api, &collection, &mut position, &follower).await;
            // A watch that lasted was healthy, however it ended.
            if started.elapsed() > Duration::from_secs(2) {
                retry = FIRST_RETRY;
            }
            outcome
        };
        if let Err(error) = attempt.await {
            tracing::warn!(%error, collection, "watch interrupted");
        }
        follower.connected(false);
        sleep(retry).await;
        retry = (retry * 2).min(LAST_RETRY);
    }
}

/// Moves `position` along, and clears it when only a new list can continue.
async fn watch(
    api: &Api,
    collection: &str,
    position: &mut Option<String>,
    follower: &impl Follower,
) -> Result<(), ApiError> {
    let url =
        path::with_query(collection, "resourceVersion", position.as_deref().unwrap_or_default());
    let url = format!("{url}&watch=true&allowWatchBookmarks=true&timeoutSeconds={WATCH_SECONDS}");
    let response =
        api.get(&url).run(|response| async { Ok(response) }).await.inspect_err(|error| {
            // 504 is the answer to a version from the future, as after a restore of etcd.
            if matches!(error.status(), Some(StatusCode::GONE | StatusCode::GATEWAY_TIMEOUT)) {
                *position = None;
            }
        })?;
    follower.connected(true);
    let request = format!("WATCH {collection}");
    let (mut body, mut line) = (response.into_body(), Vec::new());
    loop {
        let frame = timeout(SILENCE, body.frame()).await;
        let Some(frame) =
            frame.map_err(|_| ApiError::Timeout { request: request.clone(), timeout: SILENCE })?
        else {
            return Ok(());
        };
        let frame = frame.map_err(|error| ApiError::Transport {
            request: request.clone(),
            cause: error.to_string(),
        })?;
        for piece in frame.into_data().unwrap_or_default().split_inclusive(|&byte| byte == b'\n') {
            line.extend_from_slice(piece);
            if line.ends_with(b"\n") || line.len() > MAX_OBJECT_BYTES {
                *position = None;
                let version = deliver(&std::mem::take(&mut line), follower);
                *position =
                    Some(version.map_err(|cause| ApiError::Transport {
                        request: request.clone(),
                        cause,
                    })?);
            }
        }
    }
}

/// Returns the event's resource version.
fn deliver(line: &[u8], follower: &impl Follower) -> Result<String, String> {
    #[derive(Deserialize)]
    struct Event<'a> {
        r#type: EventType,
        #[serde(borrow)]
        object: &'a RawValue,
    }
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Outline {
        metadata: Versioned,
        message: String,
    }
    #[derive(Default, Deserialize)]
    #[serde(default, rename_all = "camelCase")]
    struct Versioned {
        resource_version: String,
    }

    let event: Event<'_> = serde_json::from_slice(line).map_err(|error| error.to_string())?;
    let outline: Outline =
        serde_json::from_str(event.object.get()).map_err(|error| error.to_string())?;
    match event.r#type {
        EventType::Error => return Err(outline.message),
        EventType::Bookmark => {}
        change => follower.event(change, event.object.get()),
    }
    Ok(outline.metadata.resource_version)
}

/// Wakes a task when one object is created or deleted and, if asked, when it is modified.
#[derive(Clone)]
pub struct Alarm {
    pub wake: Arc<Notify>,
    pub on_modified: bool,
}

impl Alarm {
    pub fn set(&self, api: &Api, readiness: &Arc<Readiness>, collection: &str, name: &str) {
        let only_it =
            path::with_query(collection, "fieldSelector", &format!("metadata.name={name}"));
        tokio::spawn(follow(api.clone(), readiness.clone(), only_it, self.clone()));
    }
}

impl Follower for Alarm {
    async fn relist(&self, api: &Api, collection: &str) -> Result<String, ApiError> {
        let listed = list::fold(api, collection, (), |(), _| Ok(())).await?;
        self.wake.notify_one();
        Ok(listed.resource_version)
    }

    fn event(&self, event: EventType, _: &str) {
        if self.on_modified || event != EventType::Modified {
            self.wake.notify_one();
        }
    }
}
