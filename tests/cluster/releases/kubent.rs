//! `removed-api` against kubent, with a real API server to settle their differences.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::comparison::{RUNNING, TARGET, every_kind, kubent, populate, upgate};
use crate::harness::{
    cluster::Cluster,
    objects::{self, crd, merged},
    wait_until,
};

fn is_served(cluster: &Cluster, object: &Value) -> bool {
    let discovery = cluster.get(&format!("/apis/{}", object["apiVersion"].as_str().unwrap()));
    let is_kind = |resource: &Value| resource["kind"] == object["kind"];
    discovery.is_ok() && discovery.json()["resources"].as_array().unwrap().iter().any(is_kind)
}

/// The snapshot controller's CRDs decide which versions of its kinds exist, in any release.
fn install_snapshot_crd(cluster: &Cluster, object: &Value) {
    let kind = object["kind"].as_str().unwrap();
    let named = crd(&format!("{}s.snapshot.storage.k8s.io", kind.to_lowercase()));
    let mut crd = merged(named, &json!({"spec": {"names": {"kind": kind}}}));
    crd["spec"]["versions"][0]["name"] = "v1beta1".into();
    cluster.establish(&crd);
    wait_until("the kind is served", || is_served(cluster, object));
}

#[test]
fn upgate_finds_exactly_what_the_target_refuses_and_kubent_finds_no_more() {
    let everything =
        ["--runtime-config=api/all=true", "--feature-gates=AllAlpha=true,AllBeta=true"];
    let cluster = Cluster::with(RUNNING, &everything);
    populate(&cluster, 2, 4);
    let expected = BTreeSet::from(["applied-0", "applied-2", "release-0"].map(String::from));
    assert_eq!(kubent(&cluster, None), expected);
    assert_eq!(upgate(&cluster, None), expected);

    let objects = every_kind();
    let file = cluster.write("every-kind.yaml", &objects::stream(&objects));
    let (theirs, ours) = (kubent(&cluster, Some(&file)), upgate(&cluster, Some(&file)));

    cluster.upgrade(TARGET);
    let name = |object: &Value| object["metadata"]["name"].as_str().unwrap().to_owned();
    let is_snapshot = |object: &&Value| name(object).starts_with("volumesnapshot");
    objects.iter().filter(is_snapshot).for_each(|object| install_snapshot_crd(&cluster, object));
    let refused = objects.iter().filter(|object| !is_served(&cluster, object)).map(name);
    assert_eq!(ours, refused.collect());
    let only_theirs: BTreeSet<String> = &theirs - &ours;
    assert_eq!(only_theirs, objects.iter().filter(is_snapshot).map(name).collect());
    println!("{} objects: upgate {}, kubent {}", objects.len(), ours.len(), theirs.len());
}
