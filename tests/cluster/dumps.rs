//! What kubectl saves of a real cluster, against a live audit of it.

use serde_json::Value;

use crate::harness::{
    cluster::Cluster,
    process::{Ran, upgate},
    proxy::Proxy,
    repository,
};

/// The `kinds` of the commands in docs/dumps.md.
fn documented_kinds() -> String {
    let page = std::fs::read_to_string(repository("docs/dumps.md")).unwrap();
    let lists = page.lines().filter_map(|line| line.strip_prefix("kinds="));
    lists.map(|list| list.trim_start_matches("$kinds")).collect()
}

/// Each one's rule, severity and fingerprint.
fn findings(ran: &Ran) -> Vec<String> {
    let summary = |finding: &Value| {
        format!("{} {} {}", finding["rule"], finding["severity"], finding["fingerprint"])
    };
    ran.findings().iter().map(summary).collect()
}

/// `cluster` has faults of many rules.
pub fn assert_dumps_give_the_live_findings(cluster: &Cluster) {
    let proxy = Proxy::start(cluster);
    let kubeconfig = cluster.write_kubeconfig("proxied", &proxy.url(), &cluster.admin_token);
    let live = cluster.upgate(&["audit", "-o", "json", "--kubeconfig", &kubeconfig], "");
    for request in proxy.requests() {
        let path = request.subject();
        if path.contains("limit=") || path == "/openapi/v2" {
            assert_eq!(request.header("accept-encoding"), Some("gzip"), "{path}");
        }
    }
    // Only a running API server shows that its document cannot be converted.
    let mut expected = findings(&live);
    expected.retain(|finding| !finding.contains("openapi-unavailable"));

    let kinds = documented_kinds();
    let version =
        cluster.write("version.json", &cluster.kubectl(&["version", "-o", "json"], "").stdout);
    // kubectl cannot print the control character of this cluster's faulty CRD as YAML.
    let crds = cluster.kubectl(&["get", "crds", "-o", "json"], "").ok().stdout;
    let crds = cluster.write("crds.json", &crds);
    let others = kinds.replace(",customresourcedefinitions", "");
    for format in ["json", "yaml"] {
        let get = ["get", "-A", "--show-managed-fields", "-o", format, &others];
        let got = cluster.kubectl(&get, "").ok();
        let file = cluster.write("dump", &(got.stderr + &got.stdout));
        let flags = ["--from", &file, "--from", &crds, "--from", &version, "--dumped", &kinds];
        let dumped = upgate(&[&["audit", "-o", "json"], &flags[..]].concat(), "");
        assert_eq!(findings(&dumped), expected, "{}", dumped.json()["unchecked"]);
        assert!(!dumped.stdout.contains("--dumped"), "{}", dumped.json()["unchecked"]);
    }

    // It has no budgets or webhooks, and here its logs are errors, since no node has an address.
    let folder = cluster.path("info").display().to_string();
    cluster.kubectl(&["cluster-info", "dump", "-A", "--output-directory", &folder], "").ok();
    let printed = cluster.kubectl(&["cluster-info", "dump", "-A", "-o", "yaml"], "").ok().stdout;
    let [of_folder, of_stream] = [folder, cluster.write("info.txt", &printed)]
        .map(|path| upgate(&["audit", "-o", "json", "--from", &path, "--from", &version], ""));
    assert_eq!(findings(&of_folder), findings(&of_stream));
    assert!(of_folder.stdout.contains("version-skew"), "{of_folder:?}");
    assert!(of_folder.json()["unchecked"].to_string().contains("poddisruptionbudgets"));
}
