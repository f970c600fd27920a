//! A conversion webhook that is up, and fails on one stored object.

use std::io::BufReader;

use base64::{Engine, engine::general_purpose::STANDARD};
use rustls::{ServerConnection, StreamOwned};
use serde_json::{Value, json};

use super::verdicts;
use crate::harness::{
    cluster::Cluster,
    gate, is_sweep,
    net::{Message, TcpServer, respond},
    objects::{crd_with_schema, merged, object},
    pki::Identity,
    process::Ran,
    tools, wait_until,
};

const RULE: &str = "conversion-fails";
const CATS_IN_V2: &str = "/apis/pets.test/v2/cats?limit=500";

/// Converts any object but one that has the field `broken`.
fn start_webhook(identity: &Identity) -> TcpServer {
    let tls = identity.server_config();
    TcpServer::start("127.0.0.1:0", move |socket| {
        let mut stream = StreamOwned::new(ServerConnection::new(tls.clone()).unwrap(), socket);
        let message = Message::read(&mut BufReader::new(&mut stream))?;
        let review: Value = serde_json::from_slice(&message.body)?;
        let request = &review["request"];
        let objects = request["objects"].as_array().unwrap();
        let result = if objects.iter().any(|object| object["broken"] == true) {
            json!({"status": "Failure", "message": "this cat is broken"})
        } else {
            json!({"status": "Success"})
        };
        let version = json!({"apiVersion": request["desiredAPIVersion"]});
        let converted = Vec::from_iter(objects.iter().map(|cat| merged(cat.clone(), &version)));
        let answer = json!({
            "apiVersion": "apiextensions.k8s.io/v1", "kind": "ConversionReview",
            "response": {"uid": request["uid"], "result": result, "convertedObjects": converted},
        });
        respond(&mut stream, 200, &answer.to_string())
    })
}

fn cats() -> Value {
    let schema = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    crd_with_schema("cats.pets.test", schema)
}

/// Stores v1, and also serves v2.
fn cats_converted_by(webhook: &TcpServer, identity: &Identity) -> Value {
    let mut crd = cats();
    let v2 = merged(crd["spec"]["versions"][0].clone(), &json!({"name": "v2", "storage": false}));
    crd["spec"]["versions"].as_array_mut().unwrap().push(v2);
    let client = json!({
        "url": format!("https://{}", webhook.address), "caBundle": STANDARD.encode(&identity.ca),
    });
    crd["spec"]["conversion"] = json!({
        "strategy": "Webhook",
        "webhook": {"conversionReviewVersions": ["v1"], "clientConfig": client},
    });
    crd
}

#[test]
fn a_failure_on_one_object_is_an_error_until_it_is_mended() {
    break_and_mend(tools::NEWEST, Breakage::BeforeConversion);
    if is_sweep() {
        // The labels of the API server's counters changed in 1.34.
        break_and_mend(tools::OLDEST, Breakage::BeforeConversion);
        break_and_mend(tools::NEWEST, Breakage::UnderRunningWatch);
    }
}

/// When the bad object is stored.
#[derive(PartialEq)]
enum Breakage {
    BeforeConversion,
    /// The server's counters then take half a minute to show it.
    UnderRunningWatch,
}

fn break_and_mend(release: &str, breakage: Breakage) {
    let cluster = Cluster::with(release, &[]);
    let identity = Identity::new("127.0.0.1");
    let webhook = start_webhook(&identity);
    let converted = cats_converted_by(&webhook, &identity);
    let broken = object("pets.test/v1", "Cat", "default/z", json!({"broken": true}));

    cluster.establish(&cats());
    cluster.create(&object("pets.test/v1", "Cat", "default/a", json!({}))).ok();
    if breakage == Breakage::UnderRunningWatch {
        cluster.put(&converted).ok();
        wait_until("v2 is served", || cluster.get(CATS_IN_V2).is_ok());
    }
    cluster.put_all([&broken, &converted]);
    wait_until("the list fails", || cluster.get(CATS_IN_V2).body.contains("this cat is broken"));

    let kubeconfig = gate::auditors_kubeconfig(&cluster);
    let as_auditor = || cluster.upgate(&["audit", "-o", "json", "--kubeconfig", &kubeconfig], "");
    let raised = |audit: &Ran| verdicts(&audit.findings(), RULE);

    let error = ["CustomResourceDefinition cats.pets.test error"];
    let as_administrator = cluster.audit();
    assert_eq!(raised(&as_administrator), error);
    assert!(as_administrator.stdout.contains("this cat is broken"), "{as_administrator:?}");
    assert_eq!(raised(&as_auditor()), error);

    cluster.patch(&broken, "", &json!({"broken": null})).ok();
    wait_until("the list gets through", || cluster.get(CATS_IN_V2).is_ok());
    let as_administrator = cluster.audit();
    assert_eq!(raised(&as_administrator), [""; 0]);
    assert!(!as_administrator.stdout.contains("the conversion of"), "{as_administrator:?}");
    let mended = as_auditor().ok();
    assert_eq!(raised(&mended), [""; 0]);
    assert!(mended.json()["unchecked"].to_string().contains("cats.pets.test"), "{mended:?}");
}
