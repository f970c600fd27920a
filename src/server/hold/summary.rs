//! What the hold keeps of an audit. It has no object's name, so no answer can give one away.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use crate::finding::report::Report;

#[derive(Clone, Debug, Default)]
pub struct AuditSummary {
    pub begun_at: Timestamp,
    /// The rule of each, by its fingerprint.
    pub errors: BTreeMap<String, &'static str>,
    /// The rule of each. They hold nothing.
    pub risks: Vec<&'static str>,
    pub skipped: BTreeSet<&'static str>,
    /// What else stands in the way of a verdict.
    pub missing: BTreeSet<String>,
    /// What a verdict does not cover.
    pub unchecked: BTreeSet<String>,
    /// The scheduled audit's errors when this one began, on which it has the last word.
    pub supersedes: BTreeSet<String>,
}

impl AuditSummary {
    pub fn of(report: &Report) -> Self {
        let errors = report.findings.iter().filter(|finding| finding.is_error());
        let topics = |blocks| {
            let entries = report.unchecked.iter().filter(|entry| entry.blocks_verdict == blocks);
            entries.map(|entry| entry.topic.clone()).collect()
        };
        Self {
            begun_at: report.audited.as_ref().map(|audited| audited.time).unwrap_or_default(),
            errors: errors.map(|error| (error.fingerprint(), error.rule)).collect(),
            risks: report.risks().map(|risk| risk.rule).collect(),
            skipped: report.skipped.iter().map(|skipped| skipped.rule).collect(),
            missing: topics(true),
            unchecked: topics(false),
            supersedes: BTreeSet::new(),
        }
    }

    pub fn is_complete(&self) -> bool {
        self.skipped.is_empty() && self.missing.is_empty()
    }

    /// An error stands until its rule has run without it.
    pub fn after(mut self, earlier: Option<&Self>) -> Self {
        let errors = earlier.into_iter().flat_map(|earlier| &earlier.errors);
        let unseen = errors.filter(|(_, rule)| self.skipped.contains(*rule));
        self.errors.extend(unseen.map(|(key, rule)| (key.clone(), *rule)));
        self
    }

    /// The schedule's report follows the watches, so it can know of an error that came after an
    /// audit which began later.
    pub fn latest(scheduled: Option<Self>, demanded: Option<&Self>) -> Option<Self> {
        let (Some(scheduled), Some(demanded)) = (scheduled.clone(), demanded) else {
            return scheduled.or(demanded.cloned());
        };
        if scheduled.begun_at > demanded.begun_at {
            return Some(scheduled.after(Some(demanded)));
        }
        let mut latest = demanded.clone();
        let errors = scheduled.errors.into_iter();
        latest.errors.extend(errors.filter(|(key, _)| !demanded.supersedes.contains(key)));
        Some(latest)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(second: i64, errors: &[&'static str]) -> AuditSummary {
        let errors = errors.iter().map(|&rule| (rule.into(), rule)).collect();
        AuditSummary {
            begun_at: Timestamp::from_second(second).unwrap(),
            errors,
            ..AuditSummary::default()
        }
    }

    #[test]
    fn an_error_stands_until_it_is_seen_to_be_gone() {
        let errors = |scheduled, demanded: &AuditSummary| {
            Vec::from_iter(
                AuditSummary::latest(Some(scheduled), Some(demanded)).unwrap().errors.into_values(),
            )
        };
        let mended = AuditSummary { supersedes: ["old".into()].into(), ..at(2, &[]) };
        assert_eq!(errors(at(1, &["old", "new"]), &mended), ["new"]);
        assert_eq!(errors(at(3, &[]), &at(2, &["old"])), [""; 0]);
        let partial = AuditSummary { skipped: ["old"].into(), ..at(3, &[]) };
        assert_eq!(errors(partial, &at(2, &["old", "other"])), ["old"]);
    }
}
