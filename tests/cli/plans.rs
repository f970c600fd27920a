//! `upgate plan`, in each format.

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::harness::{fleet::saved_fleet, process::upgate, tenants::Tenants};

#[test]
fn a_plan_is_an_audit_with_steps_and_each_grave_finding_is_in_one() {
    let audit = Tenants::new().run("audit", &["-o", "json"]);
    let ran = Tenants::new().run("plan", &["-o", "json", "--node-time=2m-3m"]);
    let plan = ran.json();
    assert_eq!((ran.code, &plan["findings"]), (audit.code, &audit.json()["findings"]));

    let steps = plan["steps"].as_array().unwrap();
    let mut kinds = Vec::from_iter(steps.iter().map(|step| step["kind"].as_str().unwrap()));
    kinds.dedup();
    assert_eq!(kinds[..4], ["fix", "addon", "control-plane", "verify"]);
    assert_eq!(kinds[kinds.len() - 2..], ["pool", "verify"]);
    assert!(steps.iter().all(|step| step["undo"]["how"].is_string()));
    let pool = &steps[steps.len() - 2];
    assert_eq!(pool["nodeSeconds"], json!({"least": 120, "most": 180}));
    assert_eq!(pool["minutes"], plan["minutes"]);

    let mended = Vec::from_iter(steps.iter().flat_map(|step| step["findings"].as_array().unwrap()));
    for finding in ran.findings().iter().filter(|finding| finding["severity"] == "error") {
        let count = mended.iter().filter(|&&each| *each == finding["fingerprint"]).count();
        assert_eq!(count, 1, "{finding}");
    }
}

#[test]
fn every_format_for_people_has_every_step() {
    let plan = Tenants::new().run("plan", &["-o", "json"]).json();
    for (format, before, after) in
        [("text", "", "\n"), ("markdown", "- [ ] **", "**"), ("html", "<h4>", "</h4>")]
    {
        let printed = Tenants::new().run("plan", &["-o", format]).stdout;
        for step in plan["steps"].as_array().unwrap() {
            let title = step["title"].as_str().unwrap();
            let line = format!("{before}{}. {title}{after}", step["number"]);
            assert!(printed.contains(&line), "{line}\n{printed}");
        }
    }
}

#[test]
fn a_fleets_plans_state_a_shared_fix_once_and_aim_each_command_at_its_cluster() {
    let folder = TempDir::new().unwrap();
    let fleet = saved_fleet(folder.path(), &["eu", "us"], |_, _| {});
    let plan = |format| upgate(&["plan", "--from", &fleet, "-o", format], "");
    let json: Value = plan("json").json();
    let text = plan("text").stdout;
    let shared = json["shared"].as_array().unwrap().iter();
    // A skew needs no fix besides the step that upgrades what lags.
    let needs_a_fix = |it: &&Value| it["severity"] == "error" && it["rule"] != "version-skew";
    let errors = Vec::from_iter(shared.filter(needs_a_fix));
    assert!(!errors.is_empty());
    for error in errors {
        assert_eq!(text.matches(error["message"].as_str().unwrap()).count(), 1, "{text}");
    }
    for context in ["eu", "us"] {
        let is_aimed = |line: &str| line.contains("upgate status") && line.contains(context);
        assert!(text.contains(&format!("Plan for {context},")) && text.lines().any(is_aimed));
    }
}

#[test]
fn the_checks_judge_by_the_plans_config_whose_folder_a_ticket_does_not_name() {
    let folder = TempDir::new().unwrap();
    let config = folder.path().join("upgate.yaml").display().to_string();
    std::fs::write(&config, "version: 1").unwrap();
    let plan = |format| Tenants::new().run("plan", &["--config", &config, "-o", format]).stdout;
    assert!(plan("text").contains(&format!("--control-plane --config {config}\n")));
    assert!(plan("markdown").contains("--control-plane --config upgate.yaml\n"));
}
