//! What a plan says of itself and of each step, besides how to carry it out. All is printable.

use super::outline::{ClusterPlan, NumberedStep, StepBody};
use crate::{
    finding::{
        fix::Fix,
        plan::{AddonChange, PoolRoll, StepKind, Undo, Verification},
        time_range::TimeRange,
        window::{FasterRoll, Overrun, SlowDrain, Window, WorkloadDowntime},
    },
    k8s::version::KubeVersion,
    knowledge::{platform_table::Strategy, procedures::Reversibility},
    report::digest::DigestEntry,
    text::{counted, list, printable},
};

pub const SHARED_HEADING: &str = "Fixes that several clusters need";
/// The label of the remarks that must stand out.
pub const WARNING: &str = "Warning";

/// One sentence or two about a step.
pub struct Remark {
    pub label: &'static str,
    pub text: String,
}

/// Such as `Plan for prod, from 1.31 to 1.34`.
pub fn heading(cluster: &ClusterPlan<'_>) -> String {
    let audited = cluster.report.audited.as_ref();
    let name = cluster.name.or(audited.and_then(|audited| audited.cluster.as_deref()));
    let mut heading = name.map_or("Plan".into(), |name| format!("Plan for {}", printable(name)));
    match audited.and_then(|audited| audited.release.zip(audited.target)) {
        Some((running, target)) if running == target => heading += &format!(", on {running}"),
        Some((running, target)) => heading += &format!(", from {running} to {target}"),
        None => {}
    }
    heading
}

/// The sentences that come before the first step.
pub fn summary(cluster: &ClusterPlan<'_>) -> String {
    let mut sentences = vec![match cluster.steps.len() {
        0 => "It has no steps.".into(),
        count => format!("It has {}.", counted(count, "step")),
    }];
    if let Some(time) = cluster.roll_time {
        sentences.push(format!("The nodes take {time} to roll, and the other steps come on top."));
        if !cluster.plan.has_node_time {
            sentences.push("The time for a node is a guess; give yours with --node-time.".into());
        }
    }
    sentences.join(" ")
}

/// `None` if every finding has its step.
pub fn advice_left(cluster: &ClusterPlan<'_>) -> Option<String> {
    let count = counted(cluster.advice, "warning");
    let sentence = format!("No step is needed for {count}, which upgate audit --verbose shows.");
    (cluster.advice > 0).then_some(sentence)
}

pub fn hop_heading(hop: Option<KubeVersion>) -> String {
    hop.map_or("First".into(), |hop| format!("To {hop}"))
}

pub fn shared_title(entry: &DigestEntry<'_>) -> String {
    let team = entry.finding.team.as_ref().map(|team| format!(", for team {team}"));
    let title = format!("In {}{}", list(entry.parts(), usize::MAX), team.unwrap_or_default());
    printable(&title).into()
}

pub fn title(step: &NumberedStep<'_>) -> String {
    let kind = match &step.body {
        StepBody::Planned(planned) => &planned.kind,
        StepBody::Fixes { team, findings } => {
            let whose = team.map_or("the cluster".into(), |team| format!("team {team}"));
            let noun = if findings.len() == 1 { "fix" } else { "fixes" };
            return format!("Make {} {noun} for {whose}", findings.len());
        }
    };
    match kind {
        StepKind::Addon(AddonChange { addon, from, to: Some(to), .. }) => {
            format!("Upgrade {addon} from {from} to {to}")
        }
        StepKind::Addon(AddonChange { addon, .. }) => format!("Decide what to do about {addon}"),
        StepKind::ControlPlane { from, release } => {
            format!("Upgrade the control plane from {from} to {release}")
        }
        StepKind::Pool(roll) => {
            let PoolRoll { pool, nodes, from, release, .. } = &**roll;
            let pool = pool.as_ref().map_or("a pool".into(), |name| format!("the pool {name}"));
            format!("Roll {pool} ({}) from {from} to {release}", counted(*nodes, "node"))
        }
        StepKind::Verify(Verification::ControlPlane) => "Check the hop".into(),
        StepKind::Verify(Verification::Pool { pool }) => format!("Check the pool {pool}"),
        StepKind::Verify(Verification::Everything) => "Check the whole cluster".into(),
    }
}

/// Of a pool's workloads that go down, `most_named` of each sort are named.
pub fn remarks(step: &NumberedStep<'_>, most_named: usize) -> Vec<Remark> {
    let Some(planned) = step.planned() else { return Vec::new() };
    match &planned.kind {
        StepKind::Addon(change) => Vec::from_iter(on_addon(change, planned.hop)),
        StepKind::Pool(roll) => match &roll.window {
            Some(window) => on_window(roll, window, most_named),
            None => vec![remark("Window", "Not known, since the pods were not read.".into())],
        },
        StepKind::ControlPlane { .. } | StepKind::Verify(_) => Vec::new(),
    }
}

