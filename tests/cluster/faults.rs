//! Whatever happens to the API server, nothing is wrongly denied and the view recovers.

use serde_json::{Value, json};

use crate::harness::{
    backend::Backend,
    client::Client,
    cluster::Cluster,
    gate::{self, Gate, PodSpec},
    objects::{self, api_service, crd},
    proxy::{Action, Proxy},
    tools::{NEWEST, OLDEST},
    wait_until,
};

const DUPLICATE: &str = "duplicate-openapi-path";
const DENY_POLICY: &str = "validatingadmissionpolicy/upgate-deny";

fn things(group: &str) -> Value {
    crd(&format!("things.{group}.test"))
}

fn backend_for(cluster: &Cluster, group: &str) -> crate::harness::client::Answer {
    cluster.dry_run().put(&api_service(&format!("v1.{group}.test"), "default/api"))
}

fn behind_proxy(cluster: &Cluster) -> (Proxy, PodSpec) {
    gate::install(cluster, "install.yaml");
    let proxy = Proxy::start(cluster);
    let pod = PodSpec::read(cluster).through(&proxy);
    (proxy, pod)
}

/// Cuts the gate off, and swaps the CRD of group `gone` for two of `new` and `newer` behind its
/// back.
fn change_while_disconnected(cluster: &Cluster, proxy: &Proxy) {
    proxy.on("/", Action::Answer(502));
    proxy.cut_watches();
    cluster.delete(&things("gone"));
    cluster.establish(&things("new"));
    cluster.establish(&things("newer"));
    backend_for(cluster, "gone").ok();
}

fn assert_recovered(cluster: &Cluster, gate: &Gate, crds: usize) {
    gate.first().wait_for_crds(crds);
    backend_for(cluster, "gone").clean();
    backend_for(cluster, "new").denied_by(DUPLICATE);
}

#[test]
fn the_api_server_is_killed_and_restarted() {
    let cluster = Cluster::start();
    cluster.establish(&things("gone"));
    let gate = Gate::install(&cluster);
    gate.first().wait_ready();
    cluster.kill_server();
    gate.first().wait_for_stale_view();
    assert!(gate.first().is_ready());
    cluster.restart();
    cluster.delete(&things("gone"));
    cluster.put_all(&[things("new"), things("newer")]);
    assert_recovered(&cluster, &gate, 2);
}

#[test]
fn objects_are_deleted_while_the_gate_is_disconnected() {
    let cluster = Cluster::start();
    cluster.establish(&things("gone"));
    let (proxy, pod) = behind_proxy(&cluster);
    let gate = Gate::run(&cluster, &pod, 1);
    change_while_disconnected(&cluster, &proxy);
    backend_for(&cluster, "gone").warned_of(DUPLICATE);
    proxy.on("/", Action::Forward);
    assert_recovered(&cluster, &gate, 2);
}

#[test]
fn a_crd_that_only_the_stale_view_has_does_not_stand_in_for_the_live_read() {
    let cluster = Cluster::start();
    cluster.establish(&things("gone"));
    let (proxy, pod) = behind_proxy(&cluster);
    let gate = Gate::run(&cluster, &pod, 1);
    proxy.set(|path| if path.contains("watch=true") { Action::Hang } else { Action::Forward });
    proxy.cut_watches();
    gate.first().wait_for_stale_view();
    cluster.delete(&things("gone"));
    cluster.put(&api_service("v1.gone.test", "default/api")).clean();
    cluster.create(&crd("others.gone.test")).denied_by(DUPLICATE);
}

#[test]
fn etcd_is_compacted_under_the_watches() {
    // With the watch cache on, the server would resume from its own memory.
    let cluster = Cluster::with(NEWEST, &["--watch-cache=false"]);
    cluster.establish(&things("gone"));
    let (proxy, pod) = behind_proxy(&cluster);
    let gate = Gate::run(&cluster, &pod, 1);
    change_while_disconnected(&cluster, &proxy);
    let revision =
        cluster.create(&objects::namespace("latest")).ok().json()["metadata"]["resourceVersion"]
            .take();
    Client::new(&format!("http://{}:2379", cluster.address(1)), None)
        .post("/v3/kv/compaction", &json!({"revision": revision}))
        .ok();
    proxy.on("/", Action::Forward);
    assert_recovered(&cluster, &gate, 2);
    assert!(gate.first().process.log().contains("too old"));
}

