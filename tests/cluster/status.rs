//! `status`, with no more than the auditor role. The causes of a stall are in `kubeadm_upgrades`.

use serde_json::json;

use crate::harness::{
    gate,
    nodes::Nodes,
    objects::{budget, namespace, object, workload},
    wait_until,
};

#[test]
fn a_healthy_roll_ends_the_watch_with_0_and_what_does_not_return_is_an_error() {
    let cluster = Nodes::cluster();
    let nodes = Nodes::start(&cluster);
    for name in ["a", "b"] {
        nodes.add(name, json!({}));
        nodes.set_kubelet(name, "1.33");
    }
    let web = workload("Deployment", "shop/web", json!({"replicas": 2}));
    let room = budget("shop/web", json!({"maxUnavailable": 1}));
    cluster.put_all([&namespace("shop"), &web, &room]);
    nodes.wait_for_running("shop", 2);

    gate::install(&cluster, "auditor.yaml");
    cluster.create(&object("v1", "ServiceAccount", "default/auditor", json!({}))).ok();
    let bind = "create clusterrolebinding auditor --clusterrole=upgate-auditor \
        --serviceaccount=default:auditor";
    cluster.kubectl(&Vec::from_iter(bind.split(' ')), "").ok();
    let token = cluster.token_of("default", "auditor");
    let auditor = cluster.write_kubeconfig("auditor", &cluster.url(), &token);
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
    let mut watch = cluster.watch(&since);
    nodes.roll("a");
    wait_until("it shows the first node", || watch.log().contains("1 of 2 upgraded"));
    cluster.kill_server();
    wait_until("it shows the outage", || watch.log().contains("waiting for the API server"));
    cluster.restart();
    nodes.roll("b");
    assert_eq!(watch.exit_code(), 0, "{}", watch.log());

    let nowhere = json!({
        "strategy": {"type": "Recreate", "rollingUpdate": null},
        "template": {"spec": {"nodeSelector": {"gone": "true"}}},
    });
    cluster.patch(&web, "", &json!({"spec": nowhere})).ok();
    nodes.wait_for_running("shop", 0);
    let after = cluster.upgate(&[&["status", "-o", "json"], &since[..]].concat(), "");
    assert_eq!((after.code, after.verdicts()), (1, vec!["worse-than-before=error".into()]));
    assert!(after.stdout.contains("didn't match Pod's node affinity/selector"), "{}", after.stdout);
}
