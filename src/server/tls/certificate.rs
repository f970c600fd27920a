//! The certificate being served, which can be swapped at any time.

use std::sync::Arc;

use arc_swap::ArcSwapOption;
use jiff::Timestamp;
use prometheus_client::metrics::gauge::Gauge;
use rustls::{
    RootCertStore,
    client::{WebPkiServerVerifier, danger::ServerCertVerifier},
    crypto::{CryptoProvider, ring},
    pki_types::{CertificateDer, PrivateKeyDer, UnixTime, pem::PemObject},
    server::{ClientHello, ResolvesServerCert},
    sign::CertifiedKey,
};
use tokio_rustls::TlsAcceptor;

use super::error::TlsError;
use crate::k8s::ca_bundle;

#[derive(Debug)]
pub struct Certificate {
    current: ArcSwapOption<CertifiedKey>,
    expiry: Gauge,
}

impl Certificate {
    pub fn new(expiry: Gauge) -> Arc<Self> {
        Arc::new(Self { current: ArcSwapOption::empty(), expiry })
    }

    pub fn is_loaded(&self) -> bool {
        self.current.load().is_some()
    }

    pub fn serve(&self, pair: &Pair) -> Result<(), TlsError> {
        self.current.store(Some(Arc::new(pair.load()?)));
        let expiry = ca_bundle::expiries(pair.certificate.as_bytes()).next().unwrap_or_default();
        self.expiry.set(expiry.as_second());
        tracing::info!(%expiry, "serving a new certificate");
        Ok(())
    }

    pub fn acceptor(self: &Arc<Self>) -> Result<TlsAcceptor, TlsError> {
        let config = rustls::ServerConfig::builder_with_provider(provider().into())
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_cert_resolver(self.clone());
        Ok(TlsAcceptor::from(Arc::new(config)))
    }
}

impl ResolvesServerCert for Certificate {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        self.current.load_full()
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
pub struct Pair {
    pub certificate: String,
    pub key: String,
}

impl Pair {
    /// Whether a client with the PEM certificates `cas` would have accepted it at that time.
    pub fn is_trusted_by(&self, cas: &str, host: &str, at: Timestamp) -> bool {
        let verify = || {
            let mut roots = RootCertStore::empty();
            roots.add_parsable_certificates(
                CertificateDer::pem_slice_iter(cas.as_bytes()).flatten(),
            );
            let client =
                WebPkiServerVerifier::builder_with_provider(roots.into(), provider().into());
            let chain = self.load().ok()?.cert;
            let (leaf, rest) = chain.split_first()?;
            let at = UnixTime::since_unix_epoch(at.as_duration().unsigned_abs());
            client
                .build()
                .ok()?
                .verify_server_cert(leaf, rest, &host.try_into().ok()?, &[], at)
                .ok()
        };
        verify().is_some()
    }

    /// Fails unless the key is the certificate's.
    pub fn load(&self) -> Result<CertifiedKey, TlsError> {
        let chain = CertificateDer::pem_slice_iter(self.certificate.as_bytes())
            .collect::<Result<Vec<_>, _>>();
        let chain = chain.map_err(|error| TlsError::Parse("certificate", error))?;
        let key = PrivateKeyDer::from_pem_slice(self.key.as_bytes())
            .map_err(|error| TlsError::Parse("key", error))?;
        Ok(CertifiedKey::from_der(chain, key, &provider())?)
    }
}
