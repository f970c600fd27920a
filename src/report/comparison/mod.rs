//! What has changed between two audits of a cluster or a fleet, by team.

mod blind_spots;
pub mod layout;
mod matching;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use self::{blind_spots::why_unseen, matching::FindingIndex};
use super::stored::{ObjectName, StoredFinding, StoredReport};
use crate::finding::Gravity;

/// In the order in which they are listed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Outcome {
    New,
    Remaining,
    /// The later audit lacks it, and could not have found it.
    Unknown,
    Fixed,
}

impl Outcome {
    const ALL: [Self; 4] = [Self::New, Self::Remaining, Self::Unknown, Self::Fixed];

    fn name(self) -> &'static str {
        match self {
            Self::New => "new",
            Self::Remaining => "remaining",
            Self::Unknown => "unknown",
            Self::Fixed => "fixed",
        }
    }
}

#[derive(Clone)]
pub struct ComparedFinding<'a> {
    pub outcome: Outcome,
    /// As the later audit has it, if it does.
    pub finding: &'a StoredFinding,
    /// Set in a fleet.
    pub cluster: Option<&'a str>,
    /// Why its outcome is what it is, where that is not plain.
    pub remark: Option<String>,
}

/// `None` stands for the cluster as a whole.
type TeamName<'a> = Option<&'a str>;

#[derive(Default)]
pub struct Comparison<'a> {
    /// Each finding once.
    pub findings: Vec<ComparedFinding<'a>>,
    /// A finding is here once for each team that it concerns. One team can have fixed its part of
    /// a finding that remains.
    pub by_team: BTreeMap<TeamName<'a>, Vec<ComparedFinding<'a>>>,
}

/// One audit of one cluster.
struct Side<'a> {
    /// With the exempted ones.
    findings: Vec<&'a StoredFinding>,
    index: FindingIndex<'a>,
    teams_by_fingerprint: HashMap<&'a str, Vec<&'a str>>,
}

impl<'a> Side<'a> {
    fn of(report: Option<&'a StoredReport>) -> Self {
        let mut findings = Vec::new();
        let mut teams_by_fingerprint: HashMap<&str, Vec<&str>> = HashMap::new();
        if let Some(report) = report {
            findings.extend(report.findings.iter().flatten().chain(&report.exempted));
            for team in &report.teams {
                for fingerprint in &team.findings {
                    teams_by_fingerprint.entry(fingerprint).or_default().push(&team.name);
                }
            }
        }
        Self { index: FindingIndex::of(&findings), findings, teams_by_fingerprint }
    }

