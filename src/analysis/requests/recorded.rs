//! The tables of writes that `make release-data` takes from real servers' audit logs, and
//! those read from the source of later releases.

use std::sync::LazyLock;

use super::request::{Actor, Impact, Request, RequestNamespace};
use crate::{
    k8s::{
        labels::{KnownLabels, Labels},
        request::{Operation, Shape},
        version::KubeVersion,
    },
    snapshot::view::View,
};

const NONE: &str = "-";
const VARYING: &str = "?";
const STARTUP_TABLE: &str = concat!(
    include_str!("../../knowledge/releases/startup_writes.txt"),
    include_str!("../../knowledge/releases/startup_writes_from_source.txt"),
);
const COMPONENT_TABLE: &str = include_str!("../../knowledge/releases/component_writes.txt");

const KUBEADM_TABLE: &str = include_str!("../../knowledge/releases/kubeadm_writes.txt");

/// The labels that a kubelet registers with, besides its operating system.
const EVERY_NODE: &[&str] = &[
    "kubernetes.io/hostname",
    "kubernetes.io/arch",
    "beta.kubernetes.io/arch",
    "beta.kubernetes.io/os",
];
/// Those that clouds and installers add.
const MANY_NODES: &[&str] = &[
    "node.kubernetes.io/instance-type",
    "node-role.kubernetes.io/control-plane",
    "node-role.kubernetes.io/worker",
    "topology.kubernetes.io/region",
    "topology.kubernetes.io/zone",
];

pub struct RecordedWrite {
    pub shape: Shape,
    namespace: Option<&'static str>,
    pub name: Option<&'static str>,
    labels: Labels,
    varying_labels: Vec<&'static str>,
}

pub struct StartupWrite {
    pub release: KubeVersion,
    /// Whether the server fails to start when the write is refused.
    pub is_vital: bool,
    pub write: RecordedWrite,
}

pub static STARTUP: LazyLock<Vec<StartupWrite>> = LazyLock::new(|| {
    let parse = |row: Vec<&'static str>| {
        let [release, effect, write @ ..] = &row[..] else { return None };
        let release = release.parse().ok()?;
        let is_vital = *effect == "stops";
        Some(StartupWrite { release, is_vital, write: RecordedWrite::parse(write)? })
    };
    rows(STARTUP_TABLE).filter_map(parse).collect()
});

type ByActor = Vec<(Actor, RecordedWrite)>;

pub static COMPONENTS: LazyLock<ByActor> = LazyLock::new(|| by_actor(COMPONENT_TABLE));
/// Of kubeadm itself, of its health check's controller, and of the kubelets.
pub static KUBEADM: LazyLock<ByActor> = LazyLock::new(|| by_actor(KUBEADM_TABLE));

fn by_actor(table: &'static str) -> ByActor {
    let parse = |row: Vec<&'static str>| {
        let (user, write) = row.split_first()?;
        Some((actor_named(user)?, RecordedWrite::parse(write)?))
    };
    rows(table).filter_map(parse).collect()
}

fn rows(table: &'static str) -> impl Iterator<Item = Vec<&'static str>> {
    table.lines().filter(|line| !line.starts_with('#')).map(|line| line.split(' ').collect())
}

fn actor_named(user: &'static str) -> Option<Actor> {
    match user {
        "system:kube-controller-manager" => Some(Actor::ControllerManager),
        "system:kube-scheduler" => Some(Actor::Scheduler),
        "kubernetes-admin" => Some(Actor::Kubeadm),
        "system:node:?" => Some(Actor::Kubelet),
        _ if user.starts_with("system:bootstrap:") => Some(Actor::Bootstrap),
        _ => user.strip_prefix("system:serviceaccount:kube-system:").map(Actor::Controller),
    }
}

impl RecordedWrite {
    fn parse(columns: &[&'static str]) -> Option<Self> {
        let &[operation, group, resource, kind, namespace, name, labels] = columns else {
            return None;
        };
        let operations = [Operation::Create, Operation::Update, Operation::Delete];
        let (resource, subresource) = resource.split_once('/').unwrap_or((resource, ""));
        let shape = Shape {
            operation: operations.into_iter().find(|known| known.name() == operation)?,
            group: if group == NONE { "" } else { group },
            resource,
            subresource,
            kind,
            namespaced: namespace != NONE,
        };
        let pairs = labels.split(',').filter_map(|pair| pair.split_once('='));
        let (varying, fixed): (Vec<_>, Vec<_>) = pairs.partition(|(_, value)| *value == VARYING);
        Some(Self {
            shape,
            namespace: shape.namespaced.then_some(namespace),
            name: (name != VARYING).then_some(name),
            labels: fixed.iter().fold(Labels::default(), |all, (key, value)| all.with(key, value)),
            varying_labels: varying.iter().map(|(key, _)| *key).collect(),
        })
    }

    pub fn request(&'static self, view: &View, impact: Impact, by: Actor, why: &str) -> Request {
        let labels = if self.shape.kind == "Node" {
            let known = KnownLabels::all(Labels::default().with("kubernetes.io/os", "linux"));
            KnownLabels { valueless: EVERY_NODE, possible: MANY_NODES, ..known }
        } else {
            KnownLabels { valueless: &self.varying_labels, ..KnownLabels::all(self.labels.clone()) }
        };
        Request {
            namespace: self.namespace.map(|name| RequestNamespace::find(view, name)),
            labels,
            name: self.name.map(Into::into),
            ..Request::new(impact, self.shape, by, why)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_row_of_the_tables_is_lost() {
        assert_eq!(STARTUP.len(), rows(STARTUP_TABLE).count());
        assert_eq!(COMPONENTS.len(), rows(COMPONENT_TABLE).count());
    }
}
