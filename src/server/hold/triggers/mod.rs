//! The writes that start an upgrade. Each tool's file says where it keeps the version that it
//! upgrades to. The chart's `_hold.tpl` sends these writes here.

mod cluster_api;
mod k0s;
mod kubeadm;
mod openshift;
mod rancher;
mod tool;

use self::tool::{Tool, kubernetes_version, workload_cluster};
use super::{subject::HeldCluster, version::WantedVersion, write::HeldWrite};
use crate::{
    config::triggers::{TriggerRow, WhichCluster},
    k8s::version::Version,
    lazy_json::LazyJson,
};

/// A write that asks for another version.
#[derive(Debug, PartialEq)]
pub struct Trigger {
    pub subject: HeldCluster,
    pub before: Option<Version>,
    pub wanted: WantedVersion,
}

const TOOLS: [Tool; 8] = [
    cluster_api::CLUSTER,
    cluster_api::CONTROL_PLANE,
    rancher::PROVISIONED_CLUSTER,
    rancher::IMPORTED_CLUSTER,
    rancher::UPGRADE_PLAN,
    openshift::CLUSTER_VERSION,
    k0s::PLAN,
    kubeadm::HEALTH_CHECK,
];

/// The API groups whose `clusters` are the workload clusters that this one manages.
pub const CLUSTER_GROUPS: [&str; 2] =
    [cluster_api::CLUSTER.group, rancher::PROVISIONED_CLUSTER.group];

impl Trigger {
    /// `None` for an unchanged version, and for whatever else starts no upgrade.
    pub fn of(write: &HeldWrite<'_>, rows: &[TriggerRow]) -> Option<Self> {
        let is_for = |group: &str, resource: &str| {
            write.resource.group == group && write.resource.resource == resource
        };
        let mut rows = rows.iter().filter(|row| is_for(&row.group, &row.resource));
        let configured = rows.find_map(|row| {
            let wanted = |object: LazyJson<'_>| kubernetes_version(object.at(row.field.as_str()));
            Self::new(write, configured_subject(write, row)?, wanted)
        });
        configured.or_else(|| {
            let tool = TOOLS.iter().find(|tool| is_for(tool.group, tool.resource))?;
            Self::new(write, (tool.subject)(write)?, tool.wanted)
        })
    }

    fn new(
        write: &HeldWrite<'_>,
        subject: HeldCluster,
        read: impl Fn(LazyJson<'_>) -> Option<WantedVersion>,
    ) -> Option<Self> {
        let before = Some(write.old_object).filter(|old| old.exists()).and_then(&read);
        let wanted = read(write.object).filter(|wanted| before.as_ref() != Some(wanted))?;
        Some(Self { subject, before: before.as_ref().and_then(WantedVersion::version), wanted })
    }
}

fn configured_subject(write: &HeldWrite<'_>, row: &TriggerRow) -> Option<HeldCluster> {
    match row.cluster {
        Some(WhichCluster::This) => Some(HeldCluster::This),
        None if write.namespace.is_empty() => Some(HeldCluster::This),
        _ => workload_cluster(write, &write.name(), Some(row)),
    }
}
