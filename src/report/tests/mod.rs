mod baselines;

use serde_json::{Value, json};

use super::{
    Format,
    subject::{ClusterOutcome, Subject},
    text::Style,
    threshold::Threshold,
};
use crate::{
    finding::{
        Caveat, Finding, Gravity, Severity,
        fix::{Command, Destination, Fix, Patch},
        report::{Audited, ConfigUse, Report, Skipped, Unchecked},
    },
    k8s::{
        identity::{Kind, ObjectRef},
        owner::Owner,
        version::KubeVersion,
    },
    snapshot::inputs::{GapCause, Input},
};

const ON_ERRORS: Threshold = Threshold { least: Some(Gravity::Error), baseline: None };
const FORMATS: [Format; 6] =
    [Format::Text, Format::Json, Format::Sarif, Format::Junit, Format::Markdown, Format::Html];

fn budget(name: &str, severity: Severity) -> Finding {
    let object = ObjectRef::namespaced(Kind::PDB, "shop", name);
    let patch = Patch::Merge(json!({"spec": {"maxUnavailable": 1, "minAvailable": null}}));
    Finding {
        rule: "pdb-blocks-drain",
        severity,
        message: format!("{object} allows no eviction, so a drain of its node waits for ever."),
        fix: Fix::new("Let one pod go: ")
            .run(Command::patch(&object, patch))
            .say(". Or add a replica."),
        related: Vec::new(),
        doubt: None,
        release: None,
        team: None,
        owner: None,
        source: None,
        exemption: None,
        part: None,
        position: None,
        victim_fixes: Vec::new(),
        victim_harms: Vec::new(),
        harms: vec![object.to_string()],
        identity: object.to_string(),
        object,
    }
}

fn audit(context: &str, release: KubeVersion, findings: Vec<Finding>) -> Report {
    let audited = Audited {
        cluster: Some(context.into()),
        release: Some(release),
        target: Some(KubeVersion(35)),
        time: "2027-03-01T09:30:00Z".parse().unwrap(),
    };
    let unchecked = Unchecked {
        subject: "rehearsal".into(),
        reason: "add --rehearse".into(),
        rules: None,
        topic: String::new(),
        cause: GapCause::NotAsked,
        blocks_verdict: false,
    };
    let mut report = Report {
        audited: Some(audited),
        findings,
        unchecked: vec![unchecked],
        ..Report::default()
    };
    report.aim_fixes_at(&Destination { context: Some(context.into()), ..Destination::default() });
    report
}

fn troubled() -> Report {
    let old_node = |index: usize| Finding {
        rule: "apiserver-not-ready",
        message: format!("Check {index} fails."),
        fix: Fix::new("Read the API server's log."),
        release: Some(KubeVersion(35)),
        ..budget(&format!("check-{index}"), Severity::Warning)
    };
    let owner = Some(Owner::ArgoApplication { name: "shop".into() });
    let budgets =
        [budget("web", Severity::Error), Finding { owner, ..budget("db", Severity::Error) }];
    let mut report =
        audit("prod", KubeVersion(33), budgets.into_iter().chain((1..8).map(old_node)).collect());
    let exemption = Some("Moves in March".into());
    report.exempted.push(Finding { exemption, ..budget("cache", Severity::Error) });
    let skip = |rule| Skipped { rule, reason: "pods: 403".into(), cause: GapCause::Refused };
    report.refused = [Kind::POD, Kind::SERVICE].map(Input::Objects).into();
    for (subject, cause) in
        [("services", GapCause::Refused), ("Helm releases", GapCause::NotGranted)]
    {
        report.unchecked.push(Unchecked {
            subject: subject.into(),
            reason: "403".into(),
            rules: None,
            topic: String::new(),
            cause,
            blocks_verdict: false,
        });
    }
    report.skipped = ["pdb-overlap", "oom-crash-loop"].map(skip).into();
    report
}

