//! How far the upgrades of a fleet are, for `status --contexts`.

use super::{
    subject::{ClusterOutcome, Subject},
    table::{Row, Table},
};
use crate::{
    finding::{
        Severity,
        progress::{UpgradeProgress, UpgradeState},
        report::Verdict,
    },
    text::printable,
};

fn progress_of(cluster: &ClusterOutcome) -> Option<&UpgradeProgress> {
    cluster.report.as_ref().ok()?.progress.as_ref()
}

/// The gravest of its clusters' states. `None` unless it is a fleet that `status` has read.
pub fn state(subject: Subject<'_>) -> Option<UpgradeState> {
    subject.clusters().iter().filter_map(progress_of).map(|progress| progress.state).max()
}

pub fn is_done(cluster: &ClusterOutcome) -> bool {
    cluster.verdict() <= Verdict::AtRisk
        && progress_of(cluster).is_some_and(|progress| progress.state == UpgradeState::Idle)
}

pub fn headline(subject: Subject<'_>, state: UpgradeState) -> &'static str {
    match state {
        UpgradeState::Stalled => "Stalled",
        _ if !subject.is_complete() => "Cannot tell how the upgrades are going",
        UpgradeState::Upgrading => "Upgrading",
        UpgradeState::Idle => "No upgrade under way",
    }
}

pub fn table(clusters: &[ClusterOutcome]) -> Table {
    Table {
        title: "Clusters",
        headings: &["Cluster", "Goal", "State", "Nodes done", "Errors", "Warnings"],
        rows: clusters.iter().map(row).collect(),
    }
}

fn row(cluster: &ClusterOutcome) -> Row {
    let mut cells = vec![printable(&cluster.context).into_owned()];
    match cluster.report.as_ref().ok().zip(progress_of(cluster)) {
        Some((report, progress)) => {
            let state = match progress.state {
                UpgradeState::Stalled => "stalled",
                _ if !report.is_complete() => "cannot tell",
                UpgradeState::Upgrading => "upgrading",
                UpgradeState::Idle => "idle",
            };
            cells.extend([
                progress.goal.map_or("-".into(), |goal| goal.to_string()),
                state.into(),
                format!("{}/{}", progress.nodes_done(), progress.nodes_in_all()),
                report.count(Severity::Error).to_string(),
                report.count(Severity::Warning).to_string(),
            ]);
        }
        None => cells.extend(["-", "unreachable", "-", "-", "-"].map(String::from)),
    }
    Row { verdict: cluster.verdict(), cells }
}
