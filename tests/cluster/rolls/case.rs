//! A small cluster. Many share one control plane, each with a namespace and nodes of its own.

use serde_json::{Value, json};

use crate::harness::objects::{merged, object, workload};

pub const HOST: &str = "kubernetes.io/hostname";
pub const BY_HAND: &str = "by-hand";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Strategy {
    InPlace,
    Replace,
    /// Every other node is replaced, and shows it by a platform's label.
    Mixed,
    Eks {
        at_once: usize,
    },
    EksMinimal,
    Gke {
        surge: usize,
        unavailable: usize,
    },
    GkeBlueGreen,
    Aks {
        surge: usize,
    },
}

impl Strategy {
    /// The key of the label that names a node's pool.
    fn pool_label(self) -> Option<&'static str> {
        match self {
            Self::InPlace | Self::Replace => None,
            Self::Mixed => Some("doks.digitalocean.com/node-pool"),
            Self::Eks { .. } | Self::EksMinimal => Some("eks.amazonaws.com/nodegroup"),
            Self::Gke { .. } | Self::GkeBlueGreen => Some("cloud.google.com/gke-nodepool"),
            Self::Aks { .. } => Some("kubernetes.azure.com/agentpool"),
        }
    }

    /// What the cloud would say of the pool, as the config's `rollout.pools` has it.
    pub fn pool_settings(self) -> Option<Value> {
        Some(match self {
            Self::InPlace | Self::Replace => return None,
            Self::Mixed => json!({"surge": 1}),
            Self::Eks { at_once: surge } | Self::Aks { surge } => json!({"surge": surge}),
            Self::EksMinimal => json!({"surge": 0}),
            Self::Gke { surge, unavailable } => json!({"surge": surge, "unavailable": unavailable}),
            Self::GkeBlueGreen => json!({"surge": "100%", "cordonsFirst": true, "atOnce": 1}),
        })
    }
}

#[derive(Clone, Debug)]
pub struct Case {
    pub strategy: Strategy,
    /// Each node's zone and CPUs.
    pub nodes: Vec<(u8, u8)>,
    /// Of a DaemonSet's pods, in thousandths.
    pub daemon_cpu: u16,
    pub workloads: Vec<Workload>,
}

#[derive(Clone, Debug)]
pub struct Workload {
    pub kind: &'static str,
    pub replicas: usize,
    pub max_unavailable: Option<u8>,
    /// Fields of the pods' spec, in which `SELF` is its name and `SPACE` its namespace.
    pub spec: Value,
}

pub fn name_of(workload: usize) -> String {
    format!("w{workload}")
}

pub fn cpu(thousandths: u16) -> Value {
    let requests = json!({"cpu": format!("{thousandths}m")});
    json!({"containers": [{"name": "main", "image": "example.invalid/a",
        "resources": {"requests": requests}}]})
}

pub fn spread(key: &str, more: Value) -> Value {
    let usual = json!({
        "topologyKey": key, "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule",
        "labelSelector": {"matchLabels": {"app": "SELF"}},
    });
    json!({"topologySpreadConstraints": [merged(usual, &more)]})
}

pub fn relation(kind: &str, key: &str, app: &str) -> Value {
    let term = json!({"topologyKey": key, "labelSelector": {"matchLabels": {"app": app}}});
    json!({"affinity": {kind: {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}})
}

pub fn on_first_node() -> Value {
    json!({"nodeSelector": {HOST: "SPACE-0"}})
}

pub fn with_local_volume() -> Value {
    json!({"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "SPACE"}}]})
}

/// The nodes lose this label once the pods run.
pub fn on_lost_label() -> Value {
    json!({"nodeSelector": {"passing": "yes"}})
}

/// The nodes of the first zone get this label from kubectl, and no new node has it.
pub fn on_label_set_by_hand() -> Value {
    json!({"nodeSelector": {BY_HAND: "yes"}})
}

/// A volume and its claim, as the controller would have bound them.
pub fn bound_volume(space: &str, name: &str, volume: Value) -> [Value; 2] {
    let spec = json!({"accessModes": ["ReadWriteMany"], "volumeName": name,
        "resources": {"requests": {"storage": "1Gi"}}});
    let claim = json!({"metadata": {"annotations": {"pv.kubernetes.io/bind-completed": "yes"}},
        "spec": spec});
    let usual = json!({"spec": {
        "capacity": {"storage": "1Gi"}, "accessModes": ["ReadWriteMany"],
        "csi": {"driver": "free.test", "volumeHandle": name},
        "claimRef": {"namespace": space, "name": name},
    }});
    [
        object("v1", "PersistentVolume", name, merged(usual, &volume)),
        object("v1", "PersistentVolumeClaim", &format!("{space}/{name}"), claim),
    ]
}

impl Case {
    pub fn replaces(&self, node: usize) -> bool {
        match self.strategy {
            Strategy::InPlace => false,
            Strategy::Mixed => node.is_multiple_of(2),
            _ => true,
        }
    }

    pub fn node(&self, space: &str, node: usize) -> Value {
        let (zone, cpus) = self.nodes[node];
        let zone = format!("z{zone}");
        let mut labels = json!({"case": space, "zone": zone, "topology.kubernetes.io/zone": zone});
        if let Some(key) = self.strategy.pool_label()
            && self.replaces(node)
        {
            labels[key] = space.into();
        }
        json!({"metadata": {"labels": labels}, "status": {"allocatable": {"cpu": cpus}}})
    }

    fn template(space: &str, name: &str, spec: &Value) -> Value {
        let spec = spec.to_string().replace("SELF", name).replace("SPACE", space);
        json!({"spec": merged(json!({"nodeSelector": {"case": space}}),
            &serde_json::from_str(&spec).unwrap())})
    }

    /// What must be there before the workloads.
    pub fn basis(&self, space: &str) -> Vec<Value> {
        let first = json!({"key": HOST, "operator": "In", "values": [format!("{space}-0")]});
        let required = json!({"nodeSelectorTerms": [{"matchExpressions": [first]}]});
        let local = json!({"spec": {"nodeAffinity": {"required": required}}});
        let template = Self::template(space, "agent", &cpu(self.daemon_cpu));
        let daemon =
            workload("DaemonSet", &format!("{space}/agent"), json!({"template": template}));
        bound_volume(space, space, local)
            .into_iter()
            .chain((self.daemon_cpu > 0).then_some(daemon))
            .collect()
    }

    pub fn workload(&self, space: &str, at: usize) -> Value {
        let (own, name) = (&self.workloads[at], name_of(at));
        let spec =
            json!({"replicas": own.replicas, "template": Self::template(space, &name, &own.spec)});
        workload(own.kind, &format!("{space}/{name}"), spec)
    }
}
