//! The fields of an Argo CD Application.

use serde_json::json;

use crate::{
    fixtures::{application, assert_says, stalled, web, with_chart, with_spec},
    harness::objects::stream,
};

const OWN: &str = "https://example.com/team/shop.git";

#[test]
fn a_pattern_of_value_files_is_expanded_in_order() {
    let with_files = |name, files: &[&str]| {
        application(name, json!({"path": "charts/web", "helm": {"valueFiles": files}}))
    };
    let applications = [
        with_files("all", &["live/*.yaml"]),
        with_files("named", &["live/*.yaml", "live/a.yaml"]),
        with_files("deep", &["/charts/**/b.yaml"]),
        with_files("none", &["test/*.yaml"]),
    ];
    let checkout = with_chart(&[
        ("all.yaml", stream(&applications)),
        ("charts/web/live/a.yaml", "replicas: 3".into()),
        ("charts/web/live/b.yaml", "replicas: 1".into()),
    ]);
    assert_eq!(stalled(&checkout, ""), ["all/all", "deep/deep"]);
    assert_says(&checkout, &["(none): a file of values is not in this repository"]);
}

#[test]
fn files_in_the_sources_folder_override_its_settings() {
    let replicas = |count| format!("helm: {{parameters: [{{name: replicas, value: '{count}'}}]}}");
    let applications = ["a", "b"].map(|name| application(name, json!({"path": "charts/web"})));
    let checkout = with_chart(&[
        ("all.yaml", stream(&applications)),
        ("charts/web/.argocd-source.yaml", replicas(1)),
        ("charts/web/.argocd-source-b.yaml", replicas(3)),
    ]);
    assert_eq!(stalled(&checkout, ""), ["a/a"]);
}

#[test]
fn a_file_can_ask_to_be_skipped() {
    let checkout = with_chart(&[
        ("all.yaml", stream(&[application("a", json!({"path": "apps/a"}))])),
        ("apps/a/web.yaml", format!("# +argocd:skip-file-rendering\n{}", web(1.into()))),
    ]);
    assert_eq!(stalled(&checkout, ""), [""; 0]);
    assert_says(&checkout, &["1 file (apps/a/web.yaml): Flux or Argo CD is told to pass"]);
}

#[test]
fn values_are_lent_only_by_this_repository_and_a_hydrators_dry_source_is_built() {
    let with = |name: &str, mut spec: serde_json::Value| {
        spec["destination"] = json!({"namespace": name});
        with_spec("argoproj.io/v1alpha1", "Application", name, spec)
    };
    let chart =
        |file| json!({"repoURL": OWN, "path": "charts/web", "helm": {"valueFiles": [file]}});
    let lent = |url| json!({"sources": [chart("$v/one.yaml"), {"repoURL": url, "ref": "v"}]});
    let hydrator = json!({"drySource": chart("/one.yaml"), "syncSource": {"path": "out"}});
    let applications = [
        with("own", lent(OWN)),
        with("other", lent("https://example.com/team/values.git")),
        with("dry", json!({"sourceHydrator": hydrator})),
    ];
    let checkout = with_chart(&[
        ("all.yaml", stream(&applications)),
        ("one.yaml", "replicas: 1".into()),
        (".git/config", format!("[remote \"origin\"]\n\turl = {OWN}\n")),
    ]);
    assert_eq!(stalled(&checkout, ""), ["dry/dry", "own/own"]);
    assert_says(&checkout, &["(other): a file of values is in another repository"]);
}
