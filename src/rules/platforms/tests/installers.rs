//! The pods by which a platform upgrades its nodes. `tests/cluster/installer_pods.rs` has what a
//! real API server and scheduler make of a Plan's.

use crate::{
    finding::{
        Finding,
        Gravity::{self, Error, Risk},
    },
    k8s::{
        identity::{Kind, ObjectRef},
        labels::Selector,
    },
    knowledge::pool_settings::PoolSettings,
    snapshot::{
        Snapshot,
        node_tools::{NodeTools, PlanJobs, UpgradePlan},
    },
    testing::{audit, live, observing},
};

const K3S: &str = "
apiVersion: v1
kind: Node
metadata: {name: a, labels: {role: server}}
spec: {taints: [TAINTS]}
status: {nodeInfo: {kubeletVersion: v1.34.1+k3s1}, conditions: [{type: Ready, status: 'True'}]}
---
apiVersion: v1
kind: Namespace
metadata: {name: system-upgrade, labels: {pod-security.kubernetes.io/enforce: privileged}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {namespace: system-upgrade, name: system-upgrade-controller}
spec:
  replicas: 1
  template: {spec: {nodeSelector: {role: server}, tolerations: [{key: gpu, operator: Exists}]}}
";

const OPENSHIFT: &str = "
apiVersion: v1
kind: Node
metadata:
  name: a
  creationTimestamp: '2020-01-01T00:00:00Z'
  labels: {node.openshift.io/os_id: rhel, kubernetes.io/os: linux}
status: {nodeInfo: {kubeletVersion: v1.34.1}, conditions: [{type: Ready, status: 'True'}]}
---
apiVersion: v1
kind: Namespace
metadata:
  name: openshift-machine-config-operator
  labels: {pod-security.kubernetes.io/enforce: privileged}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {namespace: openshift-machine-config-operator, name: machine-config-daemon}
spec: {template: {spec: {hostPID: true, nodeSelector: {kubernetes.io/os: linux}}}}
---
apiVersion: v1
kind: Pod
metadata:
  namespace: openshift-machine-config-operator
  name: machine-config-daemon-a
  ownerReferences:
  - {apiVersion: apps/v1, kind: DaemonSet, name: machine-config-daemon, controller: true}
spec: {nodeName: a}
status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}
";

fn with_plan(objects: &str, tolerations: &str) -> Snapshot {
    let kind = Kind::new("upgrade.cattle.io/v1", "Plan");
    let jobs = PlanJobs {
        plan: ObjectRef::namespaced(kind, "system-upgrade", "servers"),
        tolerations: serde_saphyr::from_str(tolerations).unwrap(),
        image: "rancher/k3s-upgrade:v1.35.0-k3s1".into(),
        labels: Default::default(),
        service_account: String::new(),
        priority_class: String::new(),
    };
    let plan = UpgradePlan {
        nodes: Selector::default(),
        settings: PoolSettings::default(),
        jobs: Some(jobs),
    };
    observing(live(objects), NodeTools { plans: vec![plan], ..NodeTools::default() })
}

fn k3s(taints: &str) -> String {
    K3S.replace("TAINTS", taints)
}

fn blocked(cluster: &Snapshot) -> Vec<Finding> {
    let mut findings = audit(cluster).findings;
    findings.retain(|finding| finding.rule == "installer-blocked");
    findings
}

#[track_caller]
fn assert_blocked(cluster: &Snapshot, gravity: Gravity, words: &str) {
    let findings = blocked(cluster);
    let [finding] = &findings[..] else { panic!("{findings:#?}") };
    assert!(finding.gravity() == gravity && finding.to_string().contains(words), "{finding}");
}

#[track_caller]
fn assert_free(cluster: &Snapshot) {
    assert!(blocked(cluster).is_empty(), "{:#?}", blocked(cluster));
}

#[test]
fn a_plan_must_tolerate_the_lasting_taints_of_its_nodes() {
    let tainted = k3s("{key: gpu, effect: NoSchedule}");
    assert_blocked(&with_plan(&tainted, "[]"), Error, "--type=merge");
    assert_blocked(&with_plan(&tainted, "[{key: other}]"), Error, "/spec/tolerations/-");
    assert_free(&with_plan(&tainted, "[{operator: Exists}]"));
    for passing in [
        "{key: gpu, effect: PreferNoSchedule}",
        "{key: node.kubernetes.io/unschedulable, effect: NoSchedule}",
    ] {
        assert_free(&with_plan(&k3s(passing), "[]"));
    }
}

#[test]
fn a_plans_namespace_must_allow_privileged_pods_unless_it_is_exempt() {
    let strict = k3s("").replace("enforce: privileged", "enforce: baseline");
    assert_blocked(&with_plan(&strict, "[]"), Risk, "may exempt that namespace");
}

#[test]
fn without_a_rehearsal_the_report_names_what_could_refuse_a_plans_pod() {
    let untried = |namespace: &str| {
        let quota = format!(
            "{}---\napiVersion: v1\nkind: ResourceQuota\nmetadata: {{namespace: {namespace}, \
             name: small}}\nspec: {{}}",
            k3s("")
        );
        let mut unchecked = audit(&with_plan(&quota, "[]")).unchecked.into_iter();
        unchecked.find(|entry| entry.subject == "the Plans' pods").map(|entry| entry.reason)
    };
    assert!(untried("system-upgrade").unwrap().starts_with("ResourceQuota system-upgrade/small"));
    assert_eq!(untried("kube-system"), None);
}

#[test]
fn the_controller_needs_a_replica_and_a_node_where_a_plan_depends_on_it() {
    let tolerant = "[{operator: Exists}]";
    let stopped = k3s("").replace("replicas: 1", "replicas: 0");
    assert_blocked(&with_plan(&stopped, tolerant), Error, "is scaled to zero");
    assert_free(&live(&stopped));

    let tainted = k3s("{key: dedicated, effect: NoSchedule}");
    assert_blocked(&with_plan(&tainted, tolerant), Error, "kubectl taint node a dedicated-");
    let unlabelled = k3s("").replace("labels: {role: server}", "labels: {}");
    assert_blocked(&with_plan(&unlabelled, tolerant), Error, "none has the labels");
}

#[test]
fn the_machine_config_daemon_must_be_admitted_and_be_on_each_node_that_it_selects() {
    assert_free(&live(OPENSHIFT));
    let strict = OPENSHIFT.replace("enforce: privileged", "enforce: restricted");
    assert_blocked(&live(&strict), Risk, "by a privileged pod");

    let elsewhere = OPENSHIFT.replace("nodeName: a", "nodeName: b");
    assert_blocked(&live(&elsewhere), Error, "has none on Node a");
    assert_free(&live(&elsewhere.replacen("kubernetes.io/os: linux", "kubernetes.io/os: x", 1)));
    let just_joined =
        elsewhere.replace("2020-01-01T00:00:00Z", &jiff::Timestamp::now().to_string());
    assert_free(&live(&just_joined));
}
