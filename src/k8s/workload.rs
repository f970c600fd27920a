//! DaemonSets, Deployments and StatefulSets, and the ReplicaSets of manifests.

use serde::{Deserialize, Deserializer};

use super::{
    body::Body,
    identity::{Kept, Kind, KnownKind},
    labels::{KnownLabels, Labels, Selector},
    pdb::Amount,
    wire::{Metadata, Wire},
};

impl Kind {
    pub const DAEMON_SET: Kind = Kind::Known(&KnownKind {
        api_version: "apps/v1",
        name: "DaemonSet",
        resource: "daemonsets",
        is_namespaced: true,
        kept: Kept::Watched,
    });
    pub const DEPLOYMENT: Kind = Kind::Known(&KnownKind {
        api_version: "apps/v1",
        name: "Deployment",
        resource: "deployments",
        is_namespaced: true,
        kept: Kept::Watched,
    });
    pub const STATEFUL_SET: Kind = Kind::Known(&KnownKind {
        api_version: "apps/v1",
        name: "StatefulSet",
        resource: "statefulsets",
        is_namespaced: true,
        kept: Kept::Watched,
    });
    pub const REPLICA_SET: Kind = Kind::Known(&KnownKind {
        api_version: "apps/v1",
        name: "ReplicaSet",
        resource: "replicasets",
        is_namespaced: true,
        kept: Kept::Never,
    });
    pub const REPLICATION_CONTROLLER: Kind = Kind::Known(&KnownKind {
        api_version: "v1",
        name: "ReplicationController",
        resource: "replicationcontrollers",
        is_namespaced: true,
        kept: Kept::Never,
    });
    /// The kinds that are watched.
    pub const WORKLOADS: [Kind; 3] = [Kind::DAEMON_SET, Kind::DEPLOYMENT, Kind::STATEFUL_SET];
}

const POD_NAME: &str = "statefulset.kubernetes.io/pod-name";
const POD_INDEX: &str = "apps.kubernetes.io/pod-index";
const REVISION: &str = "controller-revision-hash";

#[derive(Clone, Debug, PartialEq)]
pub struct Workload {
    pub replicas: Option<u32>,
    pub pod_labels: Labels,
    pub system_priority: bool,
    pub mounts_cni: bool,
    pub host_network: bool,
    /// Of a StatefulSet.
    pub first_ordinal: u32,
    /// Whether a StatefulSet starts its pods without waiting for the one before.
    pub starts_in_parallel: bool,
    /// `None` for its kind's default.
    max_surge: Option<Amount>,
}

impl Body for Workload {
    const KINDS: &'static [Kind] =
        &[Kind::DAEMON_SET, Kind::DEPLOYMENT, Kind::STATEFUL_SET, Kind::REPLICA_SET];
    const IS_NUMEROUS: bool = true;

    fn decode<'de, D: Deserializer<'de>>(json: D) -> Result<(Metadata, Self), D::Error> {
        Wire::<Spec>::deserialize(json).map(|wire| (wire.metadata, wire.spec.into()))
    }

    fn applied_over(&self, existing: Option<&Self>) -> Option<Self> {
        Some(Self { replicas: self.replicas.or(existing?.replicas), ..self.clone() })
    }
}

impl Workload {
    /// The labels of any one pod: the template's, and those whose values the controller chooses.
    pub fn labels_of_any_pod(&self, kind: &Kind) -> KnownLabels {
        let added: &[&str] = if *kind == Kind::DAEMON_SET {
            &[REVISION, "pod-template-generation"]
        } else if *kind == Kind::STATEFUL_SET {
            &[REVISION, POD_NAME, POD_INDEX]
        } else if *kind == Kind::REPLICA_SET {
            &[]
        } else {
            &["pod-template-hash"]
        };
        KnownLabels { valueless: added, ..KnownLabels::all(self.pod_labels.clone()) }
    }

    /// How many pods a rollout adds to these for a while.
    pub fn surge(&self, kind: &Kind, pods: u32) -> u32 {
        let default = Amount::Percent(if *kind == Kind::DEPLOYMENT { 25 } else { 0 });
        self.max_surge.unwrap_or(default).of(pods)
    }

