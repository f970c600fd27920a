//! Webhook configurations that would block an upgrade: the harm, the refusal and the fix.

use serde_json::{Value, json};

use crate::harness::{
    cluster::Cluster,
    gate::{self, Gate, PodSpec},
    objects::{self, cni, excluding, fixed, merged, namespace, pod, stream, webhook, webhooks},
    tools::{NEWEST, OLDEST},
    wait_until,
};

pub fn is_blocked(cluster: &Cluster, object: &Value) -> bool {
    let answer = cluster.dry_run().create(object);
    assert!(answer.is_ok() || answer.body.contains("failed calling webhook"), "{answer:?}");
    !answer.is_ok()
}

fn helm_is_refused_until_the_fix_is_applied(release: &str) {
    let cluster = Cluster::with(release, &[]);
    cluster.put_all(&[
        namespace("calico-system"),
        namespace("injector"),
        cni("calico-system/calico-node"),
        objects::service("injector/webhook", "webhook"),
    ]);
    let injector = webhook("injector", "", &["pods"]);
    let cases = [
        (
            "webhook-blocks-critical-pods",
            injector.clone(),
            pod("kube-system/cilium", json!({"app": "cilium"})),
        ),
        (
            "webhook-blocks-critical-pods",
            excluding(injector.clone(), &["kube-system", "injector"]),
            pod("calico-system/node", json!({"app": "calico-node"})),
        ),
        (
            "webhook-deadlock",
            excluding(injector, &["kube-system", "calico-system"]),
            pod("injector/webhook", json!({"app": "webhook"})),
        ),
    ];
    let install = |webhook: &Value| {
        let values = cluster.write("values.json", &json!({"webhook": webhook}).to_string());
        cluster.helm(3, &["install", "injector", "tests/charts/blocking", "-f", &values])
    };
    let uninstall = || cluster.helm(3, &["uninstall", "injector"]).ok();
    let ordinary = pod("default/ordinary", json!({}));

    for (_, webhook, needed) in &cases {
        install(webhook).ok();
        wait_until("the pod is blocked", || is_blocked(&cluster, needed));
        uninstall();
        wait_until("the webhook is gone", || !is_blocked(&cluster, &ordinary));
    }

    let _gate = Gate::install(&cluster);
    gate::wait_for_policies(&cluster);
    for (rule, webhook, needed) in cases {
        let refusal = install(&webhook)
            .fails_with(&format!("[{rule}]"))
            .fails_with("injector.example.com")
            .stderr;
        uninstall();
        let installed =
            install(&fixed(webhook, refusal.split("denied request").nth(1).unwrap())).ok();
        assert!(!installed.stderr.contains("upgate"), "{installed:?}");
        wait_until("the webhook is at work", || is_blocked(&cluster, &ordinary));
        assert!(!is_blocked(&cluster, &needed));
        uninstall();
        wait_until("the webhook is gone", || !is_blocked(&cluster, &ordinary));
    }
}

#[test]
fn helm_is_refused_until_the_fix_is_applied_on_the_oldest_server() {
    helm_is_refused_until_the_fix_is_applied(OLDEST);
}

#[test]
fn helm_is_refused_until_the_fix_is_applied_on_the_newest_server() {
    helm_is_refused_until_the_fix_is_applied(NEWEST);
}

#[test]
fn a_cycle_blocks_every_backend_and_one_pasted_fix_breaks_it() {
    let cluster = Cluster::start();
    let names = ["a", "b", "c"];
    for (index, name) in names.iter().enumerate() {
        let only_next = json!({
            "namespaceSelector": {
                "matchLabels": {"kubernetes.io/metadata.name": names[(index + 1) % 3]},
            },
        });
        cluster.put_all(&[
            namespace(name),
            webhooks(name, [merged(webhook(name, "", &["pods"]), &only_next)]),
        ]);
    }
    let backends = names.map(|name| pod(&format!("{name}/webhook"), json!({})));
    wait_until("no backend can start", || backends.iter().all(|pod| is_blocked(&cluster, pod)));
    let cycles = || -> Vec<Value> {
        cluster
            .audit()
            .findings()
            .into_iter()
            .filter(|finding| finding["rule"] == "webhook-deadlock")
            .collect()
    };
    let [cycle] = &cycles()[..] else { panic!("{:?}", cycles()) };
    assert_eq!(
        (&cycle["severity"], cycle["related"].as_array().unwrap().len()),
        (&json!("error"), 2)
    );

    cluster.run_fix(cycle["fix"].as_str().unwrap());
    assert_eq!(cycles(), [Value::Null; 0]);
    let controller = "system:serviceaccount:kube-system:replicaset-controller";
    let controller = cluster.acting_as(controller, &["system:masters"]).dry_run();
    wait_until("one backend can start", || {
        backends.iter().any(|pod| controller.create(pod).is_ok())
    });
}