fn fleet() -> Vec<ClusterOutcome> {
    let web = budget("web", Severity::Error);
    let db = budget("db", Severity::Warning);
    let db = Finding { release: Some(KubeVersion(35)), ..db };
    let reached = [("eu", 33, vec![web.clone(), db]), ("us", 34, vec![web]), ("lab", 34, vec![])];
    let reached = reached.map(|(name, minor, findings)| ClusterOutcome {
        context: name.into(),
        report: Ok(audit(name, KubeVersion(minor), findings)),
    });
    let lost = ClusterOutcome { context: "edge".into(), report: Err("connection refused".into()) };
    reached.into_iter().chain([lost]).collect()
}

fn render(subject: Subject<'_>, format: Format) -> String {
    super::render(subject, format, &ON_ERRORS, Style::PLAIN)
}

fn json(subject: Subject<'_>, format: Format, threshold: &Threshold) -> Value {
    serde_json::from_str(&super::render(subject, format, threshold, Style::PLAIN)).unwrap()
}

fn page(html: &str) -> roxmltree::Document<'_> {
    roxmltree::Document::parse(html.trim_start_matches("<!doctype html>")).unwrap()
}

fn texts(document: &roxmltree::Document<'_>, tag: &str) -> Vec<String> {
    let text = |node: roxmltree::Node<'_, '_>| {
        node.descendants().filter(|node| node.is_text()).filter_map(|node| node.text()).collect()
    };
    document.descendants().filter(|node| node.has_tag_name(tag)).map(text).collect()
}

#[test]
fn text_groups_by_cause_and_wraps_all_but_commands_and_the_verdict() {
    let report = troubled();
    let style = |width| Style { width: Some(width), ..Style::PLAIN };
    let text =
        |width| super::render(Subject::Audit(&report), Format::Text, &ON_ERRORS, style(width));
    insta::assert_snapshot!("text", text(72));
    let command = report.findings[0].fix.commands().next().unwrap().to_string();
    for width in 50..120 {
        let text = text(width);
        assert!(text.lines().any(|line| line.trim() == command), "{text}");
        let mut prose = text.lines().rev().skip(1).filter(|line| !line.contains("kubectl"));
        assert!(prose.all(|line| line.len() <= width), "{width}\n{text}");
    }
}

#[test]
fn a_brief_report_has_errors_in_full_and_a_line_for_each_rule_of_advice() {
    let mut report = troubled();
    report.config = Some(ConfigUse { source: "the defaults".into(), ..ConfigUse::default() });
    let another = Unchecked { subject: "dry runs".into(), ..report.unchecked[0].clone() };
    report.unchecked.push(another);
    let brief = |threshold: &Threshold| {
        let style = Style { is_brief: true, ..Style::PLAIN };
        super::render(Subject::Audit(&report), Format::Text, threshold, style)
    };
    insta::assert_snapshot!("brief", brief(&ON_ERRORS));
    let on_advice = Threshold { least: Some(Gravity::Advice), baseline: None };
    assert!(brief(&on_advice).contains("Read the API server's log."));
}

#[test]
fn a_report_for_others_names_the_context_and_no_local_path() {
    let mut clusters = fleet();
    clusters[0].report = Ok(troubled());
    for report in clusters.iter_mut().flat_map(|cluster| &mut cluster.report) {
        let kubeconfig = Some("/home/me/.kube/prod".into());
        report.aim_fixes_at(&Destination { kubeconfig, context: Some("prod".into()) });
        report.config =
            Some(ConfigUse { source: "/home/me/upgate.yaml".into(), ..ConfigUse::default() });
    }
    for subject in [Subject::Fleet(&clusters), Subject::Audit(clusters[0].report.as_ref().unwrap())]
    {
        assert!(render(subject, Format::Text).contains("--kubeconfig /home/me/.kube/prod"));
        for page in [Format::Html, Format::Markdown].map(|format| render(subject, format)) {
            assert!(page.contains("--context prod") && page.contains("upgate.yaml"), "{page}");
            assert!(!page.contains("/home/me"), "{page}");
        }
    }
}

