//! A JSON report that is read back, as a baseline or for `upgate diff`. Any upgate may have written
//! it, so every field that the first one lacked is optional.

use std::{
    fmt,
    io::{self, BufReader, Read},
};

use jiff::Timestamp;
use serde::{Deserialize, Serialize, de::IgnoredAny};

use crate::{finding::Gravity, input::decoded, k8s::identity::ObjectRef};

pub const MAX_MIB: u64 = 256;

#[derive(Debug)]
pub enum StoredReportError {
    Read(io::Error),
    TooLarge,
    Invalid(String),
}

/// Of a check, a cluster, a fleet, or one cluster of a fleet.
#[derive(Deserialize)]
pub struct StoredReport {
    pub verdict: Option<String>,
    pub team: Option<String>,
    pub cluster: Option<String>,
    pub target: Option<String>,
    pub time: Option<Timestamp>,
    pub config: Option<StoredConfig>,
    #[serde(default)]
    pub teams: Vec<StoredTeam>,
    /// `None` for a fleet, and for a cluster that was unreachable.
    pub findings: Option<Vec<StoredFinding>>,
    #[serde(default)]
    pub exempted: Vec<StoredFinding>,
    #[serde(default)]
    pub skipped: Vec<StoredSkip>,
    #[serde(default)]
    pub unchecked: Vec<StoredGap>,
    pub clusters: Option<Vec<StoredReport>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct StoredConfig {
    #[serde(default)]
    pub rules_off: Vec<String>,
}

#[derive(Deserialize)]
pub struct StoredTeam {
    pub name: String,
    pub findings: Vec<String>,
}

#[derive(Deserialize)]
pub struct StoredFinding {
    pub rule: String,
    pub severity: String,
    doubt: Option<IgnoredAny>,
    pub install: Option<String>,
    pub object: ObjectName,
    #[serde(default)]
    pub message: String,
    #[serde(default)]
    pub related: Vec<ObjectName>,
    pub release: Option<String>,
    pub team: Option<String>,
    pub exemption: Option<String>,
    pub fingerprint: Option<String>,
    pub harms: Option<Vec<String>>,
}

#[derive(Deserialize)]
pub struct StoredSkip {
    pub rule: String,
    #[serde(default)]
    pub reason: String,
}

#[derive(Deserialize)]
pub struct StoredGap {
    pub subject: String,
    #[serde(default)]
    pub reason: String,
    /// `None` if it may bear on any rule.
    pub rules: Option<Vec<String>>,
}

#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ObjectName {
    pub kind: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    pub name: String,
}

impl StoredReport {
    pub fn read(input: impl Read) -> Result<Self, StoredReportError> {
        let mut input = decoded(input).take((MAX_MIB << 20) + 1);
        match serde_json::from_reader::<_, Self>(BufReader::new(&mut input)) {
            Ok(Self { findings: None, clusters: None, .. }) => {
                Err(StoredReportError::Invalid("it has neither `findings` nor `clusters`".into()))
            }
            Ok(report) => Ok(report),
            Err(_) if input.limit() == 0 => Err(StoredReportError::TooLarge),
            Err(error) if error.is_io() => Err(StoredReportError::Read(error.into())),
            Err(error) => Err(StoredReportError::Invalid(error.to_string())),
        }
    }

    /// Those of a fleet, or else itself.
    pub fn each_cluster(&self) -> &[Self] {
        self.clusters.as_deref().unwrap_or(std::slice::from_ref(self))
    }
}

impl StoredFinding {
    pub fn gravity(&self) -> Gravity {
        match (self.severity.as_str(), &self.doubt) {
            ("error", _) => Gravity::Error,
            (_, Some(_)) => Gravity::Risk,
            (_, None) => Gravity::Advice,
        }
    }
}

impl From<&ObjectRef> for ObjectName {
    fn from(id: &ObjectRef) -> Self {
        let namespace = id.namespace.as_deref().map(String::from);
        Self { kind: id.kind.name().into(), namespace, name: id.name.to_string() }
    }
}

impl fmt::Display for ObjectName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let namespace = self.namespace.as_ref().map(|namespace| format!("{namespace}/"));
        write!(f, "{} {}{}", self.kind, namespace.unwrap_or_default(), self.name)
    }
}
