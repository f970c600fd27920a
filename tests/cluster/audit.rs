//! The rules that only an audit raises, each beside a look-alike that it must pass.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};

use crate::harness::{
    backend::Backend,
    cluster::Cluster,
    gate,
    objects::{
        api_service, crd, merged, namespace, object, pod, service, unserved, webhook, webhooks,
    },
    pki::authority,
    process::Ran,
    wait_until,
};

const LONG_AGO: &str = "2020-01-01T00:00:00Z";
const CLEAN: [&str; 0] = [];

/// Backdates a condition, in place of waiting for minutes.
fn backdate(cluster: &Cluster, object: &Value) {
    let mut conditions = cluster.read(object).json()["status"]["conditions"].take();
    conditions
        .as_array_mut()
        .unwrap()
        .iter_mut()
        .for_each(|condition| condition["lastTransitionTime"] = LONG_AGO.into());
    cluster.patch(object, "/status", &json!({"status": {"conditions": conditions}})).ok();
}

/// `NAME=SEVERITY` for each finding of `rule`.
fn raised(audit: &Ran, rule: &str) -> Vec<String> {
    let findings = audit.findings().into_iter().filter(|finding| finding["rule"] == rule);
    let mut names: Vec<String> = findings
        .map(|finding| {
            format!("{}={}", finding["object"]["name"], finding["severity"]).replace('"', "")
        })
        .collect();
    names.sort();
    names
}

#[test]
fn a_frozen_document_is_told_from_one_that_is_catching_up() {
    let cluster = Cluster::start();
    let backend = Backend::start(&cluster, "reports/api", &["a.test/v1/reports"]);
    let (published, hidden, late) =
        (crd("olds.b.test"), unserved(crd("hiddens.b.test")), crd("newcomers.b.test"));
    for crd in [&published, &hidden] {
        cluster.establish(crd);
        backdate(&cluster, crd);
    }
    backend.register(&cluster, "v1.a.test");
    wait_until("the backend's paths are published", || {
        cluster.get("/openapi/v2").body.contains("/apis/a.test/v1/reports")
    });
    assert_eq!(cluster.audit().ok().verdicts(), CLEAN);

    cluster.establish(&crd("reports.a.test"));
    cluster.establish(&late);
    assert_eq!(cluster.audit().verdicts(), ["duplicate-openapi-path=error"]);
    backdate(&cluster, &late);
    assert!(!cluster.get("/openapi/v2").ok().body.contains("newcomers"));
    assert_eq!(
        cluster.audit().verdicts(),
        ["duplicate-openapi-path=error", "openapi-frozen=error"]
    );
}

#[test]
fn a_definition_with_a_slash_breaks_go_clients() {
    let cluster = Cluster::start();
    let definitions = json!({
        "a.List": {
            "type": "object",
            "properties": {"item": {"$ref": "#/definitions/example.com~1api.Item"}},
        },
        "example.com/api.Item": {"type": "object"},
    });
    let backend = Backend::defining(&cluster, "reports/api", &["a.test/v1/reports"], &definitions);
    backend.register(&cluster, "v1.a.test");
    wait_until("the backend's paths are published", || {
        cluster.get("/openapi/v2").body.contains("/apis/a.test/v1/reports")
    });
    cluster
        .kubectl(&["explain", "pods", "--output=plaintext-openapiv2"], "")
        .fails_with("unknown model in reference");
    assert_eq!(cluster.audit().verdicts(), ["openapi-unavailable=error"]);
}

