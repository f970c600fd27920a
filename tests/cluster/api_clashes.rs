//! A CRD and an APIService for one API, and APIs that Kubernetes has built in.

use std::{sync::Barrier, thread};

use serde_json::{Value, json};

use crate::harness::{
    backend::Backend,
    cluster::Cluster,
    gate::{self, Gate, PodSpec},
    objects::{allowing, api_service, crd, unserved},
    repository,
    tools::{NEWEST, OLDEST},
    wait_until,
};

const DUPLICATE: &str = "duplicate-openapi-path";

/// Leaves the cluster with `/openapi/v2` at 503, checking each step on the way.
pub fn break_openapi(cluster: &Cluster, backend: &Backend, crds: &[Value], api_services: &[&str]) {
    crds.iter().for_each(|crd| cluster.establish(crd));
    cluster.get("/openapi/v2").ok();
    for name in api_services {
        backend.register(cluster, name);
    }
    assert_eq!(cluster.get("/openapi/v2").status, 200);
    assert_eq!(
        cluster
            .audit()
            .verdicts()
            .iter()
            .filter(|verdict| verdict.ends_with("=error"))
            .collect::<Vec<_>>(),
        ["duplicate-openapi-path=error"]
    );

    cluster.restart_and_settle(backend);
    assert_eq!(cluster.get("/openapi/v2").status, 503);
    assert!(cluster.server_log().contains("duplicated path"));
    cluster.get("/readyz").ok();
}

#[test]
fn the_outage_comes_with_the_restart_and_the_gate_lets_every_repair_through() {
    let cluster = Cluster::start();
    let backend = Backend::start(
        &cluster,
        "reports/api",
        &["a.test/v1/reports", "b.test/v1/reports", "c.test/v1/reports"],
    );
    let [a, b, c] = ["a", "b", "c"].map(|group| crd(&format!("reports.{group}.test")));
    break_openapi(
        &cluster,
        &backend,
        &[a.clone(), b.clone(), c.clone()],
        &["v1.a.test", "v1.b.test", "v1.c.test"],
    );

    let findings = cluster.audit().findings();
    let outage = findings.iter().find(|finding| finding["rule"] == "openapi-unavailable").unwrap();
    let message = outage["message"].as_str().unwrap();
    assert!(
        ["503", "reports.a.test", "v1.a.test"].iter().all(|part| message.contains(part)),
        "{message}"
    );

    let gate = Gate::install(&cluster);
    gate.first()
        .wait_for_report("the outage is reported", |report| report.contains("openapi-unavailable"));
    cluster.patch(&a, "", &json!({"metadata": {"labels": {"team": "a"}}})).warned_of(DUPLICATE);
    cluster.run_fix(outage["fix"].as_str().unwrap());
    cluster.delete(&b);
    cluster.begin_deleting(&backend.api_service("v1.c.test")).clean();
    wait_until("/openapi/v2 is back", || cluster.get("/openapi/v2").is_ok());
    cluster.put(&a).denied_by(DUPLICATE);
}

#[test]
fn the_second_object_is_denied_in_either_order() {
    for release in [OLDEST, NEWEST] {
        let cluster = Cluster::with(release, &[]);
        let backend =
            Backend::start(&cluster, "reports/api", &["a.test/v1/reports", "b.test/v1/reports"]);
        let _gate = Gate::install(&cluster);

        cluster.establish(&crd("reports.a.test"));
        let takeover = backend.api_service("v1.a.test");
        wait_until("the local APIService exists", || cluster.read(&takeover).is_ok());
        cluster.create(&takeover).denied_by(DUPLICATE);
        let message = cluster.put(&takeover).denied_by(DUPLICATE);
        assert!(
            message.contains("/apis/a.test/v1/reports") && message.contains("served: false"),
            "{message}"
        );

        backend.register(&cluster, "v1.b.test");
        cluster.create(&crd("reports.b.test")).denied_by(DUPLICATE);
        cluster.create(&unserved(crd("reports.b.test"))).clean();
        cluster.dry_run().put(&allowing(crd("reports.b.test"), DUPLICATE)).clean();

        cluster.restart_and_settle(&backend);
        cluster.get("/openapi/v2").ok();
        cluster.get("/apis/a.test/v1/reports").ok();
    }
}

