//! What upgate keeps of a pod's spec. All pods of one revision of a controller share one template.
//! It has no environment value, and no argument of a workload.

use internment::ArcIntern;
use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use super::{
    component::Options,
    identity::{Kind, ObjectRef},
    placement::Placement,
    pod_security::SecurityTraits,
    probe::StartupProbes,
    quantity::Quantity,
    quota::Footprint,
    shared::SharedList,
};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PodTemplate {
    /// Init containers come last.
    pub containers: SharedList<Container>,
    pub footprint: ArcIntern<Footprint>,
    pub placement: ArcIntern<Placement>,
    pub references: SharedList<Reference>,
    pub data: SharedList<DataReference>,
    /// Such as `emptyDir`, each once.
    pub volume_types: SharedList<SmolStr>,
    pub priority: Option<i32>,
    pub never_preempts: bool,
    pub grace_seconds: u32,
    /// How long its `preStop` hooks are known to sleep.
    pub pre_stop_seconds: u16,
    pub host_network: bool,
    pub mounts_cni: bool,
    pub probes: StartupProbes,
    pub security: SecurityTraits,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Container {
    pub name: SmolStr,
    pub image: Box<str>,
    pub memory_limit: Option<Quantity>,
    /// Only for one of Kubernetes' own components.
    pub options: Option<Box<Options>>,
    pub is_init: bool,
    /// It has a variable whose name ends in `_KUBERNETES_VERSION`.
    pub is_told_the_version: bool,
}

/// An object that a pod names, and cannot do without.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Reference {
    pub dependency: Dependency,
    pub name: SmolStr,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Dependency {
    PriorityClass,
    ServiceAccount,
    RuntimeClass,
}

/// A Secret or a ConfigMap without which a container does not start.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct DataReference {
    pub store: DataStore,
    pub name: SmolStr,
    /// Those that it asks for by name.
    pub keys: Box<[SmolStr]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum DataStore {
    Secret,
    ConfigMap,
}

impl DataStore {
    pub fn kind(self) -> Kind {
        Kind::new("v1", if self == Self::Secret { "Secret" } else { "ConfigMap" })
    }
}

impl DataReference {
    pub fn id(&self, namespace: &str) -> ObjectRef {
        ObjectRef::namespaced(self.store.kind(), namespace, &self.name)
    }
}

impl Dependency {
    /// Whether Kubernetes itself puts back the object of this name, so that it is never missing.
    pub fn is_built_in(self, name: &str) -> bool {
        match self {
            Self::PriorityClass => name.starts_with("system-"),
            Self::ServiceAccount => name == "default",
            Self::RuntimeClass => false,
        }
    }

    pub fn kind(self) -> Kind {
        match self {
            Self::PriorityClass => Kind::new("scheduling.k8s.io/v1", "PriorityClass"),
            Self::ServiceAccount => Kind::new("v1", "ServiceAccount"),
            Self::RuntimeClass => Kind::new("node.k8s.io/v1", "RuntimeClass"),
        }
    }
}

impl Reference {
    /// The object that a pod in `namespace` means.
    pub fn id(&self, namespace: &str) -> ObjectRef {
        let kind = self.dependency.kind();
        match self.dependency {
            Dependency::PriorityClass | Dependency::RuntimeClass => {
                ObjectRef::global(kind, &self.name)
            }
            Dependency::ServiceAccount => ObjectRef::namespaced(kind, namespace, &self.name),
        }
    }
}

impl PodTemplate {
    pub fn has_system_priority(&self) -> bool {
        matches!(
            &*self.footprint.priority_class,
            "system-node-critical" | "system-cluster-critical"
        )
    }
}