#[test]
fn what_rbac_hides_is_skipped_and_the_audit_never_says_safe() {
    let cluster = Cluster::start();
    cluster.create(&object("v1", "ServiceAccount", "default/nobody", json!({}))).ok();
    let kubeconfig =
        cluster.write_kubeconfig("nobody", &cluster.url(), &cluster.token_of("default", "nobody"));
    for fail_on in ["error", "never"] {
        let ran = cluster.upgate(&["audit", "--kubeconfig", &kubeconfig, "--fail-on", fail_on], "");
        assert!(
            ran.code == 2
                && ran.stdout.contains("skipped[duplicate-openapi-path]")
                && !ran.stdout.to_lowercase().contains("safe"),
            "{ran:?}"
        );
    }
    assert_eq!(
        cluster
            .upgate(
                &["check", "-", "--cluster", "--kubeconfig", &kubeconfig],
                &crd("as.a.test").to_string()
            )
            .code,
        2
    );
    let stranger = cluster.write_kubeconfig("stranger", &cluster.url(), "wrong");
    cluster.upgate(&["audit", "--kubeconfig", &stranger], "").fails_with("401");
    cluster.kill_server();
    assert_eq!(cluster.upgate(&["audit"], "").fails_with("GET /version").code, 2);
}

#[test]
fn dead_backends_are_told_from_starting_and_healthy_ones() {
    let cluster = Cluster::start();
    let (old, new) = (
        api_service("v1.old.test", "default/gone"),
        api_service("v1.new.test", "default/starting"),
    );
    cluster.put_all([&old, &new]);
    wait_until("both are unavailable", || {
        [&old, &new].iter().all(|api| cluster.condition(api, "Available") == "False")
    });
    backdate(&cluster, &old);
    assert_eq!(cluster.get("/apis/old.test/v1").status, 503);

    // An IP address in an EndpointSlice cannot be on loopback, but a name can.
    let endpoints = |name: &str, ready: bool| {
        let fields = json!({
            "metadata": {"labels": {"kubernetes.io/service-name": "webhook"}},
            "addressType": "FQDN",
            "endpoints": [{"addresses": ["webhook.localhost"], "conditions": {"ready": ready}}],
        });
        object("discovery.k8s.io/v1", "EndpointSlice", &format!("{name}/webhook"), fields)
    };
    let trusting = |days: &[i64]| {
        let bundle: String = days.iter().map(|&days| authority(days).pem()).collect();
        json!({"clientConfig": {"caBundle": BASE64_STANDARD.encode(bundle)}})
    };
    for (name, ready, fields) in [
        ("healthy", Some(true), trusting(&[-1, 90])),
        ("expiring", Some(true), trusting(&[10])),
        ("expired", Some(true), trusting(&[-1])),
        ("unready", Some(false), json!({})),
        ("missing", None, json!({})),
        ("open", None, json!({"failurePolicy": "Ignore"})),
        ("inert", None, json!({"rules": []})),
    ] {
        cluster.put_all(&[
            namespace(name),
            webhooks(name, [merged(webhook(name, "", &["limitranges"]), &fields)]),
        ]);
        cluster.put_all(
            ready
                .iter()
                .flat_map(|&ready| {
                    [service(&format!("{name}/webhook"), "webhook"), endpoints(name, ready)]
                })
                .collect::<Vec<_>>()
                .iter(),
        );
    }
    let conversion = json!({
        "strategy": "Webhook",
        "webhook": {
            "conversionReviewVersions": ["v1"],
            "clientConfig": {"service": {"namespace": "missing", "name": "webhook"}},
        },
    });
    let mut converted = merged(crd("cats.pets.test"), &json!({"spec": {"conversion": conversion}}));
    let second =
        merged(converted["spec"]["versions"][0].clone(), &json!({"name": "v2", "storage": false}));
    converted["spec"]["versions"].as_array_mut().unwrap().push(second);
    cluster.establish(&converted);
    wait_until("writing a Cat needs the dead webhook", || {
        cluster
            .create(&object("pets.test/v2", "Cat", "default/cat", json!({})))
            .body
            .contains("conversion webhook")
    });

    let audit = cluster.audit();
    assert_eq!(raised(&audit, "apiservice-unavailable"), ["v1.old.test=error"]);
    let expected = [
        "cats.pets.test=error",
        "expired=error",
        "expiring=warning",
        "missing=error",
        "open=warning",
        "unready=error",
    ];
    assert_eq!(raised(&audit, "webhook-backend-down"), expected);
}

