//! The Events that say why a pod was not created or does not start, or a node is not replaced.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;
use serde_json::Value;

use crate::{
    cluster::{api::ApiError, list::Paging, path, reader::Reader},
    k8s::identity::{Kind, ObjectRef},
    mask,
    snapshot::{replacements::PodEvents, view::View},
    text::shorten,
};

/// A controller that is refused tries again within 1,000 s, and then writes another Event.
const CURRENT_FOR: SignedDuration = SignedDuration::from_mins(20);
const LONGEST_MESSAGE: usize = 2048;
/// Other Events of pods can quote a container's command or output.
const REASONS: [&str; 6] = [
    "DisruptionBlocked",
    "FailedCreate",
    "FailedAttachVolume",
    "FailedMount",
    "FailedMapVolume",
    "FailedCreatePodSandBox",
];

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Event {
    involved_object: Involved,
    #[serde(default)]
    reason: String,
    #[serde(default, deserialize_with = "mask::deserialize_message")]
    message: String,
    last_timestamp: Option<Timestamp>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Involved {
    api_version: String,
    kind: String,
    namespace: String,
    name: String,
}

/// By the object that each is about.
#[derive(Clone, Default)]
pub struct LatestEvents(BTreeMap<ObjectRef, KeptEvent>);

#[derive(Clone)]
struct KeptEvent {
    at: Timestamp,
    message: String,
}

impl LatestEvents {
    pub fn add(
        &mut self,
        json: &str,
        is_wanted: impl Fn(&ObjectRef) -> bool,
    ) -> serde_json::Result<()> {
        let Event { involved_object, reason, message, last_timestamp } =
            serde_json::from_str(json)?;
        let Involved { api_version, kind, namespace, name } = involved_object;
        let id = match &*kind {
            "Node" => ObjectRef::global(Kind::NODE, &name),
            _ => ObjectRef::namespaced(Kind::written(&api_version, &kind), &namespace, &name),
        };
        let Some(at) = last_timestamp else { return Ok(()) };
        if !REASONS.contains(&&*reason) || !is_wanted(&id) {
            return Ok(());
        }
        // The kubelet goes on to report its own wait for a volume, which names no cause.
        let names_no_cause = message.ends_with("timed out waiting for the condition");
        let is_better = self.0.get(&id).is_none_or(|kept| kept.at <= at && !names_no_cause);
        if is_better {
            self.0.insert(id, KeptEvent { at, message: shorten(&message, LONGEST_MESSAGE).into() });
        }
        Ok(())
    }

    /// The messages of those that are recent enough to be still true. The others are forgotten.
    pub fn current(&mut self, now: Timestamp) -> BTreeMap<ObjectRef, String> {
        self.0.retain(|_, event| now.duration_since(event.at) < CURRENT_FOR);
        self.0.iter().map(|(id, event)| (id.clone(), event.message.clone())).collect()
    }
}

/// Makes no request if there are no `objects`.
pub async fn latest(
    reader: &mut Reader<'_>,
    field_selector: &str,
    objects: BTreeSet<ObjectRef>,
) -> Option<BTreeMap<ObjectRef, String>> {
    if objects.is_empty() {
        return None;
    }
    let objects = Arc::new(objects);
    let add =
        move |latest: &mut LatestEvents, json: &str| latest.add(json, |id| objects.contains(id));
    let kind = Kind::new("v1", "Event");
    let selected = path::with_query(&path::all(&kind), "fieldSelector", field_selector);
    let mut latest = reader.fold(&kind, (&selected, Paging::WHOLE), add).await?;
    let mut messages = latest.current(reader.api.now());
    for (id, message) in &mut messages {
        if mask::may_quote_object(message) {
            // A snapshot keeps no environment values, so they are read just to be masked.
            *message = match whole_object(reader, id).await {
                Some(object) => mask::refusal_of(&object, message),
                None => mask::refusal_of_unread_object(message),
            };
        }
    }
    Some(messages)
}

/// By a list of one, since the auditor's role grants `list` and not `get`.
async fn whole_object(reader: &Reader<'_>, id: &ObjectRef) -> Option<Value> {
    let collection = path::collection(id.kind.api_version(), &id.kind.resource(), id.namespace());
    let by_name = format!("metadata.name={}", id.name);
    let selected = path::with_query(&collection, "fieldSelector", &by_name);
    let list: Value = reader.api.get(&selected).json().await.ok()?;
    list.pointer("/items/0").cloned()
}

pub async fn of_pods(reader: &mut Reader<'_>) -> Result<(), ApiError> {
    let waiting = View::new(reader.known)
        .pod_sets()
        .iter()
        .flat_map(|set| set.active().filter(|pod| pod.is_being_set_up()).map(|pod| set.id_of(pod)));
    let latest = latest(reader, "type=Warning,involvedObject.kind=Pod", waiting.collect()).await;
    reader.found.observe(PodEvents(latest.unwrap_or_default()));
    Ok(())
}
