//! Which findings a baseline knows.

use super::*;
use crate::report::{audit_json, baseline::Baseline};

#[test]
fn a_baseline_knows_a_finding_only_in_its_own_cluster_and_at_its_severity() {
    let saved = render(Subject::Fleet(&fleet()), Format::Json);
    let web = budget("web", Severity::Error);
    let db = budget("db", Severity::Warning);
    let reworded = Finding { message: "Other figures.".into(), ..web.clone() };
    let another = Finding { harms: vec!["another harm".into()], ..web.clone() };
    let threshold = with_baseline(&saved);
    assert!(
        threshold.is_in_baseline(Some("us"), &reworded)
            && threshold.is_in_baseline(Some("eu"), &db)
    );
    assert!(
        !threshold.is_in_baseline(Some("lab"), &web)
            && !threshold.is_in_baseline(Some("us"), &another)
    );
    assert!(!threshold.is_in_baseline(Some("eu"), &budget("db", Severity::Error)));

    let now = audit("eu", KubeVersion(34), vec![web, budget("new", Severity::Error)]);
    let text = crate::report::render(Subject::Audit(&now), Format::Text, &threshold, Style::PLAIN);
    assert!(text.find("shop/new").unwrap() < text.find("(in the baseline)").unwrap(), "{text}");
    assert!(text.ends_with("yet: 2 errors, 0 warnings, 1 new since the baseline.\n"), "{text}");
}

#[test]
fn the_first_releases_report_is_a_baseline_too() {
    let object = json!({"kind": "PodDisruptionBudget", "namespace": "shop", "name": "web"});
    let finding = json!({"rule": "pdb-blocks-drain", "severity": "error", "object": object});
    let threshold = with_baseline(&json!({"findings": [finding]}).to_string());
    assert!(threshold.is_in_baseline(None, &budget("web", Severity::Error)));
    assert!(!threshold.is_in_baseline(None, &budget("db", Severity::Error)));
}

fn with_baseline(json: &str) -> Threshold {
    Threshold { baseline: Some(Baseline::read(json.as_bytes()).unwrap()), ..ON_ERRORS }
}

#[test]
fn a_baseline_knows_harms_and_not_the_objects_that_suffer_them() {
    let audit = |yaml: String| crate::testing::audit(&crate::testing::live(&yaml));
    let webhook = |resources: &str| {
        format!(
            "{{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, \
             metadata: {{name: a}}, webhooks: [{{name: a, timeoutSeconds: 1, \
             rules: [{{apiGroups: ['*'], apiVersions: [v1], operations: [CREATE], \
             resources: [{resources}]}}]}}]}}\n---\n"
        )
    };
    let node = |name: &str| {
        format!(
            "{{apiVersion: v1, kind: Node, metadata: {{name: {name}}}, \
             status: {{nodeInfo: {{kubeletVersion: v1.30.0}}}}}}\n---\n"
        )
    };
    let critical = |name: &str| {
        format!(
            "{{apiVersion: apps/v1, kind: DaemonSet, \
             metadata: {{name: {name}, namespace: kube-system}}, \
             spec: {{template: {{spec: {{priorityClassName: system-node-critical}}}}}}}}\n---\n"
        )
    };
    let before = webhook("nodes, pods") + &node("m") + &critical("m");
    let threshold = with_baseline(&audit_json(&audit(before.clone())));
    let new_rules = |yaml| {
        let findings = audit(yaml).findings.into_iter();
        Vec::from_iter(
            findings.filter(|found| !threshold.is_in_baseline(None, found)).map(|found| found.rule),
        )
    };
    assert_eq!(new_rules(before + &node("a") + &critical("a")), [""; 0]);
    assert_eq!(new_rules(webhook("nodes")), [""; 0]);
    assert!(new_rules(webhook("nodes, leases")).contains(&"webhook-blocks-control-plane"));
}

#[test]
fn a_baseline_of_0_1_0_knows_its_findings_by_their_fingerprints() {
    let report =
        crate::testing::check("", "", include_str!("../../server/hold/blocked_drain.yaml"));
    let threshold = with_baseline(include_str!("../baseline_0.1.0.json"));
    assert!(threshold.is_in_baseline(None, &report.findings[0]));
}

#[test]
fn advice_that_has_become_a_risk_is_new_only_to_those_who_fail_on_risks() {
    let is_known = |earlier: Finding, least| {
        let saved = audit_json(&audit("prod", KubeVersion(34), vec![earlier]));
        Threshold { least: Some(least), ..with_baseline(&saved) }.is_in_baseline(None, &risk("web"))
    };
    assert!(!is_known(budget("web", Severity::Warning), Gravity::Risk));
    assert!(is_known(budget("web", Severity::Warning), Gravity::Advice));
    assert!(is_known(risk("web"), Gravity::Risk));
}