#[test]
fn two_replicas_never_admit_both_halves() {
    let cluster = Cluster::start();
    gate::install(&cluster, "install.yaml");
    // CRDs go to one replica and APIServices to the other, through the Service's two ports.
    let mut configuration = cluster.read(&gate::own_webhook()).json();
    let mut halves = [0, 1].map(|_| configuration["webhooks"][0].clone());
    for (index, half) in halves.iter_mut().enumerate() {
        half["name"] = format!("half{index}.upgate.dev").into();
        half["rules"] = json!([half["rules"][index]]);
        half["clientConfig"]["service"]["port"] = [8443, 8080][index].into();
    }
    configuration["webhooks"] = json!(halves);
    cluster.put(&configuration).ok();
    let pod = PodSpec::read(&cluster);
    let (for_crds, for_api_services) = (Gate::run(&cluster, &pod, 1), [pod.start(&cluster)]);
    for_api_services[0].wait_ready();
    let _second_port = gate::serve_service(&cluster, 8080, &for_api_services);

    let client = &*cluster;
    let race = |pair: usize| {
        let (crd, api) = (
            crd(&format!("things.g{pair}.test")),
            api_service(&format!("v1.g{pair}.test"), "default/none"),
        );
        let admitted = match pair % 3 {
            0 => [client.create(&crd).is_ok(), client.put(&api).is_ok()],
            1 => [client.put(&api).is_ok(), client.create(&crd).is_ok()],
            _ => {
                let start = Barrier::new(2);
                thread::scope(|scope| {
                    let crd = scope.spawn(|| (start.wait(), client.create(&crd).is_ok()).1);
                    start.wait();
                    [client.put(&api).is_ok(), crd.join().unwrap()]
                })
            }
        };
        assert_eq!(admitted.iter().filter(|&&is_admitted| is_admitted).count(), 1, "pair {pair}");
    };
    thread::scope(|scope| {
        (0..3)
            .for_each(|lane| drop(scope.spawn(move || (lane * 17..(lane + 1) * 17).for_each(race))))
    });
    assert_eq!(for_crds.first().metric(r#"upgate_reviews_total{kind="APIService""#), 0.0);
    assert!(for_api_services[0].metric(r#"upgate_reviews_total{kind="APIService""#) >= 51.0);
}

#[test]
fn an_apiservice_is_read_live_only_while_one_could_still_be_admitted() {
    let cluster = Cluster::start();
    cluster.establish(&crd("firsts.closed.test"));
    cluster.establish(&allowing(crd("firsts.exempt.test"), DUPLICATE));
    cluster.establish(&unserved(crd("firsts.unserved.test")));
    let gate = Gate::install(&cluster);
    gate.first().wait_for_crds(3);

    let groups = ["closed", "exempt", "unserved", "new"];
    for group in groups {
        cluster.create(&crd(&format!("seconds.{group}.test"))).clean();
    }
    let was_read = |group: &&str| {
        let read = format!("get /apis/apiregistration.k8s.io/v1/apiservices/v1.{group}.test");
        cluster.gate_requests().contains(&read)
    };
    wait_until("the audit log has the last read", || was_read(&"new"));
    assert_eq!(groups.into_iter().filter(was_read).collect::<Vec<_>>(), groups[1..]);
}

#[test]
fn a_crd_under_a_backend_with_other_resources_is_shadowed() {
    let cluster = Cluster::start();
    let backend = Backend::start(&cluster, "reports/api", &["a.test/v1/reports"]);
    backend.register(&cluster, "v1.a.test");
    wait_until("the backend's paths are published", || {
        cluster.get("/openapi/v2").body.contains("/apis/a.test/v1/reports")
    });
    cluster.establish(&crd("others.a.test"));
    assert_eq!(cluster.get("/apis/a.test/v1/others").status, 404);
    assert_eq!(cluster.audit().verdicts(), ["shadowed-api=error"]);

    let gate = Gate::install(&cluster);
    gate.first().wait_for_report("the document is read", |report| report.contains("shadowed-api"));
    cluster.create(&crd("things.a.test")).denied_by("shadowed-api");
    cluster.create(&crd("reports.a.test")).denied_by(DUPLICATE);
}

#[test]
fn an_api_cannot_be_taken_from_its_owner() {
    let cluster = Cluster::start();
    let (first, second) = (
        Backend::start(&cluster, "first/api", &["m.test/v1/loads"]),
        Backend::start(&cluster, "second/api", &["m.test/v1/loads"]),
    );
    let builtin = second.register(&cluster, "v1.batch");
    assert_eq!(cluster.get("/apis/batch/v1/jobs").status, 404);
    let takeover = cluster
        .audit()
        .findings()
        .into_iter()
        .find(|finding| finding["rule"] == "apiservice-takeover")
        .unwrap();

    let _gate = Gate::install(&cluster);
    cluster.run_fix(takeover["fix"].as_str().unwrap());
    wait_until("Jobs are back", || cluster.get("/apis/batch/v1/jobs").is_ok());
    cluster.put(&builtin).denied_by("apiservice-takeover");
    cluster.get("/apis/batch/v1/jobs").ok();

    let metrics = first.register(&cluster, "v1.m.test");
    cluster.put(&second.api_service("v1.m.test")).denied_by("apiservice-takeover");
    cluster.patch(&metrics, "", &json!({"spec": {"service": {"name": "renamed"}}})).clean();
    wait_until("it is unavailable", || cluster.condition(&metrics, "Available") == "False");
    cluster.put(&second.api_service("v1.m.test")).clean();
}

#[test]
fn an_upgrade_hides_a_crd_and_the_target_version_foresees_it() {
    let table =
        std::fs::read_to_string(repository("src/knowledge/releases/builtin_apis.txt")).unwrap();
    let assert_table_matches = |cluster: &Cluster, release: &str| {
        let rows =
            table.lines().filter_map(|line| line.strip_prefix(release)?.strip_suffix("always"));
        assert_eq!(cluster.api_versions(), rows.map(|row| row.trim().to_owned()).collect());
    };
    let cluster = Cluster::with(OLDEST, &[]);
    assert_table_matches(&cluster, OLDEST);
    gate::install(&cluster, "install.yaml");
    let pod = PodSpec::read(&cluster).with("--audit-interval=1s");
    let _gate = Gate::run(&cluster, &pod, 1);
    let (pools, path) = (crd("pools.resource.k8s.io"), "/apis/resource.k8s.io/v1/pools");
    cluster.establish(&pools);
    cluster.get(path).ok();
    cluster.upgate(&["audit"], "").ok();
    let ahead = cluster.upgate(&["audit", "--target-version", NEWEST, "-o", "json"], "");
    assert!(
        ahead.code == 1 && ahead.verdicts().contains(&"shadowed-api=error".into()),
        "{ahead:?}"
    );

    cluster.upgrade(NEWEST);
    assert_eq!(cluster.get(path).status, 404);
    assert_table_matches(&cluster, NEWEST);
    wait_until("the gate knows the new release", || {
        cluster.dry_run().create(&crd("racks.resource.k8s.io")).is_denied_by("shadowed-api")
    });
}

#[test]
fn a_built_in_group_hides_every_version_and_an_optional_one_only_where_it_is_on() {
    let in_version_9 = |name: &str| {
        let mut crd = crd(name);
        crd["spec"]["versions"][0]["name"] = "v9".into();
        crd
    };
    let turned_on = [
        "--runtime-config=storagemigration.k8s.io/v1alpha1=true",
        "--feature-gates=StorageVersionMigrator=true",
    ];
    for (flags, hidden) in
        [(&[][..], &["networking"][..]), (&turned_on, &["networking", "storagemigration"])]
    {
        let cluster = Cluster::with(NEWEST, flags);
        let groups = ["networking", "storagemigration", "unclaimed"];
        groups
            .iter()
            .for_each(|group| cluster.establish(&in_version_9(&format!("racks.{group}.k8s.io"))));
        let is_served =
            |group: &str| cluster.get(&format!("/apis/{group}.k8s.io/v9/racks")).is_ok();
        wait_until("the last CRD is served", || is_served("unclaimed"));
        assert_eq!(
            groups.into_iter().filter(|group| !is_served(group)).collect::<Vec<_>>(),
            hidden
        );
        let findings = cluster.audit().findings();
        let blamed: Vec<&str> = findings
            .iter()
            .filter_map(|finding| finding["object"]["name"].as_str()?.split('.').nth(1))
            .collect();
        assert_eq!(blamed, hidden);
        for group in groups {
            let another = in_version_9(&format!("others.{group}.k8s.io")).to_string();
            let code = cluster.upgate(&["check", "-", "--cluster"], &another).code;
            assert_eq!(code, i32::from(hidden.contains(&group)), "{group}");
        }
    }
}
