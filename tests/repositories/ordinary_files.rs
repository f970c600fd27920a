//! What repositories hold besides manifests.

use std::{fs, os::unix::fs::symlink};

use crate::{
    Checkout,
    harness::{objects::stream, process::sh},
    on_nodes,
};

const WITH_VARIABLES: &str = "
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: ${REPLICAS:=2}
  template: {metadata: {labels: {app: web}}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: web}
spec: {minAvailable: 2, selector: {matchLabels: {app: web}}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: unknown}
spec:
  replicas: ${UNKNOWN}
";

#[test]
fn a_variable_takes_its_default_or_its_object_is_named_as_not_checked() {
    let checkout = Checkout::of(&[("a.yaml", WITH_VARIABLES.into())]);
    let ran = checkout.sh("upgate check . -o json");
    assert_eq!(ran.verdicts(), ["pdb-blocks-drain=warning"]);
    assert!(ran.stdout.contains("1 object (Deployment in ./a.yaml)"), "{}", ran.stdout);
}

#[test]
fn an_encrypted_file_is_counted_even_where_it_is_the_only_one() {
    let secret = "ENC[AES256_GCM,data:AA==,type:str]";
    let whole = format!("apiVersion: {secret}\nkind: {secret}\nsops: {{version: 3.9.0}}");
    let part = format!("{{apiVersion: apps/v1, kind: Deployment, spec: {{replicas: '{secret}'}}}}");
    let checkout = Checkout::of(&[("a.sops.yaml", whole), ("b.sops.yaml", part)]);
    for (path, counted) in [(".", "2 encrypted files"), ("a.sops.yaml", "1 encrypted file")] {
        for format in ["text", "json", "markdown", "html"] {
            let report = checkout.sh(&format!("upgate check {path} -o {format}")).ok().stdout;
            assert!(report.contains(counted), "{report}");
        }
    }
}

#[test]
fn links_fifos_and_unused_patches_change_nothing() {
    let patch = "- {op: add, path: /a, value: 1}\n---\n{apiVersion: apps/v1, kind: Deployment, \
        spec: {replicas: REPLACE}}";
    let checkout = Checkout::of(&[
        ("plain/guard.yaml", stream(&[on_nodes()])),
        ("base/kustomization.yaml", "configMapGenerator: [{name: a}]".into()),
        ("base/patches/unused.yaml", patch.into()),
    ]);
    let alone = checkout.sh("upgate check . -o json");
    for (target, link) in
        [("gone", "dangling.yaml"), ("plain/guard.yaml", "z.yaml"), ("plain", "z"), (".", "loop")]
    {
        symlink(target, checkout.path(link)).unwrap();
    }
    sh(&format!("mkfifo '{}'", checkout.path("fifo.yaml").display()));
    let among_them = checkout.sh("upgate check . -o json");
    assert_eq!((among_them.code, among_them.findings()), (1, alone.findings()));
    assert!(among_them.stdout.contains("1 link (./dangling.yaml)"));
}

#[test]
fn a_file_that_cannot_be_read_is_named_as_exclude_takes_it() {
    let checkout = Checkout::of(&[
        ("a.yaml", stream(&[on_nodes()])),
        ("odd dir/b.yaml", "apiVersion: v1\nkind: [".into()),
    ]);
    let ran = checkout.sh("upgate check .");
    assert!(ran.code == 2 && ran.stdout.contains("error[webhook-blocks"), "{}", ran.stdout);
    let flag = ran.stderr.split_once("add ").unwrap().1;
    assert_eq!(checkout.sh(&format!("upgate check . {flag}")).code, 1);
}

#[test]
fn the_limit_on_aliases_is_for_a_whole_run() {
    let mut file = String::from("apiVersion: v1\nkind: Thing\nmetadata: {name: a}\n");
    file += &format!("a: &a {}\nb: [{}]\n", "x".repeat(30_000), ["*a"; 300].join(","));
    let checkout = Checkout::of(&[("0.yaml", file)]);
    checkout.sh("upgate check .").ok();
    for copy in 1..9 {
        fs::copy(checkout.path("0.yaml"), checkout.path(&format!("{copy}.yaml"))).unwrap();
    }
    checkout.sh("upgate check .").fails_with("aliases");
}