#[test]
fn oom_loops_early_requests_and_inert_bindings() {
    let cluster = Cluster::start();
    cluster.put_all(&[
        service("default/webhook", "backend"),
        webhooks("default", [webhook("default", "", &["limitranges"])]),
    ]);
    let now = jiff::Timestamp::now().strftime("%FT%TZ").to_string();
    let (waiting, running) =
        (json!({"waiting": {"reason": "CrashLoopBackOff"}}), json!({"running": {}}));
    for (name, priority, state, reason, at) in [
        ("default/looping", None, &waiting, "OOMKilled", &*now),
        ("default/between-kills", None, &running, "OOMKilled", &now),
        ("default/backend", None, &waiting, "OOMKilled", &now),
        ("kube-system/dns", Some("system-cluster-critical"), &waiting, "OOMKilled", &now),
        ("default/recovered", None, &running, "OOMKilled", LONG_AGO),
        ("default/buggy", None, &waiting, "Error", &now),
    ] {
        let mut pod = merged(
            pod(name, json!({"app": name.rsplit('/').next()})),
            &json!({"spec": {"priorityClassName": priority}}),
        );
        pod["spec"]["containers"][0]["resources"] = json!({"limits": {"memory": "64Mi"}});
        cluster.create(&pod).ok();
        let last = json!({"terminated": {"reason": reason, "exitCode": 137, "finishedAt": at}});
        let container = json!({
            "name": "main", "image": "i", "imageID": "", "ready": false, "restartCount": 5,
            "state": state, "lastState": last,
        });
        cluster
            .patch(
                &pod,
                "/status",
                &json!({"status": {"phase": "Running", "containerStatuses": [container]}}),
            )
            .ok();
    }
    // More than a page, which the pods above straddle.
    (0..520).for_each(|index| {
        drop(cluster.create(&pod(&format!("default/filler{index}"), json!({}))).ok())
    });
    let event = |reason: &str| {
        let fields = json!({
            "reason": reason, "message": "early",
            "involvedObject": {"kind": "Pod", "namespace": "default", "name": "a"},
        });
        object("v1", "Event", &format!("default/{}", reason.to_lowercase()), fields)
    };
    cluster.create(&event("Started")).ok();
    let audit = cluster.audit();
    assert_eq!(
        raised(&audit, "oom-crash-loop"),
        ["backend=error", "between-kills=warning", "dns=error", "looping=warning"]
    );
    assert!(audit.stdout.contains("64Mi"));
    let allow = json!({"metadata": {"annotations": {"upgate.dev/allow": "oom-crash-loop"}}});
    cluster.patch(&pod("kube-system/dns", json!({})), "", &allow).ok();
    let exempted = cluster.audit().json()["exempted"].take();
    assert_eq!(exempted[0]["exemption"], "annotation on Pod kube-system/dns");
    assert_eq!(
        [raised(&audit, "apiserver-not-ready"), raised(&audit, "policy-missing")],
        [CLEAN; 2]
    );

    cluster.create(&event("NonReadyRequests")).ok();
    gate::install(&cluster, "install.yaml");
    let audit = cluster.audit();
    assert_eq!(raised(&audit, "apiserver-not-ready"), ["/readyz=warning"]);
    assert_eq!(raised(&audit, "policy-missing"), ["upgate-deny=warning", "upgate-warn=warning"]);
    cluster.run_fix(
        audit.findings().iter().find(|finding| finding["rule"] == "policy-missing").unwrap()["fix"]
            .as_str()
            .unwrap(),
    );
    assert_eq!(raised(&cluster.audit(), "policy-missing"), ["upgate-warn=warning"]);
    let _gate = gate::Gate::install(&cluster);
    wait_until("the policies are there", || raised(&cluster.audit(), "policy-missing").is_empty());
}
