//! `audit --save` and `audit --from`.

use std::{fs, io::Read};

use base64::{Engine, prelude::BASE64_STANDARD};
use flate2::read::GzDecoder;
use serde_json::{Value, json};

use crate::harness::{
    cluster::Cluster,
    fleet::kubeconfig,
    gate,
    nodes::Nodes,
    objects::{self, budget, merged, object, unpublishable, webhook, webhooks, workload},
    process::upgate,
    wait_until,
};

const PLANTED: &str = "planted-7f3a";

/// Faults of many rules, and `PLANTED` wherever users keep what is private.
fn fill(cluster: &Cluster, nodes: &Nodes) {
    nodes.add("worker", json!({}));
    let container = json!({
        "name": "main", "image": "example.invalid/kube-proxy:v1.30.0",
        "command": ["sh", "-c", PLANTED], "args": [format!("--token={PLANTED}")],
        "env": [{"name": "PASSWORD", "value": PLANTED}],
    });
    let annotations = json!({"note": PLANTED});
    let template =
        json!({"metadata": {"annotations": annotations}, "spec": {"containers": [container]}});
    let web =
        workload("Deployment", "kube-system/web", json!({"replicas": 2, "template": template}));
    cluster.kubectl(&["apply", "-f", "-"], &web.to_string()).ok();
    nodes.wait_for_running("kube-system", 2);
    let quota =
        object("v1", "ResourceQuota", "kube-system/small", json!({"spec": {"hard": {"pods": 1}}}));
    let shut = budget("kube-system/web", json!({"maxUnavailable": 0}));
    let allow = |object| objects::allowing(object, "removed-api");
    cluster.put_all(&[
        allow(object("v1", "Secret", "default/key", json!({"stringData": {"a": PLANTED}}))),
        allow(object("v1", "ConfigMap", "default/settings", json!({"data": {"a": PLANTED}}))),
        unpublishable("things.a.test"),
        webhooks("guard", [webhook("guard", "", &["nodes/proxy", "limitranges"])]),
        quota.clone(),
        shut.clone(),
    ]);
    let values = format!("password={PLANTED}");
    cluster.helm(3, &["install", "shop", "tests/charts/good", "--set", &values]).ok();
    gate::install(cluster, "install.yaml");
    let config = "exemptions: [{rule: policy-missing, name: '*', reason: not started}]";
    cluster
        .put(&merged(gate::own("v1", "ConfigMap"), &json!({"data": {"config.yaml": config}})))
        .ok();
    wait_until("the controllers have counted", || {
        cluster.read(&quota).json()["status"]["used"]["pods"] == "2"
            && cluster.read(&shut).json()["status"]["currentHealthy"] == 2
    });
}

fn unpacked(file: &str) -> String {
    let mut text = String::new();
    GzDecoder::new(&fs::read(file).unwrap()[..]).read_to_string(&mut text).unwrap();
    text
}

#[test]
fn a_dump_or_a_snapshot_gives_the_live_report_and_a_snapshot_holds_no_private_value() {
    let cluster = Nodes::cluster();
    fill(&cluster, &Nodes::start(&cluster));
    crate::dumps::assert_dumps_give_the_live_findings(&cluster);
    let file = &cluster.path("saved.json.gz").display().to_string();
    let contexts =
        kubeconfig(&[("up", &cluster, &cluster.url()), ("down", &cluster, "https://127.0.0.1:1")]);
    let fleet = ["--kubeconfig", &contexts, "--contexts", "*"];
    for (format, reading) in
        [("json", &fleet[..]), ("script", &["--skip-helm-releases"]), ("json", &["--rehearse"])]
    {
        let live =
            cluster.upgate(&[&["audit", "-o", format, "--save", file], reading].concat(), "");
        let saved = upgate(&["audit", "-o", format, "--from", file], "");
        assert_eq!((saved.code, &saved.stdout), (live.code, &live.stdout), "{}", saved.stderr);
        let rules =
            ["pdb-blocks-drain", "pod-cannot-return", "unpublishable-schema", "version-skew"];
        assert!(rules.iter().all(|rule| live.stdout.contains(rule)), "{live:?}");

        let text = unpacked(file);
        assert!(text.contains("example.invalid/kube-proxy"));
        assert!(!text.contains(PLANTED) && !text.contains(&BASE64_STANDARD.encode(PLANTED)));
    }

    let from = |more: &[&str]| -> Value {
        upgate(&[&["audit", "-o", "json", "--from", file], more].concat(), "").json()
    };
    assert_eq!(from(&[])["exempted"][0]["exemption"], "not started");
    let config = cluster.write("own.yaml", "rules: {version-skew: 'off'}");
    let other = from(&["--config", &config, "--target-version", "1.37"]);
    assert_eq!((&other["target"], &other["exempted"]), (&json!("1.37"), &json!([])));
    assert!(!other["findings"].to_string().contains("version-skew"));
    assert!(other["unchecked"].to_string().contains("saved with 1.35 as its target"));

    assert_a_worse_read_replaces_nothing(&cluster, file, &fleet);
}

