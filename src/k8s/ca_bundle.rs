//! PEM certificate bundles.

use base64::{Engine, prelude::BASE64_STANDARD};
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use x509_parser::pem::Pem;

const NOTICE: SignedDuration = SignedDuration::from_hours(30 * 24);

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

    /// Within 30 days. A short-lived certificate is renewed before the last quarter of its life.
    pub fn ends_soon(&self, now: Timestamp) -> bool {
        let last_quarter = self.until.duration_since(self.from) / 4;
        self.until.duration_since(now) < NOTICE.min(last_quarter)
    }
}

fn lifetimes(pem: &[u8]) -> impl Iterator<Item = Lifetime> {
    let blocks = Pem::iter_from_buffer(pem).map_while(Result::ok);
    blocks.filter_map(|block| Lifetime::of(&block.contents))
}

/// When each certificate of a PEM bundle expires.
pub fn expiries(pem: &[u8]) -> impl Iterator<Item = Timestamp> {
    lifetimes(pem).map(|lifetime| lifetime.until)
}

/// Of the certificate that expires last in a `caBundle` field, which is base64.
pub fn field_lifetime(ca_bundle: &str) -> Option<Lifetime> {
    lifetimes(&BASE64_STANDARD.decode(ca_bundle.trim()).ok()?).max_by_key(|lifetime| lifetime.until)
}
