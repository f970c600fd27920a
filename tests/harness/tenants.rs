//! A dump of a cluster on 1.31 that two teams share, with faults that cross between them. Every
//! name of a team's has that team's name in it.

use serde_json::{Value, json};

use super::{
    objects::{budget, merged, namespace, object, stream, webhook, webhooks, workload},
    process::{Ran, upgate},
};

pub const TEAMS: [&str; 2] = ["amber", "cobalt"];
const NODES: usize = 8;
const DUMPED: &str = "--dumped=nodes,namespaces,pods,services,endpointslices,events,\
    serviceaccounts,configmaps,resourcequotas,deployments,replicasets,statefulsets,daemonsets,\
    replicationcontrollers,jobs,cronjobs,poddisruptionbudgets,horizontalpodautoscalers,\
    priorityclasses,runtimeclasses,persistentvolumes,persistentvolumeclaims,csinodes,\
    customresourcedefinitions,apiservices,validatingwebhookconfigurations,\
    mutatingwebhookconfigurations,validatingadmissionpolicies,validatingadmissionpolicybindings";

#[derive(Clone)]
pub struct Tenants(pub Vec<Value>);

fn labelled(object: Value, labels: Value) -> Value {
    merged(object, &json!({"metadata": {"labels": labels}}))
}

fn node(index: usize) -> Value {
    let name = format!("node-{index}");
    let labels = json!({"kubernetes.io/hostname": name, "eks.amazonaws.com/nodegroup": "cobalt"});
    let status = json!({
        "allocatable": {"pods": "110", "cpu": "8", "memory": "32Gi"},
        "nodeInfo": {"kubeletVersion": "v1.31.0"},
        "conditions": [{"type": "Ready", "status": "True"}],
    });
    labelled(object("v1", "Node", &name, json!({"status": status})), labels)
}

impl Tenants {
    /// With nothing but its nodes.
    pub fn empty() -> Self {
        Self((0..NODES).map(node).collect())
    }

    pub fn new() -> Self {
        let mut cluster = Self::empty();
        cluster.0.push(namespace("common"));
        for (team, addon) in
            TEAMS.into_iter().zip(["quay.io/strimzi/operator:0.45.0", "kedacore/keda:2.15.0"])
        {
            cluster.add_team(team, addon);
        }
        // Of the two budgets on these pods, the second is on the other team's too.
        cluster.add_budget("common/amber-api", 2, json!({"maxUnavailable": 1}));
        let of_both = json!({"matchLabels": {"app": null, "tier": "api"}});
        cluster.add_budget("common/everyone", 4, json!({"maxUnavailable": 1, "selector": of_both}));
        cluster.0.push(webhooks("guard", [webhook("cobalt-prod", "", &["pods"])]));
        cluster
    }

    fn add_team(&mut self, team: &str, addon: &str) {
        let space = format!("{team}-prod");
        self.0.push(labelled(namespace(&space), json!({"team": team})));
        let named = |name: &str| format!("{space}/{team}-{name}");
        self.add_workload(&named("web"), NODES, json!({}));
        self.add_budget(&named("web"), NODES, json!({"maxUnavailable": 0}));
        self.add_workload(&named("single"), 1, json!({"volumes": [{"name": "a", "emptyDir": {}}]}));
        self.add_workload(&named("urgent"), 2, json!({"priorityClassName": "gone"}));
        self.add_workload(&named("batch"), 2, json!({"schedulerName": format!("{team}-own")}));
        let containers = json!([{"name": "main", "image": addon}]);
        self.add_workload(&named("addon"), 1, json!({"containers": containers}));
        self.add_workload(&named("crashing"), 1, json!({}));
        let waiting = json!({"waiting": {"reason": "CrashLoopBackOff"}});
        self.0.last_mut().unwrap()["status"] = json!({
            "phase": "Running", "containerStatuses": [{"name": "main", "state": waiting}],
        });
        self.0.push(budget(&named("unreadable"), json!({"maxUnavailable": team})));

        // Only its own label tells whose this is.
        let start = self.0.len();
        self.add_workload(&format!("common/{team}-api"), 2, json!({}));
        self.0[start]["metadata"]["labels"] = json!({"team": team});
        self.0[start]["spec"]["template"]["metadata"]["labels"]["tier"] = "api".into();
        for pod in &mut self.0[start + 1..] {
            pod["metadata"]["labels"]["tier"] = "api".into();
        }
    }

    /// A StatefulSet of a Helm release, and then its pods, one to a node.
    fn add_workload(&mut self, path: &str, replicas: usize, pod_spec: Value) {
        let (_, name) = path.split_once('/').unwrap();
        let spec = json!({"replicas": replicas, "template": {"spec": pod_spec}});
        let mut set = workload("StatefulSet", path, spec);
        set["metadata"]["annotations"] = json!({"meta.helm.sh/release-name": name});
        let owner = json!({
            "apiVersion": "apps/v1", "kind": "StatefulSet", "name": name, "controller": true,
        });
        let template = set["spec"]["template"].clone();
        self.0.push(set);
        for index in 0..replicas {
            let running = json!({
                "metadata": {"ownerReferences": [owner]},
                "spec": {"nodeName": format!("node-{index}")},
                "status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]},
            });
            let pod = object("v1", "Pod", &format!("{path}-{index}"), template.clone());
            self.0.push(merged(pod, &running));
        }
    }

    fn add_budget(&mut self, path: &str, pods: usize, spec: Value) {
        let allowed = &spec["maxUnavailable"];
        let status =
            json!({"observedGeneration": 1, "disruptionsAllowed": allowed, "expectedPods": pods});
        self.0.push(merged(budget(path, spec), &json!({"status": status})));
    }

    pub fn without(mut self, name: &str) -> Self {
        self.0.retain(|object| !object["metadata"]["name"].as_str().unwrap().starts_with(name));
        self
    }

    /// Runs `audit` or `plan` on it, for 1.34.
    pub fn run(&self, command: &str, flags: &[&str]) -> Ran {
        let with_uid = |object: &Value| merged(object.clone(), &json!({"metadata": {"uid": "1"}}));
        let objects: Vec<Value> = self.0.iter().map(with_uid).collect();
        let common =
            [command, "--from=/dev/stdin", DUMPED, "--target-version=1.34", "--team-label=team"];
        upgate(&[&common[..], flags].concat(), stream(&objects))
    }
}
