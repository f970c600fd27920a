//! The chart as pods, through a whole upgrade.

use serde_json::{Value, json};

use super::{deploy, errors, lose_a_secret, reconfigure, secret, wait_ready};
use crate::harness::{
    client::Client,
    gate::{NAMESPACE, own},
    kubeadm::Kubeadm,
    objects::{api_service, crd, object},
    wait_until,
};

fn findings(cluster: &Kubeadm) -> Value {
    let endpoints = cluster.read(&own("v1", "Endpoints")).ok().json();
    let address = endpoints["subsets"][0]["addresses"][0]["ip"].as_str().unwrap();
    let token = cluster.token_for(NAMESPACE, "upgate", &["upgate"]);
    let reader = Client::new(&format!("http://{address}:8080"), None);
    let answer = reader.with_header("Authorization", &format!("Bearer {token}")).get("/findings");
    serde_json::from_str(&answer.body).unwrap_or_default()
}

#[test]
#[ignore = "needs root"]
fn it_holds_kubeadm_until_the_fix_and_still_denies_after_every_node_has_rolled() {
    let cluster = Kubeadm::start(&["1.33", "1.34"], 2);
    // One fault for each of the gate's wider permissions.
    lose_a_secret(&cluster);
    reconfigure(&cluster, 2, "config.yaml", "/^featureGates:/a\\  DevicePluginCDIDevices: true");
    deploy(&cluster, "shop", 2, json!({}));
    wait_ready(&cluster, "shop");
    let least = json!({"spec": {"limits": [{"type": "Pod", "min": {"cpu": "50m"}}]}});
    let least = object("v1", "LimitRange", "default/least", least);
    cluster.put(&least).ok();

    let wider = ["rehearse=true", "helmReleases=true", "readKubelets=true"];
    cluster.install_gate(&[&wider[..], &["hold=deny", "auditInterval=20s"]].concat());
    wait_until("the gate has found all three", || {
        let errors = errors(&findings(&cluster));
        let rules = ["pod-cannot-start", "removed-feature", "pod-cannot-return"];
        rules.iter().all(|rule| errors.iter().any(|finding| finding["rule"] == *rule))
    });
    cluster.install_packages("1.34");
    let held = cluster.upgrade_control_plane("1.34");
    assert!(held.code != 0 && held.stdout.contains("[upgrade-held]"), "{}", held.stdout);
    assert!(cluster.get("/version").body.contains("v1.33."));

    cluster.put(&secret()).ok();
    cluster.delete(&least);
    reconfigure(&cluster, 2, "config.yaml", "/DevicePluginCDIDevices/d");
    wait_until("the gate says safe", || findings(&cluster)["verdict"] == "safe");
    let before = cluster.path("before.json.gz").display().to_string();
    cluster.upgate(&["audit", "--save", &before], "").ok();
    // It would end at the first finding.
    let mut watch = cluster.watch(&["--target-version", "1.34", "--since", &before]);
    cluster.upgrade_control_plane("1.34").ok();
    cluster.nodes.iter().for_each(|node| cluster.roll(node, "1.34"));
    cluster.wait_until_settled();
    ["web", "shop"].into_iter().for_each(|name| wait_ready(&cluster, name));

    assert_eq!(watch.exit_code(), 0, "{}", watch.log());
    for line in
        ["waiting for the API server", "workers: 1 of 2 upgraded", "On 1.34, with no upgrade"]
    {
        assert!(watch.log().contains(line), "{}", watch.log());
    }

    cluster.establish(&crd("things.clash.test"));
    let clash = api_service("v1.clash.test", "default/api");
    wait_until("the gate denies a clash", || {
        cluster.dry_run().put(&clash).is_denied_by("duplicate-openapi-path")
    });
}
