//! What holds up an upgrade, or keeps something down, from the effect to its root cause.

use smol_str::SmolStr;

use crate::{
    analysis::node_services::NodeService,
    k8s::{identity::ObjectRef, refusal::Refusal, service::ServiceRef},
};

#[derive(Clone, Debug)]
pub struct Chain {
    /// Each of these is brought about by the next one, and the last by `root`.
    pub effects: Vec<Cause>,
    pub root: Cause,
}

/// One link of a chain. A `message` is in the words of the component that reported it.
#[derive(Clone, Debug)]
pub enum Cause {
    DrainStalled {
        node: ObjectRef,
    },
    /// Its platform looks for obstacles before it cordons a node, and has not cordoned this one.
    NodeSkipped {
        node: ObjectRef,
    },
    /// For no reason that upgate knows of.
    PoolStandsStill {
        pool: ObjectRef,
        message: String,
    },
    ControlPlaneBroken {
        node: ObjectRef,
    },
    NodeNotReady {
        node: ObjectRef,
        message: String,
    },
    NodeStaysOff {
        node: ObjectRef,
        message: String,
    },
    NodeServiceDown {
        node: ObjectRef,
        service: NodeService,
    },

    BudgetHoldsPod {
        budget: ObjectRef,
        pod: ObjectRef,
    },
    BudgetCannotSync {
        budget: ObjectRef,
        message: String,
    },
    BudgetHasNoRoom {
        budget: ObjectRef,
    },
    BudgetsOverlap {
        budget: ObjectRef,
        other_budget: ObjectRef,
        pod: ObjectRef,
    },

    EvictionFails {
        pod: ObjectRef,
    },
    EvictionWebhookDown {
        configuration: ObjectRef,
        webhook: String,
        backend: ServiceRef,
    },
    /// `suspect` names a webhook that is asked about the eviction, and may be denying it.
    NothingEvicts {
        node: ObjectRef,
        pod: ObjectRef,
        suspect: Option<String>,
    },
    /// `claims` are those of all pods that a forced drain would end.
    NoController {
        pod: ObjectRef,
        claims: Vec<ObjectRef>,
    },
    /// The pod has outlived its grace period.
    StillTerminating {
        pod: ObjectRef,
    },
    HeldByFinalizers {
        pod: ObjectRef,
        finalizers: Box<[SmolStr]>,
        claims: Vec<ObjectRef>,
    },
    KubeletCannotStop {
        pod: ObjectRef,
    },

    /// The pod is not ready because of something beneath it, which the next link names.
    PodWaits {
        pod: ObjectRef,
    },
    PodNotReady {
        pod: ObjectRef,
        workload: ObjectRef,
        problem: PodProblem,
        message: Option<String>,
    },
    CreationRefused {
        workload: ObjectRef,
        refuser: ObjectRef,
        refusal: Refusal,
    },
    NoReadyBackend {
        service: ObjectRef,
    },
    ApiUnavailable {
        api: ObjectRef,
        backend: ServiceRef,
        message: String,
    },

    FewerReadyPods {
        workload: ObjectRef,
        ready: usize,
        expected: usize,
    },
    WebhookUnreachable {
        configuration: ObjectRef,
        backend: ServiceRef,
    },
    DocumentNotServed {
        document: ObjectRef,
    },
    JobFailed {
        job: ObjectRef,
        message: String,
    },
}

/// What keeps a pod from being ready, as far as that decides the fix.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PodProblem {
    Unscheduled,
    /// A Secret or a ConfigMap that a container's environment needs.
    MissingData,
    Image,
    CrashLoop,
    VolumeAttachedElsewhere,
    /// An Event reports any other failure of its volumes or its sandbox.
    SetUpFails,
    Other,
}

/// Equal for all root causes that one fix ends, so that they become one finding.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum FixKey {
    NodeMessage(String),
    SchedulerMessage(String),
    MissingData {
        namespace: String,
        what: String,
    },
    Finalizers(Box<[SmolStr]>),
    /// One tool drains all nodes.
    DrainTool,
    Overlap(ObjectRef),
    Object(ObjectRef),
}

/// What stands in the way of a drain.
pub enum Obstacle {
    Nothing,
    /// Something that may pass by itself.
    Passing,
    Stuck(Box<Chain>),
}

impl Obstacle {
    pub fn stuck(chain: Chain) -> Self {
        Self::Stuck(chain.into())
    }
}

impl From<Cause> for Chain {
    fn from(root: Cause) -> Self {
        Self { effects: Vec::new(), root }
    }
}

impl Chain {
    /// Puts one more effect at the start of the chain.
    pub fn causing(mut self, effect: Cause) -> Self {
        self.effects.insert(0, effect);
        self
    }

    pub fn links(&self) -> impl Iterator<Item = &Cause> {
        self.effects.iter().chain([&self.root])
    }
}

impl Cause {
    /// The chain that ends in `deeper` if there is such a cause, and else in this one.
    pub fn caused_by(self, deeper: Option<Chain>) -> Chain {
        match deeper {
            Some(chain) => chain.causing(self),
            None => self.into(),
        }
    }

    /// The object to mend, if this is the root cause.
    pub fn object(&self) -> &ObjectRef {
        match self {
            Self::DrainStalled { node }
            | Self::NodeSkipped { node }
            | Self::ControlPlaneBroken { node }
            | Self::NodeNotReady { node, .. }
            | Self::NodeStaysOff { node, .. }
            | Self::NodeServiceDown { node, .. }
            | Self::NothingEvicts { node, .. } => node,
            Self::BudgetHoldsPod { budget, .. }
            | Self::BudgetCannotSync { budget, .. }
            | Self::BudgetHasNoRoom { budget }
            | Self::BudgetsOverlap { budget, .. } => budget,
            Self::EvictionFails { pod }
            | Self::NoController { pod, .. }
            | Self::StillTerminating { pod }
            | Self::HeldByFinalizers { pod, .. }
            | Self::KubeletCannotStop { pod }
            | Self::PodWaits { pod } => pod,
            Self::EvictionWebhookDown { configuration, .. }
            | Self::WebhookUnreachable { configuration, .. } => configuration,
            Self::PodNotReady { workload, .. } | Self::FewerReadyPods { workload, .. } => workload,
            Self::CreationRefused { refuser, .. } => refuser,
            Self::NoReadyBackend { service, .. } => service,
            Self::ApiUnavailable { api, .. } => api,
            Self::DocumentNotServed { document } => document,
            Self::JobFailed { job, .. } => job,
            Self::PoolStandsStill { pool, .. } => pool,
        }
    }

    pub fn fix_key(&self) -> FixKey {
        match self {
            Self::NodeNotReady { message, .. } | Self::NodeStaysOff { message, .. } => {
                FixKey::NodeMessage(message.clone())
            }
            Self::PodNotReady {
                problem: PodProblem::Unscheduled, message: Some(message), ..
            } => FixKey::SchedulerMessage(message.clone()),
            // The message begins with the container's name, which differs between workloads.
            Self::PodNotReady {
                pod,
                problem: PodProblem::MissingData,
                message: Some(message),
                ..
            } if let Some((_container, what)) = message.split_once(": ") => {
                FixKey::MissingData { namespace: pod.namespace().into(), what: what.into() }
            }
            Self::HeldByFinalizers { finalizers, .. } => FixKey::Finalizers(finalizers.clone()),
            Self::NothingEvicts { .. } => FixKey::DrainTool,
            Self::BudgetsOverlap { budget, .. } => FixKey::Overlap(budget.clone()),
            other => FixKey::Object(other.object().clone()),
        }
    }
}
