//! Kustomizations, charts and plain files.

use std::{
    env, fs,
    io::{ErrorKind, Read},
    net::TcpListener,
    os::unix::fs::symlink,
    process::Command,
};

use serde_json::{Value, json};

use crate::{
    Checkout,
    harness::{
        self,
        objects::{api_service, budget, merged, object, stream, webhook, webhooks, workload},
        process::{Ran, run},
        repository, tools,
    },
    on_nodes,
};

const SHOP: [&str; 3] = [
    "overlays/dev pdb-blocks-drain overlays/dev/kustomization.yaml:6",
    "overlays/prod webhook-blocks-control-plane overlays/prod/nodes.yaml:6",
    "charts/guard webhook-blocks-control-plane charts/guard/templates/admission.yaml:6",
];

#[test]
fn each_environment_gets_the_verdict_of_its_own_build_at_the_line_to_edit() {
    let checkout = Checkout::new();
    assert_eq!(checkout.places("upgate check ."), SHOP);
    let whole = checkout.sh("upgate check . -o json");
    let installs = whole.json()["installs"].as_array().unwrap().clone();
    assert_eq!(
        (whole.code, Value::from_iter(installs.iter().map(|install| install["name"].clone()))),
        (1, json!(["overlays/dev", "overlays/prod", "overlays/staging", "charts/guard", "."]))
    );
    let judged = |finding: &Value| {
        ["rule", "severity", "object", "message", "fix"].map(|field| finding[field].clone())
    };
    for (install, build) in [
        ("overlays/dev", "kustomize build overlays/dev"),
        ("overlays/staging", "kustomize build overlays/staging"),
        ("overlays/prod", "kustomize build overlays/prod"),
        ("charts/guard", "helm template guard charts/guard"),
    ] {
        let piped = checkout.sh(&format!("{build} | upgate check - -o json")).findings();
        let own = whole.findings().into_iter().filter(|finding| finding["install"] == install);
        assert_eq!(
            own.map(|finding| judged(&finding)).collect::<Vec<_>>(),
            piped.iter().map(judged).collect::<Vec<_>>()
        );
    }
    for files in ["kustomization.yaml", "timeout.yaml", "*"] {
        assert_eq!(checkout.places(&format!("upgate check overlays/prod/{files}")), SHOP[1..2]);
    }
    assert_eq!(
        checkout.places("helm template guard charts/guard | upgate check -"),
        ["- webhook-blocks-control-plane charts/guard/templates/admission.yaml:6"]
    );
}

#[test]
fn kubectl_and_helm_4_give_the_same_answers() {
    assert_eq!(Checkout::with(&[tools::kubectl(), tools::helm(4)]).places("upgate check ."), SHOP);
}

#[test]
fn a_patch_is_blamed_only_for_what_it_brings_about() {
    let checkout = Checkout::new();
    let nodes = "[{op: replace, path: /webhooks/0/rules/0/apiGroups, value: ['']},\n\
        {op: replace, path: /webhooks/0/rules/0/resources, value: [nodes]}]";
    let slower = "- patch: '- {op: add, path: /webhooks/0/timeoutSeconds, value: 6}'\n  \
        target: {kind: ValidatingWebhookConfiguration}";
    let component = "kind: Component\npatches:\n- {path: nodes.yaml, target: {name: sho.*}}";
    for (name, text) in [
        ("a/part/kustomization.yaml", component.into()),
        ("a/part/nodes.yaml", format!("# Guards nodes.\n{nodes}")),
        ("a/eu/kustomization.yaml", "resources: [../../base]\ncomponents: [../part]".into()),
        ("b/guard.yaml", stream(&[on_nodes()])),
        (
            "b/kustomization.yaml",
            format!("nameSuffix: -b\nresources: [guard.yaml]\npatches:\n{slower}"),
        ),
    ] {
        let text: String = text;
        checkout.write(name, &text);
    }
    let text = fs::read_to_string(checkout.path("b/guard.yaml")).unwrap();
    let line = text.lines().position(|line| line.contains("guard.example.com")).unwrap() + 1;
    assert_eq!(
        checkout.places("upgate check a b"),
        [
            "a/eu webhook-blocks-control-plane a/part/nodes.yaml:2".to_owned(),
            format!("b webhook-blocks-control-plane b/guard.yaml:{line}"),
        ]
    );
}

