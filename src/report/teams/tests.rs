use serde_json::{Value, json};

use super::TeamReports;
use crate::{
    finding::{
        Caveat, Finding,
        fix::{Command, Fix},
        report::Report,
    },
    k8s::identity::{Kind, ObjectRef},
    testing::{live, saved, settings},
    verdict::Judge,
};

fn deployment(path: &str, own: Value, of_pods: &str) -> String {
    let (namespace, name) = path.split_once('/').unwrap();
    format!(
        "{{apiVersion: apps/v1, kind: Deployment, \
         metadata: {{namespace: {namespace}, name: {name}, labels: {own}}}, \
         spec: {{template: {{metadata: {{labels: {{app: {name}, {of_pods}}}}}}}}}}}"
    )
}

fn audit(config: &str) -> Report {
    let objects = [
        "{apiVersion: v1, kind: Namespace, metadata: {name: mixed, labels: {team: hosts}}}".into(),
        "{apiVersion: v1, kind: Namespace, metadata: {name: upgrade}}".into(),
        deployment("mixed/web", json!({"team": "shop"}), "team: ignored"),
        deployment("mixed/web-admin", json!({"team": ""}), ""),
        deployment("mixed/ledger", json!({}), "team: bank"),
        deployment("pay-eu/api", json!({}), ""),
        "{apiVersion: policy/v1, kind: PodDisruptionBudget, \
         metadata: {namespace: mixed, name: a}, \
         spec: {maxUnavailable: 0, selector: {matchLabels: {app: web}}}}"
            .into(),
        "{apiVersion: v1, kind: Pod, \
         metadata: {namespace: mixed, name: db-1, labels: {team: bank}, \
         ownerReferences: [{apiVersion: a.test/v1, kind: Db, name: db, controller: true}]}, \
         spec: {}}"
            .into(),
    ];
    Judge::new(&settings(config)).audit(&saved(&live(&objects.join("\n---\n"))))
}

fn id(kind: Kind, path: &str) -> ObjectRef {
    match path.split_once('/') {
        Some((namespace, name)) => ObjectRef::namespaced(kind, namespace, name),
        None => ObjectRef::global(kind, path),
    }
}

#[test]
fn a_team_is_the_workloads_label_or_else_the_namespaces_or_else_its_name() {
    let [labelled, plain] = ["teamLabel: team", ""].map(audit);
    for (object, team) in [
        (id(Kind::DEPLOYMENT, "mixed/web"), Some("shop")),
        (id(Kind::POD, "mixed/web-5d9c-x7k2p"), Some("shop")),
        (id(Kind::PDB, "mixed/a"), Some("shop")),
        (id(Kind::DEPLOYMENT, "mixed/ledger"), Some("bank")),
        (id(Kind::new("a.test/v1", "Db"), "mixed/db"), Some("bank")),
        (id(Kind::POD, "mixed/web-admin-5d9c-x7k2p"), Some("hosts")),
        (id(Kind::RESOURCE_QUOTA, "mixed/web"), Some("hosts")),
        (id(Kind::NAMESPACE, "mixed"), Some("hosts")),
        (id(Kind::DEPLOYMENT, "pay-eu/api"), Some("pay-eu")),
        (id(Kind::NODE, "web"), None),
    ] {
        assert_eq!(labelled.teams.team_of(&object), team, "{object}");
    }
    assert_eq!(Vec::from_iter(plain.teams.teams()), ["mixed", "pay-eu", "upgrade"]);
    let of_budget = |report: &Report| report.findings[0].team.clone();
    assert_eq!([&labelled, &plain].map(of_budget), [Some("shop".into()), Some("mixed".into())]);
}

#[test]
fn a_label_that_nothing_has_is_noted() {
    let notes = |label: &str| {
        let config = settings(&format!("teamLabel: {label}")).read_from("upgate.yaml");
        let cluster = live(&deployment("a/web", json!({"team": "shop"}), ""));
        Judge::new(&config).audit(&cluster).config.unwrap().notes
    };
    assert!(notes("team").is_empty() && notes("taem")[0].contains("the label taem"));
}

#[test]
fn a_name_is_seen_wherever_a_message_can_have_it_and_a_plain_word_is_none() {
    let report = audit("teamLabel: team");
    let reports = TeamReports::of(&report);
    let audience = reports.audience("shop");
    for text in [
        "Deployment pay-eu/api.",
        "Pod mixed/ledger-5d9c-x7k2p is not ready",
        "Service mixed/web-admin.",
        "3 in pay-eu",
        "pods in upgrade (any)",
        "https://hook.upgrade.svc:443/",
        "the namespace \"upgrade\"",
        "system:serviceaccount:upgrade:bot",
    ] {
        assert!(!audience.may_read(text), "{text}");
    }
    for text in ["Pod mixed/web-5d9c-x7k2p in mixed", "Mend it before the upgrade.", "apps/v1"] {
        assert!(audience.may_read(text), "{text}");
    }
    assert!(!audience.may_read_quoted("agreed with bank"));
    let deleting = |path| audience.may_read_command(&Command::delete(&id(Kind::DEPLOYMENT, path)));
    assert_eq!(["mixed/web", "mixed/ledger", "upgrade/a"].map(deleting), [true, false, false]);
}

#[test]
fn a_findings_words_end_where_another_teams_object_comes_in() {
    let mut report = audit("teamLabel: team");
    let own = Command::describe(&id(Kind::DEPLOYMENT, "mixed/web"));
    let mut finding = Finding {
        message: "Pod mixed/web-1 is held → Pod pay-eu/api-1 is down. Its secret is gone.".into(),
        fix: Fix::new("Run ").run(own).say(", or shrink Deployment mixed/ledger."),
        ..report.findings[0].clone()
    };
    finding.lower(&Caveat::risk("Deployment mixed/ledger may grow", "ask"));
    report.findings = vec![finding];
    let part = TeamReports::of(&report).report("shop");
    let [Finding { message, fix, doubt: Some(doubt), .. }] = &part.findings[..] else { panic!() };
    assert!(message.starts_with("Pod mixed/web-1 is held. The rest concerns"), "{message}");
    assert_eq!(fix.to_string(), "Run `kubectl describe deployment/web -n mixed`.");
    assert!(!doubt.to_string().contains("ledger"));
}