/// Whether it can be undone, and how.
pub fn undo(Undo { possible, how }: Undo) -> Fix {
    let answer = match possible {
        Reversibility::Yes => "Undo: Yes. ",
        Reversibility::Partly => "Undo: In part. ",
        Reversibility::No => "Undo: No. ",
    };
    Fix::new(answer).then(how)
}

fn remark(label: &'static str, text: String) -> Remark {
    Remark { label, text: printable(&text).into() }
}

fn on_addon(change: &AddonChange, hop: KubeVersion) -> Option<Remark> {
    let AddonChange { addon, from, .. } = change;
    let Some(to) = &change.to else {
        let text =
            format!("upgate knows no version of {addon} from {from} on that supports {hop}.");
        return Some(remark(WARNING, text));
    };
    let lasts_until = change.lasts_until?;
    Some(if change.spans_hop {
        let text = format!("{from} does not reach the target. {to} lasts until {lasts_until}.");
        remark("Why", text)
    } else {
        let text = format!(
            "No version supports both {hop} and the release before it, so {addon} is out of its \
             range until this step is done."
        );
        remark(WARNING, text)
    })
}

fn on_window(roll: &PoolRoll, window: &Window, most_named: usize) -> Vec<Remark> {
    let mut remarks = vec![remark("Window", sum_of(roll, window))];
    if let Some(SlowDrain { time, cause }) = &window.slowest_drain {
        let cause = cause.as_ref().map(|cause| format!(", since {cause}")).unwrap_or_default();
        remarks.push(remark("Slowest drain", format!("{}{cause}.", capitalised(*time))));
    }
    remarks.extend(window.overrun.map(|overrun| remark(WARNING, of_overrun(overrun))));
    remarks.extend(window.faster.iter().map(|faster| remark("Faster", of_faster(roll, faster))));

    let (certain, possible): (Vec<_>, Vec<_>) =
        window.downtime.iter().partition(|downtime| downtime.is_certain);
    for (label, downtimes) in [("Goes down", certain), ("May go down", possible)] {
        let named = |WorkloadDowntime { workload, time, .. }: &WorkloadDowntime| {
            format!("{workload} ({time})")
        };
        if !downtimes.is_empty() {
            let workloads = list(downtimes.into_iter().map(named), most_named);
            remarks.push(remark(label, format!("{workloads}.")));
        }
    }
    remarks
}

/// The window, with the terms that it is the sum of.
fn sum_of(roll: &PoolRoll, window: &Window) -> String {
    let batches = match (window.batches, roll.strategy) {
        (_, Strategy::None) => "No node is drained".into(),
        (1, _) => "It has one batch".into(),
        (_, _) if roll.at_once == 1 => "The nodes go one by one".into(),
        (count, _) => format!("The nodes go in {count} batches of up to {}", roll.at_once),
    };
    let waits = counted(window.node_waits, "wait");
    let mut terms = vec![format!("{waits} of {} for nodes", window.node_time)];
    if window.drain_time.most > 0 {
        terms.push(format!("{} for the drains", window.drain_time));
    }
    if window.pause_seconds > 0 {
        terms.push(format!("{} of pauses", TimeRange::exactly(window.pause_seconds)));
    }
    format!("{}. {batches}: {}.", capitalised(window.time), terms.join(", plus "))
}

fn of_overrun(Overrun { limit_seconds, then, is_certain }: Overrun) -> String {
    let outlasts = if is_certain { "outlasts" } else { "may outlast" };
    let limit = TimeRange::exactly(limit_seconds);
    format!("That drain {outlasts} the pool's limit of {limit}, after which the platform {then}.")
}

fn of_faster(roll: &PoolRoll, faster: &FasterRoll) -> String {
    let nodes = faster.at_once.map(|count| format!("{count} nodes at once"));
    let budget = faster.budget.as_ref();
    let budget = budget.map(|wider| format!("maxUnavailable: {} in {}", wider.room, wider.budget));
    let changes = Vec::from_iter(nodes.into_iter().chain(budget)).join(" and ");
    let mut text = format!("With {changes}, the roll takes {}.", faster.time);
    if faster.at_once.is_some() {
        let setting = if roll.strategy == Strategy::Replace { "surge" } else { "unavailable" };
        text += &format!(
            " To see whether the pods still fit, set {setting} under rollout.pools in the config, \
             and plan again."
        );
    }
    text
}

/// For the start of a sentence.
fn capitalised(time: TimeRange) -> String {
    time.to_string().replacen("up to", "Up to", 1)
}
