//! `-o script` on a real server, for the findings of every labelled case and real add-on.

use std::{collections::BTreeSet, fs};

use serde_json::{Value, json};

use crate::harness::{
    client::location,
    cluster::Cluster,
    corpus,
    objects::{self, cni, merged, namespace, object, pod, stream},
    process::{Ran, upgate},
    wait_until,
};

/// No backend runs here, which is not what the manifests are at fault for.
const CONFIG: &str = "rules: {webhook-backend-down: off, apiservice-unavailable: off}";
const CALLS: &str = "apiserver_admission_webhook_admission_duration_seconds_count";

struct Trial {
    cluster: Cluster,
    config: String,
    /// The names of the inputs whose errors the script ended, with the commands as printed.
    mended: BTreeSet<String>,
    /// Those that took a command which is commented out.
    mended_by_hand: BTreeSet<String>,
    ordinary_calls: f64,
}

fn is_kind(object: &Value, ending: &str) -> bool {
    object["kind"].as_str().unwrap().ends_with(ending)
}

impl Trial {
    fn start() -> Self {
        let cluster = Cluster::start();
        cluster.put_all(&[namespace("tenant"), pod("tenant/waiting", json!({}))]);
        let config = cluster.write("script.yaml", CONFIG);
        let (mended, mended_by_hand) = Default::default();
        Self { cluster, config, mended, mended_by_hand, ordinary_calls: 0.0 }
    }

    fn audit(&self, format: &str) -> Ran {
        self.cluster.upgate(&["audit", "--config", &self.config, "-o", format], "")
    }

