//! The outages of a roll that are the user's to prevent, and who would notice each.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    pod_summary::PodSummary,
    roll::outage::{Outage, OutageCause},
};
use crate::{
    analysis::addons::membership::Membership,
    k8s::{
        identity::{Kind, ObjectRef},
        pod::PodSet,
    },
    knowledge::{
        bundled::{self, WorkloadPods},
        operators,
    },
    snapshot::{replacements::OperatorState, view::View},
};

pub struct Downtime<'a> {
    pub workload: &'a ObjectRef,
    pub cause: DowntimeCause,
    pub dependants: Dependants,
    /// The add-on that the workload belongs to. `None` for a team's own.
    pub addon: Option<&'a str>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum DowntimeCause {
    Pods(OutageCause),
    /// It is a virtual machine, which an eviction shuts down.
    MachineStops,
}

/// Who notices when a workload is down, most important first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Dependants {
    Dns,
    ApiServer,
    Outside,
    Unknown,
}

/// Those that others depend on come first.
pub fn all<'a>(
    view: &View<'_>,
    summary: &PodSummary,
    outages: &'a [Outage],
    membership: &Membership<'a>,
) -> Vec<Downtime<'a>> {
    let mut unseen = BTreeMap::from_iter(outages.iter().map(|outage| (&outage.workload, outage)));
    let backends = view.backends().map(|service| service.id()).collect();
    let mut downtimes = Vec::new();
    for (set, ownership) in view.pod_sets().iter().zip(&summary.sets) {
        let Some(workload) = &ownership.workload else { continue };
        if set.active().next().is_none() {
            continue;
        }
        let Some(outage) = unseen.remove(workload) else { continue };
        if is_seen_to_by_others(view, workload, set) {
            continue;
        }
        // With no other node, a machine has nowhere to migrate to.
        let is_machine = is_machine(workload) && outage.cause != OutageCause::OnlyOneEligibleNode;
        downtimes.push(Downtime {
            workload: &outage.workload,
            cause: if is_machine {
                DowntimeCause::MachineStops
            } else {
                DowntimeCause::Pods(outage.cause)
            },
            dependants: Dependants::of(set, view, &backends),
            addon: membership.addon_of(WorkloadPods::of(set)),
        });
    }
    downtimes.sort_by_key(|downtime| (downtime.dependants, downtime.workload));
    downtimes
}

/// The platform decides the replicas of what it ships. An operator makes some pods for one node
/// each, and migrates some virtual machines while they run.
pub(super) fn is_seen_to_by_others(view: &View<'_>, workload: &ObjectRef, set: &PodSet) -> bool {
    let mut node_labels = operators::ALL.iter().filter_map(|operator| operator.node_label.as_ref());
    let migrates = || {
        let state = view.consult::<OperatorState>();
        state.is_some_and(|state| state.migrating_machines.contains(workload))
    };
    bundled::platform_of(WorkloadPods::of(set), view.git_version()).is_some()
        || node_labels.any(|key| set.labels.get(key).is_some())
        || (is_machine(workload) && migrates())
}

fn is_machine(workload: &ObjectRef) -> bool {
    let kind = Some(workload.kind.name());
    operators::ALL.iter().any(|operator| operator.machine_kind.as_deref() == kind)
}

impl Dependants {
    /// `backends` are the Services that the API server calls.
    fn of(set: &PodSet, view: &View<'_>, backends: &BTreeSet<ObjectRef>) -> Self {
        if set.labels.get("k8s-app") == Some("kube-dns") {
            return Self::Dns;
        }
        let through_services = view.within(&Kind::SERVICE, &set.namespace).filter_map(|object| {
            let service = object.service()?;
            let dependants = if backends.contains(&object.id) {
                Self::ApiServer
            } else if service.is_exposed() {
                Self::Outside
            } else {
                return None;
            };
            set.labels.contains_all(service.pod_selector()?).then_some(dependants)
        });
        through_services.min().unwrap_or(Self::Unknown)
    }
}
