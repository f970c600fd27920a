//! `--team`, `--split` and `upgate diff`.

use std::{fs, path::Path};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::harness::{
    fleet::saved_fleet,
    process::{Ran, upgate},
    tenants::{TEAMS, Tenants},
};

const COMMANDS: [&str; 2] = ["audit", "plan"];
const FORMATS: [(&str, &str); 7] = [
    ("text", "txt"),
    ("json", "json"),
    ("sarif", "sarif"),
    ("junit", "xml"),
    ("markdown", "md"),
    ("html", "html"),
    ("script", "sh"),
];
/// Its first reason names one team to the other, and its second is a note on the config.
const CONFIG: &str = "exemptions:
- {rule: pod-blocks-drain, name: 'amber-*', reason: cobalt needs it}
- {rule: pdb-blocks-drain, name: cobalt-gone, reason: moving}
- {rule: pdb-blocks-drain, name: amber-gone, reason: moving}";

fn write(folder: &TempDir, name: &str, contents: impl AsRef<[u8]>) -> String {
    let path = folder.path().join(name);
    fs::write(&path, contents).unwrap();
    path.display().to_string()
}

fn read(folder: &Path, name: &str) -> String {
    fs::read_to_string(folder.join(name)).unwrap()
}

#[test]
fn a_teams_file_names_nothing_of_another_teams_in_any_format() {
    let folder = TempDir::new().unwrap();
    let config = write(&folder, "upgate.yaml", CONFIG);
    let split = folder.path().join("new/teams");
    for (command, (format, extension)) in COMMANDS.iter().flat_map(|it| FORMATS.map(|of| (it, of)))
    {
        let flags = ["--config", &config, "--split", split.to_str().unwrap(), "-v", "-o", format];
        let whole = Tenants::new().run(command, &flags);
        assert!(whole.code == 1 && TEAMS.iter().all(|team| whole.stdout.contains(team)));
        for (team, others) in [
            ("amber", &["cobalt", "keda 2"][..]),
            ("cobalt", &["amber", "strimzi 0"]),
            ("common", &["amber", "cobalt", "keda 2", "strimzi 0"]),
        ] {
            let part = read(&split, &format!("{team}.{extension}")).to_lowercase();
            for other in others {
                let leak = part.lines().find(|line| line.contains(other));
                assert_eq!(leak, None, "{team}'s {command} as {format}");
            }
            for own in ["web", "single", "urgent", "crashing", "unreadable"] {
                let is_named = part.contains(&format!("{team}-{own}"));
                assert!(team == "common" || is_named, "{command} {own}: {part}");
            }
        }
    }
}

#[test]
fn one_teams_part_has_the_whole_clusters_verdict_and_exit_code() {
    let cluster = Tenants::new().without("amber-api").without("guard");
    let ran = cluster.without("everyone").run("audit", &["--team=common", "-o", "json"]);
    let report = ran.json();
    assert_eq!(
        json!([ran.code, report["verdict"], report["team"], report["findings"]]),
        json!([1, "do-not-upgrade", "common", []])
    );
}

