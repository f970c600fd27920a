//! The command line, without a cluster.

#[path = "../harness/mod.rs"]
mod harness;

mod from_files;
mod plans;
mod teams;

use std::{
    fs,
    path::Path,
    process::{Command, Stdio},
};

use harness::{
    corpus,
    objects::{allowing, api_service, budget, crd, stream, webhook, webhooks, workload},
    process::{run, upgate, upgate_binary},
    repository, tools,
};
use serde_json::{Value, json};

fn clash() -> String {
    stream(&[crd("things.a.test"), api_service("v1.a.test", "a/api")])
}

fn tight_budget(name: &str) -> [Value; 2] {
    let everything = json!({"minAvailable": 1, "selector": {"matchLabels": null}});
    [workload("Deployment", "shop/web", json!({})), budget(&format!("shop/{name}"), everything)]
}

#[test]
fn the_exit_code_follows_the_findings_and_fail_on() {
    let (clean, warning) = (stream(&[crd("things.a.test")]), stream(&tight_budget("web")));
    for (input, codes) in
        [(clean, [0, 0, 0]), (warning, [0, 1, 0]), (clash(), [1, 1, 0]), ("a: [".into(), [2, 2, 2])]
    {
        assert_eq!(
            ["error", "warning", "never"].map(|level| upgate(
                &["check", "-", "--fail-on", level],
                &input
            )
            .code),
            codes,
            "{input}"
        );
    }
}

#[test]
fn what_cannot_be_checked_is_exit_2_with_the_cause() {
    for (args, input, cause) in [
        (&["check", "-"][..], "", "no objects in standard input"),
        (&["check", "-"], "# only\n---\n# comments\n", "no objects"),
        (&["check", "missing.yaml"], "", "cannot read missing.yaml"),
        (
            &["check", "tests/charts/clashing/templates/apiservice.yaml"],
            "",
            "apiservice.yaml:1: this is an unrendered Helm template",
        ),
        (
            &["check", "manifests/install.yaml", "--against", "-"],
            "",
            "no objects in standard input",
        ),
        (&["check", "-", "--against", "-"], "", "only once"),
        (
            &["check", "manifests/install.yaml", "--cluster"],
            "",
            "cannot load the cluster's configuration",
        ),
        (&["check", "-", "--target-version", "1.99"], "", "this upgate knows 1.30"),
        (&["explain", "--config", "/dev/stdin"], "\nrulez: {}", "/dev/stdin:2: "),
        (
            &["check", "-", "--baseline", "missing.json"],
            "",
            "cannot read the baseline missing.json",
        ),
        (&["audit", "--baseline", "/dev/stdin"], "{}", "is not a report that `-o json` wrote"),
        (&["explain", "nothing"], "", "unknown rule"),
    ] {
        let ran = upgate(args, input).fails_with(cause);
        assert_eq!((ran.code, ran.stdout.as_str()), (2, ""), "{args:?}");
    }
}

