use crate::{
    finding::report::{Report, Verdict},
    k8s::version::KubeVersion,
    snapshot::Snapshot,
    testing::{audit_to, live, saved, settings, snapshot, verdicts},
    verdict::Judge,
};

fn workload(kind: &str, namespace: &str, name: &str, image: &str) -> String {
    format!(
        "---
apiVersion: apps/v1
kind: {kind}
metadata:
  name: {name}
  namespace: {namespace}
  labels: {{app.kubernetes.io/version: v2.7.1}}
  annotations: {{meta.helm.sh/release-name: {name}}}
spec: {{template: {{spec: {{containers: [{{name: a, image: '{image}'}}]}}}}}}
"
    )
}

fn running(images: &[&str]) -> String {
    let deployment =
        |(nth, image): (usize, &&str)| workload("Deployment", "default", &format!("w{nth}"), image);
    images.iter().enumerate().map(deployment).collect()
}

fn between(running: u32, target: u32, mut cluster: Snapshot) -> Report {
    cluster.release = Some(KubeVersion(running));
    audit_to(&cluster, KubeVersion(target))
}

fn on(minor: u32, yaml: &str) -> Report {
    between(minor, minor + 1, snapshot(yaml))
}

/// The message and the fix of the one finding.
fn advice(from: u32, target: u32, image: &str) -> String {
    let report = between(from, target, snapshot(&running(&[image])));
    let [finding] = &report.findings[..] else { panic!("{:?}", report.findings) };
    finding.to_string()
}

#[test]
fn each_add_on_past_its_range_is_a_finding_with_its_own_owner_and_the_rest_are_only_listed() {
    let report = on(
        34,
        &running(&[
            "mirror.example:5000/jetstack/cert-manager-controller:v1.18.2@sha256:00",
            "ghcr.io/kedacore/keda:2.12.0",
            "ghcr.io/kyverno/kyverno:v1.99.0",
            "602401143452.dkr.ecr.us-east-1.amazonaws.com/eks/coredns:v1.11.4-eksbuild.2",
            "ghcr.io/fluxcd/source-controller:v1.7.0",
            "quay.io/argoproj/argocd@sha256:00",
            "cr.l5d.io/linkerd/controller:stable-2.14.10",
            "cr.l5d.io/linkerd/controller:edge-25.4.4",
            "weaveworks/weave-kube:2.8.1",
        ]),
    );
    let mut shown = String::new();
    for finding in &report.findings {
        shown += &format!("{}: {finding}\n", finding.owner.as_ref().unwrap());
    }
    for addon in &report.addons {
        shown += &format!("{} {:?}: {}\n", addon.name, addon.version, addon.stated);
    }
    insta::assert_snapshot!("past_their_range", shown);
    assert!(report.unchecked.iter().any(|entry| entry.reason.contains("Argo CD")));
}

#[test]
fn the_advice_names_a_version_that_spans_the_next_hop() {
    for (running, target, image, fix) in [
        // 2.19 is the first for 1.34, but needs 1.32.
        (31, 34, "kedacore/keda:2.16.0", "Upgrade it to 2.18 first. That lasts until 1.33, where"),
        (31, 32, "kedacore/keda:2.16.0", "Fix: Upgrade it to 2.17 first."),
        (31, 34, "kedacore/keda:2.18.0", "Once the cluster is on 1.33, upgrade it to 2.19."),
        (31, 32, "cluster-autoscaler:v1.31.0", "to 1.32 as soon as the control plane is on 1.32."),
        (35, 36, "kedacore/keda:2.20.0", "knows no later version that fits; look in https://"),
        (35, 36, "ingress-nginx/controller:v1.15.1", "Fix: The project has ended. Plan to"),
    ] {
        let advice = advice(running, target, image);
        assert!(advice.contains(fix), "{advice}");
    }
}

#[test]
fn a_range_without_an_end_ends_where_that_of_a_later_version_does() {
    let advice = advice(31, 32, "rook/ceph:v1.12.0");
    assert!(advice.contains("even 1.13 supports Kubernetes only up to 1.29"), "{advice}");
    assert!(on(28, &running(&["rook/ceph:v1.12.0"])).findings.is_empty());
}

#[test]
fn a_break_is_an_error_only_on_the_way_and_without_its_workaround() {
    let old = running(&["quay.io/strimzi/operator:0.43.0"]);
    let worked_around =
        old.replace("name: a,", "name: a, env: [{name: STRIMZI_KUBERNETES_VERSION}],");
    assert_eq!(verdicts(&on(32, &old)), ["addon-unsupported=error"]);
    assert_eq!(verdicts(&on(33, &old)), ["addon-unsupported=warning"]);
    assert_eq!(on(32, &old).addons[0].first_for_target.as_deref(), Some("0.45.1"));
    assert!(on(30, &old).findings.is_empty());
    assert_eq!(on(32, &worked_around).verdict(), Verdict::AtRisk);
}

#[test]
fn a_version_older_than_the_table_borrows_no_range_and_is_a_risk() {
    let report = on(32, &running(&["quay.io/cilium/cilium:v1.10.4"]));
    assert!(report.findings[0].message.contains("older than upgate's table, which starts at 1.12"));
    assert_eq!(report.verdict(), Verdict::AtRisk);
    let cilium = &report.addons[0];
    assert_eq!((cilium.newest_release, cilium.has_range), (None, false));
    assert_eq!(cilium.first_for_target.as_deref(), Some("1.18.0"));
}

