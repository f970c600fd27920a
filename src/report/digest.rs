//! The report that every format renders. What several installs or clusters share is stated once.

use super::{
    grouping::grouped,
    notes::{self, Note, Topic},
    subject::{Part, Subject, within},
    team_lists::{self, TeamList},
    threshold::Threshold,
};
use crate::{
    finding::{
        Finding, Gravity,
        fix::{Destination, Fix},
    },
    k8s::{owner::Owner, version::KubeVersion},
    rules,
    text::{list, printable},
};

pub struct Digest<'a> {
    pub subject: Subject<'a>,
    pub threshold: &'a Threshold,
    /// The gravest first, and among equals the new ones first.
    pub findings: Vec<DigestEntry<'a>>,
    pub teams: Vec<TeamList<'a>>,
    /// All that the report says besides its findings, in the order of `Topic`.
    pub notes: Vec<Note<'a>>,
}

/// A finding, and everywhere that it occurs in the same words.
pub struct DigestEntry<'a> {
    /// That of the first part.
    pub finding: &'a Finding,
    /// Empty if the subject has only one part, which then has no name.
    pub occurrences: Vec<Occurrence<'a>>,
    pub is_in_baseline: bool,
    /// Whether it holds up an upgrade that is under way.
    pub is_a_stall: bool,
}

pub struct Occurrence<'a> {
    pub part: &'a str,
    /// Its commands reach that part's cluster.
    pub fix: &'a Fix,
}

/// The findings of one rule that are equally grave.
pub struct FindingGroup<'d, 'a> {
    pub first: &'d DigestEntry<'a>,
    /// Those of each inner list share their fix and their labels.
    pub by_fix: Vec<Vec<&'d DigestEntry<'a>>>,
}

/// A short fact, such as the owner of a finding. Its value is printable.
#[derive(PartialEq, Eq, Hash)]
pub struct Label {
    pub name: String,
    pub value: String,
}

impl Label {
    pub fn new(name: impl Into<String>, value: impl ToString) -> Self {
        Self { name: name.into(), value: printable(&value.to_string()).into() }
    }
}

impl<'a> Digest<'a> {
    pub fn of(subject: Subject<'a>, threshold: &'a Threshold) -> Self {
        let parts = subject.parts();
        let findings = entries(&parts, threshold, |part| &part.report.findings);
        let exempted = entries(&parts, threshold, |part| &part.report.exempted);
        let teams = team_lists::of(&parts);
        let mut notes = notes::of_teams(&teams);
        notes.extend(exempted.iter().map(DigestEntry::exemption_note));
        notes.extend(notes::about(subject));
        Self { subject, threshold, findings, teams, notes }
    }

    pub fn notes_on(&self, topic: Topic) -> impl Iterator<Item = &Note<'a>> {
        self.notes.iter().filter(move |note| note.topic == topic)
    }

    pub fn groups(&self) -> Vec<FindingGroup<'_, 'a>> {
        let by_rule = grouped(&self.findings, |entry| {
            (entry.finding.rule, entry.finding.gravity(), entry.is_in_baseline)
        });
        let group = |entries: Vec<_>| FindingGroup {
            first: entries[0],
            by_fix: grouped(entries, |entry: &&DigestEntry<'a>| {
                (entry.finding.fix.to_string(), self.labels(entry))
            }),
        };
        by_rule.into_iter().map(group).collect()
    }

    /// What is known of a finding besides its message and fix.
    pub fn labels(&self, entry: &DigestEntry<'_>) -> Vec<Label> {
        let mut labels = Vec::new();
        let noun = self.subject.noun();
        match &entry.parts()[..] {
            [] => {}
            [only] => labels.push(Label::new(noun, only)),
            several => labels.push(Label::new(format!("{noun}s"), list(several, usize::MAX))),
        }
        labels.extend(entry.finding.release.map(|release| Label::new("release", release)));
        // Where a namespace is its own team, the message has named that already.
        let team = entry.finding.team.as_deref();
        let team = team.filter(|&team| team != entry.finding.object.namespace());
        labels.extend(team.map(|team| Label::new("team", team)));
        labels.extend(entry.finding.owner.as_ref().map(|owner| Label::new("owner", owner)));
        labels
    }
}

