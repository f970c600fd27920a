//! The tools that upgrade other clusters, with a management and a workload API server.

use std::fs;

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};

use super::setup::{self, Crds, ERROR, HELD, RUNNING, wait_until_held, wait_until_passed};
use crate::harness::{
    cluster::Cluster,
    objects::{self, allowing, merged, object},
    proxy::{Action, Proxy},
    tools::NEWEST,
    wait_until,
};

type Asking = fn(&str) -> Value;

const TOOLS: [(&str, Asking); 5] = [
    ("clusters.cluster.x-k8s.io", cluster_api),
    ("kubeadmcontrolplanes.controlplane.cluster.x-k8s.io", control_plane),
    ("clusters.provisioning.cattle.io", rancher),
    ("clusters.management.cattle.io", imported),
    ("shoots.core.gardener.cloud", gardener),
];

fn cluster_api(version: &str) -> Value {
    let spec = json!({"topology": {"classRef": {"name": "a"}, "version": version}});
    object("cluster.x-k8s.io/v1beta2", "Cluster", "default/prod", json!({"spec": spec}))
}

fn control_plane(version: &str) -> Value {
    let machine = json!({"apiGroup": "a.test", "kind": "Template", "name": "a"});
    let fields = json!({
        "metadata": {"labels": {"cluster.x-k8s.io/cluster-name": "prod"}},
        "spec": {"version": version, "machineTemplate": {"spec": {"infrastructureRef": machine}}},
    });
    object("controlplane.cluster.x-k8s.io/v1beta2", "KubeadmControlPlane", "default/cp", fields)
}

fn rancher(version: &str) -> Value {
    let spec = json!({"kubernetesVersion": format!("{version}+rke2r1")});
    object("provisioning.cattle.io/v1", "Cluster", "default/prod", json!({"spec": spec}))
}

fn imported(version: &str) -> Value {
    let config = json!({"kubernetesVersion": format!("{version}+k3s1")});
    let spec = json!({"fleetWorkspaceName": "default", "k3sConfig": config});
    object("management.cattle.io/v3", "Cluster", "prod", json!({"spec": spec}))
}

fn gardener(version: &str) -> Value {
    let spec = json!({"kubernetes": {"version": version.trim_start_matches('v')}});
    object("core.gardener.cloud/v1beta1", "Shoot", "default/prod", json!({"spec": spec}))
}

/// As docs/holding.md has it.
fn values(workload_clusters: bool) -> Value {
    let row = json!({
        "group": "core.gardener.cloud",
        "resource": "shoots",
        "field": "spec.kubernetes.version",
        "kubeconfigSecret": "{name}.upgate",
        "kubeconfigKey": "kubeconfig",
    });
    json!({"workloadClusters": workload_clusters, "config": {"triggers": [row]}})
}

fn kubeconfig(workload: &Cluster, server: &str, user: &Value) -> String {
    let file = fs::read_to_string(workload.path("admin.kubeconfig")).unwrap();
    let mut config: Value = serde_json::from_str(&file).unwrap();
    let ca = BASE64_STANDARD.encode(&workload.identity.ca);
    config["clusters"][0]["cluster"] = json!({"server": server, "certificate-authority-data": ca});
    config["users"][0]["user"] = merged(config["users"][0]["user"].take(), user);
    config.to_string()
}

fn secret(name: &str, key: &str, kubeconfig: &str) -> Value {
    object("v1", "Secret", &format!("default/{name}"), json!({"stringData": {key: kubeconfig}}))
}

fn named(name: &str, version: &str) -> Value {
    merged(cluster_api(version), &json!({"metadata": {"name": name}}))
}

