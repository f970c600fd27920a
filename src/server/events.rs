//! Writes Kubernetes Events, outside the review: a write passes through other people's webhooks.

use std::{sync::Arc, time::Duration};

use http::StatusCode;
use jiff::Timestamp;
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};

use super::NAME;
use crate::{
    cluster::{api::Api, path, readiness::Readiness},
    model::{
        finding::Finding,
        identity::{Kind, ObjectRef},
        object::Object,
    },
    text::{fingerprint, shorten},
};

const QUEUE: usize = 256;

pub struct Notice {
    reason: &'static str,
    object: ObjectRef,
    uid: Option<Box<str>>,
    message: String,
    name: String,
}

impl Notice {
    /// Notices of one finding and `occasion` are one Event, whichever replica writes it.
    pub fn new(
        reason: &'static str,
        finding: &Finding,
        object: Option<&Object>,
        occasion: &str,
    ) -> Self {
        Self {
            reason,
            object: finding.object.clone(),
            uid: object.and_then(|object| object.uid.clone()),
            message: shorten(&finding.to_string(), 1024).into(),
            name: format!("{NAME}.{}", fingerprint(&format!("{} {occasion}", finding.identity))),
        }
    }

    /// The collection to post to, and the Event.
    fn into_event(self, own_namespace: &str) -> (String, Value) {
        let object = match self.object.kind {
            Kind::Cluster => ObjectRef::namespaced(Kind::Deployment, own_namespace, NAME),
            _ => self.object,
        };
        let now = Timestamp::now().strftime("%FT%TZ").to_string();
        let mut involved = json!(object);
        involved["apiVersion"] = object.kind.api_version().into();
        involved["uid"] = json!(self.uid);
        let event = json!({
            "metadata": {"name": self.name},
            "involvedObject": involved,
            "type": "Warning",
            "reason": self.reason,
            "message": self.message,
            "source": {"component": NAME},
            "firstTimestamp": now,
            "lastTimestamp": now,
            "count": 1,
        });
        // Kubernetes keeps the Events of cluster-scoped objects in `default`.
        (path::collection("v1", "events", object.namespace.as_deref().unwrap_or("default")), event)
    }
}

enum Job {
    Write(Notice),
    Flush(oneshot::Sender<()>),
}

pub struct Events(mpsc::Sender<Job>);

impl Events {
    pub fn start(api: &Api, readiness: &Arc<Readiness>, own_namespace: &str) -> Self {
        let (sender, mut jobs) = mpsc::channel(QUEUE);
        let (api, readiness, own_namespace) = (
            api.with_timeout(Duration::from_secs(10)),
            readiness.clone(),
            own_namespace.to_owned(),
        );
        tokio::spawn(async move {
            while let Some(job) = jobs.recv().await {
                let (collection, event) = match job {
                    Job::Write(notice) => notice.into_event(&own_namespace),
                    Job::Flush(done) => {
                        done.send(()).ok();
                        continue;
                    }
                };
                readiness.wait().await;
                match api.create(&collection, &event).discard().await {
                    Err(error) if error.status() != Some(StatusCode::CONFLICT) => {
                        tracing::warn!(%error, "cannot write an Event")
                    }
                    _ => {}
                }
            }
        });
        Self(sender)
    }

    /// Never waits. The log and the metrics have what a full queue drops.
    pub fn offer(&self, notice: Notice) {
        if self.0.try_send(Job::Write(notice)).is_err() {
            tracing::warn!("dropped an Event: the queue is full");
        }
    }

    pub async fn flush(&self) {
        let (done, written) = oneshot::channel();
        self.0.send(Job::Flush(done)).await.ok();
        written.await.ok();
    }
}
