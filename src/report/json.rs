//! JSON, for programs, for the gate's `/findings`, and as a later run's baseline.

use serde::Serialize;

use super::{
    command_json::CommandJson,
    digest::{Digest, DigestEntry},
    fleet_progress,
    plan::json::PlanJson,
    subject::{Checked, ClusterOutcome, InstallOutcome, NotChecked, Part, Subject},
    team_lists::{self, TeamList},
    threshold::Threshold,
};
use crate::{
    finding::{
        Finding, Severity,
        progress::{UpgradeProgress, UpgradeState},
        report::{
            AssumedRoll, Audited, BrokenWorkload, ConfigUse, FoundAddon, Skipped, Support,
            Unchecked, Verdict,
        },
    },
    k8s::identity::ObjectRef,
};

#[derive(Default, Serialize)]
struct ReportJson<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    verdict: Option<Verdict>,
    /// Set if the report is only this team's part.
    #[serde(skip_serializing_if = "Option::is_none")]
    team: Option<&'a str>,
    #[serde(flatten)]
    audited: Option<Audited>,
    #[serde(skip_serializing_if = "Option::is_none")]
    config: Option<&'a ConfigUse>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    installs: Vec<InstallJson<'a>>,
    #[serde(rename = "notChecked", skip_serializing_if = "Option::is_none")]
    not_checked: Option<&'a NotChecked>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    rollout: Vec<&'a AssumedRoll>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    addons: Vec<InInstall<'a, &'a FoundAddon>>,
    #[serde(rename = "alreadyBroken", skip_serializing_if = "Vec::is_empty")]
    already_broken: Vec<&'a BrokenWorkload>,
    #[serde(skip_serializing_if = "Option::is_none")]
    support: Option<&'a Support>,
    #[serde(flatten)]
    progress: Option<&'a UpgradeProgress>,
    #[serde(flatten)]
    plan: Option<PlanJson<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    teams: Vec<TeamJson<'a>>,
    findings: Vec<InInstall<'a, FindingJson<'a>>>,
    exempted: Vec<InInstall<'a, FindingJson<'a>>>,
    skipped: Vec<InInstall<'a, &'a Skipped>>,
    unchecked: Vec<InInstall<'a, &'a Unchecked>>,
}

#[derive(Serialize)]
struct InInstall<'a, T> {
    #[serde(flatten)]
    entry: T,
    #[serde(skip_serializing_if = "Option::is_none")]
    install: Option<&'a str>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct FindingJson<'a> {
    #[serde(flatten)]
    finding: &'a Finding,
    /// Those of its `fix`, whose words may hold backticks of their own.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    commands: Vec<CommandJson>,
    fingerprint: String,
    harms: &'a [String],
    #[serde(skip_serializing_if = "Option::is_none")]
    in_baseline: Option<bool>,
}

#[derive(Serialize)]
struct TeamJson<'a> {
    name: &'a str,
    errors: usize,
    warnings: usize,
    /// Their fingerprints.
    findings: Vec<String>,
}

#[derive(Serialize)]
struct InstallJson<'a> {
    name: &'a str,
    objects: usize,
    errors: usize,
    warnings: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<&'a str>,
}

#[derive(Serialize)]
struct FleetJson<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    verdict: Option<Verdict>,
    /// `status` has this in place of a verdict.
    #[serde(skip_serializing_if = "Option::is_none")]
    state: Option<UpgradeState>,
    clusters: Vec<ClusterJson<'a>>,
    shared: Vec<SharedJson<'a>>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum ClusterJson<'a> {
    Audited(Box<ReportJson<'a>>),
    Unreachable { verdict: Verdict, cluster: &'a str, error: &'a str },
}

#[derive(Serialize)]
struct SharedJson<'a> {
    rule: &'a str,
    severity: Severity,
    object: &'a ObjectRef,
    message: &'a str,
    fingerprint: String,
    clusters: Vec<&'a str>,
}

pub fn render(digest: &Digest<'_>) -> String {
    let threshold = digest.threshold;
    match digest.subject {
        Subject::Check(checked) => pretty(&ReportJson::of_check(checked, threshold)),
        Subject::Audit(report) => {
            pretty(&ReportJson::of_audit(Part { name: None, report }, threshold))
        }
        Subject::Fleet(clusters) => {
            let shared = digest.findings.iter().filter(|entry| entry.occurrences.len() > 1);
            let state = fleet_progress::state(digest.subject);
            pretty(&FleetJson {
                verdict: state.is_none().then(|| digest.subject.verdict()),
                state,
                clusters: clusters
                    .iter()
                    .map(|cluster| ClusterJson::of(cluster, threshold))
                    .collect(),
                shared: shared.map(SharedJson::of).collect(),
            })
        }
    }
}