    /// The labels of one pod of the StatefulSet `name`.
    pub fn labels_of_ordinal(&self, name: &str, ordinal: u32) -> KnownLabels {
        let labels = self.pod_labels.with(POD_NAME, &format!("{name}-{ordinal}"));
        let labels = labels.with(POD_INDEX, &ordinal.to_string());
        KnownLabels { valueless: &[REVISION], ..KnownLabels::all(labels) }
    }
}

/// Those of a pod's labels that its controller adds to the template's.
pub fn added_labels(labels: &Labels) -> Labels {
    let completion_index = "batch.kubernetes.io/job-completion-index";
    let keys = [REVISION, POD_NAME, POD_INDEX, "pod-template-generation", completion_index];
    let added = keys.into_iter().filter_map(|key| Some((key.into(), labels.get(key)?.into())));
    added.collect::<std::collections::BTreeMap<_, _>>().into()
}

/// Whether it can tell the pods of one StatefulSet apart.
pub fn selects_by_ordinal(selector: &Selector) -> bool {
    let keys = selector.match_expressions.iter().map(|requirement| requirement.key.as_str());
    let mut keys = keys.chain(selector.match_labels.iter().map(|(key, _)| key));
    keys.any(|key| key == POD_NAME || key == POD_INDEX)
}

pub fn is_system_priority(class: &str) -> bool {
    matches!(class, "system-node-critical" | "system-cluster-critical")
}

/// Distributions move these directories under their own prefixes, so the end of a path decides.
fn is_cni_directory(path: &str) -> bool {
    let parts: Vec<&str> = path.split('/').filter(|part| !part.is_empty()).collect();
    parts.windows(2).any(|pair| matches!(pair, ["cni", "net.d" | "bin"]))
        || matches!(parts[..], [.., "etc" | "opt", "cni"] | [.., "args", "cni-network"])
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    replicas: Option<u32>,
    template: Template,
    ordinals: Ordinals,
    pod_management_policy: String,
    strategy: Strategy,
    update_strategy: Strategy,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Strategy {
    r#type: String,
    rolling_update: RollingUpdate,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct RollingUpdate {
    /// A mistake in it is the API server's to refuse.
    max_surge: serde_json::Value,
}

impl Strategy {
    fn max_surge(self) -> Option<Amount> {
        match &*self.r#type {
            "Recreate" => Some(Amount::Pods(0)),
            _ => self.rolling_update.max_surge.try_into().ok(),
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Ordinals {
    start: u32,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Template {
    metadata: TemplateMetadata,
    spec: PodSpec,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct TemplateMetadata {
    labels: Labels,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PodSpec {
    priority_class_name: String,
    host_network: bool,
    volumes: Vec<Volume>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Volume {
    host_path: Option<HostPath>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct HostPath {
    path: String,
}

impl From<Spec> for Workload {
    fn from(spec: Spec) -> Self {
        let Spec { replicas, template, ordinals, pod_management_policy, .. } = spec;
        let mut host_paths =
            template.spec.volumes.iter().filter_map(|volume| volume.host_path.as_ref());
        Self {
            replicas,
            pod_labels: template.metadata.labels,
            system_priority: is_system_priority(&template.spec.priority_class_name),
            mounts_cni: host_paths.any(|host| is_cni_directory(&host.path)),
            host_network: template.spec.host_network,
            first_ordinal: ordinals.start,
            starts_in_parallel: pod_management_policy == "Parallel",
            max_surge: spec.strategy.max_surge().or(spec.update_strategy.max_surge()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::is_cni_directory;

    #[test]
    fn cni_directories_are_found_under_any_prefix() {
        for path in [
            "/etc/cni/net.d",
            "/opt/cni/bin/",
            "/etc/cni",
            "/var/lib/rancher/k3s/agent/etc/cni/net.d",
            "/etc/kubernetes/cni/net.d",
            "/var/lib/cni/bin",
        ] {
            assert!(is_cni_directory(path), "{path}");
        }
        for path in ["/", "/etc", "/var/log/calico/cni", "/etc/cnight", "/opt/bin"] {
            assert!(!is_cni_directory(path), "{path}");
        }
    }
}
