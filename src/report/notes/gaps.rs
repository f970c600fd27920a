//! Notes on the rules that could not run, and on what was not checked.
//!
//! A user without the auditor's ClusterRole is refused dozens of reads. That is one problem, so it
//! becomes one note, with the commands that grant the role.

use std::collections::BTreeSet;

use super::{
    note::{GapRemedy, Note, Topic},
    sharing::{SharedItem, shared},
};
use crate::{
    finding::fix::{Command, Destination, Effect, Fix},
    report::{
        grouping::{distinct, grouped},
        subject::{Subject, within},
    },
    snapshot::inputs::GapCause,
    text::list,
};

#[derive(Clone, PartialEq, Eq, Hash)]
struct ReportedGap<'a> {
    /// A rule that was skipped, or else something that was not checked.
    subject: &'a str,
    is_rule: bool,
    reason: &'a str,
    blocks_verdict: bool,
    /// Whether the auditor's ClusterRole would close it.
    needs_role: bool,
}

type SharedGap<'a> = SharedItem<'a, ReportedGap<'a>>;

pub fn notes(subject: Subject<'_>) -> Vec<Note<'_>> {
    let (refused, others): (Vec<_>, Vec<_>) =
        gaps_of(subject).into_iter().partition(|gap| gap.item.needs_role);
    let (skipped, unchecked): (Vec<_>, Vec<_>) =
        others.into_iter().partition(|gap| gap.item.is_rule);

    let mut notes: Vec<_> =
        grouped(&skipped, |gap| why(gap)).into_iter().map(skipped_note).collect();
    notes.extend(unchecked.iter().map(unchecked_note));
    notes.extend(missing_role_note(subject, &refused));
    notes.sort_by_key(|note| note.topic != Topic::Skipped);
    notes
}

fn gaps_of(subject: Subject<'_>) -> Vec<SharedGap<'_>> {
    let mut gaps = Vec::new();
    for cluster in subject.unreachable() {
        let gap = ReportedGap {
            subject: cluster.name,
            is_rule: false,
            reason: cluster.reason,
            blocks_verdict: true,
            needs_role: false,
        };
        gaps.push((None, gap));
    }
    for part in subject.parts() {
        for skipped in &part.report.skipped {
            let gap = ReportedGap {
                subject: skipped.rule,
                is_rule: true,
                reason: &skipped.reason,
                blocks_verdict: true,
                needs_role: skipped.cause == GapCause::Refused,
            };
            gaps.push((part.name, gap));
        }
        for unchecked in &part.report.unchecked {
            let gap = ReportedGap {
                subject: &unchecked.subject,
                is_rule: false,
                reason: &unchecked.reason,
                blocks_verdict: unchecked.blocks_verdict,
                needs_role: unchecked.cause == GapCause::Refused,
            };
            gaps.push((part.name, gap));
        }
    }
    shared(subject, gaps)
}

/// The reason, with the parts that it holds for.
fn why(gap: &SharedGap<'_>) -> String {
    format!("{}{}", gap.item.reason, gap.suffix())
}

/// Of rules that were skipped for one reason.
fn skipped_note<'a>(gaps: Vec<&SharedGap<'a>>) -> Note<'a> {
    let rules = distinct(gaps.iter().map(|gap| gap.item.subject));
    Note { blocks_verdict: true, ..Note::new(Topic::Skipped, &why(gaps[0])).of_rules(rules) }
}

fn unchecked_note<'a>(gap: &SharedGap<'a>) -> Note<'a> {
    let note = Note::new(Topic::Unchecked, &why(gap)).about(gap.item.subject);
    Note { blocks_verdict: gap.item.blocks_verdict, ..note }
}

fn missing_role_note<'a>(subject: Subject<'a>, refused: &[SharedGap<'a>]) -> Option<Note<'a>> {
    // One refusal is quoted, since it names the user.
    let example = format!("{}.", refused.first()?.item.reason.trim_end_matches('.'));
    let reads = refused_reads(subject, refused);
    let rules = distinct(refused.iter().filter(|gap| gap.item.is_rule).map(|gap| gap.item.subject));
    let note = if rules.is_empty() {
        Note::new(Topic::Unchecked, &example).about(&reads)
    } else {
        Note::new(Topic::Skipped, &format!("cannot read {reads}: {example}")).of_rules(rules)
    };

    let mut remedies = Vec::new();
    for part in subject.parts().into_iter().filter(|part| part.report.lacks_role()) {
        let cluster = if subject.is_fleet() { part.name } else { None };
        remedies.push(GapRemedy { cluster, fix: grant_role(&part.report.destination) });
    }
    // All installs of a check are judged against one cluster.
    remedies.dedup_by_key(|remedy| remedy.cluster);
    let blocks_verdict = refused.iter().any(|gap| gap.item.blocks_verdict);
    Some(Note { remedies, blocks_verdict, ..note })
}

/// Such as `pods, services (in eu)`.
fn refused_reads(subject: Subject<'_>, refused: &[SharedGap<'_>]) -> String {
    let mut reads = BTreeSet::new();
    for part in subject.parts() {
        reads.extend(part.report.refused.iter().map(ToString::to_string));
    }
    let unchecked = refused.iter().filter(|gap| !gap.item.is_rule);
    reads.extend(unchecked.map(|gap| gap.item.subject.to_owned()));
    let reads = if reads.is_empty() { "their inputs".into() } else { list(reads, usize::MAX) };

    let is_everywhere = refused.iter().any(|gap| gap.parts.is_empty());
    if is_everywhere {
        return reads;
    }
    reads + &within(&distinct(refused.iter().flat_map(|gap| gap.parts.iter().copied())))
}

pub fn grant_role(cluster: &Destination) -> Fix {
    let command = |line: &str| Command::new(Effect::NeedsDecision, line.split(' '));
    let mut fix = Fix::new("A cluster admin can grant these reads with ")
        .run(command("kubectl apply -f manifests/auditor.yaml"))
        .say(" and ")
        .run(command(
            "kubectl create clusterrolebinding upgate-auditor --clusterrole upgate-auditor \
             --user USER",
        ))
        .say(".");
    fix.aim_at(cluster);
    fix
}
