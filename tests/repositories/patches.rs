//! Which line a finding points at, and which file `-o diff` edits.

use std::{fs, os::unix::fs::symlink};

use serde_json::{Value, json};

use crate::{
    ChartServer, Checkout,
    harness::{
        git,
        objects::{merged, object, parse, stream},
    },
    on_nodes,
};

const NONE: [&str; 0] = [];

const WORKLOAD: &str = "\
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 3
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: web, image: example.invalid/web}]}
";

const BUDGET: &str = "\
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: web}
spec:
  minAvailable: 3  # all of them
  selector: {matchLabels: {app: web}}
";

const LOWERED: [&str; 2] =
    ["-  minAvailable: 3  # all of them", "+  minAvailable: 2  # all of them"];

fn repository(files: &[(&str, &str)]) -> Checkout {
    let checkout = Checkout::of(&[("README.md", String::new())]);
    files.iter().for_each(|(name, text)| checkout.write(name, text));
    git::init(&checkout.path(""));
    checkout
}

fn with_base(files: &[(&str, &str)]) -> Checkout {
    let base = [
        ("base/kustomization.yaml", "resources: [web.yaml, budget.yaml]\n"),
        ("base/web.yaml", WORKLOAD),
        ("base/budget.yaml", BUDGET),
    ];
    repository(&[&base, files].concat())
}

/// Its workload has a new annotation on each run, as one with a generated certificate has.
fn with_chart(files: &[(&str, &str)]) -> Checkout {
    let random = "{name: web, annotations: {nonce: x{{ randAlpha 8 }} }}";
    let workload = WORKLOAD.replace("{name: web}\n", &format!("{random}\n"));
    let workload = workload.replace("replicas: 3", "replicas: {{ .Values.replicas }}");
    let budget = BUDGET.replace("3  # all of them", "{{ .Values.budget.least }}");
    let chart = [
        ("charts/web/Chart.yaml", "apiVersion: v2\nname: web\nversion: 1.0.0\n"),
        ("charts/web/values.yaml", "replicas: 3\nretries: 3\nbudget:\n  least: 3 # default\n"),
        ("charts/web/templates/web.yaml", &workload),
        ("charts/web/templates/budget.yaml", &budget),
    ];
    repository(&[&chart, files].concat())
}

fn helm_release(name: &str, source: &str, rest: &str) -> String {
    let chart = if source == "HelmRepository" { "web" } else { "./charts/web" };
    format!(
        "apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\n\
         metadata: {{name: {name}, namespace: flux-system}}\nspec:\n  targetNamespace: {name}\n  \
         chart: {{spec: {{chart: {chart}, sourceRef: {{kind: {source}, name: flux-system}}}}}}\n\
         {rest}"
    )
}

fn application(helm: &str) -> String {
    format!(
        "apiVersion: argoproj.io/v1alpha1\nkind: Application\nmetadata: {{name: shop}}\nspec:\n  \
         source:\n    repoURL: https://example.invalid/shop\n    path: charts/web\n    helm:\n\
         {helm}"
    )
}

impl Checkout {
    fn diff(&self, args: &str) -> String {
        self.sh(&format!("upgate check {args} -o diff --fail-on never")).ok().stdout
    }

    /// Each finding's `FILE:LINE`.
    fn lines(&self, args: &str) -> Vec<String> {
        let places = self.places(&format!("upgate check {args}"));
        places
            .iter()
            .map(|place| place.rsplit(' ').next().unwrap().trim_start_matches("./").into())
            .collect()
    }

    /// Applies the patch, which must leave no finding, and returns what it changed.
    #[track_caller]
    fn mend(&self, args: &str) -> Vec<String> {
        let changes = git::apply(&self.path(""), &self.diff(args));
        assert_eq!(self.lines(args), NONE, "{changes:#?}");
        changes
    }
}

#[test]
fn a_plain_file_keeps_its_name_its_mark_and_its_line_breaks() {
    let text = format!("\u{feff}{WORKLOAD}---\n{}", BUDGET.trim_end()).replace('\n', "\r\n");
    let name = "my \"shop\"/é.yaml";
    let checkout = repository(&[(name, &text)]);
    symlink(checkout.path(name), checkout.path("link.yaml")).unwrap();
    assert_eq!(checkout.lines("link.yaml"), ["link.yaml:15"]);
    checkout.mend("link.yaml");
    let mended = text.replace("minAvailable: 3", "minAvailable: 2");
    assert_eq!(fs::read_to_string(checkout.path(name)).unwrap(), mended);
}

