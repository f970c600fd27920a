//! The fields of Flux's objects.

use serde_json::{Value, json};

use crate::{
    Checkout,
    fixtures::{
        assert_says, found, helm_release, kustomization, own_repository, stalled, web, with_chart,
        with_spec,
    },
    harness::{
        objects::{merged, object, stream},
        tools,
    },
};

fn own_chart(more: Value) -> Value {
    merged(json!({"chart": "./charts/web", "sourceRef": own_repository()}), &more)
}

fn source(kind: &str, name: &str, spec: Value) -> Value {
    with_spec("source.toolkit.fluxcd.io/v1", kind, name, spec)
}

fn patched(resource: &str, kind: &str, path: &str, value: Value) -> String {
    let patch = json!([{"op": "add", "path": path, "value": value}]).to_string();
    json!({"resources": [resource], "patches": [{"patch": patch, "target": {"kind": kind}}]})
        .to_string()
}

#[test]
fn one_value_is_set_at_its_path_and_an_optional_one_may_be_missing() {
    let from = |name: &str, is_optional: bool| {
        json!({"valuesFrom": [{
            "kind": "ConfigMap", "name": name, "valuesKey": "count", "targetPath": "replicas",
            "optional": is_optional,
        }]})
    };
    let objects = [
        object("v1", "ConfigMap", "a/one", json!({"data": {"count": "1"}})),
        helm_release("a/present", own_chart(json!({})), from("one", true)),
        helm_release("a/absent", own_chart(json!({})), from("gone", true)),
        helm_release("a/needed", own_chart(json!({})), from("gone", false)),
    ];
    let checkout = with_chart(&[("all.yaml", stream(&objects))]);
    assert_eq!(stalled(&checkout, ""), ["a/present"]);
    assert_says(&checkout, &["1 Flux HelmRelease (a/needed): some values are"]);
}

#[test]
fn files_of_values_replace_the_charts_own_and_a_chart_can_be_referred_to() {
    let files = |names: &[&str]| own_chart(json!({"valuesFiles": names}));
    let lenient =
        merged(files(&["gone.yaml", "one.yaml"]), &json!({"ignoreMissingValuesFiles": true}));
    let reference = json!({"chartRef": {"kind": "HelmChart", "name": "web", "namespace": "b"}});
    let objects = [
        helm_release("a/last", files(&["charts/web/values.yaml", "one.yaml"]), json!({})),
        helm_release("a/first", files(&["one.yaml", "charts/web/values.yaml"]), json!({})),
        // Without the chart's two replicas, the Deployment has Kubernetes' default of one.
        helm_release("a/alone", files(&["other.yaml"]), json!({})),
        helm_release("a/lenient", lenient, json!({})),
        helm_release("a/missing", files(&["gone.yaml"]), json!({})),
        source("HelmChart", "b/web", files(&["one.yaml"])),
        with_spec("helm.toolkit.fluxcd.io/v2", "HelmRelease", "a/referred", reference),
    ];
    let checkout = with_chart(&[
        ("all.yaml", stream(&objects)),
        ("one.yaml", "replicas: 1".into()),
        ("other.yaml", "colour: red".into()),
    ]);
    assert_eq!(stalled(&checkout, ""), ["a/alone", "a/last", "a/lenient", "a/referred"]);
    assert_says(&checkout, &["(a/missing): a file of values is not in this repository"]);
}

#[test]
fn what_a_source_ignores_is_counted_and_not_judged() {
    let apps = kustomization("apps", json!({"path": "./apps", "targetNamespace": "shop"}));
    let namespace = object("v1", "Namespace", "shop", json!({}));
    let checkout = Checkout::of(&[
        ("clusters/a/apps.yaml", stream(&[apps])),
        ("apps/namespace.yaml", stream(&[namespace])),
        ("apps/attic/web.yaml", web(1.into())),
    ]);
    assert_eq!(stalled(&checkout, ""), ["shop/web"]);
    checkout.write(".sourceignore", "attic/\n");
    assert_eq!(stalled(&checkout, ""), [""; 0]);
    assert_says(&checkout, &["1 file (apps/attic/web.yaml): Flux or Argo CD is told to pass"]);

    let overriding = source("GitRepository", "flux-system", json!({"ignore": "!/apps/attic/"}));
    checkout.write("clusters/a/source.yaml", &stream(&[overriding]));
    assert_eq!(stalled(&checkout, ""), ["shop/web"]);
}

