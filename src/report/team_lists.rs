//! What each team has to do, for the report of a whole cluster or fleet.

use std::{cmp::Reverse, collections::BTreeMap};

use super::{grouping::distinct, subject::Part};
use crate::{
    finding::{Finding, Severity},
    text::{counted, list},
};

/// A finding that concerns several teams is in the list of each.
pub struct TeamList<'a> {
    pub team: &'a str,
    pub findings: Vec<&'a Finding>,
}

/// The teams with most errors come first. Empty if the report is one team's already.
pub fn of<'a>(parts: &[Part<'a>]) -> Vec<TeamList<'a>> {
    let mut by_team: BTreeMap<&str, Vec<&Finding>> = BTreeMap::new();
    for Part { report, .. } in parts.iter().filter(|part| part.report.lists_teams()) {
        for finding in &report.findings {
            for team in finding.objects_by_team(&report.teams).into_keys() {
                by_team.entry(team).or_default().push(finding);
            }
        }
    }
    let mut lists: Vec<_> =
        by_team.into_iter().map(|(team, findings)| TeamList { team, findings }).collect();
    lists.sort_by_cached_key(|list| Reverse(list.count(Severity::Error)));
    lists
}

impl TeamList<'_> {
    fn with(&self, severity: Severity) -> impl Iterator<Item = &Finding> {
        self.findings.iter().copied().filter(move |finding| finding.severity == severity)
    }

    pub fn count(&self, severity: Severity) -> usize {
        self.with(severity).count()
    }

    /// Such as `2 errors (pdb-blocks-drain), 1 warning (workload-goes-down)`.
    pub fn summary(&self) -> String {
        let counts = [Severity::Error, Severity::Warning].into_iter().filter_map(|severity| {
            let rules = list(distinct(self.with(severity).map(|finding| finding.rule)), usize::MAX);
            let count = counted(self.count(severity), severity.name());
            (!rules.is_empty()).then(|| format!("{count} ({rules})"))
        });
        list(counts, usize::MAX)
    }
}
