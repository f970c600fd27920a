//! A plan from 1.31 to 1.34, followed to the letter.

use std::{collections::BTreeMap, ops::RangeInclusive};

use serde_json::{Value, json};

use crate::harness::{
    cluster::Cluster,
    nodes::{Nodes, SERVER_FLAG},
    objects::{budget, namespace, workload},
    process::run,
};

const KUBELETS: [(&str, &str); 3] = [("a", "1.29"), ("b", "1.31"), ("c", "1.31")];
/// From <https://keda.sh/docs/latest/operate/cluster/>, and not from upgate's own table.
const KEDA_RANGES: [(&str, RangeInclusive<u32>); 4] =
    [("2.16", 29..=31), ("2.17", 30..=32), ("2.18", 31..=33), ("2.19", 32..=34)];

fn keda(version: &str) -> Value {
    let containers = json!([{"name": "main", "image": format!("kedacore/keda:{version}.0")}]);
    let spec = json!({"replicas": 1, "template": {"spec": {"containers": containers}}});
    workload("Deployment", "shop/keda", spec)
}

fn minor(version: &Value) -> u32 {
    version.as_str().unwrap().split('.').nth(1).unwrap().parse().unwrap()
}

fn paste(cluster: &Cluster, line: &str) {
    run(cluster.command("sh").current_dir(cluster.path("")).args(["-c", line]), "").ok();
}

fn settle(cluster: &Cluster, nodes: &Nodes<'_>) {
    cluster.kubectl(&["rollout", "status", "deployment", "-n", "shop"], "").ok();
    nodes.wait_for_running("shop", 4);
    nodes.wait_for_budgets();
}

/// By what the cluster itself says, and then by an audit for the release that it is on.
fn assert_supported(cluster: &Cluster) {
    let release = minor(&cluster.get("/version").json()["gitVersion"]);
    for node in cluster.get("/api/v1/nodes").json()["items"].as_array().unwrap() {
        let kubelet = minor(&node["status"]["nodeInfo"]["kubeletVersion"]);
        assert!((release - 3..=release).contains(&kubelet), "1.{kubelet} under 1.{release}");
    }
    let live = cluster.read(&keda("")).json();
    let image = live["spec"]["template"]["spec"]["containers"][0]["image"].as_str().unwrap();
    let (_, range) = KEDA_RANGES.iter().find(|(version, _)| image.contains(version)).unwrap();
    assert!(range.contains(&release), "{image} on 1.{release}");

    let audit = cluster.upgate(&["audit", "--target-version", &cluster.release(), "-ojson"], "");
    let is_unsupported = |verdict: &String| {
        verdict.starts_with("addon-unsupported") || verdict.starts_with("version-skew")
    };
    assert!(!audit.verdicts().iter().any(is_unsupported), "{}", audit.stdout);
}

#[test]
#[ignore = "`make oracle-slow` runs it"]
fn a_plan_followed_to_the_letter_breaks_no_skew_and_leaves_no_range() {
    let cluster = Cluster::with("1.31", &[SERVER_FLAG]);
    let mut nodes = Nodes::start(&cluster);
    for (name, kubelet) in KUBELETS {
        nodes.add(name, json!({}));
        nodes.set_kubelet(name, kubelet);
    }
    let web = workload("Deployment", "shop/web", json!({"replicas": 3}));
    let blocking = budget("shop/web", json!({"maxUnavailable": 0}));
    cluster.put_all([&namespace("shop"), &web, &blocking, &keda("2.16")]);
    settle(&cluster, &nodes);

    let plan = cluster.upgate(&["plan", "--target-version=1.34", "-ojson"], "");
    assert_eq!(plan.code, 1);
    let mut counts: BTreeMap<String, usize> = BTreeMap::new();
    for step in plan.json()["steps"].as_array().unwrap() {
        println!("{}. {}", step["number"], step["title"]);
        let commands = step["commands"].as_array().unwrap();
        let lines = Vec::from_iter(commands.iter().map(|each| each["line"].as_str().unwrap()));
        let kind = step["kind"].as_str().unwrap();
        match kind {
            "fix" | "verify" => lines.iter().for_each(|line| paste(&cluster, line)),
            "addon" => drop(cluster.patch(&keda(""), "", &keda(step["to"].as_str().unwrap())).ok()),
            "control-plane" => {
                lines.iter().for_each(|line| paste(&cluster, line));
                drop(nodes);
                cluster.upgrade(step["release"].as_str().unwrap());
                nodes = Nodes::start(&cluster);
            }
            "pool" => {
                let [drain, uncordon] = lines[..] else { panic!("{step}") };
                for (name, _) in KUBELETS {
                    paste(&cluster, &drain.replace("NODE", name));
                    nodes.set_kubelet(name, step["release"].as_str().unwrap());
                    paste(&cluster, &uncordon.replace("NODE", name));
                }
            }
            _ => panic!("{step}"),
        }
        *counts.entry(kind.into()).or_default() += 1;
        settle(&cluster, &nodes);
        assert_supported(&cluster);
    }
    assert_eq!(
        json!(counts),
        json!({"fix": 1, "addon": 2, "control-plane": 3, "pool": 2, "verify": 5})
    );
    let left = cluster.upgate(&["plan", "--target-version=1.34", "-ojson"], "").ok().json();
    assert_eq!(left["steps"], json!([]));
}
