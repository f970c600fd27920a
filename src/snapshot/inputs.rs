//! What can be read from a cluster, and why some of it was not.

use std::{any::Any, fmt};

use crate::k8s::identity::Kind;

/// Something that a rule must have read before its silence means "nothing wrong".
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Input {
    Version,
    Objects(Kind),
    /// An observation, by the name that reports give it.
    Observed(&'static str),
}

impl Input {
    /// Every rule depends on it.
    pub const GATE_CONFIG: Input = Input::Observed("the gate's config");
    pub const HELM_RELEASES: Input = Input::Observed("Helm releases");
    pub const KUBELETS: Input = Input::Observed("cgroup versions and kubelet settings");
    pub const REHEARSAL: Input = Input::Observed("rehearsal");
}

impl fmt::Display for Input {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Version => f.write_str("the Kubernetes version"),
            Self::Objects(kind) => f.write_str(&kind.resource()),
            Self::Observed(subject) => f.write_str(subject),
        }
    }
}

/// What is learnt from a running cluster beyond its objects.
pub trait Observation: Any + Send + Sync {
    /// Observations that come from one read, as those of pods do, share it.
    const INPUT: Input;
}

/// An input, or a part of one, that was not read.
#[derive(Clone, Debug, PartialEq)]
pub struct Gap {
    pub subject: String,
    /// With the flag or permission that would close the gap, if there is one.
    pub reason: String,
    pub cause: GapCause,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum GapCause {
    /// The read broke off or timed out, or its watch is down.
    Failed,
    /// RBAC refused something that the auditor's ClusterRole grants.
    Refused,
    /// One object makes no sense to upgate, or is past a limit. The others were judged.
    Unreadable,
    /// RBAC refused something that takes more than that role, such as Secrets.
    NotGranted,
    /// It takes a flag that was not given.
    NotAsked,
    /// No access would tell.
    Unknowable,
}

impl GapCause {
    /// Whether there can be no verdict of "safe" with such a gap.
    pub fn blocks_verdict(self, is_strict: bool) -> bool {
        match self {
            Self::Failed | Self::Refused | Self::Unreadable => true,
            Self::NotGranted | Self::NotAsked => is_strict,
            Self::Unknowable => false,
        }
    }
}

impl Gap {
    /// A gap in the whole of `input`.
    pub fn of(input: &Input, cause: GapCause, reason: impl Into<String>) -> Self {
        Self { subject: input.to_string(), reason: reason.into(), cause }
    }
}
