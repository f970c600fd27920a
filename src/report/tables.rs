//! The tables that a report opens with: of its clusters, its installs, or an upgrade's progress.

use super::{
    fleet_progress, progress,
    subject::{ClusterOutcome, InstallOutcome, Subject},
    table::{Row, Table},
};
use crate::{
    finding::{
        Severity,
        report::{Report, Verdict},
    },
    k8s::version::KubeVersion,
    text::printable,
};

pub const VERDICT_HEADING: &str = "Verdict";
/// So that the whole of a status fits one screen of a terminal.
pub const MOST_NODES_IN_TEXT: usize = 6;
const UNKNOWN: &str = "-";

/// For people, to whom the installs without a finding are one row.
pub fn opening(subject: Subject<'_>, most_nodes: usize) -> Vec<Table> {
    match subject {
        Subject::Audit(Report { progress: Some(progress), audited: Some(audited), .. }) => {
            progress::tables(progress, audited.time, most_nodes)
        }
        Subject::Check(checked) if checked.installs.len() > 1 => {
            vec![install_table(abridged_rows(&checked.installs))]
        }
        _ => of_parts(subject).into_iter().collect(),
    }
}

/// With a row for every part. `None` for one cluster, or one install.
pub fn of_parts(subject: Subject<'_>) -> Option<Table> {
    match subject {
        Subject::Fleet(clusters) if fleet_progress::state(subject).is_some() => {
            Some(fleet_progress::table(clusters))
        }
        Subject::Fleet(clusters) => Some(Table {
            title: "Clusters",
            headings: &["Cluster", "Release", "Target", VERDICT_HEADING, "Errors", "Warnings"],
            rows: clusters.iter().map(cluster_row).collect(),
        }),
        Subject::Check(checked) if checked.installs.len() > 1 => {
            Some(install_table(checked.installs.iter().map(install_row).collect()))
        }
        _ => None,
    }
}

fn install_table(rows: Vec<Row>) -> Table {
    let headings = &["Install", "Objects", VERDICT_HEADING, "Errors", "Warnings"];
    Table { title: "Installs", headings, rows }
}

fn abridged_rows(installs: &[InstallOutcome]) -> Vec<Row> {
    let (clean, others): (Vec<_>, Vec<_>) = installs
        .iter()
        .partition(|install| install.report.findings.is_empty() && install.report.is_complete());
    let mut rows: Vec<Row> = others.into_iter().map(install_row).collect();
    match clean[..] {
        [] => {}
        [only] => rows.push(install_row(only)),
        _ => {
            let name = format!("{} installs without a finding", clean.len());
            let objects: usize = clean.iter().map(|install| install.objects).sum();
            let cells = vec![name, objects.to_string(), "pass".into(), "0".into(), "0".into()];
            rows.push(Row { verdict: Verdict::Safe, cells });
        }
    }
    rows
}

fn install_row(install: &InstallOutcome) -> Row {
    let report = &install.report;
    let verdict = match report.verdict() {
        _ if install.failure.is_some() && install.objects == 0 => "does not build",
        Verdict::Safe => "passes",
        Verdict::AtRisk => "at risk",
        Verdict::CannotTell => "cannot tell",
        Verdict::DoNotUpgrade => "do not apply",
    };
    let cells = vec![
        printable(install.name.as_deref().unwrap_or_default()).into(),
        install.objects.to_string(),
        verdict.into(),
        report.count(Severity::Error).to_string(),
        report.count(Severity::Warning).to_string(),
    ];
    Row { verdict: report.verdict(), cells }
}

fn cluster_row(cluster: &ClusterOutcome) -> Row {
    let report = cluster.report.as_ref().ok();
    let audited = report.and_then(|report| report.audited.as_ref());
    let shown =
        |release: Option<KubeVersion>| release.map_or(UNKNOWN.into(), |known| known.to_string());
    let count =
        |severity| report.map_or(UNKNOWN.into(), |report| report.count(severity).to_string());
    let verdict = match report.map(Report::verdict) {
        Some(Verdict::Safe) => "safe",
        Some(Verdict::AtRisk) => "at risk",
        Some(Verdict::CannotTell) => "cannot tell",
        Some(Verdict::DoNotUpgrade) => "do not upgrade",
        None => "unreachable",
    };
    let cells = vec![
        printable(&cluster.context).into(),
        shown(audited.and_then(|audited| audited.release)),
        shown(audited.and_then(|audited| audited.target)),
        verdict.into(),
        count(Severity::Error),
        count(Severity::Warning),
    ];
    Row { verdict: cluster.verdict(), cells }
}