pub fn pretty(json: &impl Serialize) -> String {
    // Only a map whose keys are not text could fail, and reports have none.
    serde_json::to_string_pretty(json).unwrap_or_default() + "\n"
}

impl<'a> ReportJson<'a> {
    fn of_check(checked: &'a Checked, threshold: &Threshold) -> Self {
        let installs = checked.installs.iter().filter_map(InstallJson::of).collect();
        let parts = Subject::Check(checked).parts();
        let mut json = Self { installs, teams: TeamJson::all(&parts), ..Self::default() };
        json.not_checked = Some(&checked.not_checked)
            .filter(|left| !left.installs.is_empty() || !left.files.is_empty());
        for install in parts {
            json.add(install, install.name, threshold);
        }
        json
    }

    fn of_audit(cluster: Part<'a>, threshold: &Threshold) -> Self {
        let report = cluster.report;
        let mut json = Self {
            // `status` has the state of the upgrade in its place.
            verdict: report.progress.is_none().then(|| report.verdict()),
            team: report.scope.as_ref().map(|scope| scope.team.as_str()),
            teams: TeamJson::all(&[cluster]),
            audited: report.audited.clone(),
            support: report.support.as_ref(),
            progress: report.progress.as_ref(),
            plan: PlanJson::of(cluster),
            ..Self::default()
        };
        if let (Some(audited), Some(name)) = (&mut json.audited, cluster.name) {
            audited.cluster = Some(name.into());
        }
        json.add(cluster, None, threshold);
        json
    }

    fn add(&mut self, part: Part<'a>, install: Option<&'a str>, threshold: &Threshold) {
        let report = part.report;
        let finding =
            |finding| InInstall { entry: FindingJson::of(finding, part.name, threshold), install };
        self.config = self.config.or(report.config.as_ref());
        self.rollout.extend(&report.rollout);
        self.already_broken.extend(&report.already_broken);
        self.addons.extend(report.addons.iter().map(|entry| InInstall { entry, install }));
        self.findings.extend(report.findings.iter().map(finding));
        self.exempted.extend(report.exempted.iter().map(finding));
        self.skipped.extend(report.skipped.iter().map(|entry| InInstall { entry, install }));
        self.unchecked.extend(report.unchecked.iter().map(|entry| InInstall { entry, install }));
    }
}

impl<'a> FindingJson<'a> {
    fn of(finding: &'a Finding, part: Option<&str>, threshold: &Threshold) -> Self {
        let is_compared = threshold.baseline.is_some() && finding.exemption.is_none();
        Self {
            finding,
            commands: finding.fix.commands().map(CommandJson::of).collect(),
            fingerprint: finding.fingerprint(),
            harms: &finding.harms,
            in_baseline: is_compared.then(|| threshold.is_in_baseline(part, finding)),
        }
    }
}

impl<'a> TeamJson<'a> {
    fn all(parts: &[Part<'a>]) -> Vec<Self> {
        let json = |list: TeamList<'a>| Self {
            name: list.team,
            errors: list.count(Severity::Error),
            warnings: list.count(Severity::Warning),
            findings: list.findings.iter().map(|finding| finding.fingerprint()).collect(),
        };
        team_lists::of(parts).into_iter().map(json).collect()
    }
}

impl<'a> InstallJson<'a> {
    fn of(install: &'a InstallOutcome) -> Option<Self> {
        Some(Self {
            name: install.name.as_deref()?,
            objects: install.objects,
            errors: install.report.count(Severity::Error),
            warnings: install.report.count(Severity::Warning),
            error: install.failure.as_deref(),
        })
    }
}

impl<'a> ClusterJson<'a> {
    fn of(outcome: &'a ClusterOutcome, threshold: &Threshold) -> Self {
        let cluster = &outcome.context;
        match &outcome.report {
            Ok(report) => {
                let part = Part { name: Some(cluster), report };
                Self::Audited(ReportJson::of_audit(part, threshold).into())
            }
            Err(error) => Self::Unreachable { verdict: outcome.verdict(), cluster, error },
        }
    }
}

impl<'a> SharedJson<'a> {
    fn of(entry: &DigestEntry<'a>) -> Self {
        let finding = entry.finding;
        Self {
            rule: finding.rule,
            severity: finding.severity,
            object: &finding.object,
            message: &finding.message,
            fingerprint: finding.fingerprint(),
            clusters: entry.parts(),
        }
    }
}