#[test]
fn a_folder_is_one_install_and_its_other_files_are_passed_over() {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in [
        ("a/crd.yml", stream(&[crd("things.a.test")])),
        ("b/api.JSON", api_service("v1.a.test", "a/api").to_string()),
        ("values.yaml", "replicas: 2".into()),
        ("list.json", "[1]".into()),
        ("README.md", "{{ [".into()),
        (".git/x.yaml", "{{ [".into()),
    ] {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    let report = upgate(&["check", folder.path().to_str().unwrap(), "-o", "json"], "").json();
    let finding = &report["findings"][0];
    assert_eq!(
        finding["object"],
        json!({
            "apiVersion": "apiregistration.k8s.io/v1", "kind": "APIService",
            "name": "v1.a.test",
        })
    );
    assert_eq!(
        finding["related"],
        json!([
            {
                "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
                "name": "things.a.test",
            },
        ])
    );
    assert_eq!(finding["source"], json!({"file": folder.path().join("b/api.JSON"), "line": 1}));
    assert_eq!((&report["exempted"], &report["skipped"]), (&json!([]), &json!([])));
}

#[test]
fn offline_any_release_counts_unless_a_target_is_given() {
    let code = |object: &Value, args: &[&str]| {
        upgate(&[&["check", "-"], args].concat(), object.to_string()).code
    };
    let future = crd("pools.resource.k8s.io");
    assert_eq!(
        [
            code(&future, &[]),
            code(&future, &["--target-version=1.33"]),
            code(&future, &["--target-version=v1.34.2"])
        ],
        [1, 0, 1]
    );
    let on_reviews = webhooks("a", [webhook("a", "authentication.k8s.io", &["tokenreviews"])]);
    assert_eq!(
        [
            code(&on_reviews, &["--target-version=1.36"]),
            code(&on_reviews, &["--target-version=1.37"])
        ],
        [1, 0]
    );
}

#[test]
fn a_hostile_name_stays_text_in_every_format() {
    const NAME: &str = "a'$(id)`\"<b>&]]>[x](y)|\u{1b}[2J\n#";
    let input = tight_budget(NAME).map(|object| object.to_string()).concat()
        + &allowing(crd("pools.resource.k8s.io"), "shadowed-api").to_string();
    let render = |format: &str| upgate(&["check", "-", "-o", format], &input).ok();
    for format in ["text", "json", "sarif", "junit", "markdown", "html"] {
        assert!(!render(format).stdout.contains('\u{1b}'), "{format}");
    }
    let finding = render("json").findings().remove(0);
    assert_eq!(finding["object"]["name"], NAME);
    let fix = finding["fix"].as_str().unwrap();
    let words = shlex::split(&fix[fix.find('`').unwrap() + 1..fix.rfind('`').unwrap()]).unwrap();
    assert_eq!(
        words[2],
        format!(
            "poddisruptionbudget/{}",
            NAME.replace('\u{1b}', r"\u{1b}").replace('\n', r"\u{a}")
        )
    );

    let junit = render("junit").stdout;
    let xml = roxmltree::Document::parse(&junit).unwrap();
    assert_eq!(
        ["testcase", "skipped", "b"]
            .map(|tag| xml.descendants().filter(|node| node.has_tag_name(tag)).count()),
        [2, 1, 0]
    );
    let markdown = render("markdown").stdout;
    assert!(
        markdown
            .lines()
            .filter(|line| !line.starts_with("    "))
            .all(|line| !line.contains("<b>") && !line.contains("[x](")),
        "{markdown}"
    );
    let sarif = render("sarif").json();
    let results = &sarif["runs"][0]["results"];
    assert_eq!(
        json!([sarif["version"], results[0]["level"], results[1]]),
        json!(["2.1.0", "warning", null])
    );
    assert_eq!(results[0]["locations"][0]["physicalLocation"]["artifactLocation"]["uri"], "stdin");
}

#[test]
fn sarif_is_valid_by_its_schema() {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["metadata", "--locked", "--format-version=1"]).current_dir(repository(""));
    let metadata = run(&mut cargo, "").ok().json();
    let mut packages = metadata["packages"].as_array().unwrap().iter();
    let package = packages.find(|package| package["name"] == "serde-sarif").unwrap();
    let schema = Path::new(package["manifest_path"].as_str().unwrap());
    let validate = |log: &str| {
        let mut validator = Command::new(tools::check_jsonschema());
        validator.arg("--schemafile").arg(schema.with_file_name("src/schema.json"));
        // One of the schema's patterns is not valid in Unicode mode.
        run(validator.args(["--regex-variant=nonunicode", "-"]), log).code
    };

    let folder = tempfile::tempdir().unwrap();
    let [file, baseline] = ["a b {é}.yaml", "then.json"].map(|name| folder.path().join(name));
    fs::write(&file, clash()).unwrap();
    let [file, baseline] = [&file, &baseline].map(|path| path.to_str().unwrap());
    fs::write(baseline, upgate(&["check", file, "-o", "json"], "").stdout).unwrap();
    let piped = stream(&tight_budget("web"))
        + &stream(&[allowing(crd("pools.resource.k8s.io"), "shadowed-api")]);
    let args = ["check", "--each", file, "-", "-o", "sarif", "--baseline", baseline];
    let log = upgate(&args, piped).ok();
    assert_eq!(log.json()["runs"][0]["results"].as_array().unwrap().len(), 2);
    assert_eq!([validate(&log.stdout), validate(&log.stdout.replace("level", "rank"))], [0, 1]);
}

