use serde_json::{Value, json};

use crate::{
    cluster::helm::{
        decode::{Driver, tests::stored},
        revisions::LatestRevisions,
    },
    finding::report::Report,
    k8s::{identity::Kind, object::Object, version::KubeVersion, writers::writers_of},
    rules::releases::testing::{cluster, lines},
    snapshot::{Snapshot, helm::HelmReleases, releases::DeprecatedRequests},
    testing::{audit, manifests, observing, settings, snapshot},
    text::fingerprint,
    verdict::Judge,
};

const NONE: [&str; 0] = [];
const FLOW_CONTROL: &str = "flowcontrol.apiserver.k8s.io";

fn manifest(api_version: &str, kind: &str) -> String {
    format!("apiVersion: {api_version}\nkind: {kind}\nmetadata: {{name: a}}\n")
}

fn flow_schema() -> String {
    manifest(&format!("{FLOW_CONTROL}/v1beta3"), "FlowSchema")
}

fn check(yaml: &str, running: Option<u32>, target: Option<u32>) -> Report {
    let config = settings("");
    let mut existing = Snapshot::default();
    existing.release = running.map(KubeVersion);
    let judge = Judge { target: target.map(KubeVersion), ..Judge::new(&config) };
    manifests(yaml).check(&judge, &existing)
}

#[test]
fn a_manifest_is_an_error_where_its_removal_is_certain() {
    let found = |running, target| lines(&check(&flow_schema(), running, target));
    let error = ["error FlowSchema a 1.32"];
    let warning = ["warning FlowSchema a 1.32"];
    assert_eq!([found(None, None), found(Some(31), None)], [warning; 2]);
    assert_eq!(
        [found(None, Some(32)), found(Some(32), None), found(Some(30), Some(34))],
        [error; 3]
    );
    assert_eq!(found(None, Some(31)), NONE);
}

#[test]
fn old_versions_of_kinds_that_upgate_reads_are_found_whatever_their_bodies() {
    for (api_version, kind) in [
        ("extensions/v1beta1", "DaemonSet"),
        ("apps/v1beta2", "Deployment"),
        ("policy/v1beta1", "PodDisruptionBudget"),
        ("autoscaling/v2beta2", "HorizontalPodAutoscaler"),
        ("apiextensions.k8s.io/v1beta1", "CustomResourceDefinition"),
        ("admissionregistration.k8s.io/v1beta1", "MutatingWebhookConfiguration"),
    ] {
        let report = check(&manifest(api_version, kind), None, None);
        assert_eq!(crate::testing::verdicts(&report), ["removed-api=error"], "{kind}");
    }
}

#[test]
fn the_fix_names_the_successor_or_that_there_is_none() {
    let fix = |api_version, kind, running| {
        check(&manifest(api_version, kind), running, Some(34)).findings[0].fix.to_string()
    };
    assert_eq!(fix("extensions/v1beta1", "Ingress", None), "Rewrite it in networking.k8s.io/v1.");
    assert!(fix("policy/v1beta1", "PodSecurityPolicy", None).contains("has no successor"));
    assert!(fix("resource.k8s.io/v1alpha3", "DeviceClass", Some(31)).contains("exists from 1.34"));
}

#[test]
fn a_chart_may_only_have_been_rendered_without_its_cluster() {
    let labels = "labels: {app.kubernetes.io/managed-by: Helm, app.kubernetes.io/instance: a}";
    let rendered = flow_schema().replace("name: a", &format!("name: a, {labels}"));
    assert!(check(&rendered, None, None).findings[0].fix.to_string().contains("--api-versions"));
}

#[test]
fn a_kind_that_a_crd_serves_is_not_removed() {
    let crd = "apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: podpresets.settings.k8s.io}
spec:
  group: settings.k8s.io
  names: {plural: podpresets, kind: PodPreset}
  versions: [{name: v1alpha1, served: true}]
---
";
    let preset = manifest("settings.k8s.io/v1alpha1", "PodPreset");
    assert_eq!(lines(&check(&preset, None, None)), ["error PodPreset a 1.20"]);
    assert_eq!(lines(&check(&format!("{crd}{preset}"), None, None)), NONE);
}