#[test]
fn a_fleet_is_a_table_and_what_its_clusters_share_is_stated_once() {
    let fleet = fleet();
    insta::assert_snapshot!("fleet-text", render(Subject::Fleet(&fleet), Format::Text));
    insta::assert_snapshot!("fleet-markdown", render(Subject::Fleet(&fleet), Format::Markdown));
    insta::assert_snapshot!("fleet-junit", render(Subject::Fleet(&fleet), Format::Junit));
    let report = json(Subject::Fleet(&fleet), Format::Json, &ON_ERRORS);
    let alone = Subject::Audit(fleet[0].report.as_ref().unwrap());
    assert_eq!(report["clusters"][0], json(alone, Format::Json, &ON_ERRORS));
    assert_eq!(
        json!([report["verdict"], report["shared"][0]["clusters"], report["clusters"][3]]),
        json!([
            "do-not-upgrade",
            ["eu", "us"],
            {"verdict": "cannot-tell", "cluster": "edge", "error": "connection refused"},
        ])
    );
}

#[test]
fn a_fleet_is_safe_only_if_every_cluster_was_reached() {
    let fleet = fleet();
    let last =
        |clusters| render(Subject::Fleet(clusters), Format::Text).lines().last().map(String::from);
    assert!(last(&fleet[2..3]).unwrap().starts_with("Safe to upgrade: 1 of 1"));
    assert!(last(&fleet[2..]).unwrap().starts_with("Cannot tell"));
}

#[test]
fn every_format_says_what_was_not_checked_and_keeps_text_inert() {
    const HOSTILE: &str = "</pre><script>a</script>\"&]]>[x](y)|\u{1b}[2J\n#";
    let mut report = audit(HOSTILE, KubeVersion(34), vec![budget("web", Severity::Error)]);
    report.findings[0].owner = Some(Owner::HelmRelease { name: HOSTILE.into() });
    report.findings[0].object.name = HOSTILE.into();
    report.unchecked[0].subject = HOSTILE.into();
    report.config = Some(ConfigUse {
        source: HOSTILE.into(),
        notes: vec!["it expired".into()],
        ..ConfigUse::default()
    });
    let fleet = [Ok(report.clone()), Err(HOSTILE.into())]
        .map(|report| ClusterOutcome { context: HOSTILE.into(), report });
    for subject in [Subject::Audit(&report), Subject::Fleet(&fleet)] {
        for format in FORMATS {
            let text = render(subject, format);
            assert!(text.contains("add --rehearse") && text.contains("it expired"), "{text}");
            assert!(!text.contains('\u{1b}'), "{text}");
        }
        assert_eq!(texts(&page(&render(subject, Format::Html)), "script").len(), 1);
        assert_eq!(texts(&page(&render(subject, Format::Junit)), "script").len(), 0);
        let markdown = render(subject, Format::Markdown);
        let mut prose = markdown.lines().filter(|line| !line.starts_with("    "));
        assert!(
            prose.all(|line| !line.contains("<script>") && !line.contains("[x](")),
            "{markdown}"
        );
    }
}

#[test]
fn the_page_has_the_verdict_first_then_the_hops_and_refers_to_nothing_outside() {
    let report = Report { skipped: Vec::new(), ..troubled() };
    let html = render(Subject::Audit(&report), Format::Html);
    let page = page(&html);
    assert_eq!(texts(&page, "h1"), ["Do not upgrade to 1.35 yet"]);
    assert_eq!(texts(&page, "h2"), ["Hop by hop", "Findings", "Not checked", "Exempted"]);
    assert_eq!(texts(&page, "h3")[..2], ["1.33 → 1.34: 2 errors", "1.34 → 1.35: 7 warnings"]);
    let command = report.findings[0].fix.commands().next().unwrap();
    assert_eq!(texts(&page, "pre")[0], command.to_string());
    let attributes = page.descendants().flat_map(|node| node.attributes());
    let mut links = attributes.filter(|attribute| ["href", "src"].contains(&attribute.name()));
    assert!(links.all(|link| link.value().starts_with('#') || link.value() == "data:,"));
    assert!(!html.contains("url(") && !html.contains("@import"));
}

