//! What a report says besides its findings: the config, and all that was not judged.

use std::collections::BTreeSet;

use super::{
    grouping::grouped,
    subject::{Part, Subject},
};
use crate::{
    finding::{
        fix::{Command, Destination, Effect, Fix},
        report::{AssumedRoll, FoundAddon, Report},
    },
    knowledge::platform_table::Strategy,
    snapshot::inputs::GapCause,
    text::{counted, list},
};
use jiff::tz::TimeZone;

pub struct Notes<'a> {
    /// The source of each config, then what is amiss with it.
    pub config: Vec<String>,
    /// How the nodes are taken to be upgraded.
    pub rollout: Vec<String>,
    pub addons: Vec<String>,
    /// When the releases lose support, and how old the tables are.
    pub support: Vec<String>,
    /// Each `subject` is a rule.
    pub skipped: Vec<Note<'a>>,
    pub unchecked: Vec<Note<'a>>,
    refused: BTreeSet<String>,
    /// The first cluster that refused a read.
    refuser: Destination,
}

#[derive(Clone)]
pub struct Note<'a> {
    pub subject: &'a str,
    reason: &'a str,
    /// Empty if it holds for all of them.
    parts: Vec<&'a str>,
    pub blocks_verdict: bool,
    /// Whether the auditor's ClusterRole would end it.
    needs_role: bool,
}

/// The same for people, to whom one missing role is one problem.
pub struct Brief<'a> {
    /// Rules, and why they were skipped.
    pub skipped: Vec<(Vec<&'a str>, String)>,
    /// A subject, and why it was not checked.
    pub unchecked: Vec<(String, String)>,
}

impl<'a> Notes<'a> {
    pub fn of(subject: Subject<'a>) -> Self {
        let parts = subject.parts();
        let named = parts.iter().filter(|part| part.name.is_some()).count();
        let merged = |notes: Vec<Note<'a>>| merged(notes, named + subject.unreachable().count());
        let unreachable = subject
            .unreachable()
            .map(|(name, reason)| Note { blocks_verdict: true, ..Note::new(None, name, reason) });
        let config = merged(parts.iter().flat_map(config_of).collect());
        let lines = |of: &dyn Fn(&Report) -> Vec<String>| {
            let all =
                parts.iter().flat_map(|part| of(part.report).into_iter().map(|it| (it, part.name)));
            let line = |same: Vec<(String, Option<&str>)>| {
                let names = Vec::from_iter(
                    same.iter().filter_map(|it| it.1).filter(|_| same.len() < named),
                );
                format!("{}{}", same[0].0, within(&names))
            };
            grouped(all, |it| it.0.clone()).into_iter().map(line).collect()
        };
        let refused = parts.iter().flat_map(|part| &part.report.refused);
        let refuser = parts.iter().find(|part| !part.report.refused.is_empty());
        Self {
            config: config.iter().map(Note::why).collect(),
            rollout: parts.iter().flat_map(rollout_of).collect(),
            addons: lines(&addons_of),
            support: lines(&support_of),
            skipped: merged(parts.iter().flat_map(skipped_in).collect()),
            unchecked: merged(unreachable.chain(parts.iter().flat_map(unchecked_in)).collect()),
            refused: refused.map(ToString::to_string).collect(),
            refuser: refuser.map(|part| part.report.destination.clone()).unwrap_or_default(),
        }
    }

    pub fn brief(&self) -> Brief<'a> {
        let (for_role, others): (Vec<_>, Vec<_>) =
            self.skipped.iter().partition(|it| it.needs_role);
        let rules = |notes: &[&Note<'a>]| distinct(notes.iter().map(|note| note.subject));
        let by_reason = grouped(others, |note| note.why()).into_iter();
        let unchecked = self.unchecked.iter().filter(|note| !note.needs_role);
        let mut brief = Brief {
            skipped: by_reason.map(|notes| (rules(&notes), notes[0].why())).collect(),
            unchecked: unchecked.map(|note| (note.subject.into(), note.why())).collect(),
        };
        match self.refusal() {
            Some((reads, why)) if for_role.is_empty() => brief.unchecked.push((reads, why)),
            Some((reads, why)) => {
                brief.skipped.push((rules(&for_role), format!("cannot read {reads}: {why}")));
            }
            None => {}
        }
        brief
    }

    /// What RBAC refused; and one refusal, which names the user, with the remedy.
    fn refusal(&self) -> Option<(String, String)> {
        let notes = || self.skipped.iter().chain(&self.unchecked).filter(|note| note.needs_role);
        let example = notes().next()?.reason.trim_end_matches('.');
        let mut reads: BTreeSet<&str> = self.refused.iter().map(String::as_str).collect();
        reads.extend(self.unchecked.iter().filter(|it| it.needs_role).map(|it| it.subject));
        let reads = if reads.is_empty() { "their inputs".into() } else { list(reads, usize::MAX) };
        let mut parts = distinct(notes().flat_map(|note| note.parts.iter().copied()));
        if notes().any(|note| note.parts.is_empty()) {
            parts.clear();
        }
        Some((reads + &within(&parts), format!("{example}. {}", grant(&self.refuser))))
    }
}

