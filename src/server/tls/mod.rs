//! The webhook's certificate, which can be swapped while connections are being served.

mod files;
mod managed;
mod stored;

use std::{io, path::PathBuf, sync::Arc, time::Duration};

use arc_swap::ArcSwapOption;
use rustls::{
    crypto::{CryptoProvider, ring},
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    server::{ClientHello, ResolvesServerCert},
    sign::CertifiedKey,
};
use tokio_rustls::TlsAcceptor;

use super::Server;
use crate::{cli::parse_duration, cluster::api::ApiError, model::ca_bundle};

#[derive(Debug, thiserror::Error)]
pub enum TlsError {
    #[error("cannot read {0}")]
    Read(PathBuf, #[source] io::Error),
    #[error("the {0} is not PEM: {1}")]
    Parse(&'static str, rustls::pki_types::pem::Error),
    #[error("the certificate and key cannot be served: {0}")]
    Load(#[from] rustls::Error),
    #[error("cannot issue a certificate: {0}")]
    Issue(#[from] rcgen::Error),
    #[error(transparent)]
    Api(#[from] ApiError),
}

#[derive(Debug, Default)]
pub struct Certificate(ArcSwapOption<CertifiedKey>);

impl Certificate {
    pub fn is_loaded(&self) -> bool {
        self.0.load().is_some()
    }
}

impl ResolvesServerCert for Certificate {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        self.0.load_full()
    }
}

#[allow(
    deprecated,
    reason = "the Kubernetes client links ring, and a second provider would only add size"
)]
fn provider() -> CryptoProvider {
    ring::default_provider()
}

/// A certificate chain and its key, in PEM.
#[derive(Clone, PartialEq)]
struct Pair {
    certificate: String,
    key: String,
}

impl Pair {
    /// Fails unless the key is the certificate's.
    fn load(&self) -> Result<CertifiedKey, TlsError> {
        let chain = CertificateDer::pem_slice_iter(self.certificate.as_bytes())
            .collect::<Result<Vec<_>, _>>();
        let chain = chain.map_err(|error| TlsError::Parse("certificate", error))?;
        let key = PrivateKeyDer::from_pem_slice(self.key.as_bytes())
            .map_err(|error| TlsError::Parse("key", error))?;
        Ok(CertifiedKey::from_der(chain, key, &provider())?)
    }

    fn serve(&self, server: &Server) -> Result<(), TlsError> {
        server.certificate.0.store(Some(Arc::new(self.load()?)));
        let expiry = ca_bundle::expiries(self.certificate.as_bytes()).next().unwrap_or_default();
        server.metrics.certificate_expiry.set(expiry.as_second());
        tracing::info!(%expiry, "serving a new certificate");
        Ok(())
    }
}

pub fn parse_lifetime(text: &str) -> Result<Duration, String> {
    // Less would leave no time for an old and a new CA to overlap.
    Some(parse_duration(text)?)
        .filter(|lifetime| lifetime.as_secs() >= 30)
        .ok_or_else(|| "expected at least 30s".into())
}

/// Starts the task that keeps the certificate current.
pub fn start(server: &Arc<Server>) -> Result<TlsAcceptor, TlsError> {
    match (&server.options.tls_cert, &server.options.tls_key) {
        (Some(certificate), Some(key)) => files::start(server, certificate.clone(), key.clone())?,
        _ => drop(tokio::spawn(managed::keep_current(server.clone()))),
    }
    let config = rustls::ServerConfig::builder_with_provider(provider().into())
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_cert_resolver(server.certificate.clone());
    Ok(TlsAcceptor::from(Arc::new(config)))
}
