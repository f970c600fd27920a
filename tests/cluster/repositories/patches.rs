//! Each kind of fix that has a patch: the patch applies, and what it builds ends the finding in a
//! real cluster.

use std::{fs, path::PathBuf};

use serde_json::{Value, json};

use crate::harness::{
    cluster::Cluster,
    git,
    nodes::{Nodes, UNREADY},
    objects::{
        ADMISSION, api_service, budget, cni, crd, crd_with_schema, merged, namespace, object,
        stream, unpublishable, webhook, webhooks, workload,
    },
    process::{Ran, run, upgate_binary},
    tools, wait_for, wait_until,
};

/// A Git repository with a base and an overlay, from which a cluster is deployed.
struct Deployed<'a> {
    cluster: &'a Cluster,
    folder: PathBuf,
    /// How the names of the rules begin whose findings the patch must end.
    rule: &'static str,
    flags: &'static [&'static str],
}

/// With a comment above each line, and another after it.
fn commented(objects: &[Value]) -> String {
    let comment = |(number, line): (usize, &str)| format!("# above {number}\n{line}  # after\n");
    stream(objects).lines().filter(|line| !line.is_empty()).enumerate().map(comment).collect()
}

impl<'a> Deployed<'a> {
    fn new(cluster: &'a Cluster, rule: &'static str, objects: &[Value]) -> Self {
        let folder = tempfile::tempdir_in(cluster.path("")).unwrap().keep();
        for (name, text) in [
            ("base/objects.yaml", &*commented(objects)),
            ("base/kustomization.yaml", "resources: [objects.yaml]"),
            ("live/kustomization.yaml", "resources: [../base]"),
        ] {
            fs::create_dir_all(folder.join(name).parent().unwrap()).unwrap();
            fs::write(folder.join(name), text).unwrap();
        }
        git::init(&folder);
        Self { cluster, folder, rule, flags: &[] }
    }

    fn without_kustomize(self) -> Self {
        fs::remove_dir_all(self.folder.join("live")).unwrap();
        fs::remove_file(self.folder.join("base/kustomization.yaml")).unwrap();
        self
    }

    fn upgate(&self, args: &[&str]) -> Ran {
        run(self.cluster.command(upgate_binary()).current_dir(&self.folder).args(args), "")
    }

    fn audit(&self, format: &str) -> Ran {
        self.upgate(&[&["audit", "--repo", ".", "-o", format], self.flags].concat())
    }

    fn try_apply(&self, flags: &[&str]) -> Ran {
        let mut kubectl = self.cluster.command(tools::kubectl());
        let source =
            if self.folder.join("live").exists() { ["-k", "live"] } else { ["-f", "base"] };
        run(kubectl.current_dir(&self.folder).arg("apply").args(source).args(flags), "")
    }

    fn findings(&self) -> Vec<Value> {
        let mut findings = self.audit("json").findings();
        findings.retain(|finding| {
            let rule = finding["rule"].as_str().unwrap();
            // No webhook here has a backend, which no patch changes.
            rule.starts_with(self.rule) && rule != "webhook-backend-down"
        });
        findings
    }

    /// Returns the lines that the patch changed, without their indentation and comments.
    fn patch_with(&self, diff: &str) -> Vec<String> {
        let file = self.folder.join("base/objects.yaml");
        let comments = || {
            let text = fs::read_to_string(&file).unwrap();
            Vec::from_iter(text.lines().filter_map(|line| Some(line.split_once('#')?.1.to_owned())))
        };
        let before = comments();
        let changes = git::apply(&self.folder, diff);
        assert_eq!(comments(), before, "{diff}");
        assert_eq!(changes[0], "base/objects.yaml");
        let bare = |line: &String| {
            format!("{}{}", &line[..1], line[1..].trim_end_matches("# after").trim())
        };
        changes[1..].iter().map(bare).collect()
    }

    /// `apply_flags` are for kubectl, before and after the patch. `settle` follows each apply.
    #[track_caller]
    fn mend_with(&self, apply_flags: &[&str], settle: impl Fn()) -> Vec<String> {
        self.try_apply(apply_flags).ok();
        settle();
        let found = wait_for(self.rule, || Some(self.findings()).filter(|all| !all.is_empty()));
        for finding in found {
            let file = finding["source"]["file"].as_str().unwrap_or_default();
            assert_eq!(file.trim_start_matches("./"), "base/objects.yaml", "{finding:#}");
        }
        let changes = self.patch_with(&self.audit("diff").stdout);
        self.try_apply(apply_flags).ok();
        settle();
        wait_until(&format!("{changes:?} ends {}", self.rule), || self.findings().is_empty());
        changes
    }