    /// Updates are left out: the API server renews its own Lease every ten seconds, and a webhook
    /// on Leases is called for that too.
    fn calls_for_creations(&self) -> f64 {
        self.cluster
            .sum_of_series(|line| line.starts_with(CALLS) && line.contains(r#"operation="CREATE""#))
    }

    /// How often webhooks are called for what an ordinary user creates.
    fn calls_for_a_tenant(&self) -> f64 {
        let tenant = self.cluster.acting_as("alice", &["system:masters"]).dry_run();
        let before = self.calls_for_creations();
        for object in [
            pod("tenant/web", json!({})),
            object("v1", "Secret", "tenant/web", json!({})),
            object("v1", "Node", "own", json!({})),
            object("coordination.k8s.io/v1", "Lease", "tenant/web", json!({})),
            object("rbac.authorization.k8s.io/v1", "ClusterRole", "own", json!({})),
            objects::service("tenant/web", "web"),
        ] {
            tenant.create(&object);
        }
        let binding = object("v1", "Binding", "tenant/waiting", json!({"target": {"name": "a"}}));
        tenant.post("/api/v1/namespaces/tenant/pods/waiting/binding", &binding);
        self.calls_for_creations() - before
    }

    /// Webhooks go in last, since they would refuse the rest. `false` if the server refuses one.
    fn apply(&self, objects: &mut [Value]) -> bool {
        objects.sort_by_key(|object| is_kind(object, "WebhookConfiguration"));
        objects.iter().all(|object| {
            if let Some(name) = object["metadata"]["namespace"].as_str() {
                self.cluster.create(&namespace(name));
            }
            let is_stored = self.cluster.put(object).is_ok();
            if is_stored && is_kind(object, "CustomResourceDefinition") {
                wait_until("the CRD's names are decided", || {
                    !self.cluster.condition(object, "NamesAccepted").is_null()
                });
            }
            is_stored
        })
    }

    fn remove(&self, objects: &[Value]) {
        for object in objects.iter().rev() {
            if is_kind(object, "Namespace") {
                let bare = namespace(object["metadata"]["name"].as_str().unwrap());
                wait_until("the labels are gone", || self.cluster.put(&bare).is_ok());
            } else if is_kind(object, "APIService") {
                self.cluster.begin_deleting(object);
            } else {
                wait_until("the object is gone", || {
                    self.cluster.begin_deleting(object).status == 404
                });
            }
        }
    }

    fn specs(&self, objects: &[Value]) -> Vec<Value> {
        let spec = |object| {
            let live = self.cluster.get(&location(object)).json();
            json!([live["spec"], live["webhooks"]])
        };
        objects.iter().filter(|object| !is_kind(object, "APIService")).map(spec).collect()
    }

    /// Pastes the last line that a script printed.
    fn undo(&self, script: &Ran) -> Ran {
        self.cluster.run_script(script.stdout.lines().last().unwrap_or_default())
    }

    fn mend(&mut self, name: &str, mut objects: Vec<Value>) {
        if self.apply(&mut objects) {
            let script = self.audit("script");
            let calls = self.calls_for_a_tenant();
            let before = self.specs(&objects);
            let undone = self.undo(&self.cluster.run_script(&script.stdout).ok());
            assert_eq!(undone.code, 0, "{name}: {undone:?}\n{}", script.stdout);
            assert_eq!(self.specs(&objects), before, "{name}");
            let script = self.audit("script");
            self.cluster.run_script(&script.stdout).ok();
            let mut after = self.audit("text");
            if after.code != 0 {
                let reviewed = script.stdout.replace("\n# kubectl ", "\nkubectl ");
                self.cluster.run_script(&reviewed);
                after = self.audit("text");
                self.mended_by_hand.insert(name.into());
            } else if script.code == 1 {
                self.mended.insert(name.into());
            }
            assert_eq!(after.code, 0, "{name}: {}\n{}", script.stdout, after.stdout);
            let calls_after = self.calls_for_a_tenant();
            assert!(calls_after >= calls, "{name}: {calls}, then {calls_after}\n{}", script.stdout);
            self.ordinary_calls += calls;

            let once = self.specs(&objects);
            self.cluster.run_script(&script.stdout);
            assert_eq!(self.specs(&objects), once, "{name}");
        }
        self.remove(&objects);
    }
}

fn has_findings(objects: &[Value]) -> bool {
    !upgate(&["check", "-", "-o", "json"], stream(objects)).findings().is_empty()
}

#[test]
fn a_patch_fails_on_an_object_that_has_changed_since_the_audit() {
    let trial = Trial::start();
    let hidden = objects::crd("racks.storage.k8s.io");
    trial.cluster.establish(&hidden);
    let stale = trial.audit("script").stdout;
    trial.cluster.patch(&hidden, "", &json!({"spec": {"names": {"shortNames": ["rk"]}}})).ok();
    assert_eq!((trial.cluster.run_script(&stale).code, trial.audit("text").code), (1, 1));
    trial.cluster.run_script(&trial.audit("script").stdout).ok();
    trial.audit("text").ok();
}

#[test]
fn a_quota_is_raised_with_room_for_a_surge_is_never_lowered_and_is_put_back() {
    let trial = Trial::start();
    let cluster = &trial.cluster;
    cluster.start_controllers("deployment,replicaset,resourcequota");
    let container = json!({"name": "a", "image": "a", "resources": {"requests": {"cpu": "100m"}}});
    let spec = json!({"replicas": 3, "template": {"spec": {"containers": [container]}}});
    cluster.create(&objects::workload("Deployment", "default/web", spec)).ok();
    // A pod that is created while a new quota is first counted can be missed for five minutes.
    wait_until("the pods exist", || {
        cluster.kubectl(&["get", "pods", "-o", "name"], "").stdout.lines().count() == 3
    });
    let quota =
        object("v1", "ResourceQuota", "default/cpu", json!({"spec": {"hard": {"cpu": "200m"}}}));
    cluster.create(&quota).ok();
    let limit = |part: &str| cluster.read(&quota).json()[part]["hard"]["cpu"].take();
    let set = |cpu: &str| {
        cluster.patch(&quota, "", &json!({"spec": {"hard": {"cpu": cpu}}})).ok();
        wait_until("the quota is in force", || limit("status") == cpu);
    };
    set("1");
    wait_until("it counts every pod", || {
        cluster.read(&quota).json()["status"]["used"]["cpu"] == "300m"
    });
    set("200m");
    let script = trial.audit("script").stdout;
    assert!(script.contains("--context test") && script.contains("--kubeconfig /"), "{script}");

    set("4");
    assert_eq!((cluster.run_script(&script).code, limit("spec")), (1, json!("4")));
    set("200m");
    let ran = cluster.run_script(&script).ok();
    assert_eq!(limit("spec"), "400m");
    set("4");
    assert_eq!((trial.undo(&ran).code, limit("spec")), (1, json!("4")));
    set("400m");
    assert_eq!((trial.undo(&ran).code, limit("spec")), (0, json!("200m")));
}

#[test]
#[ignore = "needs UPGATE_CORPUS"]
fn the_script_mends_every_labelled_case() {
    let mut trial = Trial::start();
    let folder = fs::read_dir(corpus::folder().unwrap().join("../cases")).unwrap();
    for path in folder.map(|entry| entry.unwrap().path()).collect::<BTreeSet<_>>() {
        let text = fs::read_to_string(&path).unwrap();
        if text.contains("# expect: ") && !text.contains("# expect: clean") {
            let before = fs::read_to_string(path.with_extension("before.yaml")).unwrap_or_default();
            let objects = objects::parse(&format!("{before}\n---\n{text}"));
            trial.mend(path.file_stem().unwrap().to_str().unwrap(), objects);
        }
    }
    assert!(trial.mended.len() >= 17 && trial.ordinary_calls >= 10.0, "{:?}", trial.mended);
    // Whether a pod may go down, and which of two budgets is wanted, is the user's to say.
    assert_eq!(
        Vec::from_iter(trial.mended_by_hand),
        ["budget-on-one-ordinal", "two-budgets-one-pod"]
    );
}

#[test]
#[ignore = "needs UPGATE_CORPUS"]
fn the_script_mends_every_real_add_on() {
    let mut trial = Trial::start();
    let agent = json!({"spec": {"template": {"spec": {"hostNetwork": true}}}});
    let network = [namespace("calico-system"), merged(cni("calico-system/calico-node"), &agent)];
    for name in corpus::names() {
        let kinds = ["WebhookConfiguration", "PodDisruptionBudget", "Deployment"];
        let found = kinds.into_iter().flat_map(|kind| corpus::objects(&name, kind));
        let place = |object: Value| match is_kind(&object, "WebhookConfiguration") {
            true => merged(object, &json!({"metadata": {"namespace": null}})),
            false => merged(json!({"metadata": {"namespace": "cosign-system"}}), &object),
        };
        let objects: Vec<Value> = network.iter().cloned().chain(found.map(place)).collect();
        if has_findings(&objects) {
            trial.mend(&name, objects);
        }
    }
    for [with_crds, with_backend] in
        [["kyverno", "reports-server-0.1.1-apiservices"], ["calico-v3-crds", "calico-apiserver"]]
    {
        let apis = corpus::objects(with_backend, "APIService").into_iter();
        let apis =
            Vec::from_iter(apis.map(|api| merged(api, &json!({"metadata": {"namespace": null}}))));
        let mut objects = corpus::objects(with_crds, "CustomResourceDefinition");
        objects.retain(|crd| apis.iter().any(|api| api["spec"]["group"] == crd["spec"]["group"]));
        trial.mend(with_backend, [objects, apis].concat());
    }
    let errors = ["calico-apiserver", "k8tz", "linkerd-ha", "reports-server-0.1.1-apiservices"];
    assert!(errors.iter().all(|&name| trial.mended.contains(name)), "{:?}", trial.mended);
    // Each has a budget over a single replica.
    assert_eq!(
        Vec::from_iter(trial.mended_by_hand),
        ["knative-serving", "sigstore-policy-controller"]
    );
}