impl<'d, 'a> FindingGroup<'d, 'a> {
    pub fn entries(&self) -> impl Iterator<Item = &'d DigestEntry<'a>> {
        self.by_fix.iter().flatten().copied()
    }

    /// The rule's summary, with how often it was found.
    pub fn title(&self) -> String {
        let first = self.first.finding;
        let mut title = rules::named(first.rule).map_or("", |rule| rule.summary).to_owned();
        let count = self.entries().count();
        if count > 1 {
            title += &format!(" ({count} times)");
        }
        if first.gravity() == Gravity::Risk {
            title += " (a risk)";
        }
        if self.first.is_in_baseline {
            title += " (in the baseline)";
        }
        title
    }
}

impl<'a> DigestEntry<'a> {
    pub fn parts(&self) -> Vec<&'a str> {
        self.occurrences.iter().map(|occurrence| occurrence.part).collect()
    }

    /// What to say after a fix whose commands name only the first of several clusters.
    pub fn hint_for_other_clusters(&self) -> Option<&'static str> {
        let differs = self.occurrences.iter().any(|other| *other.fix != self.finding.fix);
        differs.then_some("In each other cluster, use its own context.")
    }

    /// The object, and the parts that it is in.
    pub fn name(&self) -> String {
        format!("{}{}", self.finding.object, within(&self.parts()))
    }

    fn exemption_note(&self) -> Note<'a> {
        let reason = self.finding.exemption.as_deref().unwrap_or_default();
        Note::new(Topic::Exempted, reason).about(&self.name()).of_rules(vec![self.finding.rule])
    }
}

/// One finding of one part.
struct Found<'a> {
    part: Option<&'a str>,
    finding: &'a Finding,
    is_in_baseline: bool,
    is_a_stall: bool,
}

/// All that a report shows of a finding, except for the cluster that its commands reach.
#[derive(PartialEq, Eq, Hash)]
struct Wording<'a> {
    identity: &'a str,
    is_error: bool,
    message: &'a str,
    fix: String,
    file_and_line: Option<(&'a str, usize)>,
    team: Option<&'a str>,
    owner: Option<&'a Owner>,
    release: Option<String>,
    exemption: Option<&'a str>,
    is_in_baseline: bool,
}

impl<'a> Found<'a> {
    fn wording(&self) -> Wording<'a> {
        let finding = self.finding;
        let mut fix = finding.fix.clone();
        fix.aim_at(&Destination::default());
        Wording {
            identity: &finding.identity,
            is_error: finding.is_error(),
            message: &finding.message,
            fix: fix.to_string(),
            file_and_line: finding.source.as_ref().map(|source| (&*source.file, source.line)),
            team: finding.team.as_deref(),
            owner: finding.owner.as_ref(),
            release: finding.release.as_ref().map(KubeVersion::to_string),
            exemption: finding.exemption.as_deref(),
            is_in_baseline: self.is_in_baseline,
        }
    }

    fn occurrence(&self) -> Option<Occurrence<'a>> {
        Some(Occurrence { part: self.part?, fix: &self.finding.fix })
    }
}

fn entries<'a>(
    parts: &[Part<'a>],
    threshold: &Threshold,
    findings_of: impl Fn(&Part<'a>) -> &'a [Finding],
) -> Vec<DigestEntry<'a>> {
    let mut found = Vec::new();
    for part in parts {
        for finding in findings_of(part) {
            let is_in_baseline = threshold.is_in_baseline(part.name, finding);
            let is_a_stall = part.report.is_stalled_by(finding);
            found.push(Found { part: part.name, finding, is_in_baseline, is_a_stall });
        }
    }
    let entry = |alike: Vec<Found<'a>>| DigestEntry {
        finding: alike[0].finding,
        occurrences: alike.iter().filter_map(Found::occurrence).collect(),
        is_in_baseline: alike[0].is_in_baseline,
        is_a_stall: alike[0].is_a_stall,
    };
    let mut entries: Vec<_> = grouped(found, Found::wording).into_iter().map(entry).collect();
    entries.sort_by_key(|entry| (entry.finding.rank(), entry.is_in_baseline));
    entries
}
