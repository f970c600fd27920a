//! An earlier JSON report, whose findings no longer fail a run.

use std::{
    collections::HashMap,
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
};

use super::stored::{MAX_MIB, ObjectName, StoredFinding, StoredReport, StoredReportError};
use crate::finding::{Finding, Gravity};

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
    /// By the rule, and the fingerprint of a harm that it found.
    by_harm: HashMap<(String, String), Vec<Standing>>,
    /// The findings of 0.1.0, which name no harms, by their rule and object.
    by_object: HashMap<(String, ObjectName), Vec<(StoredFinding, Standing)>>,
}

/// Where something was found, and how grave it was.
#[derive(Clone)]
struct Standing {
    /// Its install, or its cluster within a fleet.
    part: Option<String>,
    gravity: Gravity,
}

impl Baseline {
    pub fn load(path: &Path) -> Result<Self, BaselineError> {
        let file = File::open(path).map_err(StoredReportError::Read);
        file.and_then(Self::read).map_err(|error| match error {
            StoredReportError::Read(error) => BaselineError::Read(path.into(), error),
            StoredReportError::TooLarge => BaselineError::TooLarge(path.into()),
            StoredReportError::Invalid(cause) => BaselineError::Invalid(path.into(), cause),
        })
    }

    pub fn read(input: impl Read) -> Result<Self, StoredReportError> {
        let report = StoredReport::read(input)?;
        let mut baseline = Self::default();
        for mut finding in report.findings.into_iter().flatten() {
            baseline.add(finding.install.take(), finding);
        }
        for cluster in report.clusters.into_iter().flatten() {
            for finding in cluster.findings.into_iter().flatten() {
                baseline.add(cluster.cluster.clone(), finding);
            }
        }
        Ok(baseline)
    }

    fn add(&mut self, part: Option<String>, finding: StoredFinding) {
        let standing = Standing { part, gravity: finding.gravity() };
        let Some(harms) = &finding.harms else {
            let key = (finding.rule.clone(), finding.object.clone());
            self.by_object.entry(key).or_default().push((finding, standing));
            return;
        };
        for harm in harms {
            let key = (finding.rule.clone(), harm.clone());
            self.by_harm.entry(key).or_default().push(standing.clone());
        }
    }

    /// How grave the finding was then. `None` if it is new, as it is if it does one more harm.
    pub fn gravity_of(&self, part: Option<&str>, finding: &Finding) -> Option<Gravity> {
        self.gravity_by_harms(part, finding).or_else(|| self.gravity_by_object(part, finding))
    }

    fn gravity_by_harms(&self, part: Option<&str>, finding: &Finding) -> Option<Gravity> {
        let mut mildest = Gravity::Error;
        for harm in &finding.harms {
            let standings = self.by_harm.get(&(finding.rule.into(), harm.clone()))?;
            mildest = mildest.max(gravest_in(part, standings.iter().cloned())?);
        }
        Some(mildest)
    }

    fn gravity_by_object(&self, part: Option<&str>, finding: &Finding) -> Option<Gravity> {
        let candidates = self.by_object.get(&(finding.rule.into(), (&finding.object).into()))?;
        let same = candidates.iter().filter(|(earlier, _)| is_same_fault(earlier, finding));
        gravest_in(part, same.map(|(_, standing)| standing.clone()))
    }
}

/// A report without parts matches any part, and the other way round.
fn gravest_in(part: Option<&str>, standings: impl Iterator<Item = Standing>) -> Option<Gravity> {
    let here = standings.filter(|standing| match (&standing.part, part) {
        (Some(earlier), Some(now)) => earlier == now,
        _ => true,
    });
    here.map(|standing| standing.gravity).min()
}

fn is_same_fault(earlier: &StoredFinding, finding: &Finding) -> bool {
    match &earlier.fingerprint {
        Some(fingerprint) => *fingerprint == finding.fingerprint(),
        None => finding.related.iter().all(|id| earlier.related.contains(&id.into())),
    }
}
