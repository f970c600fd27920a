//! `status`, with no more than the auditor role. The causes of a stall are in `kubeadm_upgrades`.

mod verdicts;

use serde_json::json;

use crate::harness::{
    gate,
    nodes::Nodes,
    objects::{budget, namespace, object, workload},
    wait_until,
};

#[test]
fn what_does_not_return_is_an_error_and_a_healthy_roll_ends_the_watch_with_0() {
    let cluster = Nodes::cluster();
    let nodes = Nodes::start(&cluster);
    let empty = json!({"spec": {"taints": [{"key": "empty", "effect": "NoSchedule"}]}});
    let last = nodes.add_with("c", &empty);
    nodes.set_kubelet("c", "1.33");
    for name in ["a", "b"] {
        nodes.add(name, json!({}));
        nodes.set_kubelet(name, "1.33");
    }
    let web = workload("Deployment", "shop/web", json!({"replicas": 2}));
    let room = budget("shop/web", json!({"maxUnavailable": 1}));
    cluster.put_all([&namespace("shop"), &web, &room]);
    nodes.wait_for_running("shop", 2);

    let auditor = gate::auditors_kubeconfig(&cluster);
    let before = cluster.path("before.json.gz").display().to_string();
    wait_until("the audit passes", || {
        cluster.upgate(&["audit", "--kubeconfig", &auditor, "--save", &before], "").code == 0
    });

    let since = ["--kubeconfig", &auditor, "--since", &before];
    for format in ["text", "json", "markdown", "html"] {
        let status = ["status", "--kubeconfig", &auditor, "-o", format];
        let screen = cluster.upgate(&status, "").ok().stdout;
        assert!(screen.contains("workers") && screen.contains("1.34"), "{screen}");
    }

    // As a kubelet reports it.
    let pod = object("v1", "Pod", &format!("shop/{}", nodes.pods_in("shop")[0].name), json!({}));
    let waiting = json!({"reason": "CreateContainerConfigError", "message": "no such secret"});
    let status = json!({
        "conditions": [{"type": "Ready", "status": "False"}],
        "containerStatuses": [{"name": "main", "state": {"waiting": waiting}}],
    });
    cluster.patch(&pod, "/status", &json!({"status": status})).ok();
    let after = cluster.upgate(&[&["status", "-o", "json"], &since[..]].concat(), "");
    assert_eq!(after.code, 1);
    assert_eq!(after.verdicts(), ["upgrade-unfinished=error", "worse-than-before=error"]);
    assert!(after.stdout.contains("no such secret"), "{}", after.stdout);
    cluster.delete(&pod);
    nodes.wait_for_running("shop", 2);

    let mut watch = cluster.watch(&since);
    nodes.roll("a");
    nodes.roll("b");
    nodes.wait_for_running("shop", 2);
    wait_until("the budget has room", || {
        cluster.read(&room).json()["status"]["disruptionsAllowed"] == 1
    });
    wait_until("it shows both nodes", || watch.log().contains("2 of 3 upgraded"));
    drop(nodes);
    cluster.kill_server();
    wait_until("it shows the outage", || watch.log().contains("waiting for the API server"));
    cluster.restart();
    let upgraded = json!({"status": {"nodeInfo": {"kubeletVersion": "v1.34.0"}}});
    cluster.patch(&last, "/status", &upgraded).ok();
    assert_eq!(watch.exit_code(), 0, "{}", watch.log());
}
