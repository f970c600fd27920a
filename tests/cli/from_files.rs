//! `audit --from`: saved clusters and dumps.

use std::fs;

use serde_json::{Value, json};

use crate::{
    clash,
    harness::{
        corpus,
        process::{Ran, upgate},
    },
};

/// An earlier upgate saved this file from a real cluster, and wrote the report beside it.
const SAVED: &str = "src/snapshot/format_1_later.json.gz";
const ITS_REPORT: &str = "src/snapshot/format_1_later.report.json";

#[test]
fn an_earlier_upgates_file_is_whole_and_its_findings_keep_their_fingerprints() {
    let ran = upgate(&["audit", "--from", SAVED, "--baseline", ITS_REPORT, "-o", "json"], "");
    assert!(ran.code < 2 && ran.json()["skipped"] == json!([]), "{ran:?}");
    let earlier: Value = serde_json::from_slice(&fs::read(ITS_REPORT).unwrap()).unwrap();
    let earlier = earlier["findings"].as_array().unwrap();
    assert!(earlier.len() >= 5);
    let findings = ran.findings();
    for then in earlier {
        let now = findings.iter().find(|now| now["fingerprint"] == then["fingerprint"]);
        let now = now.unwrap_or_else(|| panic!("{then} is not in {findings:#?}"));
        assert_eq!(now["harms"], then["harms"]);
        assert_eq!(now["inBaseline"], true, "{now}");
    }
}

#[test]
fn a_saved_file_without_its_pods_cannot_tell() {
    let packed = fs::File::open(SAVED).unwrap();
    let mut saved: Value = serde_json::from_reader(flate2::read::GzDecoder::new(packed)).unwrap();
    let snapshot = &mut saved["audit"]["clusters"][0]["snapshot"]["Ok"];
    // With no objects there is no error, so the verdict turns on the pods alone.
    snapshot["objects"] = json!([]);
    for fact in ["pods", "rehearsal"] {
        snapshot["facts"].as_object_mut().unwrap().remove(fact).unwrap();
    }
    let folder = tempfile::tempdir().unwrap();
    let [file, config] =
        ["saved", "config"].map(|name| folder.path().join(name).display().to_string());
    let packer =
        flate2::write::GzEncoder::new(fs::File::create(&file).unwrap(), Default::default());
    serde_json::to_writer(packer, &saved).unwrap();
    fs::write(&config, "rules: {policy-missing: 'off', openapi-unavailable: 'off'}").unwrap();

    let ran = upgate(&["audit", "--from", &file, "--config", &config], "");
    let verdict = ran.stdout.lines().last().unwrap();
    assert!(ran.code == 2 && verdict.starts_with("Cannot tell"), "{ran:?}");
    assert!(ran.stdout.contains("the saved file lacks pods"), "{ran:?}");
}

/// `name` is a file of the folder `clusters`, which lies beside the corpus.
fn audit_published(name: &str, flags: &[&str]) -> Ran {
    let folder = corpus::folder().expect("UPGATE_CORPUS names the corpus").join("../clusters");
    let file = folder.join(format!("{name}.json.gz")).display().to_string();
    upgate(&[&["audit", "--from", &file], flags].concat(), "")
}

#[test]
#[ignore = "needs UPGATE_CORPUS"]
fn published_clusters_get_their_verdicts() {
    // Each lacks a kind that a verdict needs, or is older than upgate's tables.
    for (name, words) in [
        ("k3s-1.31", "validatingwebhookconfigurations"),
        ("k0s-1.31", "apiservices"),
        ("minikube-1.26", "ingress-nginx 1.5.1"),
        ("kurl-1.23", "dockershim"),
        ("doks-1.21", "DigitalOcean"),
        ("openshift-aws-1.21", "MachineConfigPool"),
    ] {
        let ran = audit_published(name, &[]);
        let verdict = ran.stdout.lines().last().unwrap_or_default();
        assert!(verdict.starts_with("Cannot tell") && verdict.contains(": 0 errors"), "{ran:?}");
        assert!(ran.code == 2 && ran.stdout.contains(words), "{name}: {}", ran.stdout);
        if ["k3s-1.31", "k0s-1.31", "openshift-aws-1.21"].contains(&name) {
            assert!(ran.stdout.lines().count() <= 25, "{name}: {}", ran.stdout);
        }
    }

    let none_of = "apiservices,poddisruptionbudgets,\
                   validatingwebhookconfigurations,mutatingwebhookconfigurations";
    for name in ["k3s-1.31", "k0s-1.31"] {
        let ran = audit_published(name, &["--dumped", none_of]).ok();
        assert!(ran.stdout.contains("\nSafe to upgrade to 1.32"), "{name}: {}", ran.stdout);
    }

    let harvester = audit_published("harvester-1.21", &["-o", "json"]);
    let has_error = |rule: &str, words: &str| {
        harvester.findings().iter().any(|finding| {
            let message = finding["message"].as_str().unwrap();
            finding["rule"] == rule && finding["severity"] == "error" && message.contains(words)
        })
    };
    assert_eq!((harvester.code, &harvester.json()["verdict"]), (1, &json!("do-not-upgrade")));
    assert!(has_error("volume-would-be-lost", "prometheus-rancher-monitoring-prometheus-db"));
    assert!(has_error("pod-cannot-start", "rancher-monitoring-grafana"));
}

#[test]
fn a_dump_may_come_through_a_pipe_and_manifests_are_no_cluster() {
    let ran = upgate(&["audit", "--from", "/dev/stdin"], clash());
    assert!(ran.code != 0 && ran.stdout.contains("the dump has no nodes"), "{ran:?}");
    assert!(!ran.stdout.contains("support:"), "its release is not known: {ran:?}");
    upgate(&["audit", "--from", SAVED, "--from", "/dev/stdin"], clash())
        .fails_with("is a saved cluster");
}