/// Revisions 1, 2 and so on of one release.
fn audit_release(minor: u32, revisions: &[(&str, Value)]) -> Report {
    let mut latest = LatestRevisions::default();
    for ((status, revision), number) in revisions.iter().zip(1..) {
        let labels = json!({"name": "web", "status": status, "version": format!("{number}")});
        let metadata = json!({"namespace": "shop", "name": format!("v{number}"), "labels": labels});
        let data = json!({"release": stored(Driver::Secret, revision)});
        let secret = json!({"metadata": metadata, "data": data});
        latest.add(Driver::Secret, &secret.to_string()).unwrap();
    }
    let revisions = latest.finish().map(|(revision, _)| revision).collect();
    audit(&observing(cluster(minor, &[], &[]), HelmReleases { revisions, is_whole: true }))
}

#[test]
fn the_revision_that_helm_starts_from_is_judged() {
    let old = || json!({"manifest": flow_schema()});
    let new = || json!({"manifest": ""});
    let found = |revisions: &[_]| lines(&audit_release(31, revisions));
    assert_eq!(found(&[("deployed", old()), ("failed", new())]), ["error Secret v1 1.32"]);
    assert_eq!(found(&[("deployed", new()), ("failed", old())]), NONE);
    assert_eq!(found(&[("deployed", old()), ("deployed", new())]), NONE);
    assert_eq!(found(&[("failed", old())]), ["warning Secret v1 1.32"]);
    let hooked = json!({"hooks": [{"manifest": flow_schema(), "events": ["pre-delete"]}]});
    assert_eq!(found(&[("deployed", hooked)]), ["warning Secret v1 1.32"]);
    assert_eq!(lines(&audit_release(30, &[("deployed", old())])), NONE);
}

#[test]
fn the_fix_of_a_release_depends_on_what_the_cluster_still_serves() {
    let fix = |minor, manifest: String| {
        let report = audit_release(minor, &[("deployed", json!({"manifest": manifest}))]);
        report.findings[0].fix.to_string()
    };
    assert_eq!(
        fix(31, flow_schema()),
        format!(
            "Before the cluster's upgrade, have the chart write FlowSchema in {FLOW_CONTROL}/v1, \
             and run `helm upgrade web CHART --reset-then-reuse-values -n shop`."
        )
    );
    assert!(fix(32, flow_schema()).contains("`helm mapkubeapis web -n shop`"));
    let claim = manifest("resource.k8s.io/v1alpha2", "ResourceClaim");
    assert!(fix(30, claim).starts_with("No version is in both releases."));
}

/// Two FlowSchemas with these labels, and the traces of these writers.
fn written(minor: u32, labels: Value, applied: Option<&str>, managers: &[(&str, &str)]) -> Report {
    let version = |version: &str| format!("{FLOW_CONTROL}/{version}");
    let applied =
        applied.map(|applied| json!({"apiVersion": version(applied), "kind": "FlowSchema"}));
    let applied = applied.map(|manifest| manifest.to_string());
    let annotations = json!({"kubectl.kubernetes.io/last-applied-configuration": applied});
    let entry =
        |(name, written): &(&str, &str)| json!({"manager": name, "apiVersion": version(written)});
    let entries = Vec::from_iter(managers.iter().map(entry));
    let mut cluster = cluster(minor, &[], &[]);
    for name in ["a", "b"] {
        let metadata = json!({
            "name": name, "labels": labels, "annotations": annotations, "managedFields": entries,
        });
        let kind = Kind::new(&version("v1"), "FlowSchema");
        let json = json!({"metadata": metadata}).to_string();
        let mut object = Object::from_json(&kind, &json).unwrap();
        object.writers = writers_of(&kind, &json).unwrap().into();
        cluster.apply(object);
    }
    audit(&cluster)
}

