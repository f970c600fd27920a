//! All that `status` reads, kept current by watches.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use jiff::Timestamp;

use super::{
    api::{Api, ApiError},
    cache::WatchCache,
    list, path,
    readiness::Readiness,
    sources::events::LatestEvents,
    watch::{EventType, Follower, Watch},
};
use crate::{
    k8s::{
        identity::{Kind, ObjectRef},
        pod::{Pod, PodSet},
    },
    mask,
    snapshot::{
        Snapshot,
        inputs::Input,
        pods::PodSorter,
        replacements::{FailedCreations, PodEvents},
    },
};

pub static KINDS: [Kind; 11] = [
    Kind::API_SERVICE,
    Kind::DAEMON_SET,
    Kind::DEPLOYMENT,
    Kind::MUTATING_WEBHOOKS,
    Kind::NAMESPACE,
    Kind::NODE,
    Kind::PDB,
    Kind::REPLICA_SET,
    Kind::SERVICE,
    Kind::STATEFUL_SET,
    Kind::VALIDATING_WEBHOOKS,
];

pub struct LiveCluster {
    objects: WatchCache,
    pods: Followed<PodRecords>,
    events: Followed<LatestEvents>,
}

/// What one watch is folded into.
trait Records: Clone + Default + Send + Sync + 'static {
    fn note(&mut self, event: EventType, json: &str) -> serde_json::Result<()>;
}

#[derive(Clone, Default)]
struct PodRecords(BTreeMap<ObjectRef, (Pod, PodSet)>);

impl Records for PodRecords {
    fn note(&mut self, event: EventType, json: &str) -> serde_json::Result<()> {
        let (pod, set) = Pod::from_json(json)?;
        match event {
            EventType::Deleted => self.0.remove(&set.id_of(&pod)),
            _ => self.0.insert(set.id_of(&pod), (pod, set)),
        };
        Ok(())
    }
}

impl Records for LatestEvents {
    fn note(&mut self, _: EventType, json: &str) -> serde_json::Result<()> {
        self.add(json, |_| true)
    }
}

/// One watch's records, shared between the watch and their reader.
#[derive(Clone, Default)]
struct Followed<R>(Arc<Mutex<FollowedState<R>>>);

#[derive(Default)]
struct FollowedState<R> {
    records: R,
    is_connected: bool,
    /// Why it is not connected, if it has met with an error.
    failure: Option<Arc<ApiError>>,
}

impl<R: Records> Followed<R> {
    fn start(api: &Api, readiness: &Arc<Readiness>, kind: &Kind, fields: Option<&str>) -> Self {
        let watch = Watch {
            api: api.clone(),
            readiness: readiness.clone(),
            collection: path::all(kind),
            field_selector: fields.map(Into::into),
            follower: Self::default(),
        };
        let followed = watch.follower.clone();
        tokio::spawn(watch.follow());
        followed
    }

    fn lock(&self) -> MutexGuard<'_, FollowedState<R>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<R: Records> Follower for Followed<R> {
    async fn relist(&self, api: &Api, collection: &str) -> Result<String, ApiError> {
        let add = |all: &mut R, json: &str| {
            all.note(EventType::Added, json).map_err(|error| error.to_string())
        };
        let listed = list::fold(api, collection, R::default(), add).await?;
        self.lock().records = listed.state;
        Ok(listed.resource_version)
    }

    fn event(&self, event: EventType, json: &str) {
        // The first read of the cluster has reported what cannot be decoded.
        self.lock().records.note(event, json).ok();
    }

    fn connected(&self, is_connected: bool) {
        let mut state = self.lock();
        state.is_connected = is_connected;
        if is_connected {
            state.failure = None;
        }
    }

    fn failed(&self, error: ApiError) {
        self.lock().failure = Some(error.into());
    }
}

impl LiveCluster {
    pub fn start(api: &Api) -> Self {
        let readiness = &Arc::new(Readiness::new(api));
        let event = Kind::new("v1", "Event");
        Self {
            objects: WatchCache::of_kinds(api, readiness, &KINDS.each_ref()),
            pods: Followed::start(api, readiness, &Kind::POD, None),
            events: Followed::start(api, readiness, &event, Some("type=Warning")),
        }
    }

    /// The last error of a watch that is down.
    pub fn failure(&self) -> Option<Arc<ApiError>> {
        let of_objects = self.objects.read(|state| state.failures.values().next().cloned());
        let of_pods = self.pods.lock().failure.clone();
        of_objects.or(of_pods).or(self.events.lock().failure.clone())
    }

    /// `None` while a watch is down.
    pub fn snapshot(&self) -> Option<Snapshot> {
        let mut snapshot =
            self.objects.read(|state| state.stale.is_empty().then(|| state.snapshot.clone()))?;
        let pods = self.pods.lock();
        let mut events = self.events.lock();
        if !pods.is_connected || !events.is_connected {
            return None;
        }

        let mut sorter = PodSorter::default();
        for (pod, set) in pods.records.0.values() {
            // The first read of the cluster has reported any pod that is too large.
            sorter.insert(pod.clone(), set.clone()).ok();
        }
        snapshot.observe(sorter.finish());

        // A denial may quote a pod's environment values, and here no template says which they are.
        let messages = events.records.current(Timestamp::now()).into_iter();
        let masked = messages.map(|(id, message)| (id, mask::refusal_of_unread_object(&message)));
        let (of_pods, of_controllers) = masked.partition(|(id, _)| id.kind == Kind::POD);
        snapshot.observe(PodEvents(of_pods));
        snapshot.observe(FailedCreations(of_controllers));
        for input in [Input::Version, Input::PODS, Input::PodEvents] {
            snapshot.mark_read(&input, Timestamp::now());
        }
        Some(snapshot)
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use serde_json::json;

    use super::*;
    use crate::cluster::mock::MockServer;

    #[tokio::test(start_paused = true)]
    async fn what_a_watched_denial_quotes_is_masked() {
        let server = MockServer::default();
        let event = json!({
            "metadata": {"namespace": "shop", "name": "refusal"},
            "involvedObject":
                {"apiVersion": "apps/v1", "kind": "StatefulSet", "namespace": "shop", "name": "db"},
            "reason": "FailedCreate",
            "message": "admission webhook \"guard\" denied the request: PASSWORD=hunter2",
            "lastTimestamp": Timestamp::now(),
        });
        server.put(&Kind::new("v1", "Event"), &event);
        let live = LiveCluster::start(&server.api());
        tokio::time::sleep(Duration::from_secs(10)).await;

        let snapshot = live.snapshot().unwrap();
        let message = snapshot.observed::<FailedCreations>().unwrap().0.values().next().unwrap();
        assert!(message.contains("guard") && !message.contains("hunter2"), "{message}");
    }
}