#[test]
fn a_name_that_is_no_team_and_a_folder_that_cannot_be_made_are_refused() {
    let cluster = Tenants::new();
    let ran = cluster.run("audit", &["--team=amber-prod"]);
    assert_eq!((ran.code, ran.stdout.as_str()), (2, ""));
    ran.fails_with(r#"no team is named "amber-prod"; there are: amber, cobalt, common"#);
    let folder = TempDir::new().unwrap();
    let file = write(&folder, "taken", "mine");
    cluster.run("audit", &["--split", &file]).fails_with("cannot write to");
    assert_eq!(read(folder.path(), "taken"), "mine");
}

#[test]
fn a_fleet_is_split_into_one_file_for_each_team() {
    let folder = TempDir::new().unwrap();
    let fleet = saved_fleet(folder.path(), &["eu", "us"], |_, _| {});
    let split = folder.path().join("teams");
    let flags = ["audit", "--from", &fleet, "--split", split.to_str().unwrap(), "-o", "json"];
    let whole = upgate(&flags, "").json();
    let teams = whole["clusters"][1]["teams"].as_array().unwrap();
    assert!(!teams.is_empty());
    for team in teams {
        let part = read(&split, &format!("{}.json", team["name"].as_str().unwrap()));
        assert!(!part.contains("/home/me"));
        let part: Value = serde_json::from_str(&part).unwrap();
        let findings = part["clusters"][1]["findings"].as_array().unwrap();
        let fingerprints = Value::from_iter(findings.iter().map(|it| it["fingerprint"].clone()));
        assert_eq!([&fingerprints, &part["verdict"]], [&team["findings"], &whole["verdict"]]);
    }
}

/// Each entry as `TEAM OUTCOME RULE`, but for those that remain.
fn changes(ran: &Ran) -> Vec<String> {
    let mut changes = Vec::new();
    for team in ran.json()["teams"].as_array().unwrap() {
        for outcome in ["new", "unknown", "fixed"] {
            for entry in team[outcome].as_array().unwrap() {
                let name = team["team"].as_str().unwrap_or("-");
                changes.push(format!("{name} {outcome} {}", entry["rule"].as_str().unwrap()));
            }
        }
    }
    changes
}

#[test]
fn diff_credits_a_team_for_its_own_part_and_fails_on_a_new_error() {
    let folder = TempDir::new().unwrap();
    let report =
        |name, cluster: Tenants| write(&folder, name, cluster.run("audit", &["-o", "json"]).stdout);
    let old = report("old.json", Tenants::new().without("cobalt-web"));
    let new = report("new.json", Tenants::new().without("amber-web").without("amber-urgent"));
    let ran = upgate(&["diff", &old, &new, "-o", "json"], "");
    assert_eq!(
        changes(&ran),
        [
            "amber fixed pdb-blocks-drain",
            "amber fixed pod-cannot-return",
            "cobalt new pdb-blocks-drain"
        ]
    );
    assert_eq!(ran.code, 1);
    let text = upgate(&["diff", &old, &new, "--fail-on=never"], "").ok().stdout;
    assert!(text.lines().last().unwrap().starts_with("In all: 1 fixed, 1 new, "), "{text}");
}

#[test]
fn diff_takes_saved_files_and_reports_and_nothing_is_fixed_in_a_cluster_that_was_not_read() {
    let folder = TempDir::new().unwrap();
    let old = saved_fleet(folder.path(), &["eu", "us"], |_, _| {});
    // As PowerShell's `>` writes it.
    let report = upgate(&["audit", "--from", &old, "-o", "json"], "").stdout.replace('\n', "\r\n");
    let units = [0xfeff].into_iter().chain(report.encode_utf16());
    let report = write(&folder, "old.json", Vec::from_iter(units.flat_map(u16::to_le_bytes)));
    let counts = upgate(&["diff", &report, &old, "-o", "json"], "").ok().json()["counts"].take();
    let each = counts["remaining"].as_u64().unwrap() / 2;
    assert!(each >= 5);
    assert_eq!(counts, json!({"fixed": 0, "new": 0, "remaining": 2 * each, "unknown": 0}));

    let new = saved_fleet(folder.path(), &["eu", "us"], |context, snapshot| {
        if context == "us" {
            *snapshot = json!({"Err": "connection refused"});
        }
    });
    let ran = upgate(&["diff", &old, &new, "-o", "json"], "");
    let counts = json!({"fixed": 0, "new": 0, "remaining": each, "unknown": each});
    assert_eq!((ran.code, &ran.json()["counts"]), (2, &counts));
}

#[test]
fn diff_refuses_what_would_make_untouched_findings_look_fixed() {
    let folder = TempDir::new().unwrap();
    let audit = json!({
        "verdict": "safe", "cluster": "eu", "time": "2027-03-01T09:30:00Z", "findings": [],
    });
    let old = write(&folder, "old.json", audit.to_string());
    for (field, value, cause) in [
        ("cluster", json!("us"), "add --same-cluster"),
        ("team", json!("shop"), "for all teams and for team shop"),
        ("time", json!("2027-02-01T09:30:00Z"), "give the earlier one first"),
        ("verdict", Value::Null, "not of an audit"),
        ("findings", json!(7), "is from neither `audit --save` nor `audit -o json`"),
    ] {
        let mut other = audit.clone();
        other[field] = value;
        let new = write(&folder, "new.json", other.to_string());
        upgate(&["diff", &old, &new], "").fails_with(cause);
        assert_eq!(
            upgate(&["diff", &old, &new, "--same-cluster"], "").code == 0,
            field == "cluster"
        );
    }
    upgate(&["diff", &old, "missing.json"], "").fails_with("cannot read missing.json");
}
