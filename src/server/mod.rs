//! `upgate serve`: the webhook and the tasks that keep it informed.

mod admin;
mod announcer;
mod auditor;
mod body;
mod connections;
mod events;
mod gate;
mod hold;
mod ledger;
mod listener;
mod metrics;
mod open_reports;
mod options;
mod own;
mod policies;
mod readers;
mod review;
mod standard;
mod team_series;
#[cfg(test)]
mod testing;
mod tls;
mod webhook;

use std::{io, net::SocketAddr, sync::Arc, time::Duration};

use tokio::{
    net::TcpListener,
    signal::unix::{SignalKind, signal},
    sync::watch,
};
use tokio_util::sync::CancellationToken;

pub use self::options::ServeOptions;
use self::{
    admin::Admin,
    auditor::Auditor,
    body::BodyPool,
    events::Events,
    gate::Gate,
    hold::{audits::Audits, handler::Hold},
    ledger::Ledger,
    listener::Listener,
    metrics::Metrics,
    open_reports::Publisher,
    policies::Reconciler,
    readers::Readers,
    standard::Standard,
    tls::{certificate::Certificate, error::TlsError, managed::Manager},
    webhook::WebhookServer,
};
use crate::{
    cluster::{api::Api, cache::WatchCache, readiness::Readiness},
    config::{Config, Mode},
    k8s::version::KubeVersion,
};

#[derive(Debug, thiserror::Error)]
pub enum ServeError {
    #[error("cannot listen on {0}")]
    Listen(SocketAddr, #[source] io::Error),
    #[error("cannot handle signals")]
    Signals(#[source] io::Error),
    #[error(transparent)]
    Tls(#[from] TlsError),
}

pub async fn serve(
    options: ServeOptions,
    config: Config,
    target: Option<KubeVersion>,
    api: Api,
) -> Result<(), ServeError> {
    let mut terminate = signal(SignalKind::terminate()).map_err(ServeError::Signals)?;
    let mut interrupt = signal(SignalKind::interrupt()).map_err(ServeError::Signals)?;
    let webhook_socket = bind(options.listen).await?;
    let admin_socket = bind(options.admin_listen).await?;
    let version = env!("CARGO_PKG_VERSION");
    tracing::info!(listen = %options.listen, mode = ?options.mode, version, "starting");

    let standard = Standard::new(config, target, options.opt_ins);
    let (webhook, admin) = start_tasks(&options, standard, &api)?;
    let events = webhook.events.clone();
    let draining = admin.draining.clone();
    let acceptor = admin.certificate.acceptor()?;
    let listener =
        |socket, tls, routes| Listener { socket, tls, routes, draining: draining.clone() };
    let stop = CancellationToken::new();
    tokio::spawn(listener(admin_socket, None, admin.routes()).run(CancellationToken::new()));
    let webhook =
        tokio::spawn(listener(webhook_socket, Some(acceptor), webhook.routes()).run(stop.clone()));

    tokio::select! {
        _ = terminate.recv() => {
            tracing::info!("draining");
            draining.cancel();
            tokio::time::sleep(options.shutdown_delay).await;
        }
        _ = interrupt.recv() => {}
    }
    stop.cancel();
    let finish = async {
        webhook.await.ok();
        events.flush().await;
    };
    if tokio::time::timeout(Duration::from_secs(6), finish).await.is_err() {
        tracing::warn!("gave up on the last connections or Events");
    }
    Ok(())
}

async fn bind(address: SocketAddr) -> Result<TcpListener, ServeError> {
    TcpListener::bind(address).await.map_err(|error| ServeError::Listen(address, error))
}

/// Starts what runs in the background, and returns the handlers that it informs.
fn start_tasks(
    options: &ServeOptions,
    standard: Standard,
    api: &Api,
) -> Result<(WebhookServer, Admin), TlsError> {
    let readiness = Arc::new(Readiness::new(api));
    let metrics = Arc::new(Metrics::new());
    let certificate = Certificate::new(metrics.certificate_expiry.clone());
    keep_certificate(options, api, &readiness, certificate.clone())?;
    let cache = WatchCache::start(api, &readiness);
    let events = Events::start(api, &readiness, &options.namespace);

    let mut ledger = Ledger::default();
    if options.mode == Mode::DryRun {
        ledger = Ledger::start(api, &readiness, &options.namespace);
        tokio::spawn(policies::trial::record(cache.clone(), standard.clone(), ledger.clone()));
    }

    let policies_loading = CancellationToken::new();
    let reconciler = Reconciler {
        api: api.clone(),
        readiness: readiness.clone(),
        cache: cache.clone(),
        config: standard.config.clone(),
        mode: options.mode,
        applied: metrics.policies_applied.clone(),
        loading: policies_loading.clone(),
    };
    tokio::spawn(reconciler.keep_current());

    let (reports, latest) = watch::channel(None);
    let auditor = Auditor {
        api: api.clone(),
        cache: cache.clone(),
        standard: standard.clone(),
        namespace: options.namespace.clone(),
        interval: options.audit_interval,
        metrics: metrics.clone(),
        reports,
    };
    tokio::spawn(auditor.run());
    announcer::start(&latest, &cache, &events);
    if options.open_reports {
        let publisher =
            Publisher { api: api.clone(), readiness: readiness.clone(), cache: cache.clone() };
        tokio::spawn(publisher.run(latest.clone()));
    }

    let interval = options.audit_interval;
    let has_workloads = options.workload_clusters;
    let audits = Audits::new(api, &cache, &standard, &latest, interval, has_workloads);
    if has_workloads {
        tokio::spawn(hold::schedule::run(audits.clone(), readiness));
    }
    let hold = Hold {
        audits: audits.clone(),
        hold: options.hold,
        mode: options.mode,
        metrics: metrics.clone(),
        events: events.clone(),
        ledger: ledger.clone(),
    };

    let gate = Gate { api: api.clone(), cache: cache.clone(), standard, mode: options.mode };
    let bodies = BodyPool::default();
    let draining = CancellationToken::new();
    let webhook = WebhookServer { gate, hold, metrics: metrics.clone(), events, ledger, bodies };
    let readers = Readers::new(api);
    let namespace = options.namespace.clone();
    Ok((
        webhook,
        Admin {
            cache,
            certificate,
            metrics,
            audits,
            readers,
            namespace,
            policies_loading,
            draining,
        },
    ))
}

fn keep_certificate(
    options: &ServeOptions,
    api: &Api,
    readiness: &Arc<Readiness>,
    certificate: Arc<Certificate>,
) -> Result<(), TlsError> {
    if let (Some(chain), Some(key)) = (&options.tls_cert, &options.tls_key) {
        return tls::files::start(certificate, chain.clone(), key.clone());
    }
    let manager = Manager {
        api: api.clone(),
        readiness: readiness.clone(),
        namespace: options.namespace.clone(),
        lifetime: options.cert_lifetime,
        certificate,
    };
    tokio::spawn(manager.keep_current());
    Ok(())
}