#[test]
fn a_hanging_fail_open_webhook_outlasts_its_caller_until_it_is_fixed() {
    let cluster = Cluster::start();
    // Accepts connections and never answers.
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let hanging = json!({
        "failurePolicy": "Ignore",
        "clientConfig": {
            "service": null, "url": format!("https://{}", silent.local_addr().unwrap()),
        },
    });
    let lease = objects::object(
        "coordination.k8s.io/v1",
        "Lease",
        "kube-system/kube-controller-manager",
        json!({}),
    );
    // Leader election's own deadline.
    let renew = || {
        cluster
            .dry_run()
            .post("/apis/coordination.k8s.io/v1/namespaces/kube-system/leases?timeout=5s", &lease)
            .is_ok()
    };
    let slow =
        webhooks("slow", [merged(webhook("slow", "coordination.k8s.io", &["leases"]), &hanging)]);
    cluster.create(&slow).ok();
    wait_until("the renewal times out", || !renew());
    let audit = cluster.audit();
    assert_eq!(audit.verdicts(), ["webhook-timeout=warning"]);
    cluster.run_fix(audit.findings()[0]["fix"].as_str().unwrap());
    wait_until("the renewal is in time", renew);
    assert_eq!(cluster.audit().verdicts(), [""; 0]);

    // The TLS handshake gives up after 10 s, so it takes four in a row to use up a request.
    let chain = ["a", "b", "c", "d"].map(|name| merged(webhook(name, "", &["pods"]), &hanging));
    let mutating = |chain: &[Value]| {
        merged(webhooks("chain", chain.to_vec()), &json!({"kind": "MutatingWebhookConfiguration"}))
    };
    let system_pod = pod("kube-system/dns", json!({}));
    cluster.create(&mutating(&chain)).ok();
    wait_until("the pod times out", || cluster.dry_run().create(&system_pod).status == 504);
    let check = |chain: &[Value]| {
        cluster
            .upgate(&["check", "-", "--cluster", "-o", "json"], &stream([&mutating(chain)]))
            .findings()
    };
    assert_eq!(check(&chain[..2]), [Value::Null; 0]);
    let findings = check(&chain);
    let spared = chain.map(|webhook| fixed(webhook, findings[0]["fix"].as_str().unwrap()));
    assert_eq!((findings.len(), check(&spared).len()), (4, 0));
    cluster.put(&mutating(&spared)).ok();
    wait_until("the pod is created", || {
        cluster
            .dry_run()
            .post("/api/v1/namespaces/kube-system/pods?timeout=2s", &system_pod)
            .is_ok()
    });
}

#[test]
fn validate_judges_both_kinds_for_a_static_webhook() {
    let cluster = Cluster::start();
    let gate = Gate::install(&cluster);
    let mut client = gate.first().connect(&gate::published_cas(&cluster));
    for kind in ["ValidatingWebhookConfiguration", "MutatingWebhookConfiguration"] {
        let blocking =
            merged(webhooks("mesh", [webhook("mesh", "", &["pods"])]), &json!({"kind": kind}));
        let mut ask = |old: Option<&Value>, user: &str| {
            let review = objects::review(&blocking, old, user);
            serde_json::from_slice::<Value>(
                &client.post("/validate", review.as_bytes()).unwrap().body,
            )
            .unwrap()["response"]
                .take()
        };
        assert!(
            ask(None, "admin")["status"]["message"]
                .as_str()
                .unwrap()
                .contains("[webhook-blocks-critical-pods]")
        );
        for tolerated in
            [ask(Some(&blocking), "admin"), ask(None, "system:serviceaccount:mesh:controller")]
        {
            assert!(
                tolerated["allowed"] == true
                    && tolerated["warnings"][0].as_str().unwrap().contains("[webhook-blocks-"),
                "{tolerated}"
            );
        }
    }
}

#[test]
fn a_webhook_that_vks_lists_is_admitted_and_fails_only_a_vks_audit() {
    let cluster = Cluster::start();
    gate::install(&cluster, "install.yaml");
    let vks = format!("--config={}", cluster.write("vks.yaml", "platform: vks"));
    let gate = Gate::run(&cluster, &PodSpec::read(&cluster).with(&vks), 1);
    gate::wait_for_policies(&cluster);
    let named =
        |name: &str| merged(webhook("mesh", "mesh.test", &["profiles"]), &json!({"name": name}));
    let listed = webhooks("linkerd", [named("linkerd-sp-validator.linkerd.io")]);
    cluster.create(&listed).clean();
    cluster.create(&webhooks("antrea", [named("crdvalidator.antrea.io")])).clean();
    let review = objects::review(&listed, None, "admin");
    let answer = gate
        .first()
        .connect(&gate::published_cas(&cluster))
        .post("/validate", review.as_bytes())
        .unwrap();
    assert!(answer.text().contains(r#""allowed":true"#));

    let refused = |args: &[&str]| -> Vec<Value> {
        let findings = cluster.upgate(&[&["audit", "-o", "json"], args].concat(), "").findings();
        findings.into_iter().filter(|finding| finding["rule"] == "vks-listed-webhook").collect()
    };
    assert_eq!(refused(&[]), [Value::Null; 0]);
    let [finding] = &refused(&[&vks])[..] else { panic!("{:?}", refused(&[&vks])) };
    cluster.run_fix(finding["fix"].as_str().unwrap());
    assert_eq!(refused(&[&vks]), [Value::Null; 0]);
    let backup = cluster.path("validatingwebhookconfigurations-linkerd.yaml");
    cluster.kubectl(&["create", "-f", backup.to_str().unwrap()], "").ok();
}
