//! The fields of a pod's spec that upgate reads, as Kubernetes writes them.

use std::collections::BTreeMap;

use serde::{Deserialize, de::IgnoredAny};
use serde_json::value::RawValue;
use smol_str::SmolStr;

use crate::k8s::{
    labels::Labels,
    placement::{HostPort, NodeSelector, PodTerm, Spread, Toleration},
    pod_data::DataSource,
    pod_security::fields::{ProfileAnnotations, SecurityContext},
    quota::Amounts,
};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PodSpec<'a> {
    pub node_name: SmolStr,
    #[serde(borrow)]
    pub(super) containers: Vec<ContainerSpec<'a>>,
    #[serde(borrow)]
    pub(super) init_containers: Vec<ContainerSpec<'a>>,
    /// A volume's type is the name of its one field beside `name`.
    #[serde(borrow)]
    pub(super) volumes: Vec<BTreeMap<SmolStr, &'a RawValue>>,
    pub(super) priority_class_name: SmolStr,
    pub(super) priority: Option<i32>,
    pub(super) preemption_policy: SmolStr,
    pub(super) service_account_name: SmolStr,
    pub(super) runtime_class_name: SmolStr,
    pub(super) scheduler_name: SmolStr,
    pub(super) host_network: bool,
    #[serde(rename = "hostPID")]
    pub(super) host_pid: bool,
    #[serde(rename = "hostIPC")]
    pub(super) host_ipc: bool,
    pub(super) host_users: Option<bool>,
    pub(super) os: OperatingSystem,
    pub(super) security_context: Box<SecurityContext>,
    /// These come from the pod's metadata, so whoever reads that sets them.
    #[serde(skip)]
    pub profile_annotations: ProfileAnnotations,
    pub(super) termination_grace_period_seconds: i64,
    pub(super) active_deadline_seconds: Option<i64>,
    pub(super) resources: Resources,
    pub(super) overhead: Amounts,
    pub(super) resource_claims: Vec<IgnoredAny>,
    pub(super) node_selector: Labels,
    pub(super) affinity: Affinity,
    pub(super) tolerations: Vec<Toleration>,
    pub(super) topology_spread_constraints: Vec<Spread>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct ContainerSpec<'a> {
    pub(super) name: SmolStr,
    pub(super) image: Box<str>,
    #[serde(borrow)]
    pub(super) command: Option<&'a RawValue>,
    #[serde(borrow)]
    pub(super) args: Option<&'a RawValue>,
    pub(super) resources: Resources,
    pub(super) ports: Vec<HostPort>,
    pub(super) restart_policy: SmolStr,
    pub(super) env: Vec<Variable>,
    pub(super) env_from: Vec<DataSource>,
    pub(super) volume_mounts: Vec<Mount>,
    pub(super) security_context: Box<SecurityContext>,
    // A probe is read for its timing and for its host, so it stays text until then.
    #[serde(borrow)]
    pub(super) startup_probe: Option<&'a RawValue>,
    #[serde(borrow)]
    pub(super) readiness_probe: Option<&'a RawValue>,
    #[serde(borrow)]
    pub(super) liveness_probe: Option<&'a RawValue>,
    #[serde(borrow)]
    pub(super) lifecycle: Lifecycle<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Lifecycle<'a> {
    #[serde(borrow)]
    pub(super) post_start: Option<&'a RawValue>,
    #[serde(borrow)]
    pub(super) pre_stop: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct OperatingSystem {
    pub(super) name: SmolStr,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Variable {
    pub(super) name: SmolStr,
    pub(super) value_from: Option<DataSource>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Mount {
    pub(super) name: SmolStr,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Resources {
    pub(super) requests: Amounts,
    pub(super) limits: Amounts,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Affinity {
    pub(super) node_affinity: Required<Option<NodeSelector>>,
    pub(super) pod_affinity: Required<Vec<PodTerm>>,
    pub(super) pod_anti_affinity: Required<Vec<PodTerm>>,
}

#[derive(Default, Deserialize)]
pub(super) struct Required<T: Default> {
    #[serde(default, rename = "requiredDuringSchedulingIgnoredDuringExecution")]
    pub(super) terms: T,
}

/// The fields that upgate reads of a volume of any type.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct VolumeSource {
    pub(super) claim_name: SmolStr,
    pub(super) path: String,
    pub(super) sources: Vec<DataSource>,
}

impl ContainerSpec<'_> {
    pub(super) fn is_sidecar(&self) -> bool {
        self.restart_policy == "Always"
    }
}