#[test]
fn of_the_namesakes_on_one_line_only_the_faulty_one_is_edited() {
    let in_namespace = |namespace: &str, minimum: u32| {
        let place = json!({"metadata": {"namespace": namespace}});
        let budget = merged(parse(BUDGET).remove(0), &json!({"spec": {"minAvailable": minimum}}));
        [parse(WORKLOAD).remove(0), budget].map(|object| merged(object, &place))
    };
    let list = |minimum_in_b: u32| {
        let items = [in_namespace("a", 1), in_namespace("b", minimum_in_b), in_namespace("c", 1)];
        json!({"kind": "List", "items": items.concat()}).to_string()
    };
    let checkout = repository(&[("all.json", &list(3))]);
    checkout.mend(".");
    assert_eq!(fs::read_to_string(checkout.path("all.json")).unwrap(), list(2));
}

#[test]
fn an_object_on_one_line_is_found_by_name_when_an_overlay_moves_it() {
    let named = |name: &str, minimum: u32| {
        let yaml = format!("{WORKLOAD}---\n{BUDGET}").replace("web", name);
        let yaml = yaml.replace("minAvailable: 3", &format!("minAvailable: {minimum}"));
        let place = json!({"metadata": {"namespace": "old"}});
        Vec::from_iter(parse(&yaml).into_iter().map(|object| merged(object, &place)))
    };
    let list = |minimum_of_b: u32| {
        let items = [named("a", 1), named("b", minimum_of_b)].concat();
        json!({"apiVersion": "v1", "kind": "List", "items": items}).to_string()
    };
    let kustomization = "resources: [all.json]\nnamespace: new\n";
    let checkout = repository(&[("all.json", &list(3)), ("kustomization.yaml", kustomization)]);
    checkout.mend(".");
    assert_eq!(fs::read_to_string(checkout.path("all.json")).unwrap(), list(2));
}

#[test]
fn a_base_is_edited_only_if_every_overlay_wants_that() {
    let plain = "resources: [../base]\nnamePrefix: prod-\n";
    let checkout = with_base(&[("eu/kustomization.yaml", plain), ("us/kustomization.yaml", plain)]);
    assert_eq!(checkout.mend("."), ["base/budget.yaml", LOWERED[0], LOWERED[1]]);

    let larger = "resources: [../base]\nreplicas: [{name: web, count: 5}]\n";
    for args in [".", "eu"] {
        let checkout =
            with_base(&[("eu/kustomization.yaml", plain), ("us/kustomization.yaml", larger)]);
        let reason = "an edit of base/budget.yaml would also change PodDisruptionBudget \
                      default/web in us";
        assert!(checkout.diff(args).contains(reason), "{}", checkout.diff(args));
        assert_eq!(
            checkout.mend(args),
            [
                "eu/kustomization.yaml",
                "+patches:",
                "+  - target:",
                "+      name: web",
                "+      kind: PodDisruptionBudget",
                "+    patch: |-",
                "+      - op: replace",
                "+        path: /spec/minAvailable",
                "+        value: 2",
            ]
        );
    }
}

#[test]
fn the_last_patch_that_sets_the_field_is_blamed_and_edited() {
    let overlay = |patches: &str| format!("resources: [../base]\npatches:\n{patches}");
    let merge = BUDGET.replace("3  # all of them", "4");
    let inline = "- target: {kind: PodDisruptionBudget}\n  patch: |-\n    \
                  - {op: replace, path: /spec/minAvailable, value: 5} # why\n";
    let checkout = with_base(&[
        ("eu/kustomization.yaml", &overlay("- path: budget.yaml\n")),
        ("eu/budget.yaml", &merge),
        ("us/kustomization.yaml", &overlay(inline)),
    ]);
    assert_eq!(checkout.lines("."), ["eu/budget.yaml:5", "us/kustomization.yaml:5"]);
    assert_eq!(
        checkout.mend("."),
        [
            "eu/budget.yaml",
            "-  minAvailable: 4",
            "+  minAvailable: 2",
            "us/kustomization.yaml",
            "-    - {op: replace, path: /spec/minAvailable, value: 5} # why",
            "+    - {op: replace, path: /spec/minAvailable, value: 2} # why",
        ]
    );
}

#[test]
fn an_image_is_blamed_on_the_entry_or_the_value_that_sets_its_version() {
    let image = "registry.k8s.io/autoscaling/cluster-autoscaler";
    let workload =
        |tag: &str| WORKLOAD.replace("example.invalid/web", &format!("\"{image}:{tag}\""));
    let images = format!("resources: [../base]\nimages:\n- name: {image}\n  newTag: v1.24.0\n");
    let checkout = repository(&[
        ("base/kustomization.yaml", "resources: [web.yaml]\n"),
        ("base/web.yaml", &workload("v1.34.0")),
        ("old/kustomization.yaml", &images),
        ("chart/Chart.yaml", "apiVersion: v2\nname: web\nversion: 1.0.0\n"),
        ("chart/values.yaml", "other: {tag: v1.24.0}\nimage:\n  tag: v1.24.0\n"),
        ("chart/templates/web.yaml", &workload("{{ include `tag` . }}")),
        ("chart/templates/_tag.tpl", "{{ define `tag` }}{{ .Values.image.tag }}{{ end }}"),
    ]);
    let mut lines = checkout.lines(". --target-version 1.34");
    lines.sort();
    assert_eq!(lines, ["chart/values.yaml:3", "old/kustomization.yaml:4"]);
}

