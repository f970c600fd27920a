//! What `upgate status` was asked.

use jiff::SignedDuration;

use crate::{k8s::version::Version, snapshot::Snapshot};

/// The default of `--stall-after`, and what an audit goes by.
pub const DEFAULT_STALL_AFTER: SignedDuration = SignedDuration::from_mins(2);

#[derive(Clone)]
pub struct StatusQuestion<'a> {
    /// The cluster as it was saved before the upgrade.
    pub before: Option<&'a Snapshot>,
    /// The version to wait for, if the API server may not run it yet.
    pub target: Option<Version>,
    /// The part of the cluster that is being upgraded.
    pub scope: StatusScope,
    /// So long without progress is a stall.
    pub stall_after: SignedDuration,
    /// Whether what was well before still gets time to come back.
    pub is_patient: bool,
    /// True if the upgrade should be over, so that anything which still lags is an error.
    pub expects_the_end: bool,
    /// True once a watch has seen versions differ. After the last node, nothing else shows that
    /// there was an upgrade.
    pub has_seen_upgrade: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum StatusScope {
    Everything,
    /// The control plane and the pools of these names. Other nodes, and kube-proxy, may lag.
    ControlPlaneAnd(Vec<String>),
}

impl Default for StatusQuestion<'_> {
    fn default() -> Self {
        Self {
            before: None,
            target: None,
            scope: StatusScope::Everything,
            stall_after: DEFAULT_STALL_AFTER,
            is_patient: true,
            expects_the_end: false,
            has_seen_upgrade: false,
        }
    }
}
