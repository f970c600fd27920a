//! One NodePool with its workload. Its name is also that of its namespace.

use serde_json::{Value, json};

use crate::harness::objects::{budget, merged, namespace, object, workload};

pub const INSTANCE_TYPE: &str = "node.kubernetes.io/instance-type";
pub const ZONE: &str = "topology.kubernetes.io/zone";
pub const DO_NOT_DISRUPT: &str = "karpenter.sh/do-not-disrupt";
/// On a pool's template: the release of its nodes' kubelets. A change to it makes them drift.
pub const RELEASE: &str = "test.upgate.dev/release";
pub const OLD: &str = "1.33";

#[derive(Debug)]
pub struct Case {
    pub name: String,
    pub replicas: u32,
    pub cpu: &'static str,
    /// Whether each of its pods needs a node of its own.
    pub is_spread: bool,
    pub selects: Selects,
    pub mark: Mark,
    pub pod_budget: PodBudget,
    pub pool_budget: PoolBudget,
    pub limit: Limit,
    pub change: Change,
    pub expires: bool,
    pub has_drain_limit: bool,
    /// A second pool, without nodes, that its pods may use too.
    pub has_spare_pool: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Selects {
    AnyNode,
    LabelOfPool,
    LabelSetByHand,
    InstanceType,
    Zone,
}

/// Where do-not-disrupt is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mark {
    None,
    Node,
    Pod,
    PodOfDaemonSet,
    PodOfJob,
    PodForADay,
    PodForASecond,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PodBudget {
    None,
    Open,
    Shut,
    ShutOverDaemonSet,
    ShutOverTolerantPods,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PoolBudget {
    Default,
    All,
    Zero,
    ZeroForDrift,
    ZeroForOtherReasons,
    ZeroAllDay,
    ZeroNow,
    ZeroLater,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Limit {
    None,
    Ample,
    Reached,
    NodesReached,
    Exceeded,
    Zero,
}

/// What has happened to the pool since it launched its nodes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Change {
    None,
    ClassDeleted,
    LabelDropped,
    Tainted,
    OnlyLarger,
    OnlySmaller,
    OtherZone,
}

impl Case {
    pub fn class(&self) -> Value {
        object("karpenter.kwok.sh/v1alpha1", "KWOKNodeClass", &self.name, json!({"spec": {}}))
    }

    /// At first it launches only `medium` nodes, in the zone `a`.
    pub fn pool(&self) -> Value {
        let class =
            json!({"group": "karpenter.kwok.sh", "kind": "KWOKNodeClass", "name": self.name});
        let template = json!({
            "metadata": {
                "labels": {"case": self.name, "tier": "web"},
                "annotations": {RELEASE: OLD},
            },
            "spec": {
                "nodeClassRef": class,
                "requirements": requirements("medium", "a"),
                "expireAfter": if self.expires { "720h" } else { "Never" },
                "terminationGracePeriod": self.has_drain_limit.then_some("15s"),
            },
        });
        let spec = json!({"template": template, "disruption": {"consolidateAfter": "Never"}});
        object("karpenter.sh/v1", "NodePool", &self.name, json!({"spec": spec}))
    }

    pub fn spare_pool(&self) -> Value {
        let name = format!("{}-spare", self.name);
        let spec = json!({"nodeClassRef": {"name": "spare"}});
        merged(
            self.pool(),
            &json!({"metadata": {"name": name}, "spec": {"template": {"spec": spec}}}),
        )
    }

    pub fn deployment(&self) -> Value {
        let resources = json!({"requests": {"cpu": self.cpu}});
        let mut pod = json!({"containers": [
            {"name": "main", "image": "example.invalid/main", "resources": resources},
        ]});
        pod["nodeSelector"] = match self.selects {
            Selects::AnyNode | Selects::LabelSetByHand => json!({}),
            Selects::LabelOfPool => json!({"tier": "web"}),
            Selects::InstanceType => json!({INSTANCE_TYPE: "medium"}),
            Selects::Zone => json!({ZONE: "a"}),
        };
        if self.is_spread {
            let term = json!({
                "topologyKey": "kubernetes.io/hostname",
                "labelSelector": {"matchLabels": {"app": "web"}},
            });
            pod["affinity"]["podAntiAffinity"] =
                json!({"requiredDuringSchedulingIgnoredDuringExecution": [term]});
        }
        if self.pod_budget == PodBudget::ShutOverTolerantPods {
            pod["tolerations"] = json!([{"key": "karpenter.sh/disrupted", "operator": "Exists"}]);
        }
        let mark = match self.mark {
            Mark::Pod => Some("true"),
            Mark::PodForADay => Some("24h"),
            Mark::PodForASecond => Some("1s"),
            _ => None,
        };
        let spec = json!({
            "replicas": self.replicas,
            "strategy": {"type": "Recreate"},
            "template": self.template(pod, mark),
        });
        workload("Deployment", &format!("{}/web", self.name), spec)
    }

    fn template(&self, pod: Value, mark: Option<&str>) -> Value {
        let common =
            json!({"nodeSelector": {"case": self.name}, "terminationGracePeriodSeconds": 1});
        json!({"metadata": {"annotations": {DO_NOT_DISRUPT: mark}}, "spec": merged(pod, &common)})
    }

    /// What it starts with.
    pub fn objects(&self) -> Vec<Value> {
        let named = |name: &str| format!("{}/{name}", self.name);
        let mut objects = vec![namespace(&self.name), self.class(), self.pool(), self.deployment()];
        if self.mark == Mark::PodOfDaemonSet || self.pod_budget == PodBudget::ShutOverDaemonSet {
            let mark = (self.mark == Mark::PodOfDaemonSet).then_some("true");
            let spec = json!({"template": self.template(json!({}), mark)});
            objects.push(workload("DaemonSet", &named("agent"), spec));
        }
        if self.mark == Mark::PodOfJob {
            let pod = json!({
                "restartPolicy": "Never",
                "containers": [{"name": "main", "image": "example.invalid/main"}],
            });
            let spec = json!({"spec": {"template": self.template(pod, Some("true"))}});
            objects.push(object("batch/v1", "Job", &named("batch"), spec));
        }
        objects.extend(match self.pod_budget {
            PodBudget::None => None,
            PodBudget::Open => Some(budget(&named("web"), json!({"maxUnavailable": 1}))),
            PodBudget::Shut | PodBudget::ShutOverTolerantPods => {
                Some(budget(&named("web"), json!({"minAvailable": self.replicas})))
            }
            PodBudget::ShutOverDaemonSet => {
                Some(budget(&named("agent"), json!({"minAvailable": 9})))
            }
        });
        objects
    }

    /// Its budgets and limits, once it has this many nodes of four CPUs. These cause no drift.
    pub fn restrictions(&self, nodes: usize) -> Value {
        let zero_from = |hours_from_now: i64| {
            let start = jiff::Timestamp::now() + jiff::SignedDuration::from_hours(hours_from_now);
            let schedule = start.strftime("0 %H * * *").to_string();
            json!([{"nodes": "1"}, {"nodes": "0", "schedule": schedule, "duration": "6h"}])
        };
        let budgets = match self.pool_budget {
            PoolBudget::Default => json!([{"nodes": "10%"}]),
            PoolBudget::All => json!([{"nodes": "100%"}]),
            PoolBudget::Zero => json!([{"nodes": "0"}]),
            PoolBudget::ZeroForDrift => {
                json!([{"nodes": "2"}, {"nodes": "0%", "reasons": ["Drifted"]}])
            }
            PoolBudget::ZeroForOtherReasons => {
                json!([{"nodes": "0", "reasons": ["Underutilized"]}])
            }
            PoolBudget::ZeroAllDay => {
                json!([{"nodes": "0", "schedule": "@daily", "duration": "24h"}])
            }
            PoolBudget::ZeroNow => zero_from(-1),
            PoolBudget::ZeroLater => zero_from(8),
        };
        let limits = match self.limit {
            Limit::None => Value::Null,
            Limit::Ample => json!({"cpu": 100}),
            Limit::Reached => json!({"cpu": 4 * nodes}),
            Limit::NodesReached => json!({"nodes": nodes}),
            Limit::Exceeded => json!({"cpu": 4 * nodes - 1}),
            Limit::Zero => json!({"cpu": 0}),
        };
        json!({"spec": {"disruption": {"budgets": budgets}, "limits": limits}})
    }

    /// A patch of the pool that makes its nodes drift.
    pub fn drifting_change(&self) -> Value {
        let requiring = |size, zone| json!({"spec": {"requirements": requirements(size, zone)}});
        let template = match self.change {
            Change::None | Change::ClassDeleted => json!({}),
            Change::LabelDropped => json!({"metadata": {"labels": {"tier": null}}}),
            Change::Tainted => {
                json!({"spec": {"taints": [{"key": "gpu", "effect": "NoSchedule"}]}})
            }
            Change::OnlyLarger => requiring("large", "a"),
            Change::OnlySmaller => requiring("small", "a"),
            Change::OtherZone => requiring("medium", "b"),
        };
        json!({"spec": {"template": template}})
    }
}

fn requirements(instance_type: &str, zone: &str) -> Value {
    json!([
        {"key": INSTANCE_TYPE, "operator": "In", "values": [instance_type]},
        {"key": ZONE, "operator": "In", "values": [zone]},
    ])
}