#[test]
fn a_charts_field_is_traced_to_its_value_or_else_to_its_template() {
    let checkout = with_chart(&[]);
    assert_eq!(checkout.lines("."), ["charts/web/values.yaml:4"]);
    let report = checkout.sh("upgate check .").stdout;
    assert!(report.contains("The chart takes minAvailable from the value budget.least."));
    assert_eq!(
        checkout.mend("."),
        ["charts/web/values.yaml", "-  least: 3 # default", "+  least: 2 # default"]
    );

    // The value is still there, and is as large, but sets nothing.
    let checkout = with_chart(&[("charts/web/templates/budget.yaml", BUDGET)]);
    assert_eq!(checkout.lines("."), ["charts/web/templates/budget.yaml:5"]);
    assert_eq!(checkout.mend("."), ["charts/web/templates/budget.yaml", LOWERED[0], LOWERED[1]]);

    // To lower this value would take a replica away too.
    let tied = BUDGET.replace("3  # all of them", "{{ .Values.replicas }}");
    let diff = with_chart(&[("charts/web/templates/budget.yaml", &tied)]).diff(".");
    assert!(diff.contains("would also change Deployment default/web"), "{diff}");
    assert!(!diff.contains("diff --git"), "{diff}");
}

#[test]
fn a_helm_release_is_mended_in_its_own_values() {
    let release = |name, rest| helm_release(name, "GitRepository", rest);
    let from_file = "  valuesFrom: [{kind: ConfigMap, name: values}]\n";
    let generator = "resources: [release.yaml]\ngeneratorOptions: {disableNameSuffixHash: true}\n\
                     configMapGenerator: [{name: values, namespace: flux-system, files: \
                     [values.yaml]}]\n";
    let checkout = with_chart(&[
        ("default.yaml", &release("default", "")),
        ("inline.yaml", &release("inline", "  values:\n    budget: {least: 4}\n")),
        ("large.yaml", &release("large", "  values: {replicas: 5}\n")),
        ("generated/release.yaml", &release("generated", from_file)),
        ("generated/kustomization.yaml", generator),
        ("generated/values.yaml", "budget:\n  least: 6\n"),
    ]);
    let mut lines = checkout.lines(".");
    lines.sort();
    assert_eq!(lines, ["charts/web/values.yaml:4", "generated/values.yaml:2", "inline.yaml:8"]);
    assert_eq!(
        checkout.mend("."),
        [
            "default.yaml",
            "+  values:",
            "+    budget:",
            "+      least: 2",
            "generated/values.yaml",
            "-  least: 6",
            "+  least: 2",
            "inline.yaml",
            "-    budget: {least: 4}",
            "+    budget: {least: 2}",
        ]
    );
}

#[test]
fn an_application_is_mended_in_its_text_or_its_parameter() {
    for (helm, before, after) in [
        ("      values: |\n        budget:\n", "          least: 4", "          least: 2"),
        (
            "      parameters:\n      - name: budget.least\n",
            "        value: '4'",
            "        value: '2'",
        ),
    ] {
        let checkout = with_chart(&[("app.yaml", &application(&format!("{helm}{before}\n")))]);
        assert_eq!(checkout.lines("."), ["app.yaml:11"]);
        assert_eq!(checkout.mend("."), ["app.yaml", &format!("-{before}"), &format!("+{after}")]);
    }
}

#[test]
fn a_remote_chart_without_a_value_for_the_field_gets_a_post_renderer() {
    let published = with_chart(&[("charts/web/templates/budget.yaml", BUDGET)]);
    let server = ChartServer::start(&published);
    let source = format!(
        "apiVersion: source.toolkit.fluxcd.io/v1\nkind: HelmRepository\n\
         metadata: {{name: flux-system, namespace: flux-system}}\nspec: {{url: '{}'}}\n",
        server.url
    );
    let release = helm_release("shop", "HelmRepository", "");
    let checkout = repository(&[("source.yaml", &source), ("release.yaml", &release)]);
    assert_eq!(checkout.mend(". --allow-remote")[..2], ["release.yaml", "+  postRenderers:"]);
}

