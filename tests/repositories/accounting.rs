//! Each file with objects is judged or counted.

use serde_json::json;

use crate::{
    Checkout,
    fixtures::{application, helm_release, stalled, web, with_chart, with_spec},
    harness::objects::stream,
};

#[test]
fn the_last_line_and_the_json_say_what_was_not_judged() {
    let chart = json!({"chart": "web", "sourceRef": {"kind": "HelmRepository", "name": "all"}});
    let url = json!({"url": "http://127.0.0.1:1"});
    let remote = [
        with_spec("source.toolkit.fluxcd.io/v1", "HelmRepository", "a/all", url),
        helm_release("a/web", chart, json!({})),
    ];
    let checkout = Checkout::of(&[
        ("app/kustomization.yaml", "resources: [web.yaml]".into()),
        ("app/web.yaml", web(2.into())),
        ("app/forgotten.yaml", web(3.into())),
        ("spare/kustomization.yaml", "{kind: Component, resources: [web.yaml]}".into()),
        ("spare/web.yaml", web(4.into())),
        ("remote.yaml", stream(&remote)),
        ("app/values.yaml", "target: {apiVersion: v1, kind: Pod}".into()),
    ]);
    assert_eq!(
        checkout.sh("upgate check . -o json").ok().json()["notChecked"],
        json!({
            "installs": ["Flux HelmRelease a/web"],
            "files": ["app/forgotten.yaml", "spare/web.yaml"],
        })
    );
    let text = checkout.sh("upgate check .").stdout;
    let last = text.lines().last().unwrap();
    assert!(last.contains("4 objects in 2 installs"), "{text}");
    assert!(last.contains("1 install and 2 files not checked"), "{text}");
}

#[test]
fn a_broken_base_is_one_message() {
    let checkout = Checkout::of(&[("base/kustomization.yaml", "resources: [gone.yaml]".into())]);
    for stage in ["a", "b", "c", "d"] {
        checkout.write(&format!("{stage}/kustomization.yaml"), "resources: [../base]");
    }
    let ran = checkout.sh("upgate check .").fails_with("`kustomize build ./base` failed");
    assert_eq!((ran.code, ran.stderr.lines().count()), (2, 1), "{}", ran.stderr);
    assert!(ran.stderr.contains("That fails 4 installs"), "{}", ran.stderr);
    assert_eq!(ran.stdout.matches("`kustomize build").count(), 1, "{}", ran.stdout);
}

#[test]
fn an_install_that_fails_can_be_left_out_without_the_others_of_its_folder() {
    let with_values =
        |name, values| application(name, json!({"path": "charts/web", "helm": {"values": values}}));
    let applications = [with_values("good", "replicas: 1"), with_values("bad", "replicas: [")];
    let checkout = with_chart(&[("all.yaml", stream(&applications))]);
    let flag = "--exclude 'Application bad'";
    checkout.sh("upgate check .").fails_with(flag);
    assert_eq!(stalled(&checkout, flag), ["good/good"]);
}
