//! `make demo`: a local control plane, the gate, and Helm.

#[path = "../harness/mod.rs"]
mod harness;

use harness::{
    cluster::Cluster,
    gate::{self, Gate},
    process::{Ran, upgate_binary},
    tools,
};

fn show(title: &str, command: &str, run: impl FnOnce(&[&str]) -> Ran) -> Ran {
    println!("\n== {title}\n$ {command}");
    let ran = run(&command.split(' ').skip(1).collect::<Vec<_>>());
    print!("{}{}", ran.stdout, ran.stderr);
    ran
}

fn main() {
    println!("== Starting etcd and kube-apiserver on loopback");
    let cluster = Cluster::start();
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

    if std::env::var_os("KEEP").is_some_and(|keep| !keep.is_empty()) {
        let folders = [upgate_binary(), tools::kubectl(), tools::helm(3)]
            .map(|binary| binary.parent().unwrap().display().to_string());
        println!(
            "\n== The cluster stays up. It has no nodes, so pods do not run. In another shell:"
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
