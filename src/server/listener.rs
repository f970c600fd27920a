//! Accepts connections, with or without TLS, and drains them on shutdown.

use std::{sync::Arc, time::Duration};

use axum::Router;
use http::header::{CONNECTION, HeaderValue};
use hyper::{
    server::conn::http1,
    service::{Service, service_fn},
};
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpListener,
    time::{sleep, timeout},
};
use tokio_rustls::TlsAcceptor;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use super::connections::{ClientConnection, Connections};

const HANDSHAKE: Duration = Duration::from_secs(5);
/// Longer than the 90 s after which the API server drops an idle connection, so that it never
/// sends a review into one that is closing.
const IDLE: Duration = Duration::from_secs(120);
/// A lack of file descriptors fails each try at once, and would otherwise take a whole core.
const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(100);
const READ_BUFFER_BYTES: usize = 32 << 10;

pub struct Listener {
    pub socket: TcpListener,
    pub tls: Option<TlsAcceptor>,
    pub routes: Router,
    /// From then on each response closes its connection, which moves clients to other replicas.
    pub draining: CancellationToken,
}

impl Listener {
    /// Returns after `stop`, once the requests under way have been answered.
    pub async fn run(self, stop: CancellationToken) {
        let tasks = TaskTracker::new();
        let mut connections = Connections::default();
        while let Some(accepted) = stop.run_until_cancelled(self.socket.accept()).await {
            let socket = match accepted {
                Ok((socket, _)) => socket,
                Err(error) => {
                    tracing::warn!(%error, "cannot accept a connection");
                    sleep(PAUSE_AFTER_FAILURE).await;
                    continue;
                }
            };
            socket.set_nodelay(true).ok();
            let connection = connections.admit();
            let tls = self.tls.clone();
            let evicted = connection.evicted.clone();
            let session = Session {
                connection,
                routes: self.routes.clone(),
                draining: self.draining.clone(),
                stop: stop.clone(),
            };
            tasks.spawn(evicted.run_until_cancelled_owned(async move {
                let Some(tls) = tls else { return session.serve(socket).await };
                match timeout(HANDSHAKE, tls.accept(socket)).await {
                    Ok(Ok(stream)) => session.serve(stream).await,
                    Ok(Err(error)) => tracing::debug!(%error, "TLS handshake failed"),
                    Err(_) => tracing::debug!("TLS handshake timed out"),
                }
            }));
        }
        drop(self.socket);
        tasks.close();
        tasks.wait().await;
    }
}

struct Session {
    connection: Arc<ClientConnection>,
    routes: Router,
    draining: CancellationToken,
    stop: CancellationToken,
}

impl Session {
    async fn serve(self, stream: impl AsyncRead + AsyncWrite + Unpin) {
        let Self { connection, routes, draining, stop } = self;
        let routes = TowerToHyperService::new(routes);
        let service = service_fn(|request| async {
            routes.call(request).await.map(|mut response| {
                if response.status().is_success() {
                    connection.served();
                }
                if draining.is_cancelled() {
                    response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
                }
                response
            })
        });
        let mut http = http1::Builder::new();
        http.timer(TokioTimer::new()).header_read_timeout(IDLE).max_buf_size(READ_BUFFER_BYTES);
        let mut exchange = std::pin::pin!(http.serve_connection(TokioIo::new(stream), service));
        if stop.run_until_cancelled(exchange.as_mut()).await.is_none() {
            exchange.as_mut().graceful_shutdown();
            exchange.await.ok();
        }
    }
}
