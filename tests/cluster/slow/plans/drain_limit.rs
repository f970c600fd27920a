//! `drain-outlasts-limit`, against `kubectl drain --timeout`.

use std::time::Duration;

use serde_json::json;

use crate::harness::{
    nodes::{Nodes, STARTS_IN},
    objects::{budget, namespace, workload},
    wait_at_most,
};

const LIMIT: &str = "25s";
const PODS: usize = 5;

#[test]
#[ignore = "`make oracle-slow` runs it"]
fn a_drain_that_outlasts_its_limit_ends_in_time_after_the_fix() {
    let cluster = Nodes::cluster();
    let nodes = Nodes::start(&cluster);
    nodes.add("a", json!({}));
    let template = json!({
        "metadata": {"annotations": {STARTS_IN: "9"}},
        "spec": {"terminationGracePeriodSeconds": 1},
    });
    let web = workload("Deployment", "shop/web", json!({"replicas": PODS, "template": template}));
    let one_by_one = budget("shop/web", json!({"maxUnavailable": 1}));
    cluster.put_all([&namespace("shop"), &web, &one_by_one]);
    let gather_on = |node: &str| {
        wait_at_most(Duration::from_mins(1), "all the pods are ready on one node", || {
            let pods = nodes.pods_in("shop");
            let are_there = pods.iter().all(|pod| pod.is_ready && pod.node == node);
            (pods.len() == PODS && are_there).then_some(())
        });
        nodes.wait_for_budgets();
    };
    gather_on("a");
    nodes.add("b", json!({}));

    let config = cluster.write("upgate.yaml", &format!("rollout: {{drainLimit: {LIMIT}}}"));
    let audit = || cluster.upgate(&["audit", "--config", &config, "-ojson"], "");
    let before = audit();
    assert_eq!(before.verdicts(), ["drain-outlasts-limit=warning"]);
    assert_eq!(before.json()["verdict"], "at-risk");
    let drain = |node| cluster.kubectl(&["drain", node, "--timeout", LIMIT], "");
    drain("a").fails_with("global timeout reached");

    // The same state again, the other way round.
    cluster.kubectl(&["drain", "a"], "").ok();
    cluster.kubectl(&["uncordon", "a"], "").ok();
    gather_on("b");
    cluster.run_fix(before.findings()[0]["fix"].as_str().unwrap());
    nodes.wait_for_budgets();
    assert_eq!(audit().verdicts(), [""; 0]);
    drain("b").ok();
}
