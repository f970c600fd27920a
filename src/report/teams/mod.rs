//! One team's part of a report, with nothing of any other team's.
//!
//! Structure decides most of it: a team gets the findings that are about its objects or name one.
//! But a finding's words can name more objects than its fields do, such as the pods that compete
//! for a node. So `mentions` also reads the words, and `share` keeps only those that come before
//! the first name of another team's.

pub mod mentions;
mod share;
#[cfg(test)]
mod tests;

use std::collections::{BTreeSet, HashMap};

use self::{
    mentions::{Audience, KnownNames},
    share::SEE_THE_WHOLE,
};
use super::{grouping::grouped, plan::team::part_of, subject::ClusterOutcome};
use crate::{
    finding::{
        Finding,
        report::{ConfigUse, Report, Skipped, TeamScope, Unchecked, Verdict},
    },
    k8s::identity::ObjectRef,
    snapshot::inputs::GapCause,
};

/// A report, sorted by team once, so that thousands of teams cost little more than one.
pub struct TeamReports<'a> {
    whole: &'a Report,
    verdict: Verdict,
    names: KnownNames<'a>,
    findings: HashMap<&'a str, Vec<share::TeamConcern<'a>>>,
}

impl<'a> TeamReports<'a> {
    pub fn of(whole: &'a Report) -> Self {
        let mut findings: HashMap<_, Vec<_>> = HashMap::new();
        for finding in whole.findings.iter().chain(&whole.exempted) {
            for (team, objects) in finding.objects_by_team(&whole.teams) {
                findings.entry(team).or_default().push(share::TeamConcern { finding, objects });
            }
        }
        Self { whole, verdict: whole.verdict(), names: KnownNames::of(&whole.teams), findings }
    }

    /// Every team of the cluster, whether or not it has a finding.
    pub fn teams(&self) -> BTreeSet<&'a str> {
        self.names.teams().chain(self.findings.keys().copied()).collect()
    }

    /// Tells which texts the team may read.
    pub fn audience<'b>(&'b self, team: &'b str) -> Audience<'b> {
        Audience { team, names: &self.names, own: &[] }
    }

    /// Its verdict stays the whole cluster's.
    pub fn report(&self, team: &str) -> Report {
        let whole = self.whole;
        let audience = self.audience(team);
        let concerns = self.findings.get(team).into_iter().flatten();
        let (exempted, findings): (Vec<Finding>, Vec<Finding>) = concerns
            .map(|concern| share::of(concern, audience))
            .partition(|finding| finding.exemption.is_some());
        let is_own = |id: &ObjectRef| whole.teams.team_of(id) == Some(team);

        // Each field is named, so that a new one cannot reach every team unnoticed.
        Report {
            audited: whole.audited.clone(),
            findings,
            exempted,
            skipped: whole.skipped.iter().map(|rule| skipped_for(audience, rule)).collect(),
            unchecked: unchecked_for(audience, &whole.unchecked),
            wanted: Vec::new(),
            refused: whole.refused.clone(),
            // Its notes are about everyone's exemptions.
            config: (whole.config.as_ref())
                .map(|config| ConfigUse { notes: Vec::new(), ..config.clone() }),
            // Pools are often named after teams, and the nodes that stall are other teams' doing.
            rollout: Vec::new(),
            addons: whole.addons.iter().filter(|addon| is_own(&addon.object)).cloned().collect(),
            already_broken: (whole.already_broken.iter())
                .filter(|broken| is_own(&broken.object))
                .cloned()
                .collect(),
            support: whole.support.clone(),
            progress: None,
            plan: whole.plan.as_ref().map(|plan| part_of(plan, is_own)),
            destination: whole.destination.clone(),
            teams: whole.teams.clone(),
            source_patch: None,
            scope: Some(TeamScope { team: team.into(), verdict: self.verdict }),
        }
    }
}

/// The same for the clusters of a fleet. A team's name means the same team in each.
pub struct FleetTeamReports<'a>(Vec<(&'a str, Result<TeamReports<'a>, &'a String>)>);

impl<'a> FleetTeamReports<'a> {
    pub fn of(clusters: &'a [ClusterOutcome]) -> Self {
        let sorted = |cluster: &'a ClusterOutcome| {
            (cluster.context.as_str(), cluster.report.as_ref().map(TeamReports::of))
        };
        Self(clusters.iter().map(sorted).collect())
    }

    pub fn teams(&self) -> BTreeSet<&'a str> {
        self.0.iter().flat_map(|(_, reports)| reports).flat_map(TeamReports::teams).collect()
    }

    pub fn outcomes(&self, team: &str) -> Vec<ClusterOutcome> {
        let outcomes = self.0.iter().map(|(context, reports)| ClusterOutcome {
            context: (*context).into(),
            report: match reports {
                Ok(reports) => Ok(reports.report(team)),
                Err(reason) => Err((*reason).clone()),
            },
        });
        outcomes.collect()
    }
}

/// A read that failed is explained in the server's words, which can quote anyone's object.
fn may_tell(audience: Audience<'_>, cause: GapCause, text: &str) -> bool {
    !matches!(cause, GapCause::Failed | GapCause::Unreadable) && audience.may_read_quoted(text)
}

fn skipped_for(audience: Audience<'_>, skipped: &Skipped) -> Skipped {
    if may_tell(audience, skipped.cause, &skipped.reason) {
        skipped.clone()
    } else {
        Skipped { reason: SEE_THE_WHOLE.into(), ..skipped.clone() }
    }
}

/// Every gap stays, since it can hide a finding of the team's, but not always with its details.
fn unchecked_for(audience: Audience<'_>, all: &[Unchecked]) -> Vec<Unchecked> {
    let entries = all.iter().map(|entry| {
        let text = format!("{} {}", entry.subject, entry.reason);
        let is_of_own_object = entry.cause == GapCause::Unreadable
            && audience.owns(&entry.subject)
            && audience.may_read_quoted(&text);
        if is_of_own_object || may_tell(audience, entry.cause, &text) {
            return entry.clone();
        }
        Unchecked { subject: entry.topic.clone(), reason: SEE_THE_WHOLE.into(), ..entry.clone() }
    });
    let alike = grouped(entries, |entry| {
        (entry.subject.clone(), entry.reason.clone(), entry.blocks_verdict)
    });
    alike.into_iter().filter_map(|entries| entries.into_iter().next()).collect()
}
