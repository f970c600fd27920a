//! The chart's alert rules and dashboard, in a real Prometheus that scrapes the gate.

use std::process::Command;

use serde_json::{Value, json};

use crate::{
    chart::{of_kind, render},
    harness::{
        client::Client,
        cluster::Cluster,
        gate::{self, Gate, PodSpec, Replica},
        objects::{budget, merged, unpublishable, workload},
        process::Daemon,
        tools, wait_until,
    },
};

fn start_prometheus(cluster: &Cluster, replica: &Replica) -> (Daemon, Client) {
    let token = cluster.token_for("upgate-system", "upgate", &["upgate"]);
    let chart = render(&["--set=prometheusRule.enabled=true"]).ok().stdout;
    let rules = of_kind(&chart, "PrometheusRule")[0]["spec"].to_string();
    let target = replica.admin.base.trim_start_matches("http://");
    let config = json!({
        "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
        "rule_files": [cluster.write("rules.yaml", &rules)],
        "scrape_configs": [{
            "job_name": "upgate", "static_configs": [{"targets": [target]}],
            "authorization": {"credentials_file": cluster.write("token", &token)},
        }],
    });
    let address = format!("{}:9090", cluster.address(1));
    let mut prometheus = Command::new(tools::prometheus());
    prometheus.current_dir(cluster.path("")).args([
        format!("--config.file={}", cluster.write("prometheus.yaml", &config.to_string())),
        format!("--web.listen-address={address}"),
    ]);
    let daemon = Daemon::start(&mut prometheus, &cluster.path("prometheus.log"));
    (daemon, Client::new(&format!("http://{address}"), None))
}

/// Pending alerts count: they only wait for their `for` to pass.
fn wait_for_alerts(prometheus: &Client, expected: &[&str]) {
    wait_until(&format!("the alerts are {expected:?}"), || {
        let answer = prometheus.get("/api/v1/alerts");
        answer.is_ok() && {
            let alerts = answer.json()["data"]["alerts"].take();
            let alerts = alerts.as_array().unwrap().iter();
            let mut names: Vec<&str> =
                alerts.map(|alert| alert["labels"]["alertname"].as_str().unwrap()).collect();
            names.sort_unstable();
            names == expected
        }
    });
}

/// Every panel has something to show.
fn wait_for_dashboard(prometheus: &Client) {
    let chart = render(&["--set=grafanaDashboard.enabled=true"]).ok().stdout;
    let maps = of_kind(&chart, "ConfigMap");
    let map = maps.iter().find(|map| map["metadata"]["labels"]["grafana_dashboard"] == "1");
    let dashboard = map.unwrap()["data"]["upgate.json"].as_str().unwrap();
    let dashboard: Value = serde_json::from_str(dashboard).unwrap();
    for panel in dashboard["panels"].as_array().unwrap() {
        let query = panel["targets"][0]["expr"].as_str().unwrap();
        let query: String = form_urlencoded::byte_serialize(query.as_bytes()).collect();
        wait_until(&format!("the panel {} has data", panel["title"]), || {
            let answer = prometheus.get(&format!("/api/v1/query?query={query}")).ok().json();
            answer["data"]["result"] != json!([])
        });
    }
}

#[test]
fn each_alert_follows_its_fault() {
    let cluster = Cluster::start();
    let broken = unpublishable("olds.a.test");
    cluster.establish(&broken);
    gate::install(&cluster, "install.yaml");
    let pod = PodSpec::read(&cluster).with("--audit-interval=1s").with("--cert-lifetime=100h");
    let pod = pod.with(&format!("--config={}", cluster.write("teams.yaml", "teamLabel: team")));
    let gate = Gate::run(&cluster, &pod, 1);
    let (_daemon, prometheus) = start_prometheus(&cluster, gate.first());
    wait_for_alerts(&prometheus, &["UpgateCertificateExpiring", "UpgateUpgradeBlocked"]);
    wait_for_dashboard(&prometheus);

    cluster.delete(&broken);
    wait_for_alerts(&prometheus, &["UpgateCertificateExpiring"]);

    let shop = [
        workload("Deployment", "default/web", json!({"replicas": 2})),
        budget("default/web", json!({"maxUnavailable": 0})),
    ];
    cluster
        .create(&merged(shop[0].clone(), &json!({"metadata": {"labels": {"team": "shop"}}})))
        .ok();
    cluster.create(&shop[1]).ok();
    wait_for_alerts(&prometheus, &["UpgateCertificateExpiring", "UpgateUpgradeBlocked"]);
    let alerts = prometheus.get("/api/v1/alerts").ok().body;
    assert!(alerts.contains(r#""team":"shop","workload_namespace":"default""#), "{alerts}");
    let without_token = gate.first().admin.get("/metrics").ok().body;
    assert!(without_token.contains(r#"team="",rule="pdb-blocks-drain",severity="error"} 1"#));
    assert!(!without_token.contains("shop") && !without_token.contains("default"));
    cluster.delete(&shop[1]);

    let container = json!({"name": "main", "image": "quay.io/cilium/cilium:v1.10.4"});
    let template = json!({"template": {"spec": {"containers": [container]}}});
    let old_addon = workload("Deployment", "default/cilium", template);
    cluster.create(&old_addon).ok();
    wait_for_alerts(&prometheus, &["UpgateCertificateExpiring", "UpgateUpgradeAtRisk"]);
    cluster.delete(&old_addon);

    cluster.kubectl(&["delete", "validatingadmissionpolicybinding/upgate-warn"], "").ok();
    wait_for_alerts(&prometheus, &["UpgateCertificateExpiring", "UpgatePoliciesStale"]);

    cluster.kubectl(&["delete", "clusterrolebinding/upgate"], "").ok();
    wait_for_alerts(
        &prometheus,
        &["UpgateAuditIncomplete", "UpgateCertificateExpiring", "UpgatePoliciesStale"],
    );

    drop(gate);
    wait_for_alerts(&prometheus, &["UpgateDown"]);
}