/// `fleet` has the flags for this cluster and one that is down.
fn assert_a_worse_read_replaces_nothing(cluster: &Cluster, file: &str, fleet: &[&str]) {
    let nobody = cluster.token_of("default", "default");
    let nobody = cluster.write_kubeconfig("nobody", &cluster.url(), &nobody);
    let credentials = fs::read(&nobody).unwrap();
    cluster.upgate(&["audit", "--save", &nobody], "").fails_with("is not a saved cluster");
    assert_eq!(fs::read(&nobody).unwrap(), credentials);

    // With nothing to lose, a read that was refused is saved, and stays a gap.
    let other = &cluster.path("refused.json.gz").display().to_string();
    let refused = cluster.upgate(&["audit", "--kubeconfig", &nobody, "--save", other], "");
    let saved = upgate(&["audit", "--from", other], "");
    assert!(saved.code == 2 && saved.stdout.contains("Cannot tell"));
    assert_eq!(saved.stdout, refused.stdout);

    let good = fs::read(file).unwrap();
    let assert_kept = |flags: &[&str], lacking: &str| {
        let ran = cluster.upgate(&[&["audit", "--save", file], flags].concat(), "");
        assert!(ran.stderr.contains("kept the earlier") && ran.stderr.contains(lacking), "{ran:?}");
        assert!(ran.code == 2 && fs::read(file).unwrap() == good);
    };
    assert_kept(&["--kubeconfig", &nobody], "all of the cluster");
    assert_kept(fleet, "all of down");
    cluster.kill_server();
    assert_kept(&[], "GET /version");
}

#[test]
fn what_a_denial_or_a_failed_call_quotes_is_masked() {
    let cluster = Cluster::start();
    cluster.start_controllers("deployment,replicaset,statefulset,serviceaccount");
    let in_namespace = |name: &str| json!({"matchLabels": {"kubernetes.io/metadata.name": name}});
    let pods = json!([
        {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}
    ]);
    let admission = |kind, spec| {
        object("admissionregistration.k8s.io/v1", kind, "plain", json!({"spec": spec}))
    };
    let quoting = json!({
        "expression": "false",
        "messageExpression": "'use a Secret for ' + object.spec.containers[0].env[0].value",
    });
    let hook = json!({
        "name": "audit.example.com", "sideEffects": "None", "admissionReviewVersions": ["v1"],
        "clientConfig": {"url": format!("https://127.0.0.1:1/hooks/{PLANTED}-url")},
        "rules": pods, "namespaceSelector": in_namespace("called"),
    });
    let constraints = json!({"resourceRules": pods, "namespaceSelector": in_namespace("denied")});
    cluster.put_all(&[
        objects::namespace("denied"),
        objects::namespace("called"),
        admission(
            "ValidatingAdmissionPolicy",
            json!({"matchConstraints": constraints, "validations": [quoting]}),
        ),
        admission(
            "ValidatingAdmissionPolicyBinding",
            json!({"policyName": "plain", "validationActions": ["Deny"]}),
        ),
        webhooks("audit", [hook]),
    ]);
    let env = json!([{"name": "PASSWORD", "value": format!("{PLANTED} env")}]);
    let spec = json!({"containers": [{"name": "main", "image": "a", "env": env}]});
    for (namespace, refusal) in [("denied", "use a Secret"), ("called", "failed calling")] {
        let trial = object("v1", "Pod", &format!("{namespace}/trial"), json!({"spec": spec}));
        wait_until("pods are refused", || cluster.dry_run().create(&trial).body.contains(refusal));
        for kind in ["Deployment", "StatefulSet"] {
            let name = format!("{namespace}/{}", kind.to_lowercase());
            cluster.create(&workload(kind, &name, json!({"template": {"spec": spec}}))).ok();
        }
    }
    wait_until("each controller has quoted it", || {
        let events = cluster.kubectl(&["get", "events", "-A"], "").stdout;
        let conditions = cluster.kubectl(&["get", "deployments", "-A", "-o", "json"], "").stdout;
        events.matches("statefulset/").count() >= 2
            && events.matches("replicaset/").count() >= 2
            && conditions.matches("ReplicaFailure").count() == 2
    });

    let file = &cluster.path("saved.json.gz").display().to_string();
    for flags in [&[][..], &["--rehearse"]] {
        let report = cluster.upgate(&[&["audit", "-v", "--save", file], flags].concat(), "").stdout;
        for text in [report, unpacked(file)] {
            assert!(!text.contains(PLANTED), "{text}");
            assert!(text.contains("use a Secret for ***"), "{text}");
            assert!(text.contains("https://127.0.0.1:1/***"), "{text}");
        }
        fs::remove_file(file).unwrap();
    }
}
