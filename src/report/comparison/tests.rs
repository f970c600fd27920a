use serde_json::{Value, json};

use super::{
    Comparison,
    layout::{ComparisonFormat, render},
};
use crate::{
    report::{audit_json, stored::StoredReport},
    snapshot::inputs::{Gap, GapCause, Input},
    testing::{audit, merged, snapshot},
};

fn finding(name: &str, more: Value) -> Value {
    let object = json!({"kind": "Deployment", "namespace": "shop", "name": name});
    let finding = json!({
        "rule": "a-rule", "severity": "error", "object": object, "fingerprint": name,
        "harms": [name], "release": "1.35", "team": "shop",
    });
    merged(finding, more)
}

fn stored(more: Value) -> StoredReport {
    let report = merged(json!({"cluster": "eu", "target": "1.35", "findings": []}), more);
    StoredReport::read(report.to_string().as_bytes()).unwrap()
}

/// Each entry as `TEAM OUTCOME`.
fn outcomes(old: Value, new: Value) -> Vec<String> {
    let [old, new] = [old, new].map(stored);
    let comparison = Comparison::of(&old, &new);
    let lists = comparison.by_team.iter().flat_map(|(team, findings)| {
        findings.iter().map(|entry| format!("{} {}", team.unwrap_or("-"), entry.outcome.name()))
    });
    lists.collect()
}

#[test]
fn a_finding_that_is_gone_is_fixed_only_if_the_later_audit_could_have_found_it() {
    let gap =
        |subject, reason, rules| json!({"subject": subject, "reason": reason, "rules": rules});
    let own_rule = || json!(["a-rule"]);
    let old = json!({"findings": [finding("web", json!({}))], "unchecked": [
        gap("rehearsal", "not asked", own_rule()), gap("namespaces", "two", Value::Null),
    ]});
    for (new, outcome) in [
        (json!({}), "fixed"),
        (json!({"unchecked": old["unchecked"]}), "fixed"),
        (json!({"unchecked": [gap("Helm", "refused", json!(["another"]))]}), "fixed"),
        (json!({"skipped": [{"rule": "another"}]}), "fixed"),
        (json!({"target": "1.36"}), "fixed"),
        (json!({"unchecked": [gap("Helm", "refused", own_rule())]}), "unknown"),
        (json!({"unchecked": [gap("rehearsal", "refused", own_rule())]}), "unknown"),
        (json!({"unchecked": [gap("a file", "cut short", Value::Null)]}), "unknown"),
        (json!({"skipped": [{"rule": "a-rule"}]}), "unknown"),
        (json!({"config": {"rulesOff": own_rule()}}), "unknown"),
        (json!({"target": "1.34"}), "unknown"),
        (json!({"clusters": [{"cluster": "us", "findings": []}]}), "unknown"),
        (json!({"clusters": [{"cluster": "eu", "error": "refused"}]}), "unknown"),
        (json!({"exempted": [finding("web", json!({"exemption": "later"}))]}), "remaining"),
    ] {
        assert_eq!(outcomes(old.clone(), new.clone()), [format!("shop {outcome}")], "{new}");
    }
}

#[test]
fn a_report_says_which_rules_a_gap_bears_on() {
    let mut cluster = snapshot("");
    let input = &Input::HelmReleases;
    cluster.add_gap(input, Gap::of(input, GapCause::NotAsked, "drop --skip-helm-releases"));
    let report = StoredReport::read(audit_json(&audit(&cluster)).as_bytes()).unwrap();
    let gap = report.unchecked.iter().find(|gap| gap.subject == input.to_string()).unwrap();
    let bears_on = |rule: &str| gap.rules.as_ref().unwrap().contains(&rule.into());
    assert!(bears_on("removed-api") && !bears_on("pdb-blocks-drain"));
}

#[test]
fn a_finding_is_known_again_whatever_has_changed_about_it() {
    let web = |more| finding("web", more);
    let other_harm = || web(json!({"harms": ["other"]}));
    for (old, new, expected) in [
        (vec![web(json!({}))], vec![web(json!({"team": "sales"}))], &["sales remaining"][..]),
        (vec![web(json!({"team": null, "harms": null}))], vec![other_harm()], &["shop remaining"]),
        (vec![web(json!({}))], vec![finding("db", json!({"harms": ["web"]}))], &["shop remaining"]),
        (vec![web(json!({"severity": "warning"}))], vec![web(json!({}))], &["shop new"]),
        (vec![web(json!({}))], vec![web(json!({})), other_harm()], &["shop new", "shop remaining"]),
        (
            vec![web(json!({})), other_harm()],
            vec![web(json!({}))],
            &["shop remaining", "shop fixed"],
        ),
    ] {
        assert_eq!(outcomes(json!({"findings": old}), json!({"findings": new})), expected);
    }
}

#[test]
fn a_files_text_stays_text() {
    let old = stored(json!({}));
    let new = stored(json!({"findings": [finding("<b>\u{1b}[2J", json!({"team": "<b>\n# a"}))]}));
    let comparison = Comparison::of(&old, &new);
    assert!(!render(&comparison, ComparisonFormat::Text).contains('\u{1b}'));
    let markdown = render(&comparison, ComparisonFormat::Markdown);
    assert!(!markdown.contains("<b>") && !markdown.contains("\n# a"), "{markdown}");
}
