//! Charts, platforms and certificates that are not ready for the target.

use std::fs;

use serde_json::{Value, json};

use crate::harness::{
    cluster::Cluster,
    corpus,
    objects::{crd_with_schema, merged, object},
    pki::Identity,
    process::upgate,
    tools::NEWEST,
    wait_until,
};

#[test]
fn helm_refuses_the_chart_whose_kube_version_excluded_the_target() {
    let cluster = Cluster::with("1.33", &[]);
    let upgrade = |name: &str, range: &str| {
        let chart = json!({"apiVersion": "v2", "name": "a", "version": "1.0.0"});
        fs::create_dir_all(cluster.path("chart")).unwrap();
        let chart = merged(chart, &json!({"kubeVersion": range}));
        cluster.write("chart/Chart.yaml", &chart.to_string());
        cluster.helm(3, &["upgrade", "--install", name, cluster.path("chart").to_str().unwrap()])
    };
    let (capped, wider) = (">= 1.28.0-0 < 1.34.0-0", ">= 1.28.0-0 < 1.35.0-0");
    for name in ["capped", "mended"] {
        upgrade(name, capped).ok();
    }
    assert_eq!(cluster.audit().verdicts(), ["addon-unsupported=warning"]);
    upgrade("mended", wider).ok();
    let [finding] = &cluster.audit().findings()[..] else { panic!("not one finding") };
    assert!(finding["message"].as_str().unwrap().contains("default/capped"), "{finding}");

    cluster.upgrade("1.34");
    upgrade("capped", capped).fails_with("incompatible with Kubernetes v1.34");
    upgrade("mended", wider).ok();
}

#[test]
fn an_object_stored_as_alpha_cannot_be_read_by_the_target_until_it_is_deleted() {
    let flags = [
        "--runtime-config=resource.k8s.io/v1alpha3=true",
        "--feature-gates=DynamicResourceAllocation=true",
    ];
    let cluster = Cluster::with("1.31", &flags);
    let class = object("resource.k8s.io/v1alpha3", "DeviceClass", "gpu", json!({"spec": {}}));
    cluster.kubectl(&["create", "-f", "-"], &class.to_string()).ok();
    let is_found = |target| {
        let report = cluster.upgate(&["audit", "-v", "--target-version", target], "").stdout;
        report.contains("DeviceClass gpu was written as")
    };
    assert!(is_found("1.34") && !is_found("1.33"));

    let list = || cluster.get("/apis/resource.k8s.io/v1/deviceclasses");
    cluster.launch("1.34");
    wait_until("the list fails", || list().body.contains("v1alpha3"));
    cluster.upgrade("1.31");
    cluster.kubectl(&["delete", "deviceclass", "gpu"], "").ok();
    cluster.upgrade("1.34");
    list().ok();
}

#[test]
fn the_platforms_own_refusal_and_a_certificates_last_days_are_found() {
    let (identity, folder) = (Identity::ending_in("short.test", 2), tempfile::tempdir().unwrap());
    let [ca, certificate, key] =
        [("ca", identity.ca), ("crt", identity.certificate), ("key", identity.key)].map(|file| {
            fs::write(folder.path().join(file.0), file.1).unwrap();
            folder.path().join(file.0).display().to_string()
        });
    let cluster = Cluster::with(NEWEST, &[&format!("--tls-sni-cert-key={certificate},{key}")]);
    let names = json!({"plural": "clusterversions", "singular": null, "kind": "ClusterVersion"});
    let spec = json!({"spec": {"scope": "Cluster", "names": names}});
    let anything = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    let crd = crd_with_schema("clusterversions.config.openshift.io", anything);
    cluster.establish(&merged(crd, &spec));
    let say = |status: &str| {
        let condition = json!({"type": "Upgradeable", "status": status, "message": "Not yet."});
        let fields = json!({"status": {"conditions": [condition]}});
        cluster.put(&object("config.openshift.io/v1", "ClusterVersion", "version", fields)).ok();
        cluster.audit().verdicts()
    };
    assert_eq!(say("False"), ["platform-not-upgradeable=error"]);
    assert_eq!(say("True"), [""; 0]);

    let path = cluster.path("admin.kubeconfig");
    let mut config: Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
    config["clusters"][0]["cluster"] = json!({
        "server": cluster.url(), "certificate-authority": ca, "tls-server-name": "short.test",
    });
    fs::write(path, config.to_string()).unwrap();
    assert_eq!(cluster.audit().verdicts(), ["certificate-expiring=warning"]);
}

#[test]
#[ignore = "needs UPGATE_CORPUS"]
fn the_add_ons_of_published_clusters_are_known_and_what_is_broken_is_noted() {
    let audit = |name: &str| {
        let file = corpus::folder().unwrap().join(format!("../clusters/{name}.json.gz"));
        upgate(&["audit", "--from", file.to_str().unwrap(), "-o", "json"], "").json()
    };
    let names = |report: &Value| -> Vec<String> {
        let addons = report["addons"].as_array().unwrap().iter();
        addons.map(|addon| addon["name"].as_str().unwrap().into()).collect()
    };

    let kurl = audit("kurl-1.23");
    assert_eq!(names(&kurl), ["CoreDNS", "Longhorn", "Contour", "Velero", "Weave Net"]);
    assert_eq!(kurl["alreadyBroken"][0]["object"]["name"], "velero");

    let harvester = names(&audit("harvester-1.21"));
    assert!(harvester.len() >= 15 && !harvester.contains(&"Cluster Autoscaler".into()));

    for name in ["k0s-1.31", "k3s-1.31"] {
        let report = audit(name);
        assert!(names(&report).contains(&"Metrics Server".into()), "{name}");
        assert_eq!(report["findings"], json!([]), "{name}");
    }
}