fn audit_writers(minor: u32, applied: Option<&str>, managers: &[(&str, &str)]) -> Vec<String> {
    lines(&written(minor, json!({}), applied, managers))
}

#[test]
fn the_applied_manifests_are_one_warning_and_each_other_client_is_one() {
    let one = ["warning FlowSchema a 1.32"];
    let kubectl = [("kubectl-client-side-apply", "v1beta3")];
    assert_eq!(audit_writers(31, Some("v1beta3"), &kubectl), one);
    assert_eq!(audit_writers(34, Some("v1beta3"), &kubectl), one);
    assert_eq!(audit_writers(31, None, &[("operator", "v1beta3")]), one);
    assert_eq!(audit_writers(31, None, &[("helm", "v1beta3")]), one);
    assert_eq!(audit_writers(31, None, &[("one", "v1beta3"), ("other", "v1beta3")]).len(), 2);
}

#[test]
fn a_baseline_with_a_finding_for_each_applied_manifest_still_matches() {
    let report = written(31, json!({}), Some("v1beta3"), &[]);
    let earlier = |name: &str| {
        let harm = format!(
            "None FlowSchema {name} was written in {FLOW_CONTROL}/v1beta3 by `kubectl apply`"
        );
        fingerprint(&harm)
    };
    let mut harms = [earlier("a"), earlier("b")];
    harms.sort();
    assert_eq!(report.findings[0].harms, harms);
}

#[test]
fn the_writers_of_a_platforms_own_objects_are_passed_over() {
    let managed = json!({"doks.digitalocean.com/managed": "true"});
    assert_eq!(lines(&written(31, managed, Some("v1beta3"), &[("operator", "v1beta3")])), NONE);
}

#[test]
fn entries_of_clients_that_have_moved_on_are_passed_over() {
    assert_eq!(audit_writers(31, Some("v1"), &[("kubectl-client-side-apply", "v1beta3")]), NONE);
    assert_eq!(audit_writers(31, None, &[("operator", "v1beta3"), ("operator", "v1")]), NONE);
    assert_eq!(audit_writers(31, None, &[("kube-apiserver", "v1beta3")]), NONE);
    assert_eq!(audit_writers(32, None, &[("operator", "v1beta3")]), NONE);
}

#[test]
fn the_servers_metric_is_one_warning_for_each_kind() {
    let found = |minor| {
        let requests = vec![[FLOW_CONTROL, "v1beta3", "flowschemas"].map(String::from).into(); 2];
        lines(&audit(&observing(cluster(minor, &[], &[]), DeprecatedRequests(requests))))
    };
    assert_eq!(found(31), ["warning Cluster /metrics 1.32"]);
    assert_eq!(found(30), NONE);
}

#[test]
fn a_webhook_is_warned_of_only_if_it_loses_a_resource() {
    let count = |minor, rules: &[&[&str]]| {
        let rule = |versions| {
            json!({
                "apiGroups": [FLOW_CONTROL], "apiVersions": versions, "resources": ["*"],
            })
        };
        let rules = Vec::from_iter(rules.iter().map(rule));
        let webhooks = json!([{"name": "a", "failurePolicy": "Ignore", "rules": rules}]);
        let yaml = manifest("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration");
        let yaml = format!("{yaml}webhooks: {webhooks}");
        let mut cluster = snapshot(&yaml);
        cluster.release = Some(KubeVersion(minor));
        [audit(&cluster), check(&yaml, Some(minor), Some(minor + 1))].map(|report| {
            report.findings.iter().filter(|found| found.rule == "removed-api").count()
        })
    };
    assert_eq!(count(31, &[&["v1beta2", "v1beta3"]]), [1; 2]);
    assert_eq!(count(31, &[&["v1beta3"], &["v1"]]), [0; 2]);
    assert_eq!(count(31, &[&["*"]]), [0; 2]);
    assert_eq!([count(30, &[&["v1beta3"]]), count(32, &[&["v1beta3"]])], [[0; 2]; 2]);
}
