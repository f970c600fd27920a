//! PEM certificate bundles.

use base64::{Engine, prelude::BASE64_STANDARD};
use jiff::Timestamp;
use x509_parser::pem::Pem;

/// When each certificate of a PEM bundle expires.
pub fn expiries(pem: &[u8]) -> impl Iterator<Item = Timestamp> {
    let expiry = |block: Pem| {
        Timestamp::from_second(block.parse_x509().ok()?.validity().not_after.timestamp()).ok()
    };
    Pem::iter_from_buffer(pem).map_while(Result::ok).filter_map(expiry)
}

/// When the last certificate of a `caBundle` field, which is base64, expires.
pub fn field_expiry(ca_bundle: &str) -> Option<Timestamp> {
    expiries(&BASE64_STANDARD.decode(ca_bundle.trim()).ok()?).max()
}
