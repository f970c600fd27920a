//! Whatever happens to the API server, nothing is wrongly denied and the view recovers.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering},
};

use serde_json::{Value, json};

use crate::harness::{
    backend::Backend,
    client::Client,
    cluster::Cluster,
    gate::{self, Gate, PodSpec},
    objects::{self, api_service, crd, large_crd},
    proxy::{Action, Proxy},
    tools::{NEWEST, OLDEST},
    wait_until,
};

const DUPLICATE: &str = "duplicate-openapi-path";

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

/// Cuts the gate off, and swaps the CRD of group `gone` for two of `new` and `newer` behind its back.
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
fn a_relist_is_cut_off_half_way() {
    let cluster = Cluster::start();
    cluster.establish(&things("gone"));
    // Two pages of CRDs.
    (0..60).for_each(|index| {
        drop(cluster.create(&large_crd(&format!("filler{index}s.fill.test"), 2000)).ok())
    });
    let (proxy, pod) = behind_proxy(&cluster);
    let gate = Gate::run(&cluster, &pod, 1);
    change_while_disconnected(&cluster, &proxy);
    let cuts = Arc::new(AtomicUsize::new(0));
    let counter = cuts.clone();
    proxy.expire_watches(move |path| {
        if !path.contains("continue=") {
            return Action::Forward;
        }
        counter.fetch_add(1, Ordering::SeqCst);
        Action::CutAfter(10_000)
    });
    wait_until("two relists have been cut off", || cuts.load(Ordering::SeqCst) >= 2);
    assert_eq!(
        gate.first().metric(r#"upgate_view_objects{kind="CustomResourceDefinition"}"#),
        61.0
    );
    // The view still has the deleted CRD, and the live read clears it.
    backend_for(&cluster, "gone").clean();
    proxy.on("/", Action::Forward);
    assert_recovered(&cluster, &gate, 62);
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
    assert!(cluster.audit().verdicts().contains(&"webhook-blocks-control-plane=error".into()));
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
    gate.first()
        .wait_for_report("the document is back", |report| !report.contains("openapi-unavailable"));
    wait_until("an unchanged document is not sent again", || {
        cluster.audit_log().iter().any(|entry| entry["responseStatus"]["code"] == 304)
    });
}
