//! What Flux and Argo CD would deploy.

use std::fs;

use serde_json::json;

use crate::{
    ChartServer, Checkout,
    fixtures::{
        application, found, helm_release, kustomization, own_repository, web, with_chart, with_spec,
    },
    harness::objects::{merged, object, stream},
};

#[test]
fn a_chart_is_told_the_targets_apis() {
    assert_eq!(found(&with_chart(&[]), ""), [""; 0]);
}

#[test]
fn each_flux_cluster_has_its_own_variables_patches_and_namespace() {
    let apps = |more| stream(&[kustomization("apps", merged(json!({"path": "./apps"}), &more))]);
    let one = "- {op: replace, path: /spec/replicas, value: 1}";
    let patches = json!([{"patch": one, "target": {"kind": "Deployment"}}]);
    let from = json!({"substituteFrom": [{"kind": "ConfigMap", "name": "settings"}]});
    let settings = |count| object("v1", "ConfigMap", "settings", json!({"data": {"N": count}}));
    let checkout = Checkout::of(&[
        ("apps/web.yaml", web("${N:=2}".into())),
        ("clusters/a/apps.yaml", apps(json!({"targetNamespace": "a", "postBuild": from}))),
        ("clusters/a/settings.yaml", stream(&[settings("1")])),
        ("clusters/b/apps.yaml", apps(json!({"targetNamespace": "b", "postBuild": from}))),
        ("clusters/b/settings.yaml", stream(&[settings("3")])),
        ("clusters/c/apps.yaml", apps(json!({"targetNamespace": "c", "patches": patches}))),
        ("clusters/d/apps.yaml", apps(json!({"targetNamespace": "d", "postBuild": {}}))),
    ]);
    assert_eq!(found(&checkout, ""), ["pdb-blocks-drain a/web", "pdb-blocks-drain c/web"]);
    let installs = checkout.sh("upgate check . -o json").json()["installs"].take();
    let names = installs.as_array().unwrap().iter().map(|it| it["name"].as_str().unwrap());
    assert_eq!(std::collections::BTreeSet::from_iter(names).len(), 8, "{installs:#}");
    assert_eq!(found(&checkout, "--exclude apps"), [""; 0]);
}

#[test]
fn a_helm_release_has_its_own_values_and_post_renderers() {
    let chart = || json!({"chart": "./charts/web", "sourceRef": own_repository()});
    let one = "- {op: replace, path: /spec/replicas, value: 1}";
    let patches = json!([{"patch": one, "target": {"kind": "Deployment"}}]);
    let from = json!([{"kind": "ConfigMap", "name": "one"}]);
    let releases = [
        helm_release("a/inline", chart(), json!({"values": {"replicas": 1}})),
        helm_release("a/from", chart(), json!({"valuesFrom": from, "targetNamespace": "b"})),
        helm_release("a/over", chart(), json!({"valuesFrom": from, "values": {"replicas": 3}})),
        helm_release(
            "a/patched",
            chart(),
            json!({"postRenderers": [{"kustomize": {"patches": patches}}]}),
        ),
        object("v1", "ConfigMap", "a/one", json!({"data": {"values.yaml": "replicas: 1"}})),
    ];
    assert_eq!(
        found(&with_chart(&[("releases.yaml", stream(&releases))]), ""),
        ["a/inline", "a/patched", "b/b-from"].map(|name| format!("pdb-blocks-drain {name}"))
    );
}

#[test]
fn each_application_is_an_install_of_its_own() {
    let parameters = json!([{"name": "replicas", "value": "1"}]);
    let replicas = json!([{"name": "web", "count": 1}]);
    let applications = [
        application("set", json!({"path": "charts/web", "helm": {"parameters": parameters}})),
        application("file", json!({"path": "charts/web", "helm": {"valueFiles": ["/one.yaml"]}})),
        application("default", json!({"path": "charts/web"})),
        application("scaled", json!({"path": "base", "kustomize": {"replicas": replicas}})),
        application("blue", json!({"path": "blue"})),
        application("green", json!({"path": "green"})),
        application("other", json!({"path": "blue", "repoURL": "https://example.com/other.git"})),
    ];
    let checkout = with_chart(&[
        ("applications.yaml", stream(&applications)),
        ("one.yaml", "replicas: 1".into()),
        ("base/kustomization.yaml", "resources: [web.yaml]".into()),
        ("base/web.yaml", web(2.into())),
        ("blue/web.yaml", web(1.into())),
        ("green/web.yaml", web(2.into())),
    ]);
    let names = ["blue/web", "file/file", "scaled/web", "set/set"];
    assert_eq!(found(&checkout, ""), names.map(|name| format!("pdb-blocks-drain {name}")));
    let text = checkout.sh("upgate check .").stdout;
    assert!(text.contains("1 Argo CD Application (other): the source is not in"), "{text}");
}

