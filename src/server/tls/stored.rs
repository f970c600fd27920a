//! The contents of the certificate Secret. Every later release must be able to read format 1.
//!
//! Each renewal makes a new CA, whose key signs one certificate and is then dropped.

use std::time::Duration;

use base64::{Engine, prelude::BASE64_STANDARD};
use jiff::Timestamp;
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa,
    KeyPair, KeyUsagePurpose,
};
use serde_json::{Map, Value};
use time::OffsetDateTime;

use super::{Pair, TlsError};
use crate::model::ca_bundle;

const FORMAT: &str = "1";
const CLOCK_SKEW: Duration = Duration::from_secs(3600);
const LONGEST_OVERLAP: Duration = Duration::from_secs(3600);

pub struct Stored {
    pub pair: Pair,
    pub ca: String,
    /// The CAs that stay trusted while replicas still serve their certificates.
    pub previous_cas: String,
    host: String,
    issued_at: Timestamp,
    expires_at: Timestamp,
}

impl Stored {
    pub fn issue(host: &str, lifetime: Duration, previous_cas: String) -> Result<Self, TlsError> {
        let (issued_at, now) = (Timestamp::now(), OffsetDateTime::now_utc());
        let params = |names: Vec<String>, common_name: &str| {
            let mut params = CertificateParams::new(names)?;
            params.distinguished_name.push(DnType::CommonName, common_name);
            (params.not_before, params.not_after) = (now - CLOCK_SKEW, now + lifetime);
            Ok::<_, rcgen::Error>(params)
        };
        let mut ca = params(Vec::new(), &format!("upgate CA {issued_at}"))?;
        ca.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        ca.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        let ca = CertifiedIssuer::self_signed(ca, KeyPair::generate()?)?;

        let mut leaf = params(vec![host.into()], "upgate")?;
        leaf.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        leaf.use_authority_key_identifier_extension = true;
        let key = KeyPair::generate()?;
        let pair = Pair { certificate: leaf.signed_by(&key, &ca)?.pem(), key: key.serialize_pem() };
        Ok(Self {
            pair,
            ca: ca.pem(),
            previous_cas,
            host: host.into(),
            issued_at,
            expires_at: issued_at + lifetime,
        })
    }

    /// `None` if the Secret's `data` has no usable certificate for `host`.
    pub fn read(data: &Value, host: &str) -> Option<Self> {
        let text = |key: &str| decode(&data[key]);
        let pair = Pair { certificate: text("tls.crt")?, key: text("tls.key")? };
        pair.load().ok()?;
        let ca = text("ca.crt").filter(|ca| ca_bundle::expiries(ca.as_bytes()).next().is_some())?;
        let expires_at = ca_bundle::expiries(pair.certificate.as_bytes()).next()?;
        Some(Self {
            expires_at,
            issued_at: text("issued-at")?.parse().ok()?,
            host: text("host").filter(|stored| stored == host)?,
            previous_cas: text("previous-ca.crt").unwrap_or_default(),
            ca,
            pair,
        })
    }

    pub fn data(&self) -> Value {
        let issued_at = self.issued_at.to_string();
        let entries: [(&str, &str); 7] = [
            ("format", FORMAT),
            ("host", &self.host),
            ("issued-at", &issued_at),
            ("tls.crt", &self.pair.certificate),
            ("tls.key", &self.pair.key),
            ("ca.crt", &self.ca),
            ("previous-ca.crt", &self.previous_cas),
        ];
        entries
            .into_iter()
            .map(|(key, text)| (key.to_owned(), BASE64_STANDARD.encode(text).into()))
            .collect::<Map<_, _>>()
            .into()
    }

    /// As a `caBundle` field.
    pub fn bundle(&self) -> String {
        BASE64_STANDARD.encode(format!("{}{}", self.ca, self.previous_cas))
    }

    fn lifetime(&self) -> Duration {
        self.expires_at.duration_since(self.issued_at).unsigned_abs()
    }

    pub fn renew_at(&self) -> Timestamp {
        self.expires_at.saturating_sub(self.lifetime() / 3).unwrap_or(self.expires_at)
    }

    /// When the previous CAs are dropped.
    pub fn retire_at(&self) -> Option<Timestamp> {
        let overlap = LONGEST_OVERLAP.min(self.lifetime() / 3);
        self.issued_at.checked_add(overlap).ok().filter(|_| !self.previous_cas.is_empty())
    }
}

/// The text in a base64 field.
pub fn decode(field: &Value) -> Option<String> {
    String::from_utf8(BASE64_STANDARD.decode(field.as_str()?).ok()?).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOST: &str = "upgate.upgate-system.svc";

    fn issued() -> Stored {
        Stored::issue(HOST, Duration::from_secs(90 * 3600), "older".into()).unwrap()
    }

    #[test]
    fn format_1_has_these_keys_and_opens_whole() {
        let data = issued().data();
        let keys: Vec<&String> = data.as_object().unwrap().keys().collect();
        assert_eq!(
            keys,
            ["ca.crt", "format", "host", "issued-at", "previous-ca.crt", "tls.crt", "tls.key"]
        );
        assert_eq!(decode(&data["format"]).unwrap(), "1");
        let read = Stored::read(&data, HOST).unwrap();
        assert_eq!(read.data(), data);
        assert!((3599..=3600).contains(&read.renew_at().duration_since(read.issued_at).as_mins()));
    }

    #[test]
    fn another_host_or_a_foreign_key_is_unusable() {
        let mut data = issued().data();
        assert!(Stored::read(&data, "upgate.elsewhere.svc").is_none());
        data["tls.key"] = issued().data()["tls.key"].clone();
        assert!(Stored::read(&data, HOST).is_none());
    }
}
