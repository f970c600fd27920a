//! The series of `upgate_team_findings`. Tenants choose the names in them, so there is a limit.

use std::collections::BTreeMap;

use crate::{
    finding::{Finding, Severity, report::Report},
    text::shorten,
};

/// Of all clusters together. Findings past it are still counted, in series without names.
pub const MOST_NAMED: usize = 1000;
/// The longest that Kubernetes allows for a namespace's name and for a label's value.
const LONGEST_NAME: usize = 63;

/// Errors sort first, so they are the last to lose their names.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct TeamSeries {
    pub severity: Severity,
    pub cluster: String,
    pub rule: &'static str,
    /// Both are empty for a finding about the cluster as a whole.
    pub namespace: String,
    pub team: String,
}

/// How many findings each series has.
#[derive(Clone, Default)]
pub struct TeamCounts(pub BTreeMap<TeamSeries, usize>);

impl TeamCounts {
    fn count(&mut self, cluster: &str, finding: &Finding) {
        let series = TeamSeries {
            severity: finding.severity,
            cluster: cluster.into(),
            rule: finding.rule,
            namespace: shorten(finding.object.namespace(), LONGEST_NAME).into(),
            team: shorten(finding.team.as_deref().unwrap_or_default(), LONGEST_NAME).into(),
        };
        *self.0.entry(series).or_default() += 1;
    }

    pub fn add(&mut self, cluster: &str, report: &Report) {
        report.findings.iter().for_each(|finding| self.count(cluster, finding));
    }

    /// For this cluster. A rule that could not run keeps its counts, so its alert is not silenced.
    pub fn update(&mut self, report: &Report) {
        let is_skipped = |rule| report.skipped.iter().any(|skipped| skipped.rule == rule);
        self.0.retain(|series, _| is_skipped(series.rule));
        let known = std::mem::take(&mut self.0);
        self.add("", report);
        self.0.extend(known);
        *self = std::mem::take(self).with_names_in(MOST_NAMED);
    }

    /// The same findings, with names in at most this many series.
    pub fn with_names_in(self, mut most: usize) -> Self {
        let mut bounded = BTreeMap::new();
        for (mut series, count) in self.0 {
            let has_names = !(series.namespace.is_empty() && series.team.is_empty());
            if has_names && most > 0 {
                most -= 1;
            } else {
                series.namespace.clear();
                series.team.clear();
            }
            *bounded.entry(series).or_default() += count;
        }
        Self(bounded)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{finding::report::Skipped, snapshot::inputs::GapCause, testing::check};

    fn in_namespaces(count: usize) -> Report {
        let report = check("", "", include_str!("hold/blocked_drain.yaml"));
        let copies = (0..count).map(|index| {
            let mut finding = report.findings[0].clone();
            finding.object.namespace = Some(format!("space-{index}").into());
            finding.severity = if index + 1 == count { Severity::Error } else { Severity::Warning };
            finding
        });
        Report { findings: copies.collect(), ..Report::default() }
    }

    #[test]
    fn past_the_limit_warnings_lose_their_names_and_every_finding_still_counts() {
        let mut counts = TeamCounts::default();
        counts.update(&in_namespaces(1500));
        assert_eq!((counts.0.len(), counts.0.values().sum()), (MOST_NAMED + 1, 1500_usize));
        assert_eq!(counts.0.keys().next().unwrap().namespace, "space-1499");
        let nameless = counts.with_names_in(0).0;
        assert!(
            nameless.keys().all(|series| series.namespace.is_empty() && series.team.is_empty())
        );
        assert_eq!(Vec::from_iter(nameless.into_values()), [1, 1499]);
    }

    #[test]
    fn a_series_outlasts_a_skipped_rule_and_ends_with_its_finding() {
        let report = in_namespaces(1);
        let rule = report.findings[0].rule;
        let skipped = vec![Skipped { rule, reason: String::new(), cause: GapCause::Failed }];
        let mut counts = TeamCounts::default();
        let rounds = [report, Report { skipped, ..Report::default() }, Report::default()];
        let series = rounds.map(|report| {
            counts.update(&report);
            counts.0.len()
        });
        assert_eq!(series, [1, 1, 0]);
    }
}
