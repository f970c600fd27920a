//! Values that the clouds' answers spell alike.

use jiff::{Timestamp, civil::Date, tz::TimeZone};
use serde::Deserialize;

use crate::{
    k8s::placement::Taint,
    mask,
    snapshot::cloud::{CloudCondition, CloudTrouble},
    text::shorten,
};

const LONGEST_MESSAGE: usize = 400;
const MOST_ISSUES: usize = 3;

/// What an answer about a cluster of the same name in another account leads to.
pub const ANOTHER_CLUSTER: &str = "found no cluster at the kubeconfig's address; it may be signed \
                                   in to another account";

/// A cloud's own words, fit to be shown and saved.
pub fn message(text: &str) -> String {
    let words = Vec::from_iter(text.split_whitespace()).join(" ");
    shorten(&mask::tokens(&mask::urls(&words)), LONGEST_MESSAGE).into()
}

pub fn trouble(
    condition: CloudCondition,
    status: &str,
    issues: impl IntoIterator<Item = String>,
) -> CloudTrouble {
    let issues = issues.into_iter().take(MOST_ISSUES).map(|issue| message(&issue)).collect();
    CloudTrouble { condition, status: message(status), issues }
}

/// Version 1 of `aws` prints seconds since 1970, and the others print text.
#[derive(Deserialize)]
#[serde(untagged)]
pub enum CloudTime {
    Seconds(f64),
    Text(String),
}

impl CloudTime {
    pub fn timestamp(&self) -> Option<Timestamp> {
        match self {
            Self::Seconds(seconds) => Timestamp::from_second(*seconds as i64).ok(),
            Self::Text(text) => text.parse().ok(),
        }
    }

    pub fn date(self) -> Option<Date> {
        Some(TimeZone::UTC.to_datetime(self.timestamp()?).date())
    }
}

/// With an effect such as `NO_SCHEDULE`.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct CloudTaint {
    key: String,
    value: String,
    effect: String,
}

impl CloudTaint {
    pub fn taint(&self) -> Option<Taint> {
        let effect = match self.effect.as_str() {
            "NO_SCHEDULE" => "NoSchedule",
            "NO_EXECUTE" => "NoExecute",
            "PREFER_NO_SCHEDULE" => "PreferNoSchedule",
            _ => return None,
        };
        Some(Taint { key: (&self.key).into(), value: (&self.value).into(), effect: effect.into() })
    }
}

/// How many addresses an IPv4 range such as `10.0.0.0/24` has.
pub fn size_of_range(cidr: &str) -> Option<u64> {
    let (address, prefix_length) = cidr.split_once('/')?;
    address.parse::<std::net::Ipv4Addr>().ok()?;
    size_of_prefix(prefix_length.parse().ok()?)
}

pub fn size_of_prefix(length: u32) -> Option<u64> {
    Some(1 << 32_u32.checked_sub(length)?)
}
