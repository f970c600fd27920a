//! A Plan's pod under real admission and the real scheduler. The test makes the Job, in the shape
//! that the system-upgrade-controller gives it.

use serde_json::{Value, json};

use crate::harness::{
    cluster::Cluster,
    nodes::Nodes,
    objects::{crd_with_schema, object},
    wait_for, wait_until,
};

const NAMESPACE: &str = "system-upgrade";

fn namespaced(api_version: &str, kind: &str, name: &str, spec: Value) -> Value {
    object(api_version, kind, name, json!({"metadata": {"namespace": NAMESPACE}, "spec": spec}))
}

fn job_of(plan: &Value, name: &str) -> Value {
    let container = json!({
        "name": "upgrade", "image": "rancher/k3s-upgrade:v1.35.0-k3s1",
        "securityContext": {"privileged": true},
    });
    let pod = json!({
        "hostPID": true, "restartPolicy": "Never", "containers": [container],
        "nodeSelector": {"kubernetes.io/hostname": "a"},
        "tolerations": plan["spec"]["tolerations"],
    });
    namespaced("batch/v1", "Job", name, json!({"template": {"spec": pod}}))
}

fn findings(cluster: &Cluster, flags: &[&str]) -> Vec<Value> {
    let mut findings = cluster.upgate(&[&["audit", "-o", "json"], flags].concat(), "").findings();
    findings.retain(|finding| finding["rule"] == "installer-blocked");
    findings
}

#[track_caller]
fn mend_the_only_error(cluster: &Cluster, flags: &[&str], words: &str) {
    let found = findings(cluster, flags);
    let [finding] = &found[..] else { panic!("{found:#?}") };
    assert_eq!(finding["severity"], "error", "{finding:#}");
    assert!(finding["message"].as_str().unwrap().contains(words), "{finding:#}");
    cluster.run_fix(finding["fix"].as_str().unwrap());
}

#[test]
fn a_plans_pod_runs_after_each_printed_fix() {
    let cluster = Nodes::cluster();
    let nodes = Nodes::start(&cluster);
    let taints = [json!({"key": "gpu", "effect": "NoSchedule"})];
    let status = json!({"nodeInfo": {"kubeletVersion": "v1.34.1+k3s1"}});
    nodes.add_with("a", &json!({"spec": {"taints": taints}, "status": status}));
    cluster.create(&object("v1", "Namespace", NAMESPACE, json!({}))).ok();
    let open = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    cluster.establish(&crd_with_schema("plans.upgrade.cattle.io", open));
    let spec = json!({
        "concurrency": 1, "nodeSelector": {}, "version": "v1.35.0+k3s1",
        "upgrade": {"image": "rancher/k3s-upgrade"},
    });
    let plan = namespaced("upgrade.cattle.io/v1", "Plan", "agents", spec);
    cluster.create(&plan).ok();
    let start_job = |name: &str| {
        cluster.create(&job_of(&cluster.read(&plan).json(), name)).ok();
    };
    let refusal_of = |name: &str| {
        start_job(name);
        let query = format!("fieldSelector=reason=FailedCreate,involvedObject.name={name}");
        let path = format!("/api/v1/namespaces/{NAMESPACE}/events?{query}");
        wait_for("the pod is refused", || {
            cluster.get(&path).json()["items"][0]["message"].as_str().map(String::from)
        })
    };

    start_job("repelled");
    let is_unschedulable = || nodes.pods_in(NAMESPACE).iter().any(|pod| pod.is_unschedulable);
    wait_until("the pod has no node", is_unschedulable);
    mend_the_only_error(&cluster, &[], "does not tolerate the taint gpu of Node a");
    start_job("tolerant");
    nodes.wait_for_running(NAMESPACE, 1);

    let level = "pod-security.kubernetes.io/enforce=baseline";
    cluster.kubectl(&["label", "namespace", NAMESPACE, level], "").ok();
    assert!(refusal_of("insecure").contains("violates PodSecurity"));
    mend_the_only_error(&cluster, &[], "enforces the Pod Security standard");
    nodes.wait_for_running(NAMESPACE, 2);

    let rule = json!({
        "apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"], "operations": ["CREATE"],
    });
    let admission = |kind: &str, spec: Value| {
        let fields = json!({"spec": spec});
        cluster.create(&object("admissionregistration.k8s.io/v1", kind, "no-host", fields)).ok();
    };
    let validations = [json!({"expression": "!has(object.spec.hostPID)"})];
    let policy = json!({"matchConstraints": {"resourceRules": [rule]}, "validations": validations});
    admission("ValidatingAdmissionPolicy", policy);
    let binding = json!({"policyName": "no-host", "validationActions": ["Deny"]});
    admission("ValidatingAdmissionPolicyBinding", binding);
    let pod_spec = job_of(&plan, "probe")["spec"]["template"]["spec"].take();
    let probe = namespaced("v1", "Pod", "probe", pod_spec);
    wait_until("the policy is enforced", || !cluster.dry_run().create(&probe).is_ok());
    assert!(refusal_of("denied").contains("no-host"));
    mend_the_only_error(&cluster, &["--rehearse"], "The Plan upgrades a node by such a pod");
    nodes.wait_for_running(NAMESPACE, 3);
    assert_eq!(findings(&cluster, &["--rehearse"]), [Value::Null; 0]);
}