fn grant(cluster: &Destination) -> Fix {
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

impl<'a> Note<'a> {
    fn new(part: Option<&'a str>, subject: &'a str, reason: &'a str) -> Self {
        let parts = part.into_iter().collect();
        Self { subject, reason, parts, blocks_verdict: false, needs_role: false }
    }

    /// The reason, with the parts that it holds for.
    pub fn why(&self) -> String {
        format!("{}{}", self.reason, within(&self.parts))
    }
}

pub fn within(parts: &[&str]) -> String {
    if parts.is_empty() { String::new() } else { format!(" (in {})", list(parts, 10)) }
}

fn distinct<'a>(names: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    grouped(names, |name| *name).iter().map(|same| same[0]).collect()
}

fn config_of<'a>(part: &Part<'a>) -> Vec<Note<'a>> {
    let lines = part.report.config.iter().flat_map(|it| [&it.source].into_iter().chain(&it.notes));
    lines.map(|line| Note::new(part.name, "", line)).collect()
}

fn addons_of(report: &Report) -> Vec<String> {
    let line = |FoundAddon { name, version, stated, .. }: &_| {
        let version = version.as_ref().map(|it| format!(" {it}")).unwrap_or_default();
        format!("{name}{version}: {stated}")
    };
    BTreeSet::from_iter(report.addons.iter().map(line)).into_iter().collect()
}

fn support_of(report: &Report) -> Vec<String> {
    let Some((support, audited)) = report.support.as_ref().zip(report.audited.as_ref()) else {
        return Vec::new();
    };
    let today = TimeZone::UTC.to_datetime(audited.time).date();
    let ends = [(audited.release, support.release_ends), (audited.target, support.target_ends)];
    let mut ends = Vec::from_iter(ends.into_iter().filter_map(|(release, end)| {
        Some(match end {
            Some(end) if end < today => format!("{} ended on {end}", release?),
            Some(end) => format!("{} ends on {end}", release?),
            None => format!("{} has no known end", release?),
        })
    }));
    ends.dedup();
    let (by, read) = (support.by, support.tables_read);
    vec![format!("{} ({by}); upgate's tables were read on {read} or later", ends.join(", and "))]
}

/// One line for all pools that are rolled alike.
fn rollout_of(part: &Part<'_>) -> Vec<String> {
    let alike = grouped(&part.report.rollout, |it| {
        (it.strategy, it.surge, it.unavailable, it.reason.clone())
    });
    let line = |pools: Vec<&AssumedRoll>| {
        let AssumedRoll { strategy, surge, unavailable, reason, .. } = pools[0];
        let nodes = counted(pools.iter().map(|it| it.nodes).sum(), "node");
        let (names, cluster) =
            (list(pools.iter().map(|it| &it.pool), 4), within(part.name.as_slice()));
        let pace = match strategy {
            Strategy::None => String::new(),
            _ => format!(" (surge {surge}, unavailable {unavailable})"),
        };
        format!("{strategy}{pace} for {nodes} in {names}, {reason}{cluster}")
    };
    alike.into_iter().map(line).collect()
}

fn skipped_in<'a>(part: &Part<'a>) -> Vec<Note<'a>> {
    let notes = part.report.skipped.iter().map(|skipped| Note {
        blocks_verdict: true,
        needs_role: skipped.cause == GapCause::Refused,
        ..Note::new(part.name, skipped.rule, &skipped.reason)
    });
    notes.collect()
}

fn unchecked_in<'a>(part: &Part<'a>) -> Vec<Note<'a>> {
    let notes = part.report.unchecked.iter().map(|entry| Note {
        blocks_verdict: entry.blocks_verdict,
        needs_role: entry.cause == GapCause::Refused,
        ..Note::new(part.name, &entry.subject, &entry.reason)
    });
    notes.collect()
}

fn merged<'a>(notes: Vec<Note<'a>>, everywhere: usize) -> Vec<Note<'a>> {
    let merge = |same: Vec<Note<'a>>| {
        let mut parts = distinct(same.iter().flat_map(|note| note.parts.iter().copied()));
        if parts.len() == everywhere {
            parts.clear();
        }
        Note { parts, ..same[0].clone() }
    };
    grouped(notes, |it| (it.subject, it.reason, it.blocks_verdict)).into_iter().map(merge).collect()
}
