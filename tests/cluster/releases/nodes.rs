//! Nodes, components and volumes, as a real API server lists them. No kubelet can run here, so
//! the tests write the nodes' status, and a proxy answers for their kubelets.

use serde_json::{Value, json};

use super::{findings_of, is_unchecked, summary, through};
use crate::harness::{
    client::location,
    cluster::Cluster,
    objects::{allowing, merged, object, pod},
    process::Ran,
    proxy::{Action, Proxy},
};

fn node(name: &str, kubelet: &str) -> Value {
    let info = json!({"kubeletVersion": kubelet, "containerRuntimeVersion": "containerd://1.7.22"});
    let status = json!({
        "nodeInfo": info,
        "conditions": [{"type": "Ready", "status": "True"}],
        "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
        "daemonEndpoints": {"kubeletEndpoint": {"Port": 1}},
    });
    object("v1", "Node", name, json!({"status": status}))
}

fn component(name: &str, version: &str, flags: &[&str]) -> Value {
    let image = format!("registry.k8s.io/{name}:{version}");
    let container = json!({"name": name, "image": image, "command": [name], "args": flags});
    let spec = json!({"spec": {"nodeName": "current", "containers": [container]}});
    merged(pod(&format!("kube-system/{name}"), json!({})), &spec)
}

fn audit(cluster: &Cluster, flags: &[&str]) -> Ran {
    cluster.upgate(&[&["audit", "-o", "json"], flags].concat(), "")
}

#[test]
fn nodes_components_and_volumes_are_judged_hop_by_hop() {
    let cluster = Cluster::with("1.30", &[]);
    let ceph = json!({"monitors": ["127.0.0.1:1"]});
    let on_ceph = json!({"nodeName": "current", "volumes": [{"name": "data", "cephfs": ceph}]});
    let volume = json!({
        "cephfs": ceph, "capacity": {"storage": "1Gi"}, "accessModes": ["ReadWriteMany"],
        "claimRef": {"namespace": "default", "name": "archive"},
    });
    let faulty = [
        node("ancient-a", "v1.27.16-eks-113cf36"),
        node("ancient-b", "v1.27.4+k3s1"),
        merged(node("parked", "v1.30.3"), &json!({"spec": {"unschedulable": true}})),
        component("kube-scheduler", "v1.29.4", &[]),
        merged(pod("default/files", json!({})), &json!({"spec": on_ceph})),
        object("v1", "PersistentVolume", "archive", json!({"spec": volume})),
    ];
    cluster.put_all(&faulty);
    cluster.put_all(&[
        node("current", "v1.30.3"),
        node("older", "v1.28.2"),
        component("kube-apiserver", "v1.30.3", &["--cloud-provider=external"]),
        component("kube-proxy", "v1.28.2", &[]),
    ]);

    let next = audit(&cluster, &[]);
    assert_eq!(next.code, 1);
    assert_eq!(
        summary(&next, "version-skew"),
        ["error Node ancient-a", "error Pod kube-scheduler"]
    );
    let is_on_nodes = |finding: &Value| finding["object"]["kind"] == "Node";
    let skew = findings_of(&next, "version-skew").into_iter().find(is_on_nodes).unwrap();
    assert_eq!(skew["related"][0]["name"], "ancient-b");
    assert_eq!(summary(&next, "node-unsupported"), ["warning Node parked"]);
    let volumes = ["error PersistentVolume archive", "error Pod files"];
    assert_eq!(summary(&next, "removed-feature"), volumes);

    cluster.put(&allowing(faulty[0].clone(), "version-skew")).ok();
    assert_eq!(summary(&audit(&cluster, &[]), "version-skew")[0], "error Node ancient-b");

    for object in &faulty {
        let path = location(object) + "?gracePeriodSeconds=0";
        cluster.patch(object, "", &json!({"metadata": {"finalizers": null}})).ok();
        cluster.send("DELETE", &path, "application/json", None).ok();
    }
    let mended = audit(&cluster, &[]);
    assert_eq!((mended.code, mended.verdicts()), (0, vec!["upgrade-unfinished=warning".into()]));

    let far = audit(&cluster, &["--target-version=1.33"]);
    assert_eq!(summary(&far, "version-skew"), ["warning Node older", "warning Pod kube-proxy"]);
    assert_eq!(summary(&far, "removed-feature"), ["error Pod kube-apiserver"]);

    kubelets_are_read_only_when_asked(&cluster);
    what_no_access_would_tell_is_listed(&cluster);
}

fn what_no_access_would_tell_is_listed(cluster: &Cluster) {
    let labels = json!({"owner": "helm", "status": "deployed", "name": "web", "version": "1"});
    let corrupt = json!({"metadata": {"labels": labels}, "data": {"release": "hunter2"}});
    cluster.put_all(&[
        object("v1", "ConfigMap", "default/sh.helm.release.v1.web.v1", corrupt),
        node("silent", ""),
        component("kube-scheduler", "latest", &[]),
    ]);
    let report = audit(cluster, &["--target-version=1.37"]);
    for words in [
        ["kubelet flags", "--pod-infra-container-image"],
        ["kubelet versions", "silent"],
        ["component versions", "kube-scheduler"],
        ["SELinux", "1.37"],
        ["Helm release default/web", "gzipped"],
    ] {
        assert!(is_unchecked(&report, &words), "{words:?}: {}", report.stdout);
    }
    assert!(!report.stdout.contains("hunter2"));
    cluster.delete(&object("v1", "Node", "silent", json!({})));
    let skipping = audit(cluster, &["--skip-helm-releases"]).ok();
    assert!(is_unchecked(&skipping, &["Helm releases"]) && !is_unchecked(&skipping, &["web"]));
}

fn kubelets_are_read_only_when_asked(cluster: &Cluster) {
    let target = "--target-version=1.35";
    assert!(is_unchecked(&audit(cluster, &[target]), &["cgroup", "--read-kubelets"]));
    let unreachable = audit(cluster, &[target, "--read-kubelets"]);
    assert!(is_unchecked(&unreachable, &["cgroup", "current", "older"]), "{unreachable:?}");

    let proxy = Proxy::start(cluster);
    proxy.set(|path| match path.strip_prefix("/api/v1/nodes/") {
        Some("current/proxy/metrics") => Action::Serve("kubelet_cgroup_version 2\n"),
        Some("older/proxy/metrics") => Action::Serve("kubelet_cgroup_version 1\n"),
        Some("current/proxy/configz") => Action::Serve(
            r#"{"kubeletconfig": {"featureGates": {"SizeMemoryBackedVolumes": true}}}"#,
        ),
        Some("older/proxy/configz") => Action::Serve(r#"{"kubeletconfig": {}}"#),
        _ => Action::Forward,
    });
    let kubeconfig = through(cluster, &proxy);
    let read = || audit(cluster, &[target, "--read-kubelets", "--kubeconfig", &kubeconfig]);
    let report = read();
    assert_eq!(summary(&report, "node-unsupported"), ["error Node older"]);
    assert!(summary(&report, "removed-feature").contains(&"error Node current".into()));
    assert!(!is_unchecked(&report, &["cgroup"]), "{}", report.stdout);

    let opted_out =
        json!({"data": {"kubelet": "kind: KubeletConfiguration\nfailCgroupV1: false\n"}});
    cluster.create(&object("v1", "ConfigMap", "kube-system/kubelet-config", opted_out)).ok();
    assert_eq!(summary(&read(), "node-unsupported"), ["warning Node older"]);
}
