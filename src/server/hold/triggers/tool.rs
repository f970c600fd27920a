//! What the hold must know of a tool that upgrades clusters.

use crate::{
    config::triggers::TriggerRow,
    lazy_json::LazyJson,
    server::hold::{
        subject::{HeldCluster, WorkloadCluster},
        version::{WantedVersion, of_kubernetes},
        write::{HeldWrite, word},
    },
};

/// One resource of the tool.
pub struct Tool {
    pub group: &'static str,
    pub resource: &'static str,
    /// `None` if the object does not ask for a version.
    pub wanted: fn(LazyJson<'_>) -> Option<WantedVersion>,
    /// `None` if the write starts nothing.
    pub subject: fn(&HeldWrite<'_>) -> Option<HeldCluster>,
}

pub fn kubernetes_version(text: LazyJson<'_>) -> Option<WantedVersion> {
    WantedVersion::read(&word(text)?, of_kubernetes)
}

/// A cluster that is being created has nothing to upgrade.
pub fn workload_cluster(
    write: &HeldWrite<'_>,
    name: &str,
    row: Option<&TriggerRow>,
) -> Option<HeldCluster> {
    let cluster = || HeldCluster::Workload(WorkloadCluster::new(&write.namespace, name, row));
    write.old_object.exists().then(cluster)
}