    fn teams_of(&self, finding: &'a StoredFinding) -> BTreeSet<TeamName<'a>> {
        // A report from before there were teams has only namespaces.
        let own = finding.team.as_deref().or(finding.object.namespace.as_deref());
        let listed =
            finding.fingerprint.as_deref().and_then(|key| self.teams_by_fingerprint.get(key));
        listed.into_iter().flatten().map(|&team| Some(team)).chain([own]).collect()
    }

    fn concerns(&self, findings: &[&'a StoredFinding]) -> BTreeSet<TeamName<'a>> {
        findings.iter().flat_map(|finding| self.teams_of(finding)).collect()
    }
}

fn objects(finding: &StoredFinding) -> impl Iterator<Item = &ObjectName> {
    finding.related.iter().chain([&finding.object])
}

/// If not, a team that only `finding` concerns has just gained or lost a label.
fn has_object_beyond(finding: &StoredFinding, others: &[&StoredFinding]) -> bool {
    let known: HashSet<&ObjectName> = others.iter().flat_map(|other| objects(other)).collect();
    objects(finding).any(|object| !known.contains(object))
}

impl<'a> Comparison<'a> {
    /// Two single clusters are taken to be the same one. Otherwise clusters are paired by name.
    pub fn of(old: &'a StoredReport, new: &'a StoredReport) -> Self {
        let mut comparison = Self::default();
        if old.clusters.is_none() && new.clusters.is_none() {
            comparison.add_cluster(None, Some(old), Some(new));
        } else {
            let both = old.each_cluster().iter().chain(new.each_cluster());
            for name in BTreeSet::from_iter(both.map(|cluster| cluster.cluster.as_deref())) {
                let within = |report: &'a StoredReport| {
                    report.each_cluster().iter().find(|cluster| cluster.cluster.as_deref() == name)
                };
                comparison.add_cluster(name, within(old), within(new));
            }
        }
        for list in comparison.by_team.values_mut() {
            list.sort_by_key(|entry| (entry.outcome, entry.finding.gravity()));
        }
        comparison
    }

    pub fn count(&self, outcome: Outcome) -> usize {
        self.findings.iter().filter(|entry| entry.outcome == outcome).count()
    }

    pub fn has_new_as_grave_as(&self, least: Gravity) -> bool {
        let mut new = self.findings.iter().filter(|entry| entry.outcome == Outcome::New);
        new.any(|entry| entry.finding.gravity() <= least)
    }

    fn add_cluster(
        &mut self,
        cluster: Option<&'a str>,
        old_report: Option<&'a StoredReport>,
        new_report: Option<&'a StoredReport>,
    ) {
        let old = Side::of(old_report);
        let new = Side::of(new_report);
        for &finding in &new.findings {
            self.add_present(cluster, finding, &old, &new);
        }
        let Some(old_report) = old_report else { return };
        for finding in old_report.findings.iter().flatten() {
            let remark = why_unseen(finding, old_report, new_report);
            let outcome = if remark.is_some() { Outcome::Unknown } else { Outcome::Fixed };
            self.add_gone(ComparedFinding { outcome, finding, cluster, remark }, &old, &new);
        }
    }

    /// A finding of the later audit.
    fn add_present(
        &mut self,
        cluster: Option<&'a str>,
        finding: &'a StoredFinding,
        old: &Side<'a>,
        new: &Side<'a>,
    ) {
        let earlier = old.index.same_as(finding, &new.index);
        let was_counted = earlier.iter().any(|earlier| earlier.exemption.is_none());
        let was_milder = earlier.iter().all(|earlier| earlier.gravity() > finding.gravity());
        let (outcome, remark) = match &finding.exemption {
            Some(reason) if was_counted => {
                (Outcome::Remaining, Some(format!("exempted: {reason}")))
            }
            Some(_) => return,
            None if earlier.is_empty() => (Outcome::New, None),
            None if !was_counted => (Outcome::New, Some("no longer exempted".into())),
            None if was_milder => (Outcome::New, Some("graver than it was".into())),
            None => (Outcome::Remaining, None),
        };
        let entry = ComparedFinding { outcome, finding, cluster, remark };

        let concerned_before = old.concerns(&earlier);
        let has_spread = has_object_beyond(finding, &earlier);
        let mut teams = new.teams_of(finding);
        // A report does not list the teams of what is exempted.
        if finding.exemption.is_some() {
            teams.extend(&concerned_before);
        }
        for team in teams {
            let is_new_to_it = team.is_some() && has_spread && !concerned_before.contains(&team);
            let outcome = if is_new_to_it { Outcome::New } else { outcome };
            self.by_team
                .entry(team)
                .or_default()
                .push(ComparedFinding { outcome, ..entry.clone() });
        }
        self.findings.push(entry);
    }

    /// Adds `entry` for the teams that the finding no longer concerns, if there are any.
    fn add_gone(&mut self, entry: ComparedFinding<'a>, old: &Side<'a>, new: &Side<'a>) {
        let later = new.index.same_as(entry.finding, &old.index);
        let is_exempted = later.iter().any(|later| later.exemption.is_some());
        if is_exempted || !has_object_beyond(entry.finding, &later) {
            return;
        }
        for &team in old.teams_of(entry.finding).difference(&new.concerns(&later)) {
            // What was the whole cluster's becomes one team's once the others have done their part.
            if team.is_some() || later.is_empty() {
                self.by_team.entry(team).or_default().push(entry.clone());
            }
        }
        if later.is_empty() {
            self.findings.push(entry);
        }
    }
}
