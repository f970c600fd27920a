//! `make demo`: a local control plane, the gate, Helm, and a roll of the nodes.

#[path = "../harness/mod.rs"]
mod harness;

use harness::{
    cluster::Cluster,
    gate::{self, Gate},
    nodes::Nodes,
    objects::{budget, namespace, workload},
    process::{Ran, run, upgate_binary},
    tools, wait_until,
};
use serde_json::json;

fn show(title: &str, command: &str, run: impl FnOnce(&[&str]) -> Ran) -> Ran {
    println!("\n== {title}\n$ {command}");
    let ran = run(&command.split(' ').skip(1).collect::<Vec<_>>());
    print!("{}{}", ran.stdout, ran.stderr);
    ran
}

/// Six replicas under `maxUnavailable: 1`, spread over three zones of one node each.
fn roll_the_nodes<'a>(cluster: &'a Cluster) -> Nodes<'a> {
    println!("\n== Starting the controller manager and the scheduler, over nodes without kubelets");
    let (nodes, zone) = (Nodes::start(cluster), "topology.kubernetes.io/zone");
    for name in ["a", "b", "c"] {
        nodes.add(&format!("node-{name}"), json!({zone: name}));
        nodes.set_kubelet(&format!("node-{name}"), "1.33");
    }
    let spread = json!([{
        "topologyKey": zone, "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule",
        "labelSelector": {"matchLabels": {"app": "web"}}, "matchLabelKeys": ["pod-template-hash"],
    }]);
    let spec = json!({"replicas": 6, "template": {"spec": {"topologySpreadConstraints": spread}}});
    let budget = budget("shop/web", json!({"maxUnavailable": 1}));
    cluster.put_all([&namespace("shop"), &workload("Deployment", "shop/web", spec), &budget]);
    let kubectl = |args: &[&str]| cluster.kubectl(args, "");
    let settle = || {
        kubectl(&["rollout", "status", "deployment/web", "-n", "shop"]).ok();
        nodes.wait_for_running("shop", 6);
        wait_until("the budget has room", || {
            cluster.read(&budget).json()["status"]["disruptionsAllowed"] == 1
        });
    };
    settle();

    let before = cluster.path("before.json.gz").display().to_string();
    let upgate = |args: &[&str]| {
        let args = args.iter().map(|&it| if it == "before.json.gz" { &before } else { it });
        cluster.upgate(&Vec::from_iter(args), "")
    };
    let title = "Before: the nodes are to go to 1.34, and shop/web is spread over their zones";
    let audit = show(title, "upgate audit --target-version 1.34 --save before.json.gz", upgate);
    assert!(audit.code == 1 && audit.stdout.contains("pod-cannot-schedule"), "{audit:?}");
    let findings = cluster.audit().findings();
    let finding = findings.iter().find(|finding| finding["rule"] == "pod-cannot-schedule").unwrap();
    show("The drain stalls, as predicted", "kubectl drain node-a --timeout=8s", kubectl)
        .fails_with("would violate the pod's disruption budget");
    let stalled = show("During: two minutes on, it is a stall", "upgate status --watch", upgate);
    assert!(
        stalled.code == 1 && stalled.stdout.contains("kubectl patch deployment/web"),
        "{stalled:?}"
    );
    show("The node goes back into service", "kubectl uncordon node-a", kubectl).ok();
    settle();

    let fix = finding["fix"].as_str().unwrap().split('`').nth(1).unwrap();
    show("The fix that upgate printed", fix, |_| run(cluster.command("sh").args(["-c", fix]), ""))
        .ok();
    settle();
    let plan =
        show("What is left, and how long it takes", "upgate plan --target-version 1.34", upgate);
    assert!(plan.ok().stdout.contains("Roll the pool workers"));
    println!("\n== Now every node rolls\n$ upgate status --watch");
    let mut watch = cluster.watch(&[]);
    for name in ["node-a", "node-b", "node-c"] {
        nodes.roll(name);
        settle();
    }
    assert_eq!(watch.exit_code(), 0, "{}", watch.log());
    print!("{}", watch.log());
    show("After: did everything come back?", "upgate status --since before.json.gz", upgate).ok();
    show("All six replicas are ready", "kubectl get pods -n shop -o wide", kubectl).ok();
    nodes
}

fn main() {
    println!("== Starting etcd and kube-apiserver on loopback");
    let cluster = Nodes::cluster();
    println!("== Installing manifests/install.yaml and starting the gate");
    let _gate = Gate::install(&cluster);
    gate::wait_for_policies(&cluster);

    let helm = |args: &[&str]| cluster.helm(3, args);
    show("A good chart goes in", "helm install shop tests/charts/good", helm).ok();
    show(
        "A CRD and an APIService for one API are refused",
        "helm install reports tests/charts/clashing",
        helm,
    )
    .fails_with("[duplicate-openapi-path]");
    show(
        "So is a webhook that would block the CNI",
        "helm install injector tests/charts/blocking",
        helm,
    )
    .fails_with("[webhook-blocks-critical-pods]");

    let _nodes = roll_the_nodes(&cluster);

    if std::env::var_os("KEEP").is_some_and(|keep| !keep.is_empty()) {
        let folders = [upgate_binary(), tools::kubectl(), tools::helm(3)]
            .map(|binary| binary.parent().unwrap().display().to_string());
        println!(
            "\n== The cluster stays up. Its nodes only pretend to run pods. In another shell:"
        );
        println!(
            "export KUBECONFIG='{}' PATH='{}':\"$PATH\"",
            cluster.path("admin.kubeconfig").display(),
            folders.join(":")
        );
        println!("Press Enter to stop it.");
        std::io::stdin().read_line(&mut String::new()).unwrap();
    }
    println!("\n== Cleaning up");
}
