//! A real upgrade from 1.31 to 1.32, which removes `flowcontrol.apiserver.k8s.io/v1beta3`.

use serde_json::{Value, json};

use super::{findings_of, is_unchecked, summary};
use crate::harness::{
    cluster::Cluster,
    gate,
    objects::{merged, object, webhook, webhooks},
    process::{Ran, run},
    tools, wait_until,
};

const RULE: &str = "removed-api";
const GROUP: &str = "flowcontrol.apiserver.k8s.io";
const CHART: &str = "tests/charts/throttled";
const PASSWORD: &str = "correct-horse-battery";

fn flow_schema(version: &str, name: &str) -> Value {
    let spec = json!({"spec": {"priorityLevelConfiguration": {"name": "workload-low"}}});
    object(&format!("{GROUP}/{version}"), "FlowSchema", name, spec)
}

fn helm(cluster: &Cluster, major: u8, driver: &str, args: &[&str]) -> Ran {
    run(cluster.command(tools::helm(major)).env("HELM_DRIVER", driver).args(args), "")
}

/// Pastes the `helm upgrade` of a fix into a shell, with a chart that renders `v1`.
fn follow_fix(cluster: &Cluster, major: u8, finding: &Value) {
    let fix = finding["fix"].as_str().unwrap();
    let command = fix.split('`').find(|part| part.contains("helm upgrade ")).unwrap();
    let command = command.replace("helm upgrade", &format!("{:?} upgrade", tools::helm(major)));
    let command = command.replace("CHART", &format!("{CHART} --set flowControl={GROUP}/v1"));
    run(cluster.command("sh").args(["-c", &command]), "").ok();
}

/// A dead webhook for FlowSchemas labelled `guard=NAME`.
fn guard(name: &str, versions: &[&str]) -> Value {
    let selector = json!({"objectSelector": {"matchLabels": {"guard": name}}});
    let mut guard = merged(webhook(name, GROUP, &["flowschemas"]), &selector);
    guard["rules"][0]["apiVersions"] = json!(versions);
    webhooks(name, [guard])
}

fn is_guarded(cluster: &Cluster, name: &str) -> bool {
    let labels = json!({"metadata": {"labels": {"guard": name}}});
    let answer = cluster.dry_run().create(&merged(flow_schema("v1", "trial"), &labels));
    answer.body.contains("failed calling webhook")
}

#[test]
fn what_is_found_on_1_31_breaks_on_1_32_unless_it_is_fixed() {
    let cluster = Cluster::with("1.31", &[]);
    let releases = [("stale", 3, "secret"), ("mended", 4, "secret"), ("mapped", 3, "configmap")];
    for (name, major, driver) in releases {
        let values = format!("--set=flowControl={GROUP}/v1beta3,password={PASSWORD}");
        helm(&cluster, major, driver, &["install", name, CHART, &values]).ok();
    }
    let applied = flow_schema("v1beta3", "applied").to_string();
    cluster.kubectl(&["apply", "-f-"], &applied).ok();
    let operated = format!("/apis/{GROUP}/v1beta3/flowschemas?fieldManager=operator");
    cluster.post(&operated, &flow_schema("v1beta3", "operated")).ok();
    cluster.put_all(&[guard("narrow", &["v1beta3"]), guard("wide", &["v1beta3"])]);
    wait_until("both webhooks are called", || {
        is_guarded(&cluster, "narrow") && is_guarded(&cluster, "wide")
    });

    let is_on_wide = |finding: &Value| finding["object"]["name"] == "wide";
    let finding = findings_of(&cluster.audit(), RULE).into_iter().find(is_on_wide).unwrap();
    cluster.run_fix(finding["fix"].as_str().unwrap());

    let audit = cluster.audit();
    let warnings = [
        "warning Cluster /metrics",
        "warning FlowSchema applied",
        "warning FlowSchema operated",
        "warning ValidatingWebhookConfiguration narrow",
    ];
    let errors = [
        "error ConfigMap sh.helm.release.v1.mapped.v1",
        "error Secret sh.helm.release.v1.mended.v1",
        "error Secret sh.helm.release.v1.stale.v1",
    ];
    assert_eq!(summary(&audit, RULE), [&errors[..], &warnings].concat());
    assert_eq!(audit.code, 1);
    let text = cluster.upgate(&["audit", "--verbose"], "").stdout;
    assert!(!format!("{audit:?}{text}").contains(PASSWORD));
    let same_release = cluster.upgate(&["audit", "-o", "json", "--target-version=1.31"], "");
    assert_eq!(summary(&same_release, RULE), [""; 0]);
    refused_reads_are_unchecked(&cluster);

    for (name, major, _) in &releases[1..] {
        let is_of_release = |finding: &Value| finding["object"]["name"].to_string().contains(name);
        let finding = findings_of(&audit, RULE).into_iter().find(is_of_release).unwrap();
        follow_fix(&cluster, *major, &finding);
    }
    // Their first revisions are still there, superseded.
    assert_eq!(summary(&cluster.audit(), RULE), [&errors[2..], &warnings].concat());

    cluster.upgrade("1.32");
    for (name, major, driver) in releases {
        let upgrade = helm(&cluster, major, driver, &["upgrade", name, CHART, "--reset-values"]);
        if name == "stale" {
            upgrade.fails_with("no matches for kind")
        } else {
            upgrade.ok()
        };
    }
    helm(&cluster, 4, "secret", &["upgrade", "stale", CHART, "--reset-values"])
        .fails_with("no matches for kind");
    cluster.kubectl(&["apply", "-f-"], &applied).fails_with("no matches for kind");
    assert_eq!(cluster.post(&operated, &flow_schema("v1beta3", "another")).status, 404);
    assert!(is_guarded(&cluster, "wide") && !is_guarded(&cluster, "narrow"));

    let audit = cluster.audit();
    assert_eq!(summary(&audit, RULE), [errors[2], warnings[1]]);
    assert!(audit.stdout.contains("helm mapkubeapis stale"), "{}", audit.stdout);
}

/// The gate's own role reads no Secret.
fn refused_reads_are_unchecked(cluster: &Cluster) {
    gate::install(cluster, "install-dry-run.yaml");
    let token = cluster.token_of("upgate-system", "upgate");
    let kubeconfig = cluster.write_kubeconfig("gate.kubeconfig", &cluster.url(), &token);
    let audit = cluster.upgate(&["audit", "-o", "json", "--kubeconfig", &kubeconfig], "");
    assert!(is_unchecked(&audit, &["Helm", "secrets"]), "{}", audit.stdout);
    assert_eq!(audit.json()["skipped"], json!([]));
    assert!(summary(&audit, RULE).iter().all(|line| line.starts_with("warning")));
}