#[test]
fn a_baseline_fails_only_what_is_new() {
    let baseline = tempfile::NamedTempFile::new().unwrap();
    fs::write(&baseline, upgate(&["check", "-", "-o", "json"], clash()).stdout).unwrap();
    let args = ["check", "-", "-o", "json", "--baseline", baseline.path().to_str().unwrap()];
    let moved = upgate(&args, format!("\n\n{}", clash())).ok();
    assert_eq!(moved.findings()[0]["inBaseline"], true);
    assert_eq!(upgate(&args, clash() + &clash().replace("a.test", "b.test")).code, 1);
}

#[test]
fn text_wraps_to_columns_and_otherwise_not_in_a_pipe() {
    let widest = |columns: &str| {
        let mut check = Command::new(upgate_binary());
        let text = run(check.args(["check", "-"]).env("COLUMNS", columns), clash()).stdout;
        text.lines().filter(|line| !line.contains("kubectl")).map(str::len).max().unwrap()
    };
    assert!(widest("60") <= 60 && widest("") > 120);
}

#[test]
fn a_closed_pipe_is_not_a_crash() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    for args in [
        &["explain"][..],
        &["policy"],
        &["completions", "bash"],
        &["check", "manifests/install.yaml"],
    ] {
        let output = Command::new(upgate_binary())
            .args(args)
            .stdout(writer.try_clone().unwrap())
            .stderr(Stdio::piped())
            .output()
            .unwrap();
        assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
    }
}

#[test]
fn the_post_renderer_passes_input_on_byte_for_byte_or_not_at_all() {
    let tolerable = stream(&tight_budget("web")).replace('\n', "\r\n");
    let passed = upgate(&["post-render"], &tolerable).ok();
    assert!(passed.stdout == tolerable && passed.stderr.contains("pdb-blocks-drain"), "{passed:?}");
    assert_eq!(upgate(&["post-render"], clash()).fails_with("duplicate-openapi-path").stdout, "");
    upgate(&["post-render"], "").ok();
}

#[test]
#[ignore = "needs UPGATE_CORPUS"]
fn real_add_ons_alone_have_only_these_findings() {
    // Sigstore's chart gives its Deployment a namespace, and its budget none.
    let verdicts = |name: String| {
        upgate(&["check", "-", "-o", "json", "-n", "cosign-system"], corpus::text(&name))
            .verdicts()
            .into_iter()
            .map(move |v| format!("{name} {v}"))
    };
    let expected = [
        "aws-load-balancer-controller webhook-on-system-objects=warning",
        "gatekeeper webhook-on-system-objects=warning",
        "knative-serving pdb-blocks-drain=warning",
        // It was rendered without a cluster, and so fell back to a version that is gone.
        "prometheus-adapter removed-api=error",
        // Their PostgreSQL is a versioned image of Bitnami's.
        "reports-server-0.1.1 pod-cannot-start=warning",
        "reports-server-0.1.1-apiservices pod-cannot-start=warning",
        "sigstore-policy-controller pdb-blocks-drain=warning",
        "vault webhook-timeout=warning",
    ];
    assert_eq!(corpus::names().into_iter().flat_map(verdicts).collect::<Vec<_>>(), expected);
}

