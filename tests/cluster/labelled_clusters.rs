//! Whole clusters whose right verdict is known: the files in `faults/verdicts` and
//! `faults/platforms`, beside the corpus.
//!
//! A file has the cluster's objects, below comments of the form `# KEY: VALUE`:
//!
//! | Key | Value |
//! |---|---|
//! | `server` | The API server's version, if it is not 1.33 |
//! | `kubectl` | A kubectl command to run once the Nodes exist |
//! | `then` | A kubectl command to run once the pods run |
//! | `error` | What an error must name |
//! | `no error` | There must be none. That also holds for a file that expects no finding at all. |
//! | `finding` | What an error or a warning must name |
//! | `never says` | What the report must not say |

use std::{collections::BTreeMap, fs};

use serde_json::{Value, json};

use crate::harness::{
    client::collection,
    cluster::Cluster,
    corpus,
    nodes::{Nodes, SERVER_FLAG},
    objects::{crd_with_schema, merged, parse},
    wait_until,
};

/// The text of each file in a folder, by its name.
fn files_in(folder: &str) -> BTreeMap<String, String> {
    let folder = corpus::folder().unwrap().join("../faults").join(folder);
    let files = BTreeMap::from_iter(fs::read_dir(folder).unwrap().map(|entry| {
        let entry = entry.unwrap();
        (entry.file_name().into_string().unwrap(), fs::read_to_string(entry.path()).unwrap())
    }));
    assert!(!files.is_empty());
    files
}

fn values<'a>(file: &'a str, key: &str) -> Vec<&'a str> {
    let prefix = format!("# {key}: ");
    file.lines().filter_map(|line| line.strip_prefix(&prefix)).collect()
}

fn release_of(file: &str) -> &str {
    let version = values(file, "server").pop().unwrap_or("1.33.0");
    let (release, _patch) = version.rsplit_once('.').unwrap();
    release
}

/// A CRD without a schema. `None` for an object of a built-in kind.
fn crd_for(object: &Value) -> Option<Value> {
    let (group, version) = object["apiVersion"].as_str()?.split_once('/')?;
    if !group.contains('.') || group.ends_with(".k8s.io") {
        return None;
    }
    let path = collection(object);
    let plural = path.rsplit('/').next()?;
    let anything = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    let mut crd = crd_with_schema(&format!("{plural}.{group}"), anything);
    crd["spec"]["versions"][0]["name"] = version.into();
    crd["spec"]["versions"][0]["subresources"] = json!({"status": {}});
    let scope = if object["metadata"]["namespace"].is_null() { "Cluster" } else { "Namespaced" };
    Some(merged(crd, &json!({"spec": {"scope": scope, "names": {"kind": object["kind"]}}})))
}

fn objects_in(file: &str) -> Vec<Value> {
    let mut objects = parse(file);
    for object in &mut objects {
        let is_cluster_scoped = crd_for(object).is_some()
            || matches!(object["kind"].as_str(), Some("Node" | "Namespace" | "PersistentVolume"));
        if !is_cluster_scoped && object["metadata"]["namespace"].is_null() {
            object["metadata"]["namespace"] = "default".into();
        }
    }
    objects
}

fn create(cluster: &Cluster, object: &Value) {
    if let Some(crd) = crd_for(object) {
        cluster.establish(&crd);
    }
    cluster.put(object).ok();
    if !object["status"].is_null() {
        cluster.patch(object, "/status", &json!({"status": object["status"]})).ok();
    }
}

fn audit(cluster: &Cluster, nodes: &Nodes<'_>, file: &str) -> Value {
    let run_commands = |key| {
        for command in values(file, key) {
            cluster.kubectl(&Vec::from_iter(command.split(' ')), "").ok();
        }
    };
    let objects = objects_in(file);
    let is_node = |object: &&Value| object["kind"] == "Node";
    objects.iter().filter(is_node).for_each(|node| create(cluster, node));
    run_commands("kubectl");
    objects.iter().filter(|object| !is_node(object)).for_each(|object| create(cluster, object));

    let replicas: u64 =
        objects.iter().filter_map(|object| object["spec"]["replicas"].as_u64()).sum();
    wait_until("all pods are ready", || {
        nodes.pods().values().flatten().filter(|pod| pod.is_ready).count() as u64 == replicas
    });
    nodes.wait_for_budgets();
    run_commands("then");
    cluster.upgate(&["audit", "-o", "json"], "").json()
}

