//! An earlier JSON report, whose findings no longer fail a run.

use std::{
    collections::HashMap,
    fs::File,
    io::{self, BufReader, Read},
    path::{Path, PathBuf},
};

use serde::Deserialize;

use crate::{finding::Finding, input::decoded, k8s::identity::ObjectRef, text::fingerprint};

const MAX_MIB: u64 = 256;

#[derive(Debug, thiserror::Error)]
pub enum BaselineError {
    #[error("cannot read the baseline {0}")]
    Read(PathBuf, #[source] io::Error),
    #[error("the baseline {0} is larger than the limit of {MAX_MIB} MiB")]
    TooLarge(PathBuf),
    #[error("the baseline {0} is not a report that `-o json` wrote: {1}")]
    Invalid(PathBuf, String),
}

#[derive(Default)]
pub struct Baseline {
    /// Where and how gravely each rule found each sort of harm.
    harms: HashMap<(String, String), Vec<Standing>>,
    /// The findings of 0.1.0, which name no harms, by their rule and object.
    by_object: HashMap<(String, Name), Vec<Earlier>>,
}

#[derive(Clone, Deserialize)]
struct Standing {
    severity: String,
    /// Its install, or its cluster within a fleet.
    #[serde(rename = "install")]
    part: Option<String>,
}

#[derive(Deserialize)]
struct Saved {
    findings: Option<Vec<Earlier>>,
    clusters: Option<Vec<SavedCluster>>,
}

#[derive(Deserialize)]
struct SavedCluster {
    cluster: String,
    #[serde(default)]
    findings: Vec<Earlier>,
}

#[derive(Deserialize)]
struct Earlier {
    rule: String,
    #[serde(flatten)]
    standing: Standing,
    object: Name,
    #[serde(default)]
    related: Vec<Name>,
    fingerprint: Option<String>,
    harms: Option<Vec<String>>,
}

#[derive(Clone, PartialEq, Eq, Hash, Deserialize)]
struct Name {
    kind: String,
    namespace: Option<String>,
    name: String,
}

impl From<&ObjectRef> for Name {
    fn from(id: &ObjectRef) -> Self {
        let namespace = id.namespace.as_deref().map(String::from);
        Self { kind: id.kind.name().into(), namespace, name: id.name.to_string() }
    }
}

impl Baseline {
    pub fn load(path: &Path) -> Result<Self, BaselineError> {
        let file = File::open(path).map_err(|error| BaselineError::Read(path.into(), error))?;
        let mut input = decoded(file).take((MAX_MIB << 20) + 1);
        Self::read(&mut input).map_err(|cause| match input.limit() {
            0 => BaselineError::TooLarge(path.into()),
            _ => BaselineError::Invalid(path.into(), cause),
        })
    }

    pub fn read(input: impl Read) -> Result<Self, String> {
        let saved = serde_json::from_reader(BufReader::new(input));
        let findings = match saved.map_err(|error| error.to_string())? {
            Saved { clusters: Some(clusters), .. } => {
                clusters.into_iter().flat_map(named).collect()
            }
            Saved { findings: Some(findings), .. } => findings,
            _ => return Err("it has neither `findings` nor `clusters`".into()),
        };
        let mut baseline = Self::default();
        for earlier in findings {
            let rule = || earlier.rule.clone();
            for harm in earlier.harms.iter().flatten() {
                let standings = baseline.harms.entry((rule(), harm.clone())).or_default();
                standings.push(earlier.standing.clone());
            }
            if earlier.harms.is_none() {
                let key = (rule(), earlier.object.clone());
                baseline.by_object.entry(key).or_default().push(earlier);
            }
        }
        Ok(baseline)
    }

    /// A finding that does one more sort of harm is new, and so is a warning that became an error.
    pub fn has(&self, part: Option<&str>, finding: &Finding) -> bool {
        let covers = |then: &Standing| {
            (then.severity == "error" || !finding.is_error())
                && then.part.as_deref().zip(part).is_none_or(|(then, now)| then == now)
        };
        let is_known = |harm: &String| {
            let standings = self.harms.get(&(finding.rule.into(), harm.clone()));
            standings.is_some_and(|all| all.iter().any(covers))
        };
        let is_same = |earlier: &Earlier| {
            let is_same_fault = match &earlier.fingerprint {
                Some(earlier) => *earlier == fingerprint(&finding.identity),
                None => finding.related.iter().all(|id| earlier.related.contains(&id.into())),
            };
            is_same_fault && covers(&earlier.standing)
        };
        let earlier = self.by_object.get(&(finding.rule.into(), (&finding.object).into()));
        finding.harms.iter().all(is_known) || earlier.is_some_and(|all| all.iter().any(is_same))
    }
}

fn named(SavedCluster { cluster, findings }: SavedCluster) -> impl Iterator<Item = Earlier> {
    findings.into_iter().map(move |mut earlier| {
        earlier.standing.part = Some(cluster.clone());
        earlier
    })
}
