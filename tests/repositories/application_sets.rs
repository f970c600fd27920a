//! The generators and templates of an ApplicationSet.

use serde_json::{Value, json};

use crate::{
    Checkout,
    fixtures::{assert_says, stalled, with_chart, with_spec},
    harness::objects::{merged, object, stream},
};

const OWN: &str = "https://example.com/team/shop.git";

/// Each of its Applications deploys the chart to the namespace `set`.
fn set(generator: Value, name: &str, replicas: &str, more: Value) -> Value {
    let helm = json!({"parameters": [{"name": "replicas", "value": replicas}]});
    let source = json!({"repoURL": OWN, "path": "charts/web", "helm": helm});
    let template = json!({
        "metadata": {"name": name},
        "spec": {"source": source, "destination": {"namespace": "set"}},
    });
    let spec = merged(json!({"generators": [generator], "template": template}), &more);
    with_spec("argoproj.io/v1alpha1", "ApplicationSet", "argocd/webs", spec)
}

fn go() -> Value {
    json!({"goTemplate": true})
}

fn list(elements: Value) -> Value {
    json!({"list": {"elements": elements}})
}

fn stages() -> Value {
    list(json!([{"stage": "test", "count": "1"}, {"stage": "live", "count": "3"}]))
}

/// The names of the releases that have one replica.
fn single(checkout: &Checkout, set: Value) -> Vec<String> {
    checkout.write("set.yaml", &stream(&[set]));
    stalled(checkout, "").iter().map(|name| name.replace("set/", "")).collect()
}

#[test]
fn a_list_fills_both_kinds_of_template() {
    let checkout = with_chart(&[]);
    assert_eq!(single(&checkout, set(stages(), "{{stage}}", "{{ count }}", json!({}))), ["test"]);
    assert_eq!(single(&checkout, set(stages(), "{{.stage}}", "{{ .count }}", go())), ["test"]);

    let name = r#"{{ printf "%s_A" .stage | normalize }}"#;
    let count = r#"{{ if eq .stage "live" }}1{{ else }}{{ add1 .count }}{{ end }}"#;
    assert_eq!(single(&checkout, set(stages(), name, count, go())), ["live-a"]);

    let patch = "spec: {source: {helm: {releaseName: patched-{{ .stage }}}}}";
    let patched = merged(go(), &json!({"templatePatch": patch}));
    assert_eq!(single(&checkout, set(stages(), "a", "{{.count}}", patched)), ["patched-test"]);
}

#[test]
fn git_gives_its_folders_and_the_contents_of_its_files() {
    let checkout = with_chart(&[
        ("teams/blog/config.json", r#"{"web": {"count": 1}}"#.into()),
        ("teams/old/notes.txt", String::new()),
        ("teams/wiki/config.json", r#"{"web": {"count": 2}}"#.into()),
    ]);
    let rules = json!([{"path": "teams/old", "exclude": true}, {"path": "teams/*"}]);
    let folders = json!({"git": {"repoURL": OWN, "directories": rules}});
    let files = json!({"git": {"repoURL": OWN, "files": [{"path": "teams/**/config.json"}]}});
    for (set, names) in [
        (set(folders.clone(), "{{path.basename}}", "1", json!({})), &["blog", "wiki"][..]),
        (set(folders, "{{index .path.segments 1}}", "1", go()), &["blog", "wiki"]),
        (set(files.clone(), "{{path[1]}}", "{{web.count}}", json!({})), &["blog"]),
        (set(files, "{{.path.basename}}", "{{.web.count}}", go()), &["blog"]),
    ] {
        assert_eq!(single(&checkout, set), names);
    }
}

#[test]
fn a_matrix_multiplies_a_merge_overrides_and_a_selector_chooses() {
    let checkout = with_chart(&[]);
    let regions = list(json!([{"name": "eu-{{.stage}}"}, {"name": "us-{{.stage}}"}]));
    let matrix = json!({"matrix": {"generators": [stages(), regions]}});
    assert_eq!(
        single(&checkout, set(matrix, "{{.name}}", "{{.count}}", go())),
        ["eu-test", "us-test"]
    );

    let overrides = list(json!([{"stage": "live", "count": "1"}, {"stage": "new", "count": "1"}]));
    let merge = json!({"merge": {"mergeKeys": ["stage"], "generators": [stages(), overrides]}});
    let selected = merged(merge.clone(), &json!({"selector": {"matchLabels": {"stage": "live"}}}));
    assert_eq!(
        single(&checkout, set(merge, "{{stage}}", "{{count}}", json!({}))),
        ["live", "test"]
    );
    assert_eq!(single(&checkout, set(selected, "{{stage}}", "{{count}}", json!({}))), ["live"]);
}

#[test]
fn clusters_come_from_their_secrets() {
    let checkout = with_chart(&[]);
    let clusters = json!({"clusters": {
        "selector": {"matchLabels": {"web": "true"}},
        "values": {"count": "{{metadata.annotations.count}}"},
    }});
    let set = set(clusters, "{{nameNormalized}}", "{{values.count}}", json!({}));
    assert_eq!(single(&checkout, set.clone()), [""; 0]);
    assert_says(&checkout, &["(argocd/webs): no Secret of a cluster is in this repository"]);

    let secret = |name: &str, has_web: &str, count: &str| {
        let labels = json!({"argocd.argoproj.io/secret-type": "cluster", "web": has_web});
        let fields = json!({
            "metadata": {"labels": labels, "annotations": {"count": count}},
            "stringData": {"name": format!("{name}_1"), "server": format!("https://{name}.test")},
        });
        object("v1", "Secret", &format!("argocd/{name}"), fields)
    };
    let secrets = [secret("eu", "true", "1"), secret("us", "true", "2"), secret("lab", "no", "1")];
    checkout.write("secrets.yaml", &stream(&secrets));
    assert_eq!(single(&checkout, set), ["eu-1"]);
}

#[test]
fn a_set_that_cannot_be_followed_says_why() {
    let checkout = with_chart(&[]);
    let strict = merged(go(), &json!({"goTemplateOptions": ["missingkey=error"]}));
    let many = list((0..101).map(|index| json!({"index": index})).collect());
    let too_many = json!({"matrix": {"generators": [many, many]}});
    for (set, reason) in [
        (set(json!({"pullRequest": {}}), "a", "1", go()), "not follow the pullRequest generator"),
        (set(stages(), "{{.gone}}", "1", strict), "gives no parameter .gone"),
        (set(stages(), "{{ nothing . }}", "1", go()), r#"function "nothing" not defined"#),
        (set(too_many, "a", "1", go()), "the limit of 10000 results"),
    ] {
        checkout.write("set.yaml", &stream(&[set]));
        assert_says(&checkout, &["1 Argo CD ApplicationSet (argocd/webs)", reason]);
    }
}