#[test]
fn a_dead_watch_freezes_no_policy() {
    let cluster = Cluster::start();
    let (proxy, pod) = behind_proxy(&cluster);
    let gate = Gate::run(&cluster, &pod, 1);
    let current = || gate.first().metric("upgate_policies_current");
    wait_until("the policies are current", || current() == 1.0);

    proxy.on("/apis/autoscaling", Action::Answer(500));
    proxy.cut_watches();
    wait_until("the gauge shows the dead watch", || current() == 0.0);
    let policy = || cluster.kubectl(&["get", DENY_POLICY, "-o", "json"], "").ok().stdout;
    cluster.put_all(&[objects::namespace("new-cni"), objects::cni("new-cni/agent")]);
    wait_until("the policy has the new CNI", || policy().contains("new-cni"));

    let never = r#"{"spec": {"matchConditions": [{"name": "edited", "expression": "false"}]}}"#;
    cluster.kubectl(&["patch", DENY_POLICY, "--type=merge", "-p", never], "").ok();
    wait_until("the edit is undone", || !policy().contains(r#""edited""#));
    proxy.on("/", Action::Forward);
    wait_until("the policies are current again", || current() == 1.0);
}

#[test]
fn every_finding_is_announced_and_an_unready_server_silences_none() {
    const BUDGETS: usize = 120;
    let cluster = Cluster::start();
    for index in 0..BUDGETS {
        let (name, app) = (format!("default/app{index}"), json!({"app": format!("app{index}")}));
        let spec = json!({"maxUnavailable": 0, "selector": {"matchLabels": app}});
        let workload = objects::workload("Deployment", &name, json!({}));
        cluster.put_all(&[workload, objects::budget(&name, spec)]);
    }
    let (proxy, pod) = behind_proxy(&cluster);
    let replica = pod.with("--audit-interval=1s").start(&cluster);
    let events = "/api/v1/events?fieldSelector=involvedObject.kind=PodDisruptionBudget";
    wait_until("each has an Event", || {
        cluster.get(events).ok().json()["items"].as_array().unwrap().len() == BUDGETS
    });
    let logged = || replica.process.log().matches(r#""rule":"pdb-blocks-drain""#).count();
    let gauge = || replica.metric(r#"upgate_findings{rule="pdb-blocks-drain""#) as usize;
    assert_eq!([logged(), gauge()], [BUDGETS; 2]);

    proxy.on("/readyz", Action::Answer(500));
    replica.wait_for_report("the round is unready", |report| report.contains("is not ready"));
    assert_eq!(gauge(), BUDGETS);
    proxy.on("/", Action::Forward);
    replica.wait_for_report("a round is ready", |report| !report.contains("is not ready"));
    assert_eq!([logged(), gauge()], [BUDGETS; 2]);
}

#[test]
fn the_gate_asks_only_for_readyz_until_the_api_server_is_ready() {
    let cluster = Cluster::with(OLDEST, &[]);
    gate::install(&cluster, "install.yaml");
    let pod = PodSpec::read(&cluster);
    // A dead webhook on APIServices keeps the upgraded server unready.
    let blocker = objects::webhooks(
        "blocker",
        [objects::webhook("blocker", "apiregistration.k8s.io", &["apiservices"])],
    );
    cluster.create(&blocker).ok();
    let ahead = cluster.upgate(&["audit", "--target-version", NEWEST, "-o", "json"], "");
    assert!(ahead.verdicts().contains(&"webhook-blocks-control-plane=error".into()));
    cluster.kill_server();
    let replica = pod.start(&cluster);
    cluster.launch(NEWEST);

    wait_until("only that check fails", || {
        let checks = cluster.get("/readyz").body;
        checks.matches("[-]").count() == 1 && checks.contains("[-]autoregister-completion")
    });
    wait_until("the gate has asked several times", || cluster.gate_requests().len() >= 6);
    assert!(
        cluster.gate_requests().iter().all(|request| request == "get /readyz"),
        "{:?}",
        cluster.gate_requests()
    );
    assert!(!replica.is_ready() && replica.admin.get("/livez").is_ok());
    let findings = cluster.audit().findings();
    let unready = findings.iter().find(|finding| finding["rule"] == "apiserver-not-ready").unwrap();
    assert_eq!(unready["message"], "GET /readyz fails: autoregister-completion.");

    cluster.run_fix(
        findings.iter().find(|finding| finding["rule"] == "webhook-blocks-control-plane").unwrap()
            ["fix"]
            .as_str()
            .unwrap(),
    );
    wait_until("the API server is ready", || cluster.get("/readyz").is_ok());
    replica.wait_ready();
}

#[test]
fn without_the_document_the_gate_is_ready_and_keeps_the_last_good_paths() {
    let cluster = Cluster::start();
    let backend = Backend::start(&cluster, "reports/api", &["a.test/v1/reports"]);
    backend.register(&cluster, "v1.a.test");
    let (proxy, pod) = behind_proxy(&cluster);
    proxy.on("/openapi/v2", Action::Hang);
    let gate =
        Gate::run(&cluster, &pod.with("--audit-interval=1s").with("--request-timeout=6s"), 1);
    let create = |name: &str| cluster.dry_run().create(&crd(name));
    create("others.a.test").denied_by(DUPLICATE);
    gate.first().wait_ready();

    proxy.on("/", Action::Forward);
    wait_until("the document tells the rules apart", || {
        create("others.a.test").is_denied_by("shadowed-api")
    });
    for (action, said) in [
        (Action::Answer(503), "answers 503"),
        (Action::Answer(404), "answers 404"),
        (Action::CutAfter(500_000), "no whole document"),
        (Action::Hang, "not answered"),
    ] {
        proxy.on("/openapi/v2", action);
        // A changed document, or the answer would be a short 304.
        cluster.establish(&things(&said.replace(' ', "-")));
        gate.first().wait_for_report(said, |report| report.contains(said));
        assert!(gate.first().is_ready());
        create("others.a.test").denied_by("shadowed-api");
        create("others.b.test").clean();
    }
    proxy.on("/", Action::Forward);
    gate.first().wait_for_report("the document is back", |report| {
        let report: Value = serde_json::from_str(report).unwrap();
        !report["findings"].to_string().contains("openapi-unavailable")
    });
    wait_until("an unchanged document is not sent again", || {
        cluster.audit_log().iter().any(|entry| entry["responseStatus"]["code"] == 304)
    });
}
