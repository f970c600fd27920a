//! What one replica asks of an API server on which nothing changes.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
};

use serde_json::{Value, json};

use crate::harness::{
    cluster::Cluster,
    gate::{self, PodSpec},
    objects::{namespace, pod},
    proxy::{Action, Proxy},
    wait_until,
};

const PODS: usize = 1000;
/// An hour's worth at the default interval.
const AUDITS: usize = 12;

pub fn one_hour(crds: &[Value]) {
    let count = crds.len();
    println!("\nOne idle replica through {AUDITS} audits, with {count} CRDs and {PODS} pods");
    let cluster = Cluster::start();
    crds.iter().for_each(|crd| drop(cluster.create(crd).ok()));
    crds.last().into_iter().for_each(|crd| cluster.wait_established(crd));
    cluster.create(&namespace("shop")).ok();
    for index in 0..PODS {
        cluster.create(&pod(&format!("shop/web-{index}"), json!({"app": "web"}))).ok();
    }
    gate::install(&cluster, "install.yaml");
    let proxy = Proxy::start(&cluster);
    let spec = PodSpec::read(&cluster).through(&proxy).with("--audit-interval=3s");
    let replica = spec.start(&cluster);
    replica.wait_ready();
    replica.wait_for_first_report();
    let wait_for_an_audit = || {
        let last = replica.metric("upgate_audit_timestamp_seconds");
        wait_until("an audit is over", || replica.metric("upgate_audit_timestamp_seconds") > last);
    };
    wait_for_an_audit();

    let asked = Arc::new(Mutex::new(BTreeMap::<String, usize>::new()));
    let (counts, bytes_before) = (asked.clone(), proxy.bytes_relayed());
    proxy.set(move |path| {
        let is_first_page = !path.contains("continue=");
        let name = if is_first_page { path.split('?').next().unwrap() } else { "later pages" };
        *counts.lock().unwrap().entry(name.into()).or_default() += 1;
        Action::Forward
    });
    (0..AUDITS).for_each(|_| wait_for_an_audit());
    let asked = asked.lock().unwrap();
    println!(
        "  {} requests, {} kB of answers, {} full pod lists",
        asked.values().sum::<usize>(),
        (proxy.bytes_relayed() - bytes_before) / 1000,
        asked.get("/api/v1/pods").unwrap_or(&0),
    );
    let watches = proxy.watches_opened();
    let reopened = watches as f64 * 3600.0 / 290.0;
    println!("  by the clock, besides: {watches} watches, reopened {reopened:.0} times an hour");
}
