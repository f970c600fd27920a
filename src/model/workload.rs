//! Workloads, and the Services and autoscalers that point at them.

use serde::Deserialize;

use super::{identity::Kind, labels::Labels};

#[derive(Clone, Debug, PartialEq)]
pub struct Workload {
    pub replicas: Option<u32>,
    pub pod_labels: Labels,
    pub system_priority: bool,
    pub mounts_cni: bool,
}

impl Workload {
    /// The template's labels and the keys that the controller adds to every pod.
    pub fn real_pod_labels(&self, kind: Kind) -> Labels {
        let added: &[&str] = match kind {
            Kind::DaemonSet => &["controller-revision-hash", "pod-template-generation"],
            Kind::StatefulSet => &[
                "controller-revision-hash",
                "statefulset.kubernetes.io/pod-name",
                "apps.kubernetes.io/pod-index",
            ],
            _ => &["pod-template-hash"],
        };
        added.iter().fold(self.pod_labels.clone(), |labels, key| labels.with(key, "generated"))
    }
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
#[serde(default)]
pub(super) struct Spec {
    replicas: Option<u32>,
    template: Template,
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
    fn from(Spec { replicas, template }: Spec) -> Self {
        let mut host_paths =
            template.spec.volumes.iter().filter_map(|volume| volume.host_path.as_ref());
        Self {
            replicas,
            pod_labels: template.metadata.labels,
            system_priority: is_system_priority(&template.spec.priority_class_name),
            mounts_cni: host_paths.any(|host| is_cni_directory(&host.path)),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Service {
    selector: Labels,
    r#type: Box<str>,
}

impl Service {
    pub fn is_external_name(&self) -> bool {
        &*self.r#type == "ExternalName"
    }

    /// `None` when the backend is not found among pods.
    pub fn pod_selector(&self) -> Option<&Labels> {
        (!self.selector.is_empty() && !self.is_external_name()).then_some(&self.selector)
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Autoscaler {
    pub scale_target_ref: ScaleTarget,
    pub min_replicas: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct ScaleTarget {
    pub kind: Box<str>,
    pub name: Box<str>,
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
