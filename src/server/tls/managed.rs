//! A certificate that the replicas manage between them, through one Secret.
//!
//! Writes carry a resource version, so one replica wins and the others follow. A new CA is
//! published first, served once API servers have had time to load it, and only later left alone.

use std::{sync::Arc, time::Duration};

use http::StatusCode;
use jiff::Timestamp;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, timeout};

use super::{
    Pair, Server, TlsError,
    stored::{Stored, decode},
};
use crate::{
    cluster::{api::found, path, watch::Alarm},
    model::identity::{Kind, ObjectRef},
    server::NAME,
};

const SECRET: &str = "upgate-tls";
/// Time for every API server to see a new `caBundle`.
const PROPAGATION: Duration = Duration::from_secs(3);
const RETRY: Duration = Duration::from_secs(2);
/// Timers stop while a machine is suspended, so the wall clock is looked at this often.
const RECHECK: Duration = Duration::from_secs(300);

struct Manager {
    server: Arc<Server>,
    secrets: String,
    serving: Option<Pair>,
    /// The pair that waits to be served, and since when its CA has been published.
    next: Option<(Pair, Instant)>,
}

pub async fn keep_current(server: Arc<Server>) {
    let secrets = path::collection("v1", "secrets", &server.options.namespace);
    let alarm = Alarm { wake: Arc::default(), on_modified: true };
    alarm.set(&server.api, &server.readiness, &secrets, SECRET);
    alarm.set(&server.api, &server.readiness, &path::all(Kind::ValidatingWebhooks), NAME);
    let mut manager = Manager { server, secrets, serving: None, next: None };
    loop {
        manager.server.readiness.wait().await;
        let pause = match manager.reconcile().await {
            Ok(pause) => pause,
            Err(TlsError::Api(error)) if error.status() == Some(StatusCode::CONFLICT) => {
                Duration::ZERO
            }
            Err(error) => {
                tracing::warn!(%error, "cannot manage the certificate");
                RETRY
            }
        };
        timeout(pause, alarm.wake.notified()).await.ok();
        // Bounds the rate of writes if another controller keeps undoing them.
        sleep(Duration::from_millis(200)).await;
    }
}

impl Manager {
    /// Returns how long nothing is due.
    async fn reconcile(&mut self) -> Result<Duration, TlsError> {
        let (api, namespace) = (&self.server.api, self.server.options.namespace.as_str());
        // Read before the Secret, so that a bundle from an outdated Secret fails to be written.
        let location = path::object(&ObjectRef::global(Kind::ValidatingWebhooks, NAME));
        let configuration = found(api.get(&location).json().await)?.unwrap_or_default();
        let webhooks = configuration["webhooks"].as_array().into_iter().flatten();
        let is_ours = |webhook: &&Value| {
            let service = &webhook["clientConfig"]["service"];
            service.is_null() || service["namespace"] == namespace
        };
        let webhooks: Vec<&Value> = webhooks.filter(is_ours).collect();
        let published =
            webhooks.iter().find_map(|webhook| decode(&webhook["clientConfig"]["caBundle"]));

        let stored = self.current(published.unwrap_or_default()).await?;
        let bundle = stored.bundle();
        let outdated =
            webhooks.iter().filter(|webhook| webhook["clientConfig"]["caBundle"] != bundle);
        let patches: Vec<Value> = outdated
            .map(|webhook| json!({"name": webhook["name"], "clientConfig": {"caBundle": bundle}}))
            .collect();
        if !patches.is_empty() {
            let unchanged =
                json!({"resourceVersion": configuration["metadata"]["resourceVersion"]});
            api.patch(&location, &json!({"metadata": unchanged, "webhooks": patches}))
                .discard()
                .await?;
            tracing::info!("published the caBundle");
        }

        let due = stored.retire_at().unwrap_or(stored.renew_at()).duration_since(Timestamp::now());
        Ok(self.switch_to(stored)?.min(due.try_into().unwrap_or_default()))
    }

    /// Creates, renews or tidies the Secret as needed. `published` is the CAs trusted right now.
    async fn current(&self, published: String) -> Result<Stored, TlsError> {
        let Server { api, options, .. } = &*self.server;
        let (location, host) =
            (format!("{}/{SECRET}", self.secrets), format!("{NAME}.{}.svc", options.namespace));
        let mut secret = match found(api.get(&location).json().await)? {
            Some(secret) => secret,
            None => api.apply(&location, &self.empty_secret().await?).json().await?,
        };
        let now = Timestamp::now();
        let stored = match Stored::read(&secret["data"], &host) {
            None => Stored::issue(&host, options.cert_lifetime, published)?,
            Some(old) if old.renew_at() <= now => {
                Stored::issue(&host, options.cert_lifetime, old.ca)?
            }
            Some(mut stored) if stored.retire_at().is_some_and(|at| at <= now) => {
                stored.previous_cas.clear();
                stored
            }
            Some(stored) => return Ok(stored),
        };
        secret["data"] = stored.data();
        api.update(&location, &secret).discard().await?;
        Ok(stored)
    }

    /// Owned by the ServiceAccount, so that an uninstall takes the Secret along.
    async fn empty_secret(&self) -> Result<Value, TlsError> {
        let accounts = path::collection("v1", "serviceaccounts", &self.server.options.namespace);
        let account = found(self.server.api.get(&format!("{accounts}/{NAME}")).json().await)?;
        let owner = account.map(|account| json!({"apiVersion": "v1", "kind": "ServiceAccount", "name": NAME, "uid": account["metadata"]["uid"]}));
        let metadata = json!({"name": SECRET, "labels": {"app.kubernetes.io/name": NAME}, "ownerReferences": Vec::from_iter(owner)});
        Ok(json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata}))
    }

    /// Serves the stored pair, or returns how long that must still wait.
    fn switch_to(&mut self, stored: Stored) -> Result<Duration, TlsError> {
        if self.serving.as_ref() == Some(&stored.pair) {
            return Ok(RECHECK);
        }
        let since = self
            .next
            .take()
            .filter(|(pair, _)| *pair == stored.pair)
            .map_or_else(Instant::now, |(_, since)| since);
        let is_rotating = self.serving.is_some() || !stored.previous_cas.is_empty();
        if is_rotating && since.elapsed() < PROPAGATION {
            self.next = Some((stored.pair, since));
            return Ok(PROPAGATION.saturating_sub(since.elapsed()));
        }
        stored.pair.serve(&self.server)?;
        self.serving = Some(stored.pair);
        Ok(RECHECK)
    }
}
