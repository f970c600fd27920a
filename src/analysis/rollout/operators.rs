//! Operators that hold a budget at zero on purpose, and whether they could lift it now.

use std::{collections::BTreeMap, sync::Arc};

use crate::{
    k8s::{pdb::Pdb, pod::PodSet},
    knowledge::operators::{self, OwningOperator, Precondition},
};

const POSTGRES_CLUSTER: &str = "cnpg.io/cluster";
const SPILO_CLUSTER: &str = "cluster-name";

#[derive(Clone, Debug, Default)]
pub struct Operators {
    /// By the names of the operator and of its component.
    ready: BTreeMap<[&'static str; 2], u32>,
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
        for operator in &*operators::ALL {
            let components = operator.components.iter();
            for own in components.filter(|it| it.labels.iter().any(|test| test.holds(labels))) {
                *self.ready.entry([&operator.name, &own.name]).or_default() += ready;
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
        operator: &'static OwningOperator,
        namespace: &str,
        budget: &Pdb,
        unhealthy: u32,
    ) -> Result<(), Unable> {
        let instances = |label: &str| {
            let name = budget.selected_value(label).unwrap_or_default();
            let instances = self.postgres_clusters.get(&(namespace.into(), name.into()));
            instances.copied().unwrap_or_default()
        };
        let has_healthy_replica = match operator.needs {
            Precondition::ReadyReplica => {
                let Instances { all, ready } = instances(SPILO_CLUSTER);
                all < 2 || ready > 1
            }
            Precondition::SecondInstance => {
                let Instances { all, ready } = instances(POSTGRES_CLUSTER);
                if all < 2 {
                    return Err(Unable::SingleInstance);
                }
                ready > 1
            }
            Precondition::ReadyPods => unhealthy == 0,
            Precondition::ReadyOsds => self.unready_osds == 0,
            Precondition::ReplicaElsewhere | Precondition::Nothing => true,
        };
        for component in &operator.components {
            match self.ready.get(&[&*operator.name, &*component.name]) {
                None | Some(0) => return Err(Unable::NotRunning(&component.name)),
                Some(1) if component.on_second_node => {
                    return Err(Unable::NoOtherNode(&component.name));
                }
                Some(_) => {}
            }
        }
        if has_healthy_replica { Ok(()) } else { Err(Unable::NoHealthyReplica) }
    }
}
