//! The Job by which the system-upgrade-controller upgrades a node, in what admission looks at.
//!
//! See `pkg/upgrade/job/job.go` in <https://github.com/rancher/system-upgrade-controller>.

use serde_json::{Value, json};

use crate::{k8s::placement::Taint, snapshot::node_tools::PlanJobs};

pub fn like_those_of(jobs: &PlanJobs) -> Value {
    let plan = &jobs.plan;
    let container = json!({
        "name": "upgrade",
        "image": jobs.image,
        "securityContext": {"privileged": true, "capabilities": {"add": ["CAP_SYS_BOOT"]}},
        "volumeMounts": [{"name": "host-root", "mountPath": "/host"}],
    });
    let mut tolerations = vec![json!({"key": Taint::CORDON.key, "operator": "Exists"})];
    tolerations.extend(jobs.tolerations.iter().map(|toleration| json!(toleration)));
    let labels = jobs.labels.with("upgrade.cattle.io/plan", &plan.name);
    let labels = labels.with("upgrade.cattle.io/controller", "system-upgrade-controller");
    let pod = json!({
        "metadata": {"labels": labels},
        "spec": {
            "hostIPC": true,
            "hostPID": true,
            "hostNetwork": true,
            "restartPolicy": "Never",
            "serviceAccountName": jobs.service_account,
            "priorityClassName": jobs.priority_class,
            "tolerations": tolerations,
            "volumes": [{"name": "host-root", "hostPath": {"path": "/", "type": "Directory"}}],
            "containers": [container],
        },
    });
    json!({
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"namespace": plan.namespace(), "name": "apply-plan"},
        "spec": {"template": pod},
    })
}
