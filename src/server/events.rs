//! Writes Kubernetes Events, outside the review: a write passes through other people's webhooks.

use std::{sync::Arc, time::Duration};

use http::StatusCode;
use jiff::Timestamp;
use k8s_openapi::{
    api::core::v1::{Event, EventSource, ObjectReference},
    apimachinery::pkg::apis::meta::v1::{MicroTime, ObjectMeta, Time},
};
use tokio::sync::{mpsc, oneshot};

use super::own::NAME;
use crate::{
    cluster::{api::Api, backoff::Retry, readiness::Readiness, typed::Typed},
    finding::Finding,
    k8s::{
        identity::{Kind, ObjectRef},
        object::Object,
    },
    text::{fingerprint, shorten},
};

const QUEUE: usize = 256;
const ATTEMPTS: u32 = 3;
/// The API server refuses an Event with a longer message.
const MESSAGE_BYTES: usize = 1024;

pub struct Notice {
    reason: &'static str,
    /// `None` for the gate's own Deployment.
    object: Option<ObjectRef>,
    uid: Option<Box<str>>,
    message: String,
    name: String,
}

impl Notice {
    /// It is about `object`, or else the finding's.
    /// Notices of one finding and `occasion` are one Event, whichever replica writes it.
    pub fn new(
        reason: &'static str,
        finding: &Finding,
        object: Option<&Object>,
        occasion: &str,
    ) -> Self {
        let id = object.map_or(&finding.object, |object| &object.id);
        // Those who may read a namespace's Events must learn nothing of other namespaces.
        let goes_to_the_gate =
            id.kind == Kind::CLUSTER || (id.namespace.is_some() && finding.home().is_none());
        let (object, uid) = if goes_to_the_gate {
            (None, None)
        } else {
            (Some(id.clone()), object.and_then(|object| object.uid.as_deref()).map(Into::into))
        };
        Self {
            reason,
            object,
            uid,
            message: shorten(&finding.to_string(), MESSAGE_BYTES).into(),
            name: format!("{NAME}.{}", fingerprint(&format!("{} {occasion}", finding.identity))),
        }
    }

    fn into_event(self, own_namespace: &str) -> Event {
        let object = self
            .object
            .unwrap_or_else(|| ObjectRef::namespaced(Kind::DEPLOYMENT, own_namespace, NAME));
        let now = Some(Time(Timestamp::now()));
        Event {
            metadata: ObjectMeta { name: Some(self.name), ..ObjectMeta::default() },
            involved_object: ObjectReference {
                api_version: Some(object.kind.api_version().into()),
                kind: Some(object.kind.name().into()),
                namespace: object.namespace.as_deref().map(Into::into),
                name: Some(object.name.as_ref().into()),
                uid: self.uid.map(Into::into),
                ..ObjectReference::default()
            },
            type_: Some("Warning".into()),
            reason: Some(self.reason.into()),
            message: Some(self.message),
            source: Some(EventSource { component: Some(NAME.into()), host: None }),
            // These four let the Event of a cluster-scoped object into kube-system.
            event_time: Some(MicroTime(Timestamp::now())),
            reporting_component: Some(NAME.into()),
            reporting_instance: Some(NAME.into()),
            action: Some("Judge".into()),
            first_timestamp: now.clone(),
            last_timestamp: now,
            count: Some(1),
            ..Event::default()
        }
    }
}

enum Job {
    Write(Notice),
    Flush(oneshot::Sender<()>),
}

struct Writer {
    api: Api,
    readiness: Arc<Readiness>,
    own_namespace: String,
}

impl Writer {
    async fn write(&self, notice: Notice) {
        let event = notice.into_event(&self.own_namespace);
        // The other place for those of cluster-scoped objects is `default`, which may have tenants.
        let namespace = event.involved_object.namespace.as_deref().unwrap_or("kube-system");
        let events = Typed::within(&self.api, namespace);
        let retry = Retry::as_long_as(|error, failures| {
            matches!(error.status(), None | Some(StatusCode::TOO_MANY_REQUESTS))
                && failures.all < ATTEMPTS
        });
        let create = || async {
            self.readiness.wait().await;
            events.create(&event).discard().await
        };
        // A conflict means that another replica has written this Event.
        if let Err(error) = retry.run(create).await
            && error.status() != Some(StatusCode::CONFLICT)
        {
            tracing::warn!(%error, "cannot write an Event");
        }
    }
}

#[derive(Clone)]
pub struct Events {
    queue: mpsc::Sender<Job>,
    writer: Arc<Writer>,
}

impl Events {
    pub fn start(api: &Api, readiness: &Arc<Readiness>, own_namespace: &str) -> Self {
        let (queue, mut jobs) = mpsc::channel(QUEUE);
        let writer = Arc::new(Writer {
            api: api.with_timeout(Duration::from_secs(10)),
            readiness: readiness.clone(),
            own_namespace: own_namespace.into(),
        });
        let events = Self { queue, writer: writer.clone() };
        tokio::spawn(async move {
            while let Some(job) = jobs.recv().await {
                match job {
                    Job::Write(notice) => writer.write(notice).await,
                    Job::Flush(done) => done.send(()).unwrap_or_default(),
                }
            }
        });
        events
    }

    /// Never waits. The log and the metrics have what a full queue drops.
    pub fn offer(&self, notice: Notice) {
        if self.queue.try_send(Job::Write(notice)).is_err() {
            tracing::warn!("dropped an Event: the queue is full");
        }
    }

    /// Passes the queue by, so that a long report cannot crowd out the Events of denials.
    pub async fn write(&self, notice: Notice) {
        self.writer.write(notice).await;
    }

    pub async fn flush(&self) {
        let (done, written) = oneshot::channel();
        self.queue.send(Job::Flush(done)).await.ok();
        written.await.ok();
    }
}
