//! JSON, for programs, and as a later run's baseline.

use serde::Serialize;

use super::{
    digest::{Digest, DigestEntry},
    subject::{Checked, ClusterOutcome, Part, Subject},
};
use crate::{
    finding::{
        Finding, Severity,
        progress::UpgradeProgress,
        report::{
            AssumedRoll, Audited, ConfigUse, FoundAddon, Report, Skipped, Support, Unchecked,
            Verdict,
        },
    },
    k8s::identity::ObjectRef,
    text::fingerprint,
};

#[derive(Default, Serialize)]
struct ReportJson<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    verdict: Option<Verdict>,
    #[serde(flatten)]
    audited: Option<Audited>,
    #[serde(skip_serializing_if = "Option::is_none")]
    config: Option<&'a ConfigUse>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    installs: Vec<InstallJson<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    rollout: Vec<&'a AssumedRoll>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    addons: Vec<InInstall<'a, &'a FoundAddon>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    support: Option<&'a Support>,
    #[serde(flatten)]
    progress: Option<&'a UpgradeProgress>,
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
    fingerprint: String,
    harms: &'a [String],
    #[serde(skip_serializing_if = "Option::is_none")]
    in_baseline: Option<bool>,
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
    verdict: Verdict,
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

pub fn render(digest: &Digest<'_>) -> serde_json::Result<String> {
    match digest.subject {
        Subject::Check(checked) => serde_json::to_string_pretty(&check(digest, checked)),
        Subject::Audit(report) => serde_json::to_string_pretty(&audit(digest, None, report)),
        Subject::Fleet(clusters) => serde_json::to_string_pretty(&FleetJson {
            verdict: digest.subject.verdict(),
            clusters: clusters.iter().map(|outcome| cluster(digest, outcome)).collect(),
            shared: digest.findings.iter().filter(|it| it.parts.len() > 1).map(shared).collect(),
        }),
    }
}

impl<'a> ReportJson<'a> {
    fn add(&mut self, digest: &Digest<'_>, part: Part<'a>, install: Option<&'a str>) {
        let (threshold, report) = (digest.threshold, part.report);
        let finding = |finding: &'a Finding| {
            let is_asked = threshold.baseline.is_some() && finding.exemption.is_none();
            let in_baseline = is_asked.then(|| threshold.knows(part.name, finding));
            let fingerprint = fingerprint(&finding.identity);
            let harms = &finding.harms;
            InInstall { entry: FindingJson { finding, fingerprint, harms, in_baseline }, install }
        };
        self.config = self.config.or(report.config.as_ref());
        self.rollout.extend(&report.rollout);
        self.addons.extend(report.addons.iter().map(|entry| InInstall { entry, install }));
        (self.support, self.progress) = (report.support.as_ref(), report.progress.as_ref());
        self.findings.extend(report.findings.iter().map(finding));
        self.exempted.extend(report.exempted.iter().map(finding));
        self.skipped.extend(report.skipped.iter().map(|entry| InInstall { entry, install }));
        self.unchecked.extend(report.unchecked.iter().map(|entry| InInstall { entry, install }));
    }
}

fn check<'a>(digest: &Digest<'a>, checked: &'a Checked) -> ReportJson<'a> {
    let installs = checked.installs.iter().filter_map(|install| {
        Some(InstallJson {
            name: install.name.as_deref()?,
            objects: install.objects,
            error: install.failure.as_deref(),
            errors: install.report.count(Severity::Error),
            warnings: install.report.count(Severity::Warning),
        })
    });
    let mut json = ReportJson { installs: installs.collect(), ..ReportJson::default() };
    digest.subject.parts().into_iter().for_each(|part| json.add(digest, part, part.name));
    json
}

fn audit<'a>(digest: &Digest<'_>, name: Option<&'a str>, report: &'a Report) -> ReportJson<'a> {
    let named = |audited: Audited| Audited {
        cluster: name.map(String::from).or(audited.cluster),
        ..audited
    };
    let (verdict, audited) =
        (report.progress.is_none().then(|| report.verdict()), report.audited.clone().map(named));
    let mut json = ReportJson { verdict, audited, ..ReportJson::default() };
    json.add(digest, Part { name, report }, None);
    json
}

fn cluster<'a>(digest: &Digest<'_>, outcome: &'a ClusterOutcome) -> ClusterJson<'a> {
    let cluster = &outcome.context;
    match &outcome.report {
        Ok(report) => ClusterJson::Audited(audit(digest, Some(cluster), report).into()),
        Err(error) => ClusterJson::Unreachable { verdict: outcome.verdict(), cluster, error },
    }
}

fn shared<'a>(entry: &DigestEntry<'a>) -> SharedJson<'a> {
    let Finding { rule, severity, object, message, identity, .. } = entry.finding;
    let clusters = entry.parts.iter().map(|(name, _)| *name).collect();
    let fingerprint = fingerprint(identity);
    SharedJson { rule, severity: *severity, object, message, fingerprint, clusters }
}
