//! The verdict as a sentence, and the facts that it is about.

use super::{
    digest::{Digest, Label},
    fleet_progress, progress,
    subject::{NotChecked, Subject},
};
use crate::{
    finding::{
        Severity,
        report::{Report, Verdict},
    },
    text::{counted, printable},
};

/// One plain sentence. If anything that counts was not read, it never has the word "safe".
pub fn sentence(digest: &Digest<'_>) -> String {
    format!("{}: {}", headline(digest.subject), tally(digest))
}

/// Users' scripts read how it begins.
pub fn headline(subject: Subject<'_>) -> String {
    match subject {
        Subject::Check(checked) => {
            let objects = checked.installs.iter().map(|install| install.objects).sum();
            match checked.installs.len() {
                0 | 1 => format!("Checked {}", counted(objects, "object")),
                installs => {
                    format!("Checked {} in {installs} installs", counted(objects, "object"))
                }
            }
        }
        Subject::Audit(Report { progress: Some(progress), .. }) => {
            progress::headline(progress, subject.verdict())
        }
        Subject::Audit(report) => {
            let target = report.audited.as_ref().and_then(|audited| audited.target);
            let to_target = target.map(|release| format!(" to {release}")).unwrap_or_default();
            upgrade_headline(subject.verdict(), &to_target)
        }
        Subject::Fleet(_) => match fleet_progress::state(subject) {
            Some(state) => fleet_progress::headline(subject, state).into(),
            None => upgrade_headline(subject.verdict(), ""),
        },
    }
}

fn upgrade_headline(verdict: Verdict, to_target: &str) -> String {
    match verdict {
        Verdict::Safe => format!("Safe to upgrade{to_target}"),
        Verdict::AtRisk => format!("At risk in the upgrade{to_target}"),
        Verdict::CannotTell => format!("Cannot tell whether to upgrade{to_target}"),
        Verdict::DoNotUpgrade => format!("Do not upgrade{to_target} yet"),
    }
}

/// Such as `2 errors, 1 warning, 3 exempted.`
pub fn tally(digest: &Digest<'_>) -> String {
    let subject = digest.subject;
    let parts = subject.parts();
    let total = |count: fn(&Report) -> usize| parts.iter().map(|part| count(part.report)).sum();

    let mut counts = Vec::new();
    if fleet_progress::state(subject).is_some() {
        let clusters = subject.clusters();
        let done = clusters.iter().filter(|cluster| fleet_progress::is_done(cluster)).count();
        counts.push(format!("{done} of {} done", counted(clusters.len(), "cluster")));
    } else if let Subject::Fleet(clusters) = subject {
        let ready = clusters.iter().filter(|cluster| cluster.verdict() == Verdict::Safe).count();
        counts.push(format!("{ready} of {} ready", counted(clusters.len(), "cluster")));
    }
    counts.push(counted(total(|report| report.count(Severity::Error)), "error"));
    counts.push(counted(total(|report| report.count(Severity::Warning)), "warning"));
    match total(|report| report.risks().count()) {
        0 => {}
        1 => counts.push("1 of which is a risk".into()),
        risks => counts.push(format!("{risks} of which are risks")),
    }
    if digest.threshold.baseline.is_some() {
        let new = digest.findings.iter().filter(|entry| !entry.is_in_baseline);
        let new: usize = new.map(|entry| entry.occurrences.len().max(1)).sum();
        counts.push(format!("{new} new since the baseline"));
    }
    if let exempted @ 1.. = total(|report| report.exempted.len()) {
        counts.push(format!("{exempted} exempted"));
    }
    if let skipped @ 1.. = total(|report| report.skipped.len()) {
        counts.push(format!("{} skipped", counted(skipped, "rule")));
    }
    if let unbuilt @ 1.. = subject.unbuilt_count() {
        counts.push(format!("{} not built", counted(unbuilt, "install")));
    }
    if let Subject::Check(checked) = subject {
        let NotChecked { installs, files } = &checked.not_checked;
        let amounts = [(installs.len(), "install"), (files.len(), "file")].into_iter();
        let amounts: Vec<String> = amounts
            .filter(|(count, _)| *count > 0)
            .map(|(count, noun)| counted(count, noun))
            .collect();
        if !amounts.is_empty() {
            counts.push(format!("{} not checked", amounts.join(" and ")));
        }
    }
    if let unreachable @ 1.. = subject.unreachable().count() {
        counts.push(format!("{unreachable} unreachable"));
    }
    let whose = subject.team().map(|team| format!(", for team {}", printable(team)));
    format!("{}{}.", counts.join(", "), whose.unwrap_or_default())
}

/// The cluster, the releases and the time that the report is about.
pub fn facts(subject: Subject<'_>) -> Vec<Label> {
    let mut facts = Vec::from_iter(subject.team().map(|team| Label::new("Team", team)));
    if let Subject::Check(checked) = subject {
        facts.extend(checked.target.map(|target| Label::new("Target", target)));
    } else if let Some(audited) = subject.audited() {
        // A fleet has these in its table.
        if !subject.is_fleet() {
            facts.extend(audited.cluster.as_ref().map(|name| Label::new("Cluster", name)));
            facts.extend(audited.release.map(|release| Label::new("Release", release)));
            facts.extend(audited.target.map(|target| Label::new("Target", target)));
        }
        facts.push(Label::new("Time", audited.time.strftime("%Y-%m-%d %H:%M UTC")));
    }
    facts
}
