//! Peak resident memory of `serve`.

use serde_json::{Value, json};

use crate::harness::{
    cluster::Cluster,
    gate::{self, PodSpec, Replica},
    objects::{merged, namespace, service, workload},
    proxy::{Action, Proxy},
    siege::besiege,
    wait_until,
};

const RELISTS: usize = 5;
const WORKLOADS: usize = 5000;

/// A new replica, through start-up, the OpenAPI fetch and five relists of everything.
fn measure(cluster: &Cluster, title: &str) -> (Replica, Proxy) {
    let document = cluster.get("/openapi/v2").ok().body.len() / 1_000_000;
    let list =
        cluster.get("/apis/apiextensions.k8s.io/v1/customresourcedefinitions").ok().body.len()
            / 1_000_000;
    let proxy = Proxy::start(cluster);
    let replica = PodSpec::read(cluster).through(&proxy).start(cluster);
    replica.wait_ready();
    let report = replica.wait_for_first_report();
    let has_document = !report["findings"].to_string().contains("openapi-unavailable");
    assert!(report["skipped"] == json!([]) && has_document, "{report}");
    let kinds = replica.metric("upgate_view_lists_total");
    for relist in 1..=RELISTS {
        wait_until("the watches are up", || replica.metric("upgate_view_stale_watches") == 0.0);
        proxy.expire_watches(|_| Action::Forward);
        wait_until("every kind is listed again", || {
            replica.metric("upgate_view_lists_total") >= kinds * (relist + 1) as f64
        });
    }
    println!(
        "  {title} ({document} MB document, {list} MB list): {:.1} MiB, {:.1} of it data",
        replica.process.peak_memory(),
        replica.process.peak_data()
    );
    (replica, proxy)
}

pub fn as_crds_grow(cluster: &Cluster, crds: &[Value]) {
    println!("\nPeak memory of serve");
    let mut installed = 0;
    for is_in_tenth in [true, false] {
        for (_, crd) in
            crds.iter().enumerate().filter(|(index, _)| (index % 10 == 0) == is_in_tenth)
        {
            cluster.create(crd).ok();
            installed += 1;
        }
        let last =
            crds.iter().enumerate().rfind(|(index, _)| (index % 10 == 0) == is_in_tenth).unwrap().1;
        cluster.wait_established(last);
        measure(cluster, &format!("{installed} CRDs"));
    }
}

pub fn with_workloads_and_under_siege(cluster: &Cluster) {
    println!("\nPeak memory of serve, with all the CRDs");
    for index in 0..WORKLOADS {
        let (space, name) = (format!("team-{index}"), format!("team-{index}/service-{index}"));
        let labels = json!({"metadata": {"labels": {
            "app.kubernetes.io/name": format!("service-{index}"),
            "app.kubernetes.io/instance": space, "app.kubernetes.io/version": "1.2.3",
        }}});
        cluster.create(&merged(namespace(&space), &labels)).ok();
        cluster.create(&workload("Deployment", &name, json!({"template": labels}))).ok();
        cluster
            .create(&merged(
                service(&name, &format!("service-{index}")),
                &json!({"spec": {"clusterIP": "None"}}),
            ))
            .ok();
    }
    let (replica, _proxy) =
        measure(cluster, &format!("and {WORKLOADS} each of Deployments, Services and Namespaces"));
    besiege(&replica, &gate::published_cas(cluster), || {});
    println!(
        "  then 32 clients sending 8 MiB reviews, 300 stalled and 300 idle: {:.1} MiB",
        replica.process.peak_memory()
    );
}
