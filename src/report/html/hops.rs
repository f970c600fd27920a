//! What stands in the way of each step from one minor release to the next.

use std::collections::BTreeSet;

use crate::{
    finding::{Finding, report::Report},
    k8s::version::KubeVersion,
    knowledge::upgrade_path::UpgradePath,
    report::{
        digest::{Digest, FindingGroup},
        markup::escape,
        subject::Subject,
    },
    text::{counted, list},
};

const MOST_NAMED: usize = 3;

fn hops_of(report: &Report) -> Vec<KubeVersion> {
    let path =
        report.audited.as_ref().map(|it| UpgradePath { running: it.release, target: it.target });
    path.map(UpgradePath::hops).unwrap_or_default()
}

/// A finding that belongs to no one hop stands in the way of the first.
fn hop_of(finding: &Finding, hops: &[KubeVersion]) -> Option<KubeVersion> {
    finding.release.filter(|release| hops.contains(release)).or(hops.first().copied())
}

/// The class and words for one hop of one cluster.
fn state(report: &Report, hops: &[KubeVersion], hop: KubeVersion) -> (&'static str, String) {
    let here = report.findings.iter().filter(|finding| hop_of(finding, hops) == Some(hop));
    let (errors, warnings): (Vec<_>, Vec<_>) = here.partition(|finding| finding.is_error());
    let is_behind_an_error =
        report.findings.iter().any(|it| it.is_error() && hop_of(it, hops) < Some(hop));
    match (errors.len(), warnings.len()) {
        (0, _) if !report.is_complete() => ("unknown", "cannot tell".into()),
        (0, 0) if is_behind_an_error => ("unknown", "nothing more".into()),
        (0, 0) => ("safe", "clear".into()),
        (0, warnings) => ("warning", counted(warnings, "warning")),
        (errors, _) => ("error", counted(errors, "error")),
    }
}

/// One cluster's hops, each with links to its findings.
pub fn steps(digest: &Digest<'_>, causes: &[FindingGroup<'_, '_>]) -> String {
    let Subject::Audit(report) = digest.subject else { return String::new() };
    let hops = hops_of(report);
    let step = |&hop: &KubeVersion| {
        let link = |(index, cause): (usize, &FindingGroup<'_, '_>)| {
            let findings = cause.by_fix.iter().flatten().map(|entry| entry.finding);
            let here = findings.filter(|finding| hop_of(finding, &hops) == Some(hop));
            let objects: BTreeSet<_> = here.map(|finding| &finding.object).collect();
            let Finding { rule, severity, .. } = cause.first.finding;
            (!objects.is_empty()).then(|| {
                let (severity, objects) = (severity.name(), escape(&list(objects, MOST_NAMED)));
                format!("<li><a href=\"#cause-{index}\">{rule}</a> ({severity}): {objects}</li>\n")
            })
        };
        let (class, words) = state(report, &hops, hop);
        format!(
            "<li><h3 class=\"{class}\">{} → {hop}: {words}</h3>\n<ul>\n{}</ul></li>\n",
            KubeVersion(hop.0.saturating_sub(1)),
            causes.iter().enumerate().filter_map(link).collect::<String>(),
        )
    };
    let steps: String = hops.iter().map(step).collect();
    if steps.is_empty() { steps } else { format!("<ol class=\"hops\">\n{steps}</ol>\n") }
}

/// A column for each hop that some cluster of a fleet takes: the headings, and each row's cells.
pub fn columns(subject: Subject<'_>) -> (String, Vec<String>) {
    let Subject::Fleet(clusters) = subject else { return Default::default() };
    let all: BTreeSet<_> = subject.parts().iter().flat_map(|part| hops_of(part.report)).collect();
    let cells = |report: Option<&Report>| {
        let hops = report.map(hops_of).unwrap_or_default();
        let cell = |&hop: &KubeVersion| match report.filter(|_| hops.contains(&hop)) {
            Some(report) => {
                let (class, words) = state(report, &hops, hop);
                format!("<td class=\"{class}\">{words}</td>")
            }
            None => "<td></td>".into(),
        };
        all.iter().map(cell).collect()
    };
    let headings = all.iter().map(|hop| format!("<th>→ {hop}</th>")).collect();
    (headings, clusters.iter().map(|cluster| cells(cluster.report.as_ref().ok())).collect())
}
