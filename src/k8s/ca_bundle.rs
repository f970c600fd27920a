//! PEM certificate bundles.

use base64::{Engine, prelude::BASE64_STANDARD};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use x509_parser::pem::Pem;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Lifetime {
    pub from: Timestamp,
    pub until: Timestamp,
}

impl Lifetime {
    pub fn of(der: &[u8]) -> Option<Self> {
        let (_, certificate) = x509_parser::parse_x509_certificate(der).ok()?;
        let validity = certificate.validity();
        let [from, until] = [validity.not_before, validity.not_after]
            .map(|time| Timestamp::from_second(time.timestamp()).ok());
        Some(Self { from: from?, until: until? })
    }
}

/// When each certificate of a PEM bundle expires.
pub fn expiries(pem: &[u8]) -> impl Iterator<Item = Timestamp> {
    let expiry = |block: Pem| Some(Lifetime::of(&block.contents)?.until);
    Pem::iter_from_buffer(pem).map_while(Result::ok).filter_map(expiry)
}

/// When the last certificate of a `caBundle` field, which is base64, expires.
pub fn field_expiry(ca_bundle: &str) -> Option<Timestamp> {
    expiries(&BASE64_STANDARD.decode(ca_bundle.trim()).ok()?).max()
}
