//! A subject's findings as people read them: what several parts share is stated once.

use super::{
    grouping::grouped,
    notes::{Notes, within},
    subject::{Part, Subject},
    threshold::Threshold,
};
use crate::{
    finding::{Finding, fix::Destination},
    rules,
    text::{list, printable},
};

pub struct Digest<'a> {
    pub subject: Subject<'a>,
    pub threshold: &'a Threshold,
    /// Errors first, and of each severity the new ones first.
    pub findings: Vec<DigestEntry<'a>>,
    pub exempted: Vec<DigestEntry<'a>>,
    pub notes: Notes<'a>,
}

pub struct DigestEntry<'a> {
    /// As the first part that has it words it.
    pub finding: &'a Finding,
    /// Each named part that has it, with its own copy, whose commands reach that cluster.
    pub parts: Vec<(&'a str, &'a Finding)>,
    pub is_in_baseline: bool,
}

/// The findings of one rule at one severity.
pub struct FindingGroup<'d, 'a> {
    pub first: &'d DigestEntry<'a>,
    /// Those of each inner list share their fix.
    pub by_fix: Vec<Vec<&'d DigestEntry<'a>>>,
}

impl<'a> Digest<'a> {
    pub fn of(subject: Subject<'a>, threshold: &'a Threshold) -> Self {
        let parts = subject.parts();
        Self {
            subject,
            threshold,
            findings: entries(&parts, threshold, |part| &part.report.findings),
            exempted: entries(&parts, threshold, |part| &part.report.exempted),
            notes: Notes::of(subject),
        }
    }

    pub fn causes(&self) -> Vec<FindingGroup<'_, 'a>> {
        let cause =
            |it: &&DigestEntry<'a>| (it.finding.rule, it.finding.is_error(), it.is_in_baseline);
        let fix = |it: &&DigestEntry<'a>| (it.finding.fix.to_string(), self.labels(it));
        let groups = grouped(&self.findings, cause).into_iter();
        groups.map(|all| FindingGroup { first: all[0], by_fix: grouped(all, fix) }).collect()
    }

    /// What is known of a finding besides its message and fix, as names and printable values.
    pub fn labels(&self, entry: &DigestEntry<'_>) -> Vec<(String, String)> {
        let DigestEntry { finding, parts, .. } = entry;
        let noun = format!("{}{}", self.subject.noun(), if parts.len() > 1 { "s" } else { "" });
        let names = (!parts.is_empty()).then(|| list(parts.iter().map(|it| it.0), usize::MAX));
        let labels = [
            (noun, names),
            ("release".into(), finding.release.map(|release| release.to_string())),
            ("owner".into(), finding.owner.as_ref().map(ToString::to_string)),
        ];
        let known = labels.into_iter().filter_map(|(name, value)| Some((name, value?)));
        known.map(|(name, value)| (name, printable(&value).into())).collect()
    }
}

impl FindingGroup<'_, '_> {
    /// The rule's summary, with how often it was found.
    pub fn title(&self) -> String {
        let summary = rules::named(self.first.finding.rule).map_or("", |rule| rule.summary);
        let count: usize = self.by_fix.iter().map(Vec::len).sum();
        let times = if count > 1 { format!(" ({count} times)") } else { String::new() };
        let known = if self.first.is_in_baseline { " (in the baseline)" } else { "" };
        format!("{summary}{times}{known}")
    }
}

impl DigestEntry<'_> {
    /// What to say after a fix whose commands name only the first of several clusters.
    pub fn for_the_others(&self) -> Option<&'static str> {
        let (_, last) = self.parts.last()?;
        (last.fix != self.finding.fix).then_some("In each other cluster, use its own context.")
    }

    /// The object, and the parts that it is in.
    pub fn name(&self) -> String {
        let names: Vec<&str> = self.parts.iter().map(|(name, _)| *name).collect();
        format!("{}{}", self.finding.object, within(&names))
    }
}

fn entries<'a>(
    parts: &[Part<'a>],
    threshold: &Threshold,
    of: impl Fn(&Part<'a>) -> &'a [Finding],
) -> Vec<DigestEntry<'a>> {
    let all = parts.iter().flat_map(|part| {
        of(part).iter().map(|finding| (part.name, finding, threshold.knows(part.name, finding)))
    });
    let key = |&(_, finding, is_known): &(_, &'a Finding, bool)| {
        let mut fix = finding.fix.clone();
        fix.aim_at(&Destination::default());
        let place = finding.source.as_ref().map(|source| (&source.file, source.line));
        let owner = finding.owner.as_ref().map(ToString::to_string);
        let labels = (owner, finding.release.map(|it| it.0), &finding.exemption, is_known);
        (&finding.identity, finding.is_error(), &finding.message, fix.to_string(), place, labels)
    };
    let entry = |same: Vec<(Option<&'a str>, &'a Finding, bool)>| DigestEntry {
        finding: same[0].1,
        is_in_baseline: same[0].2,
        parts: same.into_iter().filter_map(|(name, finding, _)| Some((name?, finding))).collect(),
    };
    let mut entries: Vec<DigestEntry<'a>> = grouped(all, key).into_iter().map(entry).collect();
    entries.sort_by_key(|entry| (entry.finding.rank(), entry.is_in_baseline));
    entries
}