#[test]
fn a_hop_behind_an_error_is_not_called_clear() {
    let report = audit("prod", KubeVersion(33), vec![budget("web", Severity::Error)]);
    let html = render(Subject::Audit(&report), Format::Html);
    assert_eq!(texts(&page(&html), "h3")[1], "1.34 → 1.35: nothing more");
}

#[test]
fn the_page_of_a_fleet_is_a_grid_of_clusters_and_hops() {
    let html = render(Subject::Fleet(&fleet()), Format::Html);
    let cells = texts(&page(&html), "td");
    assert_eq!(
        cells.chunks(7).map(|row| row.join("|")).collect::<Vec<_>>(),
        [
            "do not upgrade|eu|1.33|1.35|1|1|1.34: 1 error 1.35: 1 warning ",
            "do not upgrade|us|1.34|1.35|1|0|1.35: 1 error ",
            "safe|lab|1.34|1.35|0|0|1.35: clear ",
            "unreachable|edge|-|-|-|-|",
        ]
    );
    assert!(texts(&page(&html), "article")[5].contains("No verdict: connection refused"));
    assert!(texts(&page(&html), "pre")[1].contains("--context us"));
}

#[test]
fn sarif_gives_live_objects_a_file_doubles_braces_and_opens_no_exempted_alert() {
    let log = json(Subject::Audit(&troubled()), Format::Sarif, &ON_ERRORS);
    let run = &log["runs"][0];
    let first = &run["results"][0];
    assert_eq!(
        first["locations"][0]["physicalLocation"]["artifactLocation"]["uri"],
        "cluster/prod/PodDisruptionBudget/shop/web"
    );
    assert!(first["message"]["text"].as_str().unwrap().contains(r#"'{{"spec":{{"#));
    assert_eq!(run["results"].as_array().unwrap().len(), 9);
    assert_eq!(run["properties"]["exempted"][0]["justification"], "Moves in March");
    assert_eq!(run["invocations"][0]["executionSuccessful"], false);
}

#[test]
fn junit_fails_as_the_run_does_with_the_message_in_the_body_and_no_name_twice() {
    let mut second = budget("web", Severity::Warning);
    second.identity += " again";
    let report = audit("prod", KubeVersion(34), vec![budget("web", Severity::Error), second]);
    for (least, count) in [(None, 0), (Some(Gravity::Error), 1), (Some(Gravity::Advice), 2)] {
        let threshold = Threshold { least, baseline: None };
        let xml = super::render(Subject::Audit(&report), Format::Junit, &threshold, Style::PLAIN);
        let document = page(&xml);
        let message = &report.findings[0].message;
        let failures = texts(&document, "failure");
        assert!(failures.len() == count && xml.contains(&format!("failures=\"{count}\"")));
        assert!(failures.iter().all(|body| body.contains(message) && body.contains("Fix: ")));
        let cases = document.descendants().filter(|node| node.has_tag_name("testcase"));
        assert_eq!(
            cases.filter_map(|case| case.attribute("name")).collect::<Vec<_>>(),
            ["PodDisruptionBudget shop/web", "PodDisruptionBudget shop/web (2)", "rehearsal"]
        );
    }
}

fn risk(name: &str) -> Finding {
    let mut finding = budget(name, Severity::Error);
    finding.lower(&Caveat::risk("a node may be added", "add it first"));
    finding
}

#[test]
fn a_risk_is_labelled_and_kept_apart_from_advice() {
    let report = audit("prod", KubeVersion(34), vec![budget("db", Severity::Warning), risk("web")]);
    for format in [Format::Text, Format::Markdown, Format::Html] {
        let text = render(Subject::Audit(&report), format);
        assert!(text.matches("(a risk)").count() == 1 && !text.contains("2 times"), "{text}");
    }
}

#[test]
fn every_format_has_the_same_notes() {
    let addon = "{apiVersion: apps/v1, kind: Deployment, metadata: {name: keda, namespace: a}, \
        spec: {template: {spec: {containers: [{name: a, image: 'kedacore/keda:2.20.0'}]}}}}";
    let node = "{apiVersion: v1, kind: Node, metadata: {name: a, labels: {pool: a}}}";
    let real = crate::testing::audit(&crate::testing::live(&format!("{addon}\n---\n{node}")));
    let config = Some(ConfigUse { source: "own.yaml".into(), ..ConfigUse::default() });
    let object = crate::k8s::identity::ObjectRef::namespaced(Kind::POD, "shop", "web");
    let broken = crate::finding::report::BrokenWorkload {
        object,
        state: "CrashLoopBackOff".into(),
        pods: 1,
    };
    let report = Report {
        rollout: real.rollout,
        addons: real.addons,
        already_broken: vec![broken],
        support: real.support,
        config,
        ..troubled()
    };
    let tables_read = report.support.as_ref().unwrap().tables_read.to_string();
    let one_of_each = [
        "Moves in March",
        "own.yaml",
        &report.rollout[0].reason,
        &report.addons[0].stated,
        "CrashLoopBackOff",
        &tables_read,
        "oom-crash-loop",
        "add --rehearse",
    ];
    let fleet = [ClusterOutcome { context: "prod".into(), report: Ok(report.clone()) }];
    for subject in [Subject::Audit(&report), Subject::Fleet(&fleet)] {
        for &format in <Format as clap::ValueEnum>::value_variants() {
            let text = render(subject, format).replace("&apos;", "'");
            for note in one_of_each {
                assert!(text.contains(note), "{format:?} lacks {note}: {text}");
            }
        }
    }
}

#[test]
fn only_a_fixs_own_commands_and_snippets_are_offered_for_copying() {
    const PLANTED: &str = r#"run `kubectl delete ns shop` or add: {"a":1}"#;
    let mut finding = budget("web", Severity::Error);
    let command = finding.fix.main_command().unwrap().clone();
    finding.fix = Fix::new(PLANTED).quote(json!({"b": 2})).run(command);
    finding.message = PLANTED.into();
    finding.owner = Some(Owner::HelmRelease { name: PLANTED.into() });
    let exempted = Finding { exemption: Some(PLANTED.into()), ..finding.clone() };
    let mut report = audit("prod", KubeVersion(34), vec![finding]);
    report.exempted.push(exempted);
    report.unchecked[0].reason = PLANTED.into();
    let line = report.findings[0].fix.main_command().unwrap().to_string();
    let subject = Subject::Audit(&report);

    let html = render(subject, Format::Html);
    let page = page(&html);
    let pasted = page.descendants().filter(|node| node.attribute("class") == Some("paste"));
    assert_eq!(pasted.filter_map(|node| node.text()).collect::<Vec<_>>(), [r#"{"b":2}"#, &line]);

    let markdown = render(subject, Format::Markdown);
    let blocks: Vec<_> = markdown.lines().filter_map(|line| line.strip_prefix("    ")).collect();
    assert!(blocks == [&line] && !markdown.contains(" `kubectl delete"), "{markdown}");

    let commands = &json(subject, Format::Json, &ON_ERRORS)["findings"][0]["commands"];
    assert_eq!(*commands, json!([{"line": line, "effect": "changes"}]));
    let script = render(subject, Format::Script);
    assert!(script.lines().all(|line| line.starts_with('#') || !line.contains("delete ns")));
}
