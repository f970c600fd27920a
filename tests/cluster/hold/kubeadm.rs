//! The real `kubeadm upgrade plan`, on an API server dressed up as one of kubeadm's.

use std::{path::Path, process::Command};

use serde_json::{Value, json};

use super::setup::{self, ERROR, HELD, RUNNING, wait_until_held};
use crate::harness::{
    cluster::Cluster,
    objects::{self, allowing, merged, object},
    process::{Ran, run},
    tools, wait_until,
};

const VERSION: &str = "v1.33.4";
const KUBEADM: &str = "kubeadm.kubernetes.io";

/// kubeadm looks for the node of this host's name. Its runtime's socket is given, and never used.
fn node(cluster: &Cluster, kubelet: &str) -> Value {
    let host = run(Command::new("uname").arg("-n"), "").ok().stdout.trim().to_lowercase();
    let socket = format!("unix://{}", cluster.path("cri.sock").display());
    let fields = json!({
        "metadata": {
            "labels": {"node-role.kubernetes.io/control-plane": ""},
            "annotations": {"kubeadm.alpha.kubernetes.io/cri-socket": socket},
        },
        "status": {
            "nodeInfo": {"kubeletVersion": kubelet},
            "conditions": [{"type": "Ready", "status": "True"}],
        },
    });
    object("v1", "Node", &host, fields)
}

fn dress_up(cluster: &Cluster) {
    let node = node(cluster, VERSION);
    cluster.create(&node).ok();
    // As the controller does for a node that is Ready.
    cluster.patch(&node, "", &json!({"spec": {"taints": null}})).ok();
    for component in ["kube-apiserver", "kube-controller-manager", "kube-scheduler"] {
        let labels = json!({"component": component, "tier": "control-plane"});
        let mut pod = objects::pod(&format!("kube-system/{component}"), labels);
        pod["metadata"]["annotations"]
            [format!("{KUBEADM}/{component}.advertise-address.endpoint")] =
            format!("{}:6443", cluster.address(1)).into();
        pod["spec"]["nodeName"] = node["metadata"]["name"].clone();
        pod["spec"]["containers"][0]["image"] = format!("{component}:{VERSION}").into();
        cluster.create(&pod).ok();
    }
    let config_map = |name: &str, key: &str, content: Value| {
        let fields = json!({"data": {key: content.to_string()}});
        cluster.create(&object("v1", "ConfigMap", &format!("kube-system/{name}"), fields)).ok()
    };
    let kind = |api_version: &str, kind: &str| json!({"apiVersion": api_version, "kind": kind});
    let own = kind("kubeadm.k8s.io/v1beta4", "ClusterConfiguration");
    let own = merged(own, &json!({"kubernetesVersion": VERSION}));
    config_map("kubeadm-config", "ClusterConfiguration", own);
    let kubelet = kind("kubelet.config.k8s.io/v1beta1", "KubeletConfiguration");
    config_map("kubelet-config", "kubelet", kubelet);
}

fn health_check() -> Value {
    let mut pod = objects::pod("kube-system/any", json!({}));
    pod["spec"]["restartPolicy"] = "Never".into();
    let spec = json!({"template": {"spec": pod["spec"]}});
    object("batch/v1", "Job", "kube-system/upgrade-health-check-1", json!({"spec": spec}))
}

/// Stands in for the Job's controller and its pod.
fn complete_jobs(cluster: &Cluster) {
    let mut jobs = cluster.get("/apis/batch/v1/namespaces/kube-system/jobs").ok().json();
    let time = "2026-01-01T00:00:00Z";
    let conditions =
        ["SuccessCriteriaMet", "Complete"].map(|kind| json!({"type": kind, "status": "True"}));
    let status = json!({"startTime": time, "completionTime": time, "conditions": conditions});
    for job in jobs["items"].take().as_array().unwrap() {
        let job = merged(job.clone(), &json!({"apiVersion": "batch/v1", "kind": "Job"}));
        cluster.patch(&job, "/status", &json!({"status": status})).ok();
    }
}

/// With a version given, kubeadm asks no server but the cluster's.
fn plan(cluster: &Cluster, also_ignored: &str) -> Command {
    let mut kubeadm =
        cluster.command(tools::server("kube-apiserver", "1.34").with_file_name("kubeadm"));
    kubeadm.args(["upgrade", "plan", "v1.34.3", "--kubeconfig"]);
    kubeadm.arg(cluster.path("admin.kubeconfig"));
    let absent = "IsPrivilegedUser,StaticPodManifest,CoreDNSUnsupportedPlugins,CoreDNSMigration";
    kubeadm.arg(format!("--ignore-preflight-errors={absent}{also_ignored}"));
    kubeadm
}

fn plans<const N: usize>(cluster: &Cluster, also_ignored: [&str; N]) -> [Ran; N] {
    std::thread::scope(|scope| {
        let commands = also_ignored.map(|checks| plan(cluster, checks));
        let runs = commands.map(|mut kubeadm| scope.spawn(move || run(&mut kubeadm, "")));
        wait_until("kubeadm has ended", || {
            complete_jobs(cluster);
            runs.iter().all(|run| run.is_finished())
        });
        runs.map(|run| run.join().unwrap())
    })
}

#[test]
fn kubeadm_upgrade_plan_fails_until_the_fix() {
    let is_a_node = Path::new("/etc/kubernetes/kubelet.conf").exists();
    assert!(!is_a_node, "kubeadm would use the credentials of the cluster that this host is in");
    let cluster = Cluster::with(RUNNING, &[]);
    dress_up(&cluster);
    setup::block_drains(&cluster);
    let gate = setup::run(&cluster, &json!({}));
    let try_job = || cluster.dry_run().create(&health_check());
    let denial = wait_until_held(try_job);
    assert!(denial.contains("--ignore-preflight-errors=CreateJob"), "{denial}");

    // Side by side, since each retries for 15 s.
    let [held, overridden] = plans(&cluster, ["", ",CreateJob"]);
    overridden.ok();
    let held = held.fails_with("[ERROR CreateJob]");
    assert!(held.stderr.contains(HELD) && held.stderr.contains(ERROR), "{held:#?}");
    cluster.dry_run().create(&allowing(health_check(), HELD)).warned_of(HELD);

    // A control-plane kubelet behind its API server: kubeadm is run again in mid-upgrade.
    let set_kubelet = |version| {
        let node = node(&cluster, version);
        cluster.patch(&node, "/status", &node).ok()
    };
    set_kubelet("v1.32.3");
    try_job().clean();
    set_kubelet(VERSION);
    // One that is long dead shows no such thing.
    let mut dead = node(&cluster, "v1.32.3");
    (dead["metadata"]["name"], dead["status"]["conditions"][0]["status"]) =
        ("dead".into(), "Unknown".into());
    cluster.create(&dead).ok();
    try_job().denied_by(HELD);
    cluster.delete(&dead);

    setup::mend(&cluster, &denial);
    let [fixed] = plans(&cluster, [""]);
    assert!(fixed.ok().stdout.contains("kubeadm upgrade apply v1.34.3"));

    setup::block_drains(&cluster);
    wait_until_held(try_job);
    drop(gate);
    try_job().clean();
}