#[test]
fn an_api_version_moves_with_its_merge_patches() {
    let old = BUDGET.replace("policy/v1", "policy/v1beta1");
    let checkout = with_base(&[
        ("base/budget.yaml", &old),
        ("eu/kustomization.yaml", "resources: [../base]\npatches: [{path: budget.yaml}]\n"),
        ("eu/budget.yaml", &old.replace("3  # all of them", "1")),
    ]);
    let [old, new] = ["-apiVersion: policy/v1beta1", "+apiVersion: policy/v1"];
    assert_eq!(checkout.mend("."), ["base/budget.yaml", old, new, "eu/budget.yaml", old, new]);
}

#[test]
fn what_is_not_safe_to_patch_is_left_with_the_reason() {
    let single = WORKLOAD.replace("replicas: 3", "replicas: 1");
    let selects_nothing =
        BUDGET.replace("policy/v1", "policy/v1beta1").replace("{matchLabels: {app: web}}", "{}");
    let sops = "---\napiVersion: v1\nkind: Secret\nmetadata: {name: a}\n\
                data: {a: 'ENC[AES256_GCM,data:a]'}\n";
    for (text, reason) in [
        (format!("{single}---\n{BUDGET}"), "the fix costs downtime"),
        (selects_nothing, "the change would alter its meaning"),
        (format!("{WORKLOAD}---\n{BUDGET}{sops}"), "./web.yaml is encrypted"),
    ] {
        let diff = repository(&[("web.yaml", &text)]).diff(".");
        assert!(diff.contains(&format!("# No patch, because {reason}")), "{diff}");
        assert!(diff.lines().all(|line| line.starts_with('#')), "{diff}");
    }

    let checkout = repository(&[("web.yaml", WORKLOAD)]);
    checkout.sh("upgate check - -o diff < web.yaml").fails_with("- is a stream");
    checkout.sh("upgate audit -o diff").fails_with("name them with --repo");
    checkout.sh("upgate audit --repo web.yaml").fails_with("--repo takes a folder");
    checkout.sh("upgate audit --repo . -o diff --team a").fails_with("leave out --team");
    checkout.sh("upgate status -o diff").fails_with("only check and audit --repo");
}

#[test]
fn an_audit_finds_a_live_objects_file_or_says_why_not() {
    let flux = |name: &str| {
        format!(
            "apiVersion: kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization\n\
             metadata: {{name: {name}, namespace: flux-system}}\n\
             spec: {{path: ./{name}, sourceRef: {{kind: GitRepository, name: flux-system}}}}\n"
        )
    };
    let manifest = stream([&on_nodes()]);
    let checkout = repository(&[
        ("clusters/eu/sync.yaml", &flux("eu")),
        ("clusters/us/sync.yaml", &flux("us")),
        ("eu/guard.yaml", &manifest),
        ("us/guard.yaml", &manifest),
        ("other/web.yaml", WORKLOAD),
    ]);
    let status = json!({"status": {"nodeInfo": {"kubeletVersion": "v1.33.0"}}});
    let node = object("v1", "Node", "a", status);
    let audit = |labels: &Value, args: &str| {
        let live = merged(on_nodes(), &json!({"metadata": {"uid": "1", "labels": labels}}));
        checkout.write("../dump.yaml", &stream([&live, &node]));
        let kinds = "namespaces,mutatingwebhookconfigurations,deployments,daemonsets,statefulsets,\
                     apiservices,customresourcedefinitions,nodes,pods,poddisruptionbudgets,\
                     services";
        checkout.sh(&format!("upgate audit --from ../dump.yaml --dumped {kinds} --repo {args}"))
    };
    let file = |labels: &Value, folder: &str| {
        let findings = audit(labels, &format!("{folder} -o json")).findings();
        let is_the_error = |finding: &&Value| finding["rule"] == "webhook-blocks-control-plane";
        findings.iter().find(is_the_error).unwrap()["source"]["file"].clone()
    };
    let unmarked = &json!({});
    let marked = &json!({
        "kustomize.toolkit.fluxcd.io/name": "us",
        "kustomize.toolkit.fluxcd.io/namespace": "flux-system",
    });
    assert_eq!(file(marked, "."), "us/guard.yaml");
    assert_eq!(file(unmarked, "clusters/eu"), "eu/guard.yaml");
    assert_eq!(file(unmarked, "."), Value::Null);
    for (folder, reason) in [(".", "several installs have"), ("other", "nothing in")] {
        assert!(audit(unmarked, folder).stdout.contains(reason));
        let diff = audit(unmarked, &format!("{folder} -o diff")).stdout;
        assert!(diff.contains(&format!("# No patch, because {reason}")), "{diff}");
    }

    let changes = git::apply(&checkout.path(""), &audit(marked, ". -o diff").stdout);
    assert_eq!(changes[0], "us/guard.yaml");
    assert_eq!(fs::read_to_string(checkout.path("eu/guard.yaml")).unwrap(), manifest);
    assert!(audit(marked, ". -o diff").stdout.contains("the repository has the fix already"));
}