    #[track_caller]
    fn mend(&self) -> Vec<String> {
        self.mend_with(&[], || {})
    }
}

#[test]
fn each_patch_of_a_crd_or_a_webhook_ends_its_finding() {
    let cluster = Cluster::start();
    removed_api(&cluster);
    crds(&cluster);
    webhook_configuration(&cluster);
}

mod slow {
    use super::*;

    #[test]
    #[ignore = "`make oracle-slow` runs it"]
    fn each_patch_of_a_budget_a_quota_or_a_plan_ends_its_finding() {
        let cluster = Nodes::cluster();
        let nodes = Nodes::start(&cluster);
        let k3s = json!({"status": {"nodeInfo": {"kubeletVersion": "v1.34.1+k3s1"}}});
        let taints = json!({"spec": {"taints": [{"key": "gpu", "effect": "NoSchedule"}]}});
        nodes.add_with("a", &k3s);
        nodes.add_with("b", &k3s);
        nodes.add_with("gpu", &merged(k3s, &taints));

        budgets(&cluster, &nodes);
        quota(&cluster, &nodes);
        installer(&cluster);
        unready_pods(&cluster, &nodes);
    }
}

fn budgets(cluster: &Cluster, nodes: &Nodes<'_>) {
    cluster.create(&namespace("shop")).ok();
    let mut objects = Vec::new();
    for (name, terms) in [
        ("shop/least", json!({"minAvailable": 2})),
        ("shop/none", json!({"maxUnavailable": 0})),
        ("shop/share", json!({"minAvailable": "100%"})),
    ] {
        objects.extend([workload("Deployment", name, json!({"replicas": 2})), budget(name, terms)]);
    }
    let settle = || {
        nodes.wait_for_running("shop", 6);
        nodes.wait_for_budgets();
    };
    // Argo CD and Helm 3 apply as kubectl does by default, and Flux and Helm 4 on the server.
    for apply_flags in [&[][..], &["--server-side"]] {
        let deployed = Deployed::new(cluster, "pdb-blocks-drain", &objects);
        assert_eq!(
            deployed.mend_with(apply_flags, settle),
            [
                "-minAvailable: 2",
                "+minAvailable: 1",
                "-maxUnavailable: 0",
                "+maxUnavailable: 1",
                "-minAvailable: 100%",
                "+minAvailable: null",
                "+maxUnavailable: 1",
            ]
        );
        cluster.kubectl(&["delete", "pdb", "--all", "-n", "shop"], "").ok();
    }
}

fn unready_pods(cluster: &Cluster, nodes: &Nodes<'_>) {
    cluster.create(&namespace("sick")).ok();
    let spec = json!({"replicas": 2, "template": {"metadata": {"annotations": {UNREADY: "2"}}}});
    let objects =
        [workload("Deployment", "sick/web", spec), budget("sick/web", json!({"minAvailable": 1}))];
    let settle = || {
        nodes.wait_for_running("sick", 2);
        wait_until("the budget has counted its pods", || {
            let live = cluster.read(&objects[1]).json();
            live["status"]["observedGeneration"] == live["metadata"]["generation"]
                && live["status"]["expectedPods"] == 2
        });
    };
    let changes = Deployed::new(cluster, "pdb-blocks-drain", &objects).mend_with(&[], settle);
    assert_eq!(changes, ["+unhealthyPodEvictionPolicy: AlwaysAllow"]);
}

fn quota(cluster: &Cluster, nodes: &Nodes<'_>) {
    let limit = json!({"spec": {"hard": {"pods": 5}}});
    let quota = object("v1", "ResourceQuota", "shop/pods", limit);
    nodes.wait_for_running("shop", 6);
    let changes = Deployed::new(cluster, "pod-cannot-return", &[quota]).mend();
    assert_eq!(changes[0], "-pods: 5");
}