/// Leaves the control plane to the next file. No controller here removes a deleted owner's pods.
fn clear(cluster: &Cluster, nodes: &Nodes<'_>, file: &str) {
    for object in objects_in(file).iter().filter(|object| object["kind"] != "Namespace") {
        cluster.delete(object);
    }
    wait_until("no pod is left", || {
        let namespaces = Vec::from_iter(nodes.pods().into_keys());
        for namespace in &namespaces {
            for path in [
                format!("/apis/apps/v1/namespaces/{namespace}/replicasets"),
                format!("/api/v1/namespaces/{namespace}/pods"),
            ] {
                cluster.send("DELETE", &path, "application/json", None).ok();
            }
        }
        namespaces.is_empty()
    });
}

/// What is wrong with the report, if anything.
fn fault_in(name: &str, file: &str, report: &Value) -> Option<String> {
    let findings = report["findings"].as_array().unwrap();
    let errors = Vec::from_iter(findings.iter().filter(|finding| finding["severity"] == "error"));
    let expected_errors = values(file, "error");
    let expected_findings = values(file, "finding");
    let may_have_errors = !expected_errors.is_empty()
        || (!expected_findings.is_empty() && values(file, "no error").is_empty());

    let is_right = (may_have_errors || report["verdict"] != "do-not-upgrade")
        && expected_errors.iter().all(|named| json!(errors).to_string().contains(named))
        && expected_findings.iter().all(|named| json!(findings).to_string().contains(named))
        && !values(file, "never says").iter().any(|words| report.to_string().contains(words));
    (!is_right).then(|| format!("{name} has the wrong verdict: {:#}", json!(findings)))
}

#[test]
#[ignore = "needs UPGATE_CORPUS"]
fn each_gets_its_verdict() {
    for (name, file) in files_in("verdicts") {
        let cluster = Cluster::with(release_of(&file), &[SERVER_FLAG]);
        let report = audit(&cluster, &Nodes::start(&cluster), &file);
        assert_eq!(fault_in(&name, &file, &report), None);
        assert_eq!(report["verdict"] == "do-not-upgrade", !values(&file, "error").is_empty());
    }
}

/// These share one control plane, which takes longer to start than they take to audit.
#[test]
#[ignore = "needs UPGATE_CORPUS"]
fn each_platform_gets_its_verdict() {
    let cluster = Cluster::with(release_of(""), &[SERVER_FLAG]);
    let nodes = Nodes::start(&cluster);
    let mut faults = Vec::new();
    for (name, file) in files_in("platforms") {
        assert_eq!(release_of(&file), release_of(""), "{name} needs a server of its own");
        faults.extend(fault_in(&name, &file, &audit(&cluster, &nodes, &file)));
        clear(&cluster, &nodes, &file);
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn cluster_api_gives_its_own_pools_their_settings() {
    const SELF_MANAGED: &str = "
apiVersion: v1
kind: Node
metadata:
  name: a
  annotations: {cluster.x-k8s.io/owner-name: md-x, cluster.x-k8s.io/cluster-namespace: default}
status: {nodeInfo: {kubeletVersion: v1.34.0}}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineSet
metadata:
  name: md-x
  namespace: default
  ownerReferences:
  - {apiVersion: cluster.x-k8s.io/v1beta2, kind: MachineDeployment, name: md, uid: a,
     controller: true}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata: {name: md, namespace: default, annotations: {cluster.x-k8s.io/paused: ''}}
spec: {paused: true, rollout: {strategy: {rollingUpdate: {maxSurge: 3}}}}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata: {name: of-another-cluster, namespace: default}
spec: {paused: true}
";
    let cluster = Cluster::start();
    objects_in(SELF_MANAGED).iter().for_each(|object| create(&cluster, object));
    let audit = || cluster.upgate(&["audit", "-o", "json"], "");
    let pauses = || {
        let mut findings = audit().findings();
        findings.retain(|finding| finding["rule"] == "pool-will-not-roll");
        findings
    };
    let pool = &audit().json()["rollout"][0];
    assert_eq!(pool["surge"], 3, "{pool}");
    assert_eq!(pool["sources"]["surge"], "MachineDeployment md");

    let [paused] = &pauses()[..] else { panic!("{:#?}", pauses()) };
    assert_eq!(paused["object"]["name"], "md");
    cluster.run_fix(paused["fix"].as_str().unwrap());
    assert_eq!(pauses(), [] as [Value; 0]);
}