#[test]
fn remote_charts_and_dependencies_are_fetched_only_on_request() {
    let source = with_chart(&[]);
    let server = ChartServer::start(&source);
    let url = &server.url;

    let chart = json!({"chart": "web", "sourceRef": {"kind": "HelmRepository", "name": "own"}});
    let helm = json!({"values": "replicas: 1"});
    let argo = json!({"repoURL": url, "chart": "web", "targetRevision": "1.x", "helm": helm});
    let deployers = [
        with_spec("source.toolkit.fluxcd.io/v1", "HelmRepository", "a/own", json!({"url": url})),
        helm_release("a/flux", chart, json!({"values": {"replicas": 1}})),
        application("argo", argo),
    ];
    let parent = json!({"apiVersion": "v2", "name": "parent", "version": "1.0.0",
        "dependencies": [{"name": "web", "version": "1.0.0", "repository": url}]});
    let checkout = Checkout::of(&[
        ("deployers.yaml", stream(&deployers)),
        ("parent/Chart.yaml", parent.to_string()),
        ("parent/values.yaml", "web: {replicas: 1}".into()),
    ]);

    let offline = checkout.sh("upgate check .").ok().stdout;
    assert_eq!(offline.matches("--allow-remote fetches").count(), 3, "{offline}");
    assert!(offline.contains("3 installs not checked"), "{offline}");
    assert_eq!(server.requests(), 0);
    assert_eq!(
        found(&checkout, "--allow-remote"),
        ["a/flux", "argo/argo", "default/parent"].map(|name| format!("pdb-blocks-drain {name}"))
    );
    assert_eq!(fs::read_dir(checkout.path("parent")).unwrap().count(), 2, "it was written to");
}

#[test]
fn windows_line_ends_and_utf_16_are_read_and_a_kinds_wrong_case_is_named() {
    let chart = json!({"chart": "./charts/web", "sourceRef": own_repository()});
    let release = stream(&[helm_release("a/web", chart, json!({"values": {"replicas": 1}}))]);
    let (checkout, marked) = (with_chart(&[]), format!("\u{feff}{release}").replace('\n', "\r\n"));
    let utf_16 = Vec::from_iter(marked.encode_utf16().flat_map(u16::to_le_bytes));
    for bytes in [marked.into_bytes(), utf_16] {
        fs::write(checkout.path("release.yaml"), bytes).unwrap();
        assert_eq!(found(&checkout, ""), ["pdb-blocks-drain a/web"]);
    }
    checkout.write("release.yaml", &release.replace("HelmRelease", "Helmrelease"));
    checkout.sh("upgate check .").fails_with("there is no kind Helmrelease; write HelmRelease");
}

#[test]
fn no_plugin_of_a_repositorys_is_run() {
    let function = json!({"config.kubernetes.io/function": "exec: {path: ./plugin.sh}"});
    let generator = object("a/v1", "A", "a", json!({"metadata": {"annotations": function}}));
    let checkout = Checkout::of(&[
        ("a/kustomization.yaml", "generators: [generator.yaml]".into()),
        ("a/generator.yaml", generator.to_string()),
        ("a/plugin.sh", "#!/bin/sh\n: >$HOME/ran".into()),
    ]);
    checkout.sh("/bin/chmod +x a/plugin.sh").ok();
    assert_eq!(checkout.sh("upgate check . --allow-remote").code, 2);
    assert!(!checkout.path("../ran").exists());
}

#[test]
fn a_release_takes_its_values_from_its_own_namespace() {
    let chart = json!({"chart": "./charts/web", "sourceRef": own_repository()});
    let from = json!({"valuesFrom": [{"kind": "ConfigMap", "name": "settings"}], "install": null});
    let mut objects = Vec::new();
    for (namespace, replicas) in [("blog", 2), ("shop", 1), ("wiki", 2)] {
        let data = json!({"data": {"values.yaml": format!("replicas: {replicas}")}});
        objects.push(object("v1", "ConfigMap", &format!("{namespace}/settings"), data));
        objects.push(helm_release(&format!("{namespace}/web"), chart.clone(), from.clone()));
    }
    let checkout = with_chart(&[("releases.yaml", stream(&objects))]);
    assert_eq!(found(&checkout, ""), ["pdb-blocks-drain shop/web"]);
}

#[test]
fn an_applications_patterns_have_braces_and_a_wrong_field_is_named() {
    let directory = json!({"recurse": true, "include": "*.{yaml,yml}", "exclude": "{old,new}/*"});
    let applications = [
        application("own", json!({"path": "apps", "directory": directory})),
        application("wrong", json!({"path": "apps", "directory": {"recurse": "deeply"}})),
    ];
    let checkout = Checkout::of(&[
        ("applications.yaml", stream(&applications)),
        ("apps/live/web.yml", web(1.into())),
        ("apps/old/web.yaml", web(2.into())),
    ]);
    assert_eq!(found(&checkout, ""), ["pdb-blocks-drain own/web"]);
    let text = checkout.sh("upgate check .").stdout;
    assert!(text.contains("(wrong): its field source.directory.recurse cannot be read"), "{text}");
}