fn a_workload_cluster_is_held_by_its_own_errors(crds: Crds) {
    let [management, workload] = Cluster::pair([NEWEST, RUNNING]);
    for (name, asking) in TOOLS {
        // Gardener has no CRD, and Rancher makes this one as it starts.
        let crds = if name.contains("gardener") || name.contains("management") {
            Crds::Small
        } else {
            crds
        };
        crds.establish(&management, name, &asking("v1.33.4"));
        management.create(&asking("v1.33.4")).ok();
    }
    let reachable = kubeconfig(&workload, &workload.url(), &json!({}));
    let hanging = Proxy::start(&workload);
    hanging.on("/", Action::Hang);
    let ran = management.path("ran");
    let exec = json!({"exec": {"command": "touch", "args": [ran]}});
    management.put_all(&[
        secret("prod-kubeconfig", "value", &reachable),
        secret("prod.upgate", "kubeconfig", &reachable),
        secret("hanging-kubeconfig", "value", &kubeconfig(&workload, &hanging.url(), &json!({}))),
        secret("exec-kubeconfig", "value", &kubeconfig(&workload, &workload.url(), &exec)),
        named("hanging", "v1.33.4"),
        named("exec", "v1.33.4"),
        named("lost", "v1.33.4"),
        // The management cluster's own error, which must hold nobody else.
        objects::unpublishable("olds.a.test"),
    ]);
    setup::block_drains(&workload);
    let try_to = |object: &Value| management.dry_run().put(object);

    let gate = setup::run(&management, &values(false));
    assert!(try_to(&cluster_api("v1.34.1")).denied_by(HELD).contains("workloadClusters"));
    try_to(&cluster_api("v1.32.9")).warned_of(HELD);
    drop(gate);

    let gate = setup::run(&management, &values(true));
    let has_gauge = |name: &str, target: &str, value: u8| {
        let labels = format!(r#"workload_cluster="default/{name}",target="{target}""#);
        let series = format!("upgate_upgrade_ready{{{labels}}} {value}");
        gate.first().reader.get("/metrics").body.contains(&series)
    };
    wait_until("the schedule has audited", || {
        has_gauge("prod", "1.34", 0) && has_gauge("lost", "", 0)
    });
    assert!(gate.first().reader.get("/findings/default/prod").ok().body.contains(ERROR));
    assert_eq!(gate.first().admin.get("/findings/default/prod").status, 401);
    assert!(!gate.first().admin.get("/metrics").body.contains("default/"));
    for (name, cause) in [("exec", "`exec`"), ("lost", "lost-kubeconfig")] {
        assert!(!try_to(&named(name, "v1.34.1")).denied_by(HELD).contains(cause));
        assert!(gate.first().reader.get(&format!("/findings/default/{name}")).body.contains(cause));
    }
    assert!(!ran.exists());

    let mut denial = String::new();
    std::thread::scope(|scope| {
        let client = management.dry_run();
        let slow = scope.spawn(move || client.put(&named("hanging", "v1.34.1")));
        for (_, asking) in TOOLS {
            denial = wait_until_held(|| try_to(&asking("v1.34.1")));
            try_to(&asking("v1.33.5")).warned_of(HELD);
            try_to(&allowing(asking("v1.34.1"), HELD)).warned_of(HELD);
            management.put(&asking("v1.32.9")).clean();
            try_to(&asking("v1.33.4")).clean();
        }
        assert!(slow.join().unwrap().denied_by(HELD).contains("no verdict"));
    });
    assert!(denial.contains("default/prod") && !denial.contains("unpublishable"), "{denial}");
    let topology = json!({"metadata": {"labels": {"topology.cluster.x-k8s.io/owned": ""}}});
    try_to(&merged(control_plane("v1.34.1"), &topology)).clean();

    setup::mend(&workload, &denial);
    for (_, asking) in TOOLS {
        wait_until_passed(|| try_to(&asking("v1.34.1")));
    }
    wait_until("the gauge follows", || has_gauge("prod", "1.34", 1));

    setup::block_drains(&workload);
    wait_until_held(|| try_to(&cluster_api("v1.34.1")));
    drop(gate);
    for (_, asking) in TOOLS {
        management.put(&asking("v1.34.1")).clean();
    }
}

#[test]
fn a_workload_cluster_is_held() {
    a_workload_cluster_is_held_by_its_own_errors(Crds::Small);
}

#[test]
#[ignore = "needs UPGATE_CORPUS"]
fn the_managing_tools_real_crds_are_held() {
    a_workload_cluster_is_held_by_its_own_errors(Crds::Real);
}
