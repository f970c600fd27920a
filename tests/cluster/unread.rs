//! What an audit could not read is never "Safe".

use serde_json::{Value, json};

use crate::harness::{
    cluster::Cluster,
    gate::Gate,
    objects::{self, object},
    process::Ran,
    wait_until,
};

#[track_caller]
fn assert_cannot_tell(audit: &Ran, because: &str) {
    let is_said = audit.stdout.contains(because);
    assert!(audit.code == 2 && audit.json()["verdict"] == "cannot-tell" && is_said, "{audit:#?}");
}

#[test]
fn an_object_that_cannot_be_read_leaves_no_verdict() {
    let cluster = Cluster::start();
    let needs = json!({"key": "a", "operator": "In", "values": vec!["a"; 200_000]});
    let labels = json!({"owner": "helm", "status": "deployed", "name": "shop", "version": "1"});
    let revision = json!({"metadata": {"labels": labels}, "stringData": {"release": "broken"}});
    let odd_kubelet = json!({"status": {"nodeInfo": {"kubeletVersion": "unknown"}}});
    for (unreadable, because) in [
        (
            objects::budget("default/huge", json!({"selector": {"matchExpressions": [needs]}})),
            "default/huge",
        ),
        (object("v1", "Secret", "default/shop.v1", revision), "default/shop"),
        (object("v1", "Node", "odd", odd_kubelet), "kubelet versions"),
    ] {
        cluster.create(&unreadable).ok();
        assert_cannot_tell(&cluster.audit(), because);
        cluster.delete(&unreadable);
    }
}

#[test]
fn a_gate_that_covers_less_than_it_should_says_so() {
    let cluster = Cluster::start();
    let gate = Gate::install(&cluster);
    let is_current = |value: f64| gate.first().metric("upgate_policies_current") == value;
    wait_until("the policies are current", || is_current(1.0));
    let binding =
        object(objects::ADMISSION, "ValidatingAdmissionPolicyBinding", "upgate-deny", json!({}));
    let set = |action: &str| {
        cluster.patch(&binding, "", &json!({"spec": {"validationActions": [action]}})).ok()
    };
    set("Audit");
    wait_until("the gauge shows it", || is_current(0.0));
    assert!(cluster.audit().verdicts().contains(&"policy-missing=warning".into()));
    set("Deny");
    wait_until("the gauge recovers", || is_current(1.0));

    let secret = object("v1", "Secret", "upgate-system/upgate-tls", json!({}));
    let stored_ca = || cluster.read(&secret).json()["data"]["ca.crt"].take();
    let foreign =
        cluster.patch(&secret, "", &json!({"stringData": {"ca.crt": cluster.identity.ca}}));
    let foreign: Value = foreign.ok().json()["data"]["ca.crt"].take();
    wait_until("the gate has replaced the foreign CA", || stored_ca() != foreign);
    crate::harness::gate::wait_until_called(&cluster);

    let needs = json!({"key": "a", "operator": "In", "values": vec!["a"; 200_000]});
    let huge = objects::budget("default/huge", json!({"selector": {"matchExpressions": [needs]}}));
    cluster.create(&huge).ok();
    gate.first().wait_for_report("it is a gap", |report| report.contains("default/huge"));
}