#[test]
fn a_version_that_is_too_new_is_a_risk_unless_the_upgrade_reaches_its_range() {
    // The second is past the table, whose last version needs 1.33 too.
    for image in ["kedacore/keda:2.20.1", "kedacore/keda:2.30.0"] {
        for (minor, verdict) in [(31, Verdict::AtRisk), (32, Verdict::Safe)] {
            let advice = advice(minor, minor + 1, image);
            assert!(advice.contains("needs Kubernetes 1.33 or later, and not 1.32."), "{advice}");
            assert_eq!(on(minor, &running(&[image])).verdict(), verdict);
        }
        assert!(on(33, &running(&[image])).findings.is_empty());
    }
}

#[test]
fn only_the_karpenters_that_panic_are_an_error() {
    let with = |version: &str| {
        on(31, &running(&[&format!("public.ecr.aws/karpenter/controller:{version}")]))
    };
    for (version, verdict) in [
        ("1.0.8", Verdict::AtRisk),
        ("1.1.0", Verdict::DoNotUpgrade),
        ("1.1.1", Verdict::DoNotUpgrade),
        ("1.1.2", Verdict::AtRisk),
        ("1.2.0", Verdict::Safe),
    ] {
        assert_eq!(with(version).verdict(), verdict, "{version}");
    }
    assert_eq!(with("1.1.1").findings[0].fix.to_string(), "Upgrade it to 1.2 first.");
}

#[test]
fn an_add_on_that_the_platform_upgrades_is_only_listed() {
    let ingress = "rancher/nginx-ingress-controller:nginx-1.9.6-hardened1";
    let audit = |namespace: &str, server: &str| {
        let mut cluster = snapshot(&workload("DaemonSet", namespace, "ingress", ingress));
        cluster.git_version = Some(server.into());
        between(31, 32, cluster)
    };
    let bundled = audit("kube-system", "v1.31.1+rke2r1");
    assert!(bundled.findings.is_empty());
    assert_eq!(bundled.addons[0].upgraded_by, Some("RKE2"));
    assert_eq!(audit("shop", "v1.31.1+rke2r1").verdict(), Verdict::AtRisk);
    assert_eq!(audit("kube-system", "v1.31.1").verdict(), Verdict::AtRisk);
}

#[test]
fn an_add_on_is_found_by_its_pods_where_its_workload_is_missing() {
    let pod = "apiVersion: v1
kind: Pod
metadata:
  name: weave-net-a
  namespace: kube-system
  ownerReferences: [{apiVersion: apps/v1, kind: DaemonSet, name: weave-net, controller: true}]
spec: {containers: [{name: weave, image: 'weaveworks/weave-kube:2.8.1'}]}
status: {phase: Running}";
    let report = between(31, 32, live(pod));
    assert_eq!(report.addons[0].object.to_string(), "DaemonSet kube-system/weave-net");
}

#[test]
fn operators_and_agents_without_a_row_are_named_and_the_parts_of_known_ones_are_not() {
    let known = [
        workload("DaemonSet", "kube-system", "cilium", "quay.io/cilium/cilium:v1.18.0"),
        workload("Deployment", "kube-system", "cilium-operator", "quay.io/cilium/operator"),
        workload("DaemonSet", "kube-system", "kube-proxy", "registry.k8s.io/kube-proxy:v1.31.0"),
        workload("Deployment", "tls", "issuer", "quay.io/jetstack/cert-manager-controller"),
        workload("Deployment", "tls", "webhook", "quay.io/jetstack/cert-manager-webhook"),
        workload("Deployment", "shop", "web", "example/web"),
    ];
    let unknown = [
        workload("DaemonSet", "kube-system", "scanner", "example/scanner"),
        workload("Deployment", "tls", "billing", "example/billing-operator"),
    ];
    let named = |yaml: String| {
        let mut unchecked = on(31, &yaml).unchecked.into_iter();
        Some(unchecked.find(|entry| entry.subject == "add-ons that are not listed")?.reason)
    };
    assert_eq!(named(known.concat()), None);
    let reason = named(known.concat() + &unknown.concat()).unwrap();
    assert!(reason.ends_with("support: kube-system/scanner, tls/billing"), "{reason}");
}

#[test]
fn the_config_adds_and_overrides_rows() {
    let config = settings(
        "addons:
- {name: keda, images: [kedacore/keda], ranges: {2.4: 1.20-}}
- {name: Shop, images: [shop], ranges: {1.9: -1.33, 1.10: -1.34}}",
    );
    let cluster = saved(&snapshot(&running(&["kedacore/keda:2.4.0", "example/shop:1.10.2"])));
    let report = Judge::new(&config).audit(&cluster);
    let [finding] = &report.findings[..] else { panic!("{:?}", report.findings) };
    assert!(finding.message.contains("Shop 1.10.2, in Deployment default/w1, supports"));
}

#[test]
fn an_audit_gives_no_advice_on_a_stock_webhook_unless_it_was_widened() {
    let rules = |name: &str, resources: &str| {
        let yaml = format!(
            "apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {{name: a}}
webhooks:
- name: {name}
  clientConfig: {{url: 'https://127.0.0.1/'}}
  rules: [{{apiGroups: [''], apiVersions: [v1], resources: [{resources}], operations: [CREATE]}}]"
        );
        verdicts(&on(33, &yaml))
    };
    let advice = ["webhook-on-system-objects=warning"];
    assert!(rules("mservice.elbv2.k8s.aws", "services").is_empty());
    assert_eq!(rules("mservice.example.com", "services"), advice);
    assert_eq!(rules("mservice.elbv2.k8s.aws", "services, secrets"), advice);
    // A rule whose faults stop an upgrade is never passed over.
    assert_eq!(rules("rancher.cattle.io.pods", "pods"), ["webhook-blocks-critical-pods=warning"]);
}