#[test]
fn without_the_programs_only_a_list_of_resources_is_read() {
    let checkout = Checkout::with(&[]);
    for (path, command) in [
        ("overlays/prod", "kustomize build ./overlays/prod | upgate check -"),
        ("overlays/dev", "kustomize build ./overlays/dev | upgate check -"),
        ("charts", "helm template guard ./charts/guard --include-crds | upgate check -"),
    ] {
        assert_eq!(checkout.sh(&format!("upgate check {path}")).fails_with(command).code, 2);
    }
    checkout.write("all/kustomization.yaml", "resources: [../base, guard.json]");
    checkout.write("all/guard.json", &on_nodes().to_string());
    assert_eq!(
        checkout.places("upgate check all"),
        ["all webhook-blocks-control-plane all/guard.json:1"]
    );
    assert!(checkout.sh("upgate check all").stdout.contains("Checked 4 objects"));
}

#[test]
fn nothing_is_fetched_unless_the_user_asks() {
    let (checkout, server) = (Checkout::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    server.set_nonblocking(true).unwrap();
    let url = format!("http://{}/a.yaml", server.local_addr().unwrap());
    let transformer = json!({
        "apiVersion": "builtin", "kind": "PatchTransformer", "metadata": {"name": "a"}, "path": url
    });
    checkout.write("far/kustomization.yaml", "resources: [../inner]");
    checkout.write("inner/transformer.yaml", &transformer.to_string());
    for kustomization in [
        json!({"components": [format!("git::{url}")]}),
        json!({"patches": [{"path": url}]}),
        json!({"configMapGenerator": [{"name": "a", "files": [format!("key={url}")]}]}),
        json!({"transformers": ["transformer.yaml"]}),
        json!({"transformers": [stream([&transformer])]}),
        json!({"transformers": [transformer.to_string()]}),
        json!({"resources": [url]}),
    ] {
        checkout.write("inner/kustomization.yaml", &kustomization.to_string());
        let refused = checkout.sh("upgate check far").fails_with("pass --allow-remote");
        assert_eq!(refused.code, 2, "{kustomization}");
    }
    let remote_chart = json!({"helmCharts": [{"name": "a", "repo": url}]});
    checkout.write("chart/kustomization.yaml", &remote_chart.to_string());
    checkout.sh("upgate check chart").fails_with("--allow-remote fetches it");
    checkout.write("charts/guard/values.schema.json", &json!({"$ref": url}).to_string());
    assert_eq!(checkout.places("upgate check charts"), SHOP[2..]);
    let inflating = "helmGlobals: {chartHome: .}\nhelmCharts: [{name: guard, releaseName: a}]";
    checkout.write("charts/kustomization.yaml", inflating);
    // Kustomize refuses a hook that has another object's name.
    fs::remove_file(checkout.path("charts/guard/templates/cleanup.yaml")).unwrap();
    assert_eq!(
        checkout.places("upgate check charts"),
        ["charts webhook-blocks-control-plane charts/kustomization.yaml:1"]
    );
    assert_eq!(server.accept().unwrap_err().kind(), ErrorKind::WouldBlock);

    server.set_nonblocking(false).unwrap();
    std::thread::spawn(move || {
        let (mut client, body) = (server.accept().unwrap().0, on_nodes().to_string());
        assert!(client.read(&mut [0; 4096]).unwrap() > 0);
        let answer = format!("HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n{body}", body.len());
        std::io::Write::write_all(&mut client, answer.as_bytes()).unwrap();
    });
    assert_eq!(
        checkout.places("upgate check far --allow-remote"),
        ["far webhook-blocks-control-plane far/kustomization.yaml:1"]
    );
}

#[test]
fn a_broken_build_is_exit_2_in_the_users_own_paths_and_hides_no_other() {
    let checkout = Checkout::new();
    for (kustomization, cause) in [
        ("resources: [gone.yaml]", "`kustomize build ./bad` failed"),
        ("resources: [gone.yaml]", "gone.yaml"),
        ("resources: [.]", "bad/kustomization.yaml:1: this kustomization includes itself"),
        ("resources:\n- a\n b: [", "bad/kustomization.yaml:3: "),
    ] {
        checkout.write("bad/kustomization.yaml", kustomization);
        let ran = checkout.sh("upgate check .").fails_with(cause).fails_with("--exclude bad");
        assert!(ran.code == 2 && ran.stdout.contains("does not build"), "{}", ran.stdout);
        assert_eq!(checkout.places("upgate check ."), SHOP);
    }
    assert_eq!(checkout.sh("upgate check . --exclude bad/").code, 1);
}

#[test]
fn what_no_install_covers_is_named() {
    let checkout = Checkout::new();
    checkout.write("base/forgotten.yaml", &stream(&[on_nodes()]));
    checkout.write("spare/kustomization.yaml", "kind: Component");
    checkout.write("web/tsconfig.json", "// A comment.\n{\n  \"strict\": true\n}");
    checkout.write("charts/lib/Chart.yaml", "name: lib\ntype: library");
    checkout.write("charts/own/Chart.yaml", "{apiVersion: v2, name: own, version: 1.0.0}");
    checkout.write("charts/own/templates/a.yaml", r#"a: {{ required "a password" .Values.a }}"#);
    assert_eq!(checkout.places("upgate check ."), SHOP);
    let Ran { code: 1, stdout: text, .. } = checkout.sh("upgate check .") else { panic!("not 1") };
    for name in ["base/forgotten.yaml", "spare", "web/tsconfig.json", "charts/guard", "charts/own"]
    {
        let is_it = |line: &str| line.starts_with("not checked: 1 ") && line.contains(name);
        assert!(text.lines().any(is_it), "{name}\n{text}");
    }
}

#[test]
fn what_other_tools_would_deploy_is_named() {
    let folder = tempfile::TempDir::new().unwrap();
    let flux = "{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: a}}";
    let argo = "{apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {name: b}, \
        spec: {source: {chart: b}}}";
    let helmfile = "releases:\n{{ range .Values.all }}";
    for (name, text) in
        [("a.yaml", flux), ("b.yaml", argo), ("helmfile.yaml", helmfile), ("c.jsonnet", "{}")]
    {
        std::fs::write(folder.path().join(name), text).unwrap();
    }
    let check = harness::process::upgate(&["check", folder.path().to_str().unwrap()], "").ok();
    for sort in ["Flux HelmRelease (a)", "Argo CD Application (b)", "helmfile", "Jsonnet file"] {
        assert!(check.stdout.contains(&format!("not checked: 1 {sort}")), "{}", check.stdout);
    }
}

#[test]
fn environments_side_by_side_hide_nothing_and_each_keeps_them_apart() {
    let checkout = Checkout::with(&[]);
    let environment = |replicas: u8, least: u8, guard: Value| {
        let web = workload("Deployment", "shop/web", json!({"replicas": replicas}));
        let shop = object("v1", "Namespace", "shop", json!({}));
        format!("{guard}\n{web}\n{}\n{shop}", budget("shop/web", json!({"minAvailable": least})))
    };
    let harmless = webhooks("guard", [webhook("guard", "example.com", &["widgets"])]);
    checkout.write("out/prod/all.json", &environment(3, 3, on_nodes()));
    checkout.write("out/staging/all.json", &environment(2, 1, harmless));
    assert_eq!(
        checkout.places("upgate check out"),
        [
            "- webhook-blocks-control-plane out/prod/all.json:1",
            "- pdb-blocks-drain out/prod/all.json:3",
            "- duplicate-object out/staging/all.json:1",
            "- duplicate-object out/staging/all.json:2",
            "- duplicate-object out/staging/all.json:3",
        ]
    );
    let text = checkout.sh("upgate check out").stdout;
    assert!(text.contains("out/prod/all.json:2, out/staging/all.json:2."), "{text}");
    assert_eq!(
        checkout.places("upgate check --each out/*"),
        [
            "out/prod webhook-blocks-control-plane out/prod/all.json:1",
            "out/prod pdb-blocks-drain out/prod/all.json:3",
        ]
    );
}

#[test]
fn one_api_service_with_two_backends_is_an_error() {
    let checkout = Checkout::with(&[]);
    for (second, verdicts) in [
        ("b/api", &["apiservice-takeover=error", "duplicate-object=warning"][..]),
        ("a/other", &["apiservice-takeover=error", "duplicate-object=warning"]),
        ("a/api", &[]),
    ] {
        let both = ["a/api", second].map(|backend| api_service("v1.metrics.test", backend));
        checkout.write("apis.yaml", &stream(&both));
        assert_eq!(checkout.sh("upgate check apis.yaml -o json").verdicts(), verdicts);
    }
}

#[test]
fn only_hooks_that_an_install_runs_are_judged() {
    let checkout = Checkout::with(&[]);
    for (annotations, code) in [
        (json!({"helm.sh/hook": "post-delete"}), 0),
        (json!({"helm.sh/hook": "pre-rollback, test"}), 0),
        (json!({"argocd.argoproj.io/hook": "PostDelete"}), 0),
        (json!({"helm.sh/hook": "pre-delete,post-install"}), 1),
    ] {
        let hook = merged(on_nodes(), &json!({"metadata": {"annotations": annotations}}));
        checkout.write("hook.yaml", &stream(&[hook, webhooks("guard", [])]));
        let ran = checkout.sh("upgate check hook.yaml --fail-on warning -o json");
        assert_eq!((ran.code, ran.findings().len()), (code, code as usize), "{annotations}");
    }
}

#[test]
fn an_overlay_can_be_what_exists_already() {
    let ran = Checkout::new().sh("upgate check overlays/prod --against overlays/prod -o json");
    assert_eq!(ran.ok().verdicts(), ["webhook-blocks-control-plane=warning"]);
}

#[test]
fn the_steps_to_a_pull_request_check_work_as_written() {
    let checkout = Checkout::new();
    let page = fs::read_to_string(repository("docs/ci.md")).unwrap();
    let steps = page.split("\n## ").nth(1).unwrap().replace("\n   ", "\n");
    let blocks = |language: &str| -> Vec<String> {
        let fenced = steps.split("```").filter_map(|block| block.strip_prefix(language));
        fenced.map(String::from).collect()
    };
    let codes: Vec<i32> = blocks("sh\n").iter().map(|step| checkout.sh(step).code).collect();
    assert_eq!(codes, [1, 1, 0, 0]);

    let mut jobs = Vec::new();
    for (file, schema) in blocks("yaml\n").iter().zip(["github-workflows", "gitlab-ci"]) {
        checkout.write(".ci.yaml", file);
        let mut validator = Command::new(tools::check_jsonschema());
        run(validator.args(["--builtin-schema", schema]).arg(checkout.path(".ci.yaml")), "").ok();
        let after = |text: &str, mark: &str| {
            text.split_once(mark).map(|(_, rest)| rest.lines().next().unwrap().to_owned())
        };
        let action = fs::read_to_string(repository("action.yml")).unwrap();
        jobs.push(match after(file, "args: ") {
            Some(args) => format!("ARGS='{args}'; upgate {}", after(&action, "  upgate ").unwrap()),
            None => format!("upgate {}", after(file, "- upgate ").unwrap()),
        });
    }
    let codes = || -> Vec<i32> {
        let job = |job: &String| run(checkout.shell(job).env("GITHUB_STEP_SUMMARY", "out.md"), "");
        jobs.iter().map(|script| job(script).code).collect()
    };
    assert_eq!(codes(), [0, 0]);
    checkout.write("platform/guard.yaml", &stream(&[on_nodes()]));
    assert_eq!(codes(), [1, 1]);
    let junit = fs::read_to_string(checkout.path("upgate.xml")).unwrap();
    assert_eq!(junit.matches("<failure ").count(), 1, "{junit}");
}

#[test]
fn helm_4_shows_the_post_renderers_own_errors_however_it_is_redirected() {
    let checkout = Checkout::with(&[tools::helm(4)]);
    let folders = [checkout.0.path().join("bin"), "/usr/bin".into(), "/bin".into()];
    let path = env::join_paths(folders).unwrap();
    let sh = |script: &str| run(checkout.shell(script).env("PATH", &path), "");
    symlink(repository("manifests/helm-plugin"), checkout.path("plugin")).unwrap();
    sh("helm plugin install ./plugin").ok();
    let helm =
        "helm template a charts/guard --post-renderer upgate --post-renderer-args --config=gone";
    for redirected in ["2>&1 | cat", "2>log; cat log", ">log 2>&1; cat log", "2>>more; cat more"] {
        let shown = sh(&format!("{helm} {redirected}")).stdout;
        assert!(
            shown.contains("upgate: cannot read the config file gone"),
            "{redirected}: {shown}"
        );
    }
}
