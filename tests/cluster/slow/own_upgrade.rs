//! Upgrading upgate itself from its last release, and going back.

use std::{
    env,
    path::{Path, PathBuf},
};

use serde_json::json;

use crate::harness::{
    cluster::Cluster,
    gate::{self, Gate, PodSpec},
    objects::{object, webhook, webhooks},
    wait_until,
};

/// The released commit's checkout, built.
fn released(path: &str) -> PathBuf {
    Path::new(&env::var_os("UPGATE_RELEASED").expect("`make oracle` sets it")).join(path)
}

fn run_released(cluster: &Cluster) -> Gate {
    let mut pod = PodSpec::read(cluster);
    pod.binary = released("target/debug/upgate");
    run(cluster, &pod)
}

fn run(cluster: &Cluster, pod: &PodSpec) -> Gate {
    let gate = Gate::run(cluster, pod, 1);
    wait_until("the policies are current", || {
        gate.first().metric("upgate_policies_current") == 1.0
    });
    let on_nodes = webhooks("nodes", [webhook("nodes", "", &["nodes"])]);
    wait_until("they deny", || {
        cluster.dry_run().create(&on_nodes).is_denied_by("webhook-blocks-control-plane")
    });
    gate
}

#[test]
#[ignore = "`make oracle` runs it"]
fn the_certificate_and_the_verdicts_survive_an_upgrade_and_a_rollback() {
    let cluster = Cluster::start();
    let helm = |args: &[&str]| cluster.helm(3, &[args, &["-n", gate::NAMESPACE]].concat()).ok();
    let secret = object("v1", "Secret", "upgate-system/upgate-tls", json!({}));
    let certificate = || cluster.read(&secret).ok().json()["data"].take();
    let bundles = || {
        let hooks = cluster.read(&gate::own_webhook()).ok().json()["webhooks"].take();
        let bundle = |hook: &serde_json::Value| hook["clientConfig"]["caBundle"].clone();
        Vec::from_iter(hooks.as_array().unwrap().iter().map(bundle))
    };

    helm(&[
        "install",
        "upgate",
        released("manifests/chart").to_str().unwrap(),
        "--create-namespace",
    ]);
    let old = run_released(&cluster);
    let (issued, bundle) = (certificate(), bundles().remove(0));

    // The old pods serve the new webhook configuration until they are replaced.
    helm(&["upgrade", "upgate", "manifests/chart", "--reuse-values"]);
    wait_until("both webhooks have the CA", || bundles() == [bundle.clone(), bundle.clone()]);
    assert!(gate::is_called(&cluster));
    drop(old);
    let new = run(&cluster, &PodSpec::read(&cluster));
    assert_eq!(certificate(), issued);
    assert_eq!(new.first().wait_for_first_report()["skipped"], json!([]));

    helm(&["rollback", "upgate"]);
    gate::wait_until_called(&cluster);
    drop(new);
    let _old = run_released(&cluster);
    assert_eq!((certificate(), bundles()), (issued, vec![bundle; 2]));
}
