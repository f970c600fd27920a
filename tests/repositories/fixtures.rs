//! A chart and a workload that stall a drain with one replica, and the objects that deploy them.

use serde_json::{Value, json};

use crate::{
    Checkout,
    harness::objects::{budget, merged, object, stream, workload},
};

/// Its budget stalls a drain unless `replicas` is above 1.
const TEMPLATE: &str = r#"
apiVersion: apps/v1
kind: Deployment
metadata: {name: {{ .Release.Name }}}
spec: {replicas: {{ .Values.replicas }}, template: {metadata: {labels: {app: web}}}}
---
apiVersion: policy/v1{{ if not (.Capabilities.APIVersions.Has "policy/v1/PodDisruptionBudget") -}}
  beta1{{ end }}
kind: PodDisruptionBudget
metadata: {name: {{ .Release.Name }}}
spec: {minAvailable: 1, selector: {matchLabels: {app: web}}}
"#;

pub fn with_chart(files: &[(&str, String)]) -> Checkout {
    let chart = [
        ("charts/web/Chart.yaml", "{apiVersion: v2, name: web, version: 1.0.0}".into()),
        ("charts/web/values.yaml", "replicas: 2".into()),
        ("charts/web/templates/all.yaml", TEMPLATE.into()),
    ];
    Checkout::of(&[&chart, files].concat())
}

pub fn with_spec(api_version: &str, kind: &str, name: &str, spec: Value) -> Value {
    object(api_version, kind, name, json!({"spec": spec}))
}

pub fn own_repository() -> Value {
    json!({"kind": "GitRepository", "name": "flux-system"})
}

pub fn kustomization(name: &str, spec: Value) -> Value {
    let spec = merged(spec, &json!({"sourceRef": own_repository()}));
    with_spec("kustomize.toolkit.fluxcd.io/v1", "Kustomization", name, spec)
}

pub fn helm_release(name: &str, chart: Value, more: Value) -> Value {
    let spec = merged(more, &json!({"chart": {"spec": chart}}));
    with_spec("helm.toolkit.fluxcd.io/v2", "HelmRelease", name, spec)
}

pub fn application(name: &str, source: Value) -> Value {
    let source = merged(json!({"repoURL": "https://example.com/team/shop.git"}), &source);
    let spec = json!({"source": source, "destination": {"namespace": name}});
    with_spec("argoproj.io/v1alpha1", "Application", name, spec)
}

pub fn web(replicas: Value) -> String {
    let deployment = workload("Deployment", "web", json!({"replicas": replicas}));
    stream(&[deployment, budget("web", json!({"minAvailable": 1}))])
}

/// Each finding as `RULE NAMESPACE/NAME`, sorted.
pub fn found(checkout: &Checkout, flags: &str) -> Vec<String> {
    let ran = checkout.sh(&format!("upgate check . --target-version 1.34 -o json {flags}"));
    assert!(ran.code < 2, "{}", ran.stderr);
    let line = |finding: &Value| {
        let [rule, namespace, name] = ["/rule", "/object/namespace", "/object/name"]
            .map(|field| finding.pointer(field).and_then(Value::as_str).unwrap());
        format!("{rule} {namespace}/{name}")
    };
    let mut lines = Vec::from_iter(ran.findings().iter().map(line));
    lines.sort();
    lines
}

/// The budgets that stall a drain, as `NAMESPACE/NAME`. There must be no other finding.
pub fn stalled(checkout: &Checkout, flags: &str) -> Vec<String> {
    let name = |line: &String| line.strip_prefix("pdb-blocks-drain ").expect(line).to_owned();
    found(checkout, flags).iter().map(name).collect()
}

#[track_caller]
pub fn assert_says(checkout: &Checkout, parts: &[&str]) {
    let ran = checkout.sh("upgate check .");
    let text = format!("{}{}", ran.stdout, ran.stderr);
    let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
    for part in parts {
        assert!(text.contains(part), "{part}\n{text}");
    }
}
