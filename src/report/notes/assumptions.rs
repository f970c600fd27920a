//! Notes on what a verdict rests on: the config, the rollout, the add-ons and the dates of support.

use std::collections::BTreeSet;

use jiff::{civil::Date, tz::TimeZone};

use super::{
    note::{Note, Topic},
    sharing::shared,
};
use crate::{
    finding::report::{AssumedRoll, FoundAddon, Report},
    k8s::version::KubeVersion,
    knowledge::platform_table::Strategy,
    report::{
        grouping::grouped,
        subject::{Subject, within},
    },
    text::{counted, list},
};

const MOST_ADDONS_NAMED: usize = 20;
const MOST_BROKEN_NAMED: usize = 6;

pub fn notes(subject: Subject<'_>) -> Vec<Note<'_>> {
    let mut notes = shared_notes(subject, Topic::AlreadyBroken, broken_lines);
    notes.extend(shared_notes(subject, Topic::Config, config_lines));
    // Each cluster has its own pools, even where their names are the same.
    for part in subject.parts() {
        let cluster = within(part.name.as_slice());
        for line in rollout_lines(part.report) {
            notes.push(Note::new(Topic::Rollout, &format!("{line}{cluster}")));
        }
    }
    notes.extend(shared_notes(subject, Topic::AddOn, addon_lines));
    notes.extend(shared_notes(subject, Topic::Support, support_lines));
    notes
}

fn shared_notes(
    subject: Subject<'_>,
    topic: Topic,
    lines_of: fn(&Report) -> Vec<String>,
) -> Vec<Note<'_>> {
    let mut lines = Vec::new();
    for part in subject.parts() {
        lines.extend(lines_of(part.report).into_iter().map(|line| (part.name, line)));
    }
    let merged = shared(subject, lines).into_iter();
    merged.map(|line| Note::new(topic, &format!("{}{}", line.item, line.suffix()))).collect()
}

/// One line, or none.
fn broken_lines(report: &Report) -> Vec<String> {
    let broken = report.already_broken.iter();
    let named = broken.map(|broken| format!("{} ({})", broken.object, broken.state));
    let line = list(named, MOST_BROKEN_NAMED);
    if line.is_empty() { Vec::new() } else { vec![line] }
}

/// The source of the config, then what is amiss with it.
fn config_lines(report: &Report) -> Vec<String> {
    let Some(config) = &report.config else { return Vec::new() };
    [&config.source].into_iter().chain(&config.notes).cloned().collect()
}

/// One line for all pools that are rolled alike.
fn rollout_lines(report: &Report) -> Vec<String> {
    let line = |pools: Vec<&AssumedRoll>| {
        let nodes = counted(pools.iter().map(|pool| pool.nodes).sum(), "node");
        let names = list(pools.iter().map(|pool| &pool.pool), 4);
        format!("{} for {nodes} in {names}, {}", manner_of(pools[0]), pools[0].reason)
    };
    let alike = grouped(&report.rollout, |pool| (manner_of(pool), pool.reason.clone()));
    alike.into_iter().map(line).collect()
}

fn manner_of(pool: &AssumedRoll) -> String {
    let &AssumedRoll { strategy, surge, unavailable, at_once, .. } = pool;
    let usually_at_once = match strategy {
        Strategy::None => return strategy.to_string(),
        Strategy::InPlace => unavailable,
        Strategy::Replace => surge + unavailable,
    };
    let mut pace = format!("surge {surge}, unavailable {unavailable}");
    if at_once != usually_at_once {
        pace += &format!(", {at_once} at once");
    }
    if pool.cordons_first {
        pace += ", all cordoned first";
    }
    format!("{strategy} ({pace})")
}

/// A line for each add-on of which something is known, and one for all the others.
fn addon_lines(report: &Report) -> Vec<String> {
    let mut lines = BTreeSet::new();
    let mut rangeless = BTreeSet::new();
    for FoundAddon { name, version, stated, is_rangeless, has_ended, .. } in &report.addons {
        let title = version.as_ref().map_or(name.clone(), |version| format!("{name} {version}"));
        if *is_rangeless && !has_ended {
            rangeless.insert(title);
        } else {
            lines.insert(format!("{title}: {stated}"));
        }
    }
    let mut lines = Vec::from_iter(lines);
    if !rangeless.is_empty() {
        let names = list(&rangeless, MOST_ADDONS_NAMED);
        lines.push(format!("the makers state no range for {}: {names}", rangeless.len()));
    }
    lines
}

/// When the running release and the target lose support, and how old upgate's tables are.
fn support_lines(report: &Report) -> Vec<String> {
    let (Some(support), Some(audited)) = (&report.support, &report.audited) else {
        return Vec::new();
    };
    let today = TimeZone::UTC.to_datetime(audited.time).date();
    let mut ends = Vec::new();
    for (release, standard, extended) in [
        (audited.release, support.release_ends, support.release_extended_ends),
        (audited.target, support.target_ends, support.target_extended_ends),
    ] {
        let extension = extended.map(|end| format!(" (extended support: {end})"));
        let end_of = |release| end_of(release, standard, today) + &extension.unwrap_or_default();
        ends.extend(release.map(end_of));
    }
    ends.dedup();
    if ends.is_empty() {
        return Vec::new();
    }
    vec![format!(
        "{} ({}); upgate's tables were read on {} or later",
        ends.join(", and "),
        support.by,
        support.tables_read
    )]
}

fn end_of(release: KubeVersion, end: Option<Date>, today: Date) -> String {
    match end {
        Some(end) if end < today => format!("{release} ended on {end}"),
        Some(end) => format!("{release} ends on {end}"),
        None => format!("{release} has no known end"),
    }
}