/// An audit cannot find this one, as the API server serves the live object in its new version.
fn removed_api(cluster: &Cluster) {
    let live = budget("default/web", json!({"minAvailable": 1}));
    cluster.kubectl(&["apply", "-f", "-"], &stream([&live])).ok();
    let old = merged(live, &json!({"apiVersion": "policy/v1beta1"}));
    let deployed = Deployed::new(cluster, "removed-api", &[old]);
    deployed.try_apply(&[]).fails_with("no matches for kind");
    let diff = deployed.upgate(&["check", ".", "--cluster", "-o", "diff"]).stdout;
    assert_eq!(
        deployed.patch_with(&diff),
        ["-apiVersion: policy/v1beta1", "+apiVersion: policy/v1"]
    );
    deployed.try_apply(&[]).ok();
    assert_eq!(deployed.upgate(&["check", ".", "--cluster", "-o", "json"]).verdicts(), [""; 0]);
}

fn installer(cluster: &Cluster) {
    cluster.create(&namespace("system-upgrade")).ok();
    let open = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    cluster.establish(&crd_with_schema("plans.upgrade.cattle.io", open));
    let spec = json!({"spec": {
        "concurrency": 1, "nodeSelector": {}, "version": "v1.35.0+k3s1",
        "upgrade": {"image": "rancher/k3s-upgrade"},
    }});
    let plan = object("upgrade.cattle.io/v1", "Plan", "system-upgrade/agents", spec);
    let changes = Deployed::new(cluster, "installer-blocked", &[plan]).mend();
    assert_eq!(changes, ["+tolerations:", "+- key: gpu", "+operator: Exists"]);

    let rule = json!({
        "apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"], "operations": ["CREATE"],
    });
    let validations = [json!({"expression": "!has(object.spec.hostPID)"})];
    let spec = json!({"matchConstraints": {"resourceRules": [rule]}, "validations": validations});
    let policy = object(ADMISSION, "ValidatingAdmissionPolicy", "no-host", json!({"spec": spec}));
    let spec = json!({"spec": {"policyName": "no-host", "validationActions": ["Deny"]}});
    let binding = object(ADMISSION, "ValidatingAdmissionPolicyBinding", "no-host", spec);
    let deployed = Deployed::new(cluster, "installer-blocked", &[policy, binding]);
    let changes = Deployed { flags: &["--rehearse"], ..deployed }.mend();
    assert_eq!(changes[0], "+matchConditions:");
}

fn crds(cluster: &Cluster) {
    let with_short_names = |name, short: &[&str]| {
        merged(crd(name), &json!({"spec": {"names": {"shortNames": short}}}))
    };
    cluster.establish(&with_short_names("backups.db.test", &["bk"]));
    let second = with_short_names("buckets.db.test", &["bk", "bkt"]);
    let deployed = Deployed::new(cluster, "crd-name-conflict", std::slice::from_ref(&second));
    assert_eq!(deployed.mend(), ["-- bk", "+"]);
    cluster.wait_established(&second);

    let deployed = Deployed::new(cluster, "unpublishable-schema", &[unpublishable("notes.a.test")]);
    // Kustomize refuses such a character.
    assert_eq!(deployed.without_kustomize().mend()[1], "+description: \"’\"");

    cluster.create(&api_service("v1.b.test", "default/api")).ok();
    let deployed = Deployed::new(cluster, "duplicate-openapi-path", &[crd("widgets.b.test")]);
    assert_eq!(deployed.mend(), ["-served: true", "+served: false"]);
}

fn webhook_configuration(cluster: &Cluster) {
    cluster.create(&cni("kube-system/cni")).ok();
    let slow = json!({"failurePolicy": "Ignore", "timeoutSeconds": 30});
    let condition = json!({"name": "in-shop", "expression": "request.namespace == 'shop'"});
    let fragile = json!({"matchConditions": [condition]});
    let configuration = webhooks(
        "guard",
        [
            webhook("nodes", "", &["nodes"]),
            merged(webhook("fragile", "", &["nodes"]), &fragile),
            webhook("pods", "", &["pods"]),
            merged(webhook("leases", "coordination.k8s.io", &["leases"]), &slow),
        ],
    );
    let changes = Deployed::new(cluster, "webhook-", &[configuration]).mend();
    let repaired = "-- expression: request.namespace == 'shop'";
    for line in ["+matchConditions:", "+namespaceSelector:", "-timeoutSeconds: 30", repaired] {
        assert!(changes.contains(&line.into()), "{changes:#?}");
    }
}
