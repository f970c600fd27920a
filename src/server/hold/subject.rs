//! The cluster that an upgrade is for.

use std::fmt;

use crate::{config::triggers::TriggerRow, text::printable};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum HeldCluster {
    /// The one that upgate runs in.
    This,
    Workload(WorkloadCluster),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct WorkloadCluster {
    pub namespace: String,
    pub name: String,
    /// The Secret in that namespace that holds its kubeconfig, and the key.
    pub secret: String,
    pub key: String,
}

impl WorkloadCluster {
    /// Without a `row` of the config, its Secret is where the built-in tools keep it.
    pub fn new(namespace: &str, name: &str, row: Option<&TriggerRow>) -> Self {
        let secret = row.and_then(|row| row.kubeconfig_secret.as_deref());
        Self {
            namespace: namespace.into(),
            name: name.into(),
            secret: secret.unwrap_or("{name}-kubeconfig").replace("{name}", name),
            key: row.and_then(|row| row.kubeconfig_key.clone()).unwrap_or_else(|| "value".into()),
        }
    }

    /// `NAMESPACE/NAME`.
    pub fn label(&self) -> String {
        format!("{}/{}", self.namespace, self.name)
    }
}

impl fmt::Display for HeldCluster {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::This => f.write_str("this cluster"),
            Self::Workload(cluster) => write!(f, "cluster {}", printable(&cluster.label())),
        }
    }
}