#[test]
#[ignore = "needs UPGATE_CORPUS"]
fn real_add_ons_are_recognised_behind_a_mirror_too_and_nothing_else_is() {
    let found = |name: &str, text: String| {
        let report = upgate(&["check", "-", "-o", "json", "--target-version=1.34"], text).json();
        let findings = report["findings"].to_string();
        assert!(!findings.contains(r#""rule":"addon-unsupported","severity":"error""#));
        let line = |it: &serde_json::Value| {
            let version = it["version"].as_str().unwrap_or("-");
            format!("{name}: {} {version}", it["name"].as_str().unwrap())
        };
        Vec::from_iter(report["addons"].as_array().into_iter().flatten().map(line))
    };
    let mut all = Vec::new();
    for name in corpus::names() {
        let text = corpus::text(&name);
        let mut mirrored = text.clone();
        for registry in ["quay.io/", "ghcr.io/", "registry.k8s.io/", "public.ecr.aws/"] {
            mirrored = mirrored.replace(registry, "mirror.example:5000/cache/");
        }
        let own = found(&name, text);
        assert!(own.is_empty() || own == found(&name, mirrored), "{name}");
        all.extend(own);
    }
    // `-` stands for a tag such as `latest`.
    let expected = [
        "antrea: Antrea -",
        "argo-cd: Argo CD -",
        "aws-load-balancer-controller: AWS Load Balancer Controller 3.5.0",
        "calico: Calico -",
        "calico-tigera-operator: Calico operator -",
        "calico-v3-crds: Calico -",
        "cert-manager: cert-manager -",
        "cilium: Cilium 1.20.0",
        "cloudnative-pg: CloudNativePG 1.30.0",
        "dynatrace-operator: Dynatrace Operator -",
        "external-secrets: External Secrets 2.9.0",
        "gatekeeper: Gatekeeper 3.24.0",
        "ingress-nginx: ingress-nginx 1.15.1",
        "istio: Istio -",
        "k8tz: k8tz 0.19.0",
        "keda: KEDA 2.20.2",
        "knative-serving: Knative Serving -",
        "kube-prometheus-stack: Node Exporter 1.12.1",
        "kube-prometheus-stack: kube-state-metrics 2.20.0",
        "kube-prometheus-stack: Prometheus Operator 0.93.1",
        "kyverno: Kyverno -",
        "kyverno-with-reports-server: Kyverno -",
        "linkerd: Linkerd -",
        "linkerd-ha: Linkerd -",
        "metrics-server: Metrics Server 0.8.1",
        "opentelemetry-operator: OpenTelemetry Operator 0.158.0",
        "prometheus-adapter: Prometheus Adapter 0.12.0",
        "prometheus-operator: Prometheus Operator 0.93.0",
        "rancher-webhook: Rancher Webhook -",
        "sigstore-policy-controller: Sigstore Policy Controller -",
        "vault: Vault Agent Injector 1.7.6",
    ];
    assert_eq!(all, expected);
}

#[test]
#[ignore = "needs UPGATE_CORPUS"]
fn the_two_real_pairs_clash() {
    for pair in
        [["kyverno", "reports-server-0.1.1-apiservices"], ["calico-v3-crds", "calico-apiserver"]]
    {
        let ran = upgate(&["check", "-", "-o", "json"], pair.map(corpus::text).join("\n---\n"));
        let errors = Vec::from_iter(ran.verdicts().into_iter().filter(|it| it.ends_with("=error")));
        assert_eq!((ran.code, errors), (1, vec!["duplicate-openapi-path=error".to_owned()]));
    }
}

/// `cases`, beside the corpus, has manifests whose `# expect:` line lists exactly their errors
/// and some of their warnings. The verdicts are model-labelled.
#[test]
#[ignore = "needs UPGATE_CORPUS"]
fn labelled_cases_get_their_verdicts() {
    let (mut judged, mut wrong) = (0, Vec::new());
    for entry in fs::read_dir(corpus::folder().unwrap().join("../cases")).unwrap() {
        let path = entry.unwrap().path();
        let text = fs::read_to_string(&path).unwrap();
        let Some(expected) = text.lines().find_map(|line| line.strip_prefix("# expect: ")) else {
            continue;
        };
        let before = path.with_extension("before.yaml");
        let against =
            if before.exists() { vec!["--against", before.to_str().unwrap()] } else { Vec::new() };
        let mut verdicts =
            upgate(&[&["check", "-", "-o", "json"], &against[..]].concat(), &text).verdicts();
        verdicts.retain(|verdict| {
            expected == "clean" || verdict.ends_with("=error") || expected.contains(verdict)
        });
        let mut expected: Vec<&str> = expected
            .split([',', ' '])
            .filter(|verdict| !verdict.is_empty())
            .filter(|&verdict| verdict != "clean")
            .collect();
        expected.sort();
        if verdicts != expected {
            wrong.push(format!("{}: {verdicts:?}, not {expected:?}", path.display()));
        }
        judged += 1;
    }
    assert!(judged > 0 && wrong.is_empty(), "{wrong:#?}");
}

/// The values are those that an earlier upgate printed.
#[test]
fn a_webhooks_finding_keeps_its_fingerprints() {
    let guard = "{apiVersion: admissionregistration.k8s.io/v1, \
        kind: ValidatingWebhookConfiguration, metadata: {name: a}, webhooks: [{name: a.test, \
        rules: [{apiGroups: [''], apiVersions: [v1], operations: [CREATE], resources: [nodes]}]}]}";
    let finding = upgate(&["check", "-", "-o", "json"], guard).findings().remove(0);
    assert_eq!(finding["fingerprint"], "f7d2b2022244c3be");
    assert_eq!(finding["harms"], json!(["b9987af8e08b49b9"]));
}
