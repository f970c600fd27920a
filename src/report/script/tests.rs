use serde_json::{Value, json};

use crate::{
    finding::report::Report,
    k8s::version::KubeVersion,
    report::{self, Format, subject::Subject, text::Style, threshold::Threshold},
    testing::{audit, audit_to, snapshot},
};

fn render(subject: Subject<'_>) -> String {
    report::render(subject, Format::Script, &Threshold::default(), Style::PLAIN)
}

fn object(api_version: &str, kind: &str, metadata: &str, rest: &str) -> String {
    format!(
        "---\n{{apiVersion: {api_version}, kind: {kind}, \
         metadata: {{uid: u, generation: 7, {metadata}}}, {rest}}}\n"
    )
}

fn crd(group: &str) -> String {
    let metadata = format!("name: pools.{group}");
    let versions = "[{name: v1, served: true}, {name: v2, served: true}]";
    let spec = format!(
        "spec: {{group: {group}, names: {{plural: pools, kind: Pool}}, versions: {versions}}}"
    );
    object("apiextensions.k8s.io/v1", "CustomResourceDefinition", &metadata, &spec)
}

fn webhook(metadata: &str, resources: &str) -> String {
    let rule = format!(
        "{{apiGroups: [''], apiVersions: [v1], resources: [{resources}], operations: [UPDATE]}}"
    );
    let service = "{service: {namespace: default, name: hook}}";
    let webhooks =
        format!("webhooks: [{{name: a.test, clientConfig: {service}, rules: [{rule}]}}]");
    object("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", metadata, &webhooks)
        + &object("v1", "Service", "name: hook", "spec: {}")
}

fn budget(metadata: &str, amount: &str, replicas: u8) -> Report {
    let workload =
        object("apps/v1", "Deployment", "name: web", &format!("spec: {{replicas: {replicas}}}"));
    let budget = object(
        "policy/v1",
        "PodDisruptionBudget",
        metadata,
        &format!("spec: {{{amount}, selector: {{}}}}"),
    );
    audit(&crate::testing::live(&(workload + &budget)))
}

/// The operations of each patch that the script runs.
fn patches(report: &Report) -> Vec<Value> {
    let script = render(Subject::Audit(report));
    let lines = script.lines().filter(|line| line.trim_start().starts_with("kubectl patch"));
    let operations = |line| {
        let words = shlex::split(line).unwrap();
        serde_json::from_str(&words[words.iter().position(|word| word == "-p").unwrap() + 1])
            .unwrap()
    };
    lines.map(operations).collect()
}

#[test]
fn an_objects_fixes_are_one_guarded_patch_and_a_deletion_is_a_comment() {
    let dead = webhook(r#"name: "gone\nrm -rf ~""#, "cats").replace("kind: Service", "kind: Other");
    let report = audit(&snapshot(&(crd("storage.k8s.io") + &dead)));
    let [patch] = &patches(&report)[..] else { panic!("not one patch") };
    assert_eq!([&patch[0]["value"], &patch[1]["value"]], [&json!("u"), &json!(7)]);
    assert_eq!(
        [&patch[3]["path"], &patch[5]["path"]],
        ["/spec/versions/0/served", "/spec/versions/1/served"]
    );
    let script = render(Subject::Audit(&report));
    assert!(script.contains("\n# kubectl delete "));
    assert!(!script.contains("\nrm"));
}

#[test]
fn a_patch_that_nothing_guards_or_that_ends_a_working_api_is_not_run() {
    let unguarded = crd("storage.k8s.io").replace("generation: 7, ", "");
    for yaml in [unguarded, crd("resource.k8s.io")] {
        let mut cluster = snapshot(&yaml);
        cluster.release = Some(KubeVersion(33));
        let report = audit_to(&cluster, KubeVersion(34));
        assert!(report.findings[0].is_error() && patches(&report).is_empty(), "{yaml}");
    }
}

#[test]
fn a_webhook_is_patched_only_for_its_errors_and_only_if_the_user_keeps_it() {
    let patched = |metadata, resources| patches(&audit(&snapshot(&webhook(metadata, resources))));
    assert_eq!(patched("name: a", "nodes").len(), 1);
    assert_eq!(patched("name: a", "nodes, secrets"), patched("name: a", "nodes"));
    for (metadata, resources) in [
        ("name: a", "secrets"),
        // Its only fix is to fail open.
        ("name: a", "nodes/status"),
        ("name: a, labels: {webhook.kyverno.io/managed-by: kyverno}", "nodes"),
        ("name: a, labels: {app.kubernetes.io/managed-by: some-operator}", "nodes"),
        ("name: a, ownerReferences: [{kind: Mesh, name: a}]", "nodes"),
    ] {
        assert_eq!(patched(metadata, resources), [""; 0], "{metadata} {resources}");
    }
}

#[test]
fn a_budget_is_patched_only_if_the_user_keeps_it_and_nothing_goes_down() {
    assert_eq!(
        patches(&budget(
            "name: a, labels: {app.kubernetes.io/managed-by: Helm}",
            "minAvailable: 2",
            2
        ))
        .len(),
        1
    );
    let of_eck = "name: a, ownerReferences: [{kind: Elasticsearch, name: a, controller: true}]";
    let kept = budget(of_eck, "minAvailable: 3", 3);
    assert!(kept.findings[0].is_error() && kept.findings[0].fix.commands().count() == 0);

    let threshold = Threshold { least: None, baseline: None };
    for amount in ["minAvailable: 1", "maxUnavailable: 0"] {
        let single = budget("name: a", amount, 1);
        assert_eq!(patches(&single), [""; 0]);
        // A diff has edits of files, and no advice.
        let formats = <Format as clap::ValueEnum>::value_variants().iter();
        for &format in formats.filter(|format| !matches!(format, Format::Diff)) {
            let text = report::render(Subject::Audit(&single), format, &threshold, Style::PLAIN);
            let [second, downtime] =
                ["second replica", "downtime"].map(|words| text.find(words).unwrap());
            assert!(second < downtime, "{text}");
        }
    }
}

#[test]
fn no_patch_is_run_on_what_a_tool_deploys() {
    let instance = "labels: {app.kubernetes.io/instance: shop}";
    let by_argo = format!("{instance}, managedFields: [{{manager: argocd-controller}}]");
    let by_flux = "labels: {kustomize.toolkit.fluxcd.io/name: shop, \
                   kustomize.toolkit.fluxcd.io/namespace: flux}";
    for (marks, owner) in [
        (by_argo.as_str(), "Argo CD application shop"),
        ("annotations: {argocd.argoproj.io/tracking-id: 'shop:x'}", "Argo CD application shop"),
        ("annotations: {meta.helm.sh/release-name: shop}", "Helm release shop"),
        (by_flux, "Flux Kustomization flux/shop"),
    ] {
        let report = budget(&format!("name: a, {marks}"), "minAvailable: 2", 2);
        assert!(report.findings[0].is_error() && patches(&report).is_empty(), "{marks}");
        let script = render(Subject::Audit(&report));
        assert!(script.contains(&format!("Make this change in {owner},")), "{script}");
    }
    assert_eq!(patches(&budget(&format!("name: a, {instance}"), "minAvailable: 2", 2)).len(), 1);
}
