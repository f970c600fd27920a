//! The little that an audit reads of a pod before dropping it.

use jiff::Timestamp;
use serde::Deserialize;

use super::{
    identity::{Kept, Kind, KnownKind, ObjectRef},
    keeper::is_openshifts,
    labels::Labels,
    metered,
    pod_spec::PodSpec,
    wire::{Metadata, StatusConditions, Wire},
    workload::is_system_priority,
};

impl Kind {
    pub const POD: Kind = Kind::Known(&KnownKind {
        api_version: "v1",
        name: "Pod",
        resource: "pods",
        is_namespaced: true,
        kept: Kept::Never,
    });
}

#[derive(Clone, Debug)]
pub struct Pod {
    pub id: ObjectRef,
    pub labels: Labels,
    pub system_priority: bool,
    pub ready: bool,
    /// It has the `upgate.dev/allow` annotation.
    pub has_exemptions: bool,
    pub phase: Phase,
    /// The end of its grace period, once it is being deleted.
    pub deleted_by: Option<Timestamp>,
    pub controller: Option<ObjectRef>,
    /// It mirrors a file on its node.
    pub is_static: bool,
    pub mark: Option<&'static Mark>,
    pub spec: PodSpec,
    pub oom_kills: Vec<OomKill>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Phase {
    Pending,
    /// Or unknown, which the eviction API treats alike.
    Running,
    Finished,
}

/// An annotation or label that asks a tool not to evict the pod.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Mark {
    pub text: &'static str,
    pub honoured_by: &'static str,
}

fn mark(Metadata { annotations, labels, .. }: &Metadata) -> Option<&'static Mark> {
    Some(if annotations.do_not_disrupt.as_deref() == Some("true") {
        &Mark { text: "karpenter.sh/do-not-disrupt=true", honoured_by: "Karpenter" }
    } else if annotations.do_not_evict.as_deref() == Some("true") {
        &Mark { text: "karpenter.sh/do-not-evict=true", honoured_by: "Karpenter before v1" }
    } else if annotations.safe_to_evict.as_deref() == Some("false") {
        &Mark {
            text: "cluster-autoscaler.kubernetes.io/safe-to-evict=false",
            honoured_by: "the Cluster Autoscaler",
        }
    } else if labels.get("cluster.x-k8s.io/drain") == Some("wait-completed") {
        &Mark { text: "cluster.x-k8s.io/drain=wait-completed", honoured_by: "Cluster API" }
    } else {
        return None;
    })
}

/// A container whose latest end was an out-of-memory kill.
#[derive(Clone, Debug)]
pub struct OomKill {
    pub container: String,
    pub memory_limit: Option<String>,
    pub restarts: u32,
    pub backing_off: bool,
    pub at: Option<Timestamp>,
}

impl Pod {
    pub fn from_json(json: &str) -> serde_json::Result<Self> {
        let Wire { metadata, spec, status } =
            metered::from_str::<Wire<PodSpec, Status>>(json, metered::POD)?;
        let phase = match &*status.phase {
            "Pending" => Phase::Pending,
            "Succeeded" | "Failed" => Phase::Finished,
            _ => Phase::Running,
        };
        let is_over = phase == Phase::Finished || metadata.deletion_timestamp.is_some();
        let controller = metadata.controller().map(|owner| ObjectRef {
            kind: Kind::written(&owner.api_version, &owner.kind),
            namespace: metadata.namespace.clone(),
            name: owner.name.as_str().into(),
        });
        let mark = mark(&metadata);
        let oom_kill = |container: ContainerStatus| {
            let end = container.state.terminated.or(container.last_state.terminated)?;
            let mut specs = spec.containers.iter().chain(&spec.init_containers);
            let limits = &specs.find(|spec| spec.name == container.name)?.resources.limits;
            (end.reason == "OOMKilled" && !is_over).then(|| OomKill {
                container: container.name,
                memory_limit: limits.get("memory").map(ToString::to_string),
                restarts: container.restart_count,
                backing_off: container
                    .state
                    .waiting
                    .is_some_and(|wait| wait.reason == "CrashLoopBackOff"),
                at: end.finished_at,
            })
        };
        let containers =
            status.container_statuses.into_iter().chain(status.init_container_statuses);
        Ok(Self {
            id: ObjectRef {
                kind: Kind::POD,
                namespace: metadata.namespace,
                name: metadata.name.unwrap_or_default(),
            },
            labels: metadata.labels,
            has_exemptions: metadata.annotations.allow.is_some(),
            system_priority: is_system_priority(&spec.priority_class_name),
            ready: status.conditions.take("Ready").is_some_and(|condition| condition.holds()),
            phase,
            deleted_by: metadata.deletion_timestamp,
            controller,
            is_static: metadata.annotations.mirror.is_some(),
            mark,
            oom_kills: containers.filter_map(oom_kill).collect(),
            spec,
        })
    }

    pub fn is_active(&self) -> bool {
        self.phase != Phase::Finished && self.deleted_by.is_none()
    }

    /// OpenShift's operators put back their guard pods and the like, without owning them.
    pub fn comes_back(&self) -> bool {
        self.controller.is_some() || is_openshifts(self.id.namespace())
    }

    /// Whether a drain leaves it where it is.
    pub fn stays_on_node(&self) -> bool {
        self.is_static || self.controller.as_ref().is_some_and(|it| it.kind == Kind::DAEMON_SET)
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    phase: String,
    conditions: StatusConditions,
    container_statuses: Vec<ContainerStatus>,
    init_container_statuses: Vec<ContainerStatus>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ContainerStatus {
    name: String,
    restart_count: u32,
    state: State,
    last_state: State,
}

#[derive(Default, Deserialize)]
struct State {
    waiting: Option<StateDetail>,
    terminated: Option<StateDetail>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct StateDetail {
    reason: String,
    finished_at: Option<Timestamp>,
}
