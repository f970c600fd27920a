//! Operators that hold a budget at zero on purpose, and whether they could lift it now.

use std::{collections::BTreeMap, sync::Arc};

use crate::k8s::{
    pdb::{OwningOperator, Pdb},
    pod::PodSet,
};

const POSTGRES_CLUSTER: &str = "cnpg.io/cluster";
const SPILO_CLUSTER: &str = "cluster-name";

/// A program that must run, the label of its pods, and how many must be ready.
struct Component {
    operator: OwningOperator,
    name: &'static str,
    /// The label has one of these keys.
    label: (&'static [&'static str], &'static str),
    needed: u32,
}

const fn component(
    operator: OwningOperator,
    name: &'static str,
    label: (&'static [&'static str], &'static str),
    needed: u32,
) -> Component {
    Component { operator, name, label, needed }
}

/// Longhorn's manager and KubeVirt's handler run on each node, and a second node is needed.
const COMPONENTS: [Component; 8] = {
    use OwningOperator::{CloudNativePg, KubeVirt, Longhorn, Rook, Strimzi, Zalando};
    const NAME: &str = "app.kubernetes.io/name";
    [
        component(CloudNativePg, "operator", (&[NAME], "cloudnative-pg"), 1),
        component(Strimzi, "Cluster Operator", (&["strimzi.io/kind"], "cluster-operator"), 1),
        component(Strimzi, "Drain Cleaner", (&["app"], "strimzi-drain-cleaner"), 1),
        component(Longhorn, "manager", (&["app"], "longhorn-manager"), 2),
        component(Rook, "operator", (&["app"], "rook-ceph-operator"), 1),
        component(KubeVirt, "controller", (&["kubevirt.io"], "virt-controller"), 1),
        component(KubeVirt, "handler", (&["kubevirt.io"], "virt-handler"), 2),
        component(Zalando, "pod", (&[NAME, "name"], "postgres-operator"), 1),
    ]
};

#[derive(Clone, Debug, Default)]
pub struct Operators {
    ready: [u32; COMPONENTS.len()],
    /// By namespace and name.
    postgres_clusters: BTreeMap<(Arc<str>, Box<str>), Instances>,
    unready_osds: u32,
}

#[derive(Clone, Copy, Debug, Default)]
struct Instances {
    all: u32,
    ready: u32,
}

/// Why an operator cannot lift its budget.
#[derive(Debug, PartialEq)]
pub enum Unable {
    NotRunning(&'static str),
    /// This component runs on one node only.
    NoOtherNode(&'static str),
    SingleInstance,
    NoHealthyReplica,
    /// The node has the last healthy replica of this volume.
    LastReplica(String),
}

impl Operators {
    pub fn add(&mut self, set: &PodSet) {
        let (labels, all) = (&set.labels, set.active().count() as u32);
        let ready = set.active().filter(|pod| pod.ready).count() as u32;
        for (Component { label: (keys, value), .. }, count) in
            COMPONENTS.iter().zip(&mut self.ready)
        {
            if keys.iter().any(|key| labels.get(key) == Some(value)) {
                *count += ready;
            }
        }
        if labels.get("app") == Some("rook-ceph-osd") {
            self.unready_osds += all - ready;
        }
        let is_instance = labels.get("cnpg.io/podRole").is_none_or(|role| role == "instance")
            && labels.get("cnpg.io/jobRole").is_none();
        let is_spilo = labels.get("application") == Some("spilo");
        let cluster = labels.get(if is_spilo { SPILO_CLUSTER } else { POSTGRES_CLUSTER });
        if let Some(cluster) = cluster.filter(|_| is_instance) {
            let key = (set.namespace.clone(), cluster.into());
            let instances = self.postgres_clusters.entry(key).or_default();
            instances.all += all;
            instances.ready += ready;
        }
    }

    /// `unhealthy` counts the pods under `budget` that are not ready.
    pub fn can_lift(
        &self,
        operator: OwningOperator,
        namespace: &str,
        budget: &Pdb,
        unhealthy: u32,
    ) -> Result<(), Unable> {
        let instances = |label: &str| {
            let name = budget.selected_value(label).unwrap_or_default();
            let instances = self.postgres_clusters.get(&(namespace.into(), name.into()));
            instances.copied().unwrap_or_default()
        };
        let has_healthy_replica = match operator {
            // It moves a single instance too, by restarting it elsewhere.
            OwningOperator::Zalando => {
                let Instances { all, ready } = instances(SPILO_CLUSTER);
                all < 2 || ready > 1
            }
            OwningOperator::CloudNativePg => {
                let Instances { all, ready } = instances(POSTGRES_CLUSTER);
                if all < 2 {
                    return Err(Unable::SingleInstance);
                }
                ready > 1
            }
            OwningOperator::Strimzi => unhealthy == 0,
            OwningOperator::Rook => self.unready_osds == 0,
            OwningOperator::Longhorn | OwningOperator::KubeVirt => true,
        };
        let mut components = COMPONENTS.iter().zip(self.ready);
        match components.find(|(it, ready)| it.operator == operator && *ready < it.needed) {
            Some((component, 0)) => Err(Unable::NotRunning(component.name)),
            Some((component, _)) => Err(Unable::NoOtherNode(component.name)),
            None if has_healthy_replica => Ok(()),
            None => Err(Unable::NoHealthyReplica),
        }
    }
}
