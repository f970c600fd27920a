//! The reader of the annotations, labels and taints that other tools put on objects.

use jiff::SignedDuration;
use serde::{Deserialize, Serialize, de::IgnoredAny};

use crate::k8s::labels::Labels;

/// The keys of the taints that a tool sets, in place of a cordon, on a node that it drains.
pub const DRAIN_TAINTS: [&str; 1] = ["karpenter.sh/disrupted"];
/// The taints of a node that an autoscaler is about to remove.
pub const REMOVAL_TAINTS: [&str; 2] = ["karpenter.sh/disrupted", "ToBeDeletedByClusterAutoscaler"];

/// The annotations that matter; the rest are skipped unread.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Annotations {
    #[serde(rename = "upgate.dev/allow")]
    pub allow: Option<Box<str>>,
    #[serde(rename = "meta.helm.sh/release-name")]
    pub helm_release: Option<Box<str>>,
    #[serde(rename = "argocd.argoproj.io/tracking-id")]
    pub argo_tracking_id: Option<Box<str>>,
    #[serde(rename = "kubernetes.io/config.mirror")]
    pub mirror: Option<IgnoredAny>,
    #[serde(rename = "karpenter.sh/do-not-disrupt")]
    do_not_disrupt: Option<Box<str>>,
    #[serde(rename = "karpenter.sh/do-not-evict")]
    do_not_evict: Option<Box<str>>,
    #[serde(rename = "cluster-autoscaler.kubernetes.io/safe-to-evict")]
    safe_to_evict: Option<Box<str>>,
    #[serde(rename = "cluster.x-k8s.io/owner-name")]
    pub machine_owner: Option<Box<str>>,
    #[serde(rename = "cluster.x-k8s.io/cluster-namespace")]
    pub machine_namespace: Option<Box<str>>,
}

impl Annotations {
    /// Of a Node, on which the annotation takes no duration.
    pub fn forbids_disruption(&self) -> bool {
        self.do_not_disrupt.as_deref() == Some("true")
    }
}

/// An annotation or label that asks a tool not to evict the pod.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Mark {
    DoNotDisrupt,
    /// The same, for this long after the pod's start.
    DoNotDisruptFor {
        minutes: u16,
    },
    DoNotEvict,
    NotSafeToEvict,
    WaitCompleted,
}

impl Mark {
    pub fn of(annotations: &Annotations, labels: &Labels) -> Option<Self> {
        let marks = [
            (annotations.do_not_disrupt.as_deref(), "true", Self::DoNotDisrupt),
            (annotations.do_not_evict.as_deref(), "true", Self::DoNotEvict),
            (annotations.safe_to_evict.as_deref(), "false", Self::NotSafeToEvict),
            (labels.get("cluster.x-k8s.io/drain"), "wait-completed", Self::WaitCompleted),
        ];
        let mut found = marks.into_iter().filter(|(found, value, _)| *found == Some(value));
        let with_duration = annotations.do_not_disrupt.as_deref().and_then(Self::with_duration);
        with_duration.or_else(|| found.next().map(|(.., mark)| mark))
    }

    /// Karpenter ignores any other value. More than 45 days is as good as for ever.
    fn with_duration(value: &str) -> Option<Self> {
        // jiff also reads forms that Go does not, such as `PT1H` and `1 hour`.
        let is_in_go_form = value.chars().all(|letter| "0123456789.hmsnuµ".contains(letter));
        let duration = value.parse::<SignedDuration>().ok()?;
        if !is_in_go_form || !duration.is_positive() {
            return None;
        }
        let minutes = duration.as_secs().unsigned_abs().div_ceil(60).try_into();
        Some(minutes.map_or(Self::DoNotDisrupt, |minutes| Self::DoNotDisruptFor { minutes }))
    }

    /// As it is written, and the tool that honours it.
    pub fn text_and_tool(self) -> (&'static str, &'static str) {
        match self {
            Self::DoNotDisrupt => ("karpenter.sh/do-not-disrupt=true", "Karpenter"),
            Self::DoNotDisruptFor { .. } => ("karpenter.sh/do-not-disrupt", "Karpenter"),
            Self::DoNotEvict => ("karpenter.sh/do-not-evict=true", "Karpenter before v1"),
            Self::NotSafeToEvict => {
                ("cluster-autoscaler.kubernetes.io/safe-to-evict=false", "the Cluster Autoscaler")
            }
            Self::WaitCompleted => ("cluster.x-k8s.io/drain=wait-completed", "Cluster API"),
        }
    }
}
