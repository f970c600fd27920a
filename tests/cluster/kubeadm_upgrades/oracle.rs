//! upgate's verdicts against `kubeadm upgrade apply`.

use std::io::BufReader;

use base64::{Engine, prelude::BASE64_STANDARD};
use rustls::{ServerConnection, StreamOwned};
use serde_json::{Value, json};

use super::{error_of, generate};
use crate::harness::{
    kubeadm::{Kubeadm, node::GATEWAY},
    net::{Message, TcpServer, respond},
    pki::Identity,
    wait_for, wait_until,
};

const RULE: &str = "installer-blocked";
const TARGET: &str = "1.34";

/// A webhook's backend that denies everything, and its `clientConfig`.
fn denier() -> (TcpServer, Value) {
    let identity = Identity::new(GATEWAY);
    let tls = identity.server_config();
    let server = TcpServer::start(&format!("{GATEWAY}:0"), move |socket| {
        let mut stream = StreamOwned::new(ServerConnection::new(tls.clone()).unwrap(), socket);
        let request = Message::read(&mut BufReader::new(&mut stream))?;
        let mut review: Value = serde_json::from_slice(&request.body)?;
        review["response"] = json!({"uid": review["request"].take()["uid"], "allowed": false});
        respond(&mut stream, 200, &review.to_string())
    });
    let url = format!("https://{}", server.address);
    (server, json!({"url": url, "caBundle": BASE64_STANDARD.encode(identity.ca)}))
}

/// Asserts that the upgrade fails on `refuser`, as upgate says, and applies the printed fix.
fn confirm_and_mend(cluster: &Kubeadm, refuser: &str) {
    let finding = wait_for(&format!("upgate reports {refuser}"), || {
        error_of(cluster, RULE).filter(|finding| finding["object"]["name"] == refuser)
    });
    let upgrade = cluster.upgrade_control_plane(TARGET);
    let said = finding["message"].as_str().unwrap();
    let sign = match said {
        _ if said.contains("preflight") => "[ERROR CreateJob]",
        _ if said.contains("rolls back") => "couldn't upgrade control plane",
        _ => refuser,
    };
    assert!(upgrade.code != 0 && upgrade.stdout.contains(sign), "{said}\n{}", upgrade.stdout);
    if refuser == "no-host-path" {
        wait_until("a plain audit finds the mirror pod missing", || {
            cluster.audit().stdout.contains("has no mirror pod of kube-apiserver")
        });
    }
    wait_until("the API server is ready", || cluster.get("/readyz").is_ok());
    cluster.run_fix(finding["fix"].as_str().unwrap());
    cluster.wait_until_settled();
    wait_until("upgate finds nothing", || cluster.upgate(&["audit", "--rehearse"], "").code == 0);
    println!("{refuser}: failed as upgate said");
}

/// Each mended case stays, so every later attempt gets past it, and the last gets past them all.
#[test]
#[ignore = "needs root"]
fn each_verdict_is_what_kubeadm_does() {
    let cluster = Kubeadm::start(&["1.33", TARGET], 1);
    let (_backend, denier) = denier();
    let (fatal, harmless) = (generate::fatal(&denier), generate::harmless(&denier));
    cluster.put_all(harmless.iter().flat_map(|case| &case.objects));
    cluster.install_packages(TARGET);
    assert!(cluster.audit().stdout.contains("could refuse them; --rehearse tries them"));
    cluster.upgate(&["audit", "--rehearse", "--read-kubelets", "--strict"], "").ok();

    cluster.kubectl(&["taint", "nodes", "--all", "dedicated=x:NoSchedule"], "").ok();
    confirm_and_mend(&cluster, "control");
    cluster.kubectl(&["taint", "node", "worker-0", "dedicated-"], "").ok();
    for case in &fatal {
        cluster.put_all(&case.objects);
        confirm_and_mend(&cluster, &case.name);
    }
    cluster.upgrade_control_plane(TARGET).ok();
    cluster.wait_until_settled();
    println!("{} fatal and {} harmless cases, as upgate said", fatal.len() + 1, harmless.len());
}
