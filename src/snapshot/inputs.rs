//! What can be read from a cluster, and why some of it was not.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::k8s::identity::Kind;

/// Something that a rule must have read before its silence means "nothing wrong".
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Input {
    Version,
    /// The files and namespaces of a dump. It is never read, and only holds gaps.
    Dump,
    Objects(Kind),
    Readyz,
    OpenApiV2,
    OpenApiProtobuf,
    OpenApiV3,
    HelmReleases,
    Kubelets,
    Writers,
    Rehearsal,
    Replacements,
    PodData,
    NodeTools,
    Platform,
    Pools,
    Certificates,
    PodEvents,
    DeprecatedRequests,
    /// Every rule depends on it.
    GateConfig,
    Endpoints,
    OwnPolicies,
    Conversions,
    /// The answers of a cloud's own program.
    Cloud,
}

impl Input {
    pub const PODS: Input = Input::Objects(Kind::POD);

    /// Whether a dump of the cluster's objects can stand in for the cluster.
    pub fn comes_from_objects(&self) -> bool {
        !matches!(
            self,
            Self::Readyz
                | Self::OpenApiV2
                | Self::OpenApiProtobuf
                | Self::OpenApiV3
                | Self::DeprecatedRequests
                | Self::Conversions
                | Self::Certificates
                | Self::Kubelets
                | Self::Rehearsal
        )
    }

    /// Whether it takes more than the auditor's ClusterRole, so that a verdict can do without it.
    pub fn takes_more_access(&self) -> bool {
        matches!(self, Self::HelmReleases | Self::PodData | Self::Kubelets | Self::Rehearsal)
    }
}

impl fmt::Display for Input {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Version => "the Kubernetes version",
            Self::Dump => "the dump",
            Self::Objects(kind) => return f.write_str(&kind.resource()),
            Self::Readyz => "/readyz",
            Self::OpenApiV2 => "/openapi/v2",
            Self::OpenApiProtobuf => "/openapi/v2 as protobuf",
            Self::OpenApiV3 => "/openapi/v3",
            Self::HelmReleases => "Helm releases",
            Self::Kubelets => "cgroup versions and kubelet settings",
            Self::Writers => "last-applied annotations and managedFields",
            Self::Rehearsal => "rehearsal",
            Self::Replacements => "replacement pods",
            Self::PodData => "the Secrets and ConfigMaps that pods need",
            Self::NodeTools => "the installer's and the autoscaler's settings",
            Self::Platform => "the platform's conditions and outdated objects",
            Self::Pools => "the NodePools of Karpenter, and the pools and operators of OpenShift",
            Self::Certificates => "the API server's certificate",
            Self::PodEvents => "the Events of waiting pods",
            Self::DeprecatedRequests => "requests to deprecated APIs",
            Self::GateConfig => "the gate's config",
            Self::Endpoints => "the webhooks' endpoints",
            Self::OwnPolicies => "upgate's own policies",
            Self::Cloud => "the cloud's settings and health",
            Self::Conversions => "the conversion of custom resources",
        })
    }
}

/// An input, or a part of one, that was not read.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Gap {
    pub subject: String,
    /// With the flag or permission that would close the gap, if there is one.
    pub reason: String,
    pub cause: GapCause,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum GapCause {
    /// The read broke off or timed out, or its watch is down.
    Failed,
    /// RBAC refused something that the auditor's ClusterRole grants.
    Refused,
    /// One object makes no sense to upgate, or is past a limit. The others were judged.
    Unreadable,
    /// RBAC refused something that takes more than that role, such as Secrets. Or a cloud's
    /// program gave no answer, for whatever reason.
    NotGranted,
    /// It takes a flag that was not given.
    NotAsked,
    /// No access would tell.
    Unknowable,
    /// A dump lacks it, and an error could hide there.
    NotInDump,
    /// A dump lacks it, and a verdict can do without it.
    BeyondDump,
}

impl GapCause {
    /// Whether there can be no verdict of "safe" with such a gap.
    pub fn blocks_verdict(self, is_strict: bool) -> bool {
        match self {
            Self::Failed | Self::Refused | Self::Unreadable | Self::NotInDump => true,
            Self::NotGranted | Self::NotAsked | Self::BeyondDump => is_strict,
            Self::Unknowable => false,
        }
    }
}

impl Gap {
    pub const NOT_IN_DUMP: &str = "not in the dump";

    /// A gap in the whole of `input`.
    pub fn of(input: &Input, cause: GapCause, reason: impl Into<String>) -> Self {
        Self { subject: input.to_string(), reason: reason.into(), cause }
    }
}