#[test]
fn a_kustomization_without_a_path_waits_for_its_patch_and_swallows_no_overlay() {
    let pathless = |name| stream(&[kustomization(name, json!({}))]);
    let release = helm_release("shop/web", own_chart(json!({})), json!({"values": {}}));
    let scaled = patched("../base", "HelmRelease", "/spec/values/replicas", json!(1));
    let aimed = patched("../../sync", "Kustomization", "/spec/path", json!("./apps/live"));
    let checkout = with_chart(&[
        ("apps/base/kustomization.yaml", "resources: [web.yaml]".into()),
        ("apps/base/web.yaml", stream(&[release])),
        ("apps/live/kustomization.yaml", scaled),
        ("sync/kustomization.yaml", "resources: [team.yaml]".into()),
        ("sync/team.yaml", pathless("team")),
        ("clusters/live/kustomization.yaml", aimed),
        ("templates/team.yaml", pathless("next-team")),
    ]);
    assert_eq!(stalled(&checkout, ""), ["shop/web"]);
    assert_says(&checkout, &["1 Flux Kustomization (next-team): there is no path"]);
}

#[test]
fn a_cluster_that_deploys_itself_is_judged_once_as_it_settles() {
    let variables = json!({"substitute": {"N": "1", "COPY": "${N}"}});
    let sync = kustomization("sync", json!({"path": "./clusters/a", "postBuild": variables}));
    let aim = json!({"spec": {"path": "./apps"}});
    let aim = object("kustomize.toolkit.fluxcd.io/v1", "Kustomization", "apps", aim);
    let cluster = "{resources: [all.yaml, web.yaml], patches: [{path: ../../apps/aim.yaml}]}";
    let apps = kustomization("apps", json!({"targetNamespace": "shop"}));
    let checkout = Checkout::of(&[
        ("clusters/a/kustomization.yaml", cluster.into()),
        ("clusters/a/all.yaml", stream(&[sync, apps])),
        ("clusters/a/web.yaml", web("${COPY}".into())),
        ("apps/kustomization.yaml", "resources: [web.yaml]".into()),
        ("apps/web.yaml", web(1.into())),
        (
            "apps/aim.yaml",
            stream(&[merged(aim, &json!({"spec": {"sourceRef": own_repository()}}))]),
        ),
    ]);
    assert_eq!(stalled(&checkout, ""), ["default/web", "shop/web"]);
    assert_says(&checkout, &["in 2 installs"]);
}

#[test]
fn a_post_renderer_patches_hooks_unless_it_is_told_not_to() {
    let annotations = json!({"metadata": {"annotations": {"helm.sh/hook": "pre-install"}}});
    let hook = object("batch/v1", "CronJob", "hook", annotations);
    let older = json!([{"op": "replace", "path": "/apiVersion", "value": "batch/v1beta1"}]);
    let patches = json!([{"patch": older.to_string(), "target": {"kind": "CronJob"}}]);
    let spec = json!({"postRenderers": [{"kustomize": {"patches": patches}}]});
    let without_hooks = merged(spec.clone(), &json!({"postRenderStrategy": "nohooks"}));
    let releases = [
        helm_release("a/web", own_chart(json!({})), spec),
        helm_release("b/web", own_chart(json!({})), without_hooks),
    ];
    let checkout = with_chart(&[
        ("all.yaml", stream(&releases)),
        ("charts/web/templates/hook.yaml", stream(std::slice::from_ref(&hook))),
    ]);
    assert_eq!(found(&checkout, ""), ["removed-api a/hook"]);

    // Kustomize refuses two objects of one name, which only Helm 3 keeps from it.
    checkout.write("charts/web/templates/again.yaml", &stream(&[hook]));
    assert_eq!(found(&checkout, ""), [""; 0]);
}

#[test]
fn a_kustomization_gives_the_findings_of_what_flux_itself_builds() {
    let slower = json!([{"op": "add", "path": "/spec/minReadySeconds", "value": 5}]).to_string();
    let spec = json!({
        "path": "./apps", "interval": "1m", "prune": true,
        "targetNamespace": "shop", "namePrefix": "flux-",
        "components": ["../strict"],
        "patches": [{"patch": slower, "target": {"kind": "Deployment"}}],
        "postBuild": {"substitute": {"N": "3"}},
    });
    let strict = json!([{"op": "add", "path": "/spec/minAvailable", "value": "${N}"}]).to_string();
    let strict = json!({
        "kind": "Component", "apiVersion": "kustomize.config.k8s.io/v1alpha1",
        "patches": [{"patch": strict, "target": {"kind": "PodDisruptionBudget"}}],
    });
    let checkout = Checkout::of(&[
        ("sync.yaml", stream(&[kustomization("flux-system/apps", spec)])),
        ("apps/kustomization.yaml", "{namePrefix: own-, resources: [web.yaml]}".into()),
        ("apps/web.yaml", web("${N:=9}".into())),
        ("strict/kustomization.yaml", strict.to_string()),
    ]);
    let judged = |script: &str| {
        let findings = checkout.sh(script).findings();
        let fields = |finding: &Value| ["object", "message"].map(|key| finding[key].clone());
        Vec::from_iter(findings.iter().map(fields))
    };
    let build = "build kustomization apps --dry-run --path apps --kustomization-file sync.yaml";
    let by_flux = judged(&format!("{} {build} | upgate check - -o json", tools::flux().display()));
    assert_eq!(by_flux.len(), 1);
    assert_eq!(judged("upgate check . -o json"), by_flux);
}
