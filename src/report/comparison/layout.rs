//! A comparison as text, Markdown or JSON.

use std::collections::BTreeMap;

use serde::Serialize;

use super::{ComparedFinding, Comparison, Outcome, TeamName};
use crate::{
    report::{json::pretty, markdown::escape, stored::ObjectName, subject::within},
    text::{list, printable},
};

#[derive(Clone, Copy, Debug, Default, clap::ValueEnum)]
pub enum ComparisonFormat {
    #[default]
    Text,
    Json,
    Markdown,
}

pub fn render(comparison: &Comparison<'_>, format: ComparisonFormat) -> String {
    match format {
        ComparisonFormat::Text => text(comparison),
        ComparisonFormat::Json => json(comparison),
        ComparisonFormat::Markdown => markdown(comparison),
    }
}

/// Such as `2 fixed, 0 new, 1 remaining`.
fn tally(findings: &[ComparedFinding<'_>]) -> String {
    let order = [Outcome::Fixed, Outcome::New, Outcome::Remaining, Outcome::Unknown];
    let counts = order.into_iter().filter_map(|outcome| {
        let count = findings.iter().filter(|entry| entry.outcome == outcome).count();
        (count > 0 || outcome != Outcome::Unknown).then(|| format!("{count} {}", outcome.name()))
    });
    list(counts, usize::MAX)
}

fn heading(team: TeamName<'_>, findings: &[ComparedFinding<'_>]) -> String {
    let whose = team.map_or("The cluster as a whole".into(), |team| format!("Team {team}"));
    format!("{whose}: {}", tally(findings))
}

/// Such as `error[pdb-blocks-drain]: PodDisruptionBudget shop/web (in eu)`.
fn line(entry: &ComparedFinding<'_>) -> String {
    let finding = entry.finding;
    let place = within(entry.cluster.as_slice());
    let remark = entry.remark.as_ref().map(|remark| format!(" ({remark})")).unwrap_or_default();
    format!("{}[{}]: {}{place}{remark}", finding.severity, finding.rule, finding.object)
}

fn text(comparison: &Comparison<'_>) -> String {
    let mut text = String::new();
    for (&team, findings) in &comparison.by_team {
        text += &format!("{}\n", printable(&heading(team, findings)));
        for entry in findings {
            text += &format!("  {:<9}  {}\n", entry.outcome.name(), printable(&line(entry)));
        }
        text.push('\n');
    }
    format!("{text}In all: {}.\n", tally(&comparison.findings))
}

fn markdown(comparison: &Comparison<'_>) -> String {
    let mut page = format!("## upgate\n\n**In all: {}.**\n", tally(&comparison.findings));
    for (&team, findings) in &comparison.by_team {
        page += &format!("\n### {}\n\n", escape(&heading(team, findings)));
        for entry in findings {
            let mark = if entry.outcome == Outcome::Fixed { 'x' } else { ' ' };
            page += &format!("- [{mark}] **{}** {}\n", entry.outcome.name(), escape(&line(entry)));
        }
    }
    page
}

#[derive(Serialize)]
struct ComparisonJson<'a> {
    counts: BTreeMap<&'static str, usize>,
    teams: Vec<TeamJson<'a>>,
}

#[derive(Serialize)]
struct TeamJson<'a> {
    team: TeamName<'a>,
    #[serde(flatten)]
    by_outcome: BTreeMap<&'static str, Vec<EntryJson<'a>>>,
}

#[derive(Serialize)]
struct EntryJson<'a> {
    rule: &'a str,
    severity: &'a str,
    object: &'a ObjectName,
    message: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    fingerprint: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cluster: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    remark: Option<&'a str>,
}

impl<'a> EntryJson<'a> {
    fn of(entry: &'a ComparedFinding<'a>) -> Self {
        let finding = entry.finding;
        Self {
            rule: &finding.rule,
            severity: &finding.severity,
            object: &finding.object,
            message: &finding.message,
            fingerprint: finding.fingerprint.as_deref(),
            cluster: entry.cluster,
            remark: entry.remark.as_deref(),
        }
    }
}

fn json(comparison: &Comparison<'_>) -> String {
    let teams = comparison.by_team.iter().map(|(&team, findings)| {
        let by_outcome = Outcome::ALL.map(|outcome| {
            let entries = findings.iter().filter(|entry| entry.outcome == outcome);
            (outcome.name(), entries.map(EntryJson::of).collect())
        });
        TeamJson { team, by_outcome: by_outcome.into() }
    });
    let counts = Outcome::ALL.map(|outcome| (outcome.name(), comparison.count(outcome)));
    pretty(&ComparisonJson { counts: counts.into(), teams: teams.collect() })
}
