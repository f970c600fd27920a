//! Who gave a node its labels and taints, from its `managedFields`. That tells whether the node's
//! successor will have them too.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize, de::IgnoredAny};
use smol_str::SmolStr;

use super::placement::HOSTNAME;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct NodeWriters {
    /// The keys of the labels that kubectl set.
    pub labels_by_hand: BTreeSet<SmolStr>,
    /// The keys of those that the kubelet set from its flags, without Kubernetes' own.
    pub labels_by_kubelet: BTreeSet<SmolStr>,
    /// True if kubectl was the last to change the list of taints.
    pub taints_by_hand: bool,
}

/// A node's `metadata`.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct WrittenMetadata {
    managed_fields: Option<Vec<Entry>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Entry {
    manager: SmolStr,
    fields_v1: Fields,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Fields {
    #[serde(rename = "f:metadata")]
    metadata: MetadataFields,
    #[serde(rename = "f:spec")]
    spec: SpecFields,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct MetadataFields {
    #[serde(rename = "f:labels")]
    labels: BTreeMap<SmolStr, IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct SpecFields {
    #[serde(rename = "f:taints")]
    taints: Option<IgnoredAny>,
}

impl WrittenMetadata {
    /// `None` if it tells nothing.
    pub fn writers(self) -> Option<NodeWriters> {
        let mut writers = NodeWriters::default();
        for Entry { manager, fields_v1: fields } in self.managed_fields? {
            let keys = || fields.metadata.labels.keys().filter_map(|key| key.strip_prefix("f:"));
            // Whoever set the hostname made the node, as kubectl does in a simulated cluster.
            let is_by_hand = manager.starts_with("kubectl") && keys().all(|key| key != HOSTNAME);
            if is_by_hand {
                writers.labels_by_hand.extend(keys().map(SmolStr::new));
                writers.taints_by_hand |= fields.spec.taints.is_some();
            } else if manager == "kubelet" {
                let from_flags = keys().filter(|key| !key.contains("kubernetes.io/"));
                writers.labels_by_kubelet.extend(from_flags.map(SmolStr::new));
            }
        }
        (writers != NodeWriters::default()).then_some(writers)
    }
}
