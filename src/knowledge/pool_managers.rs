//! What upgrades a cluster's nodes: the rows of `pool_managers.yaml`.

use std::{
    cmp::Ordering,
    fmt,
    hash::{Hash, Hasher},
    sync::LazyLock,
};

use serde::Deserialize;

use super::{platform_table::Strategy, pool_settings::PoolSettings, table};
use crate::k8s::{
    identity::ObjectRef,
    labels::{LabelTest, Labels},
    node::Node,
    placement::{Placement, Taint},
};

static ALL: LazyLock<Vec<PoolManager>> =
    LazyLock::new(|| table::read(include_str!("pool_managers.yaml")));

/// A platform or tool that rolls pools of nodes, with its defaults.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct PoolManager {
    pub name: String,
    #[serde(rename = "source")]
    _source: table::SourceUrl,
    recognised_by: Sign,
    /// Its row in `procedures.yaml`. Without one, a plan says how to roll its nodes by hand.
    pub procedure: Option<String>,
    /// For nodes that do not name their pool. Without it, they form one pool for each role.
    pool_name: Option<String>,
    pub strategy: Strategy,
    /// Where it differs from taking one node at a time, with no limit on a drain.
    #[serde(default)]
    pub defaults: PoolSettings,
    /// Nodes that it rolls in another way, whatever their pool's settings say.
    #[serde(default)]
    exceptions: Vec<Exception>,
    /// It does not roll these nodes itself, so `strategy` is only the usual one.
    #[serde(default)]
    pub leaves_roll_to_owner: bool,
    /// Its nodes stand for no machine that anyone could upgrade.
    #[serde(default)]
    pub is_serverless: bool,
    /// It adds its surge once, and removes those nodes at the end. A node's own replacement then
    /// joins only after that node has gone.
    pub extra_nodes: Option<ExtraNodes>,
    /// At the end it removes the extra nodes even if a budget holds their pods.
    #[serde(default)]
    pub forces_extra_nodes_out: bool,
    #[serde(default)]
    pub goes_zone_by_zone: bool,
    /// The pods that its drains do not evict.
    pub passes_over: Option<PassedOverPods>,
    /// Its drains evict a DaemonSet's pods too, and so ask their budgets.
    #[serde(default)]
    pub evicts_daemons: bool,
    /// The keys of the labels that name a node's image or release.
    #[serde(default)]
    pub image_labels: Vec<String>,
    /// Its name for the default scheduler with a profile that fills nodes up.
    packing_scheduler: Option<String>,
    /// It adds a node before a drain only for workers that have this word in a label's key.
    surges_only_for_workers_on: Option<String>,
    /// It upgrades a one-node cluster without a drain.
    #[serde(default)]
    pub spares_only_node: bool,
    /// It launches nodes for pods that are Pending.
    #[serde(default)]
    pub adds_nodes: bool,
    /// Its drain does not wait for a pod that is still Terminating after its grace period.
    #[serde(default)]
    pub skips_stuck_pods: bool,
    /// A node that it has replaced comes back under the same name.
    #[serde(default)]
    pub reimages: bool,
    /// It sets `failCgroupV1: false` for as long as its nodes have cgroup v1.
    #[serde(default)]
    pub keeps_cgroup_v1: bool,
    /// It writes the flags and feature gates of its nodes' components anew for each release.
    #[serde(default)]
    pub writes_node_options: bool,
    /// It refuses to upgrade a pool that would have more nodes than this, with its surge.
    pub most_nodes_in_pool: Option<usize>,
    /// What runs in the cluster and carries out its upgrades.
    #[serde(default)]
    pub installer_workloads: Vec<InstallerWorkload>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct InstallerWorkload {
    name: String,
    /// `None` if that is the user's choice.
    namespace: Option<String>,
    /// Otherwise it is a Deployment.
    #[serde(default)]
    pub is_daemon_set: bool,
}

impl InstallerWorkload {
    pub fn is(&self, id: &ObjectRef) -> bool {
        *id.name == *self.name
            && self.namespace.as_ref().is_none_or(|namespace| namespace == id.namespace())
    }
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Sign {
    /// The key of a label whose value is the name of the node's pool.
    PoolLabel(String),
    Label(LabelTest),
    KubeletVersionHas(Vec<String>),
    OsImageStartsWith(String),
    /// Its nodes look like kubeadm's, whose settings have this `certificatesDir`.
    CertificatesDir(String),
    /// The annotation that names the node's MachineSet or control plane, which is its pool.
    MachineOwner,
    NoKubelet,
    Anything,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Exception {
    any_label: Vec<LabelTest>,
    settings: PoolSettings,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum ExtraNodes {
    /// At least one in each of the pool's zones, and at least the surge in all.
    UpToPerZone(usize),
    /// As many as the surge, in zones that are not known beforehand.
    InAnyZone,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum PassedOverPods {
    Tolerating(Taint),
    /// The case of the value is ignored.
    Labelled {
        key: String,
        values: Vec<String>,
    },
}

impl PassedOverPods {
    pub fn include(&self, labels: &Labels, placement: &Placement) -> bool {
        match self {
            Self::Tolerating(taint) => placement.tolerates(taint),
            Self::Labelled { key, values } => labels
                .get(key)
                .is_some_and(|found| values.iter().any(|value| value.eq_ignore_ascii_case(found))),
        }
    }
}

impl PoolManager {
    pub fn of(node: &Node) -> &'static Self {
        table::first_match(&ALL, |manager| match &manager.recognised_by {
            Sign::PoolLabel(key) => node.labels.get(key).is_some(),
            Sign::Label(label) => label.holds(&node.labels),
            Sign::KubeletVersionHas(parts) => {
                parts.iter().any(|part| node.info.kubelet_version.contains(part))
            }
            Sign::OsImageStartsWith(name) => node.info.os_image.starts_with(name),
            Sign::CertificatesDir(_) => false,
            Sign::MachineOwner => node.machine_owner.is_some(),
            Sign::NoKubelet => node.is_virtual(),
            Sign::Anything => true,
        })
    }

    pub fn by_certificates_dir(dir: &str) -> Option<&'static Self> {
        ALL.iter()
            .find(|row| matches!(&row.recognised_by, Sign::CertificatesDir(its) if its == dir))
    }

    /// Whether a pod's `schedulerName` is some platform's name for the default filters.
    pub fn is_packing_scheduler(name: &str) -> bool {
        !name.is_empty() && ALL.iter().any(|row| row.packing_scheduler.as_deref() == Some(name))
    }

    pub fn all() -> &'static [Self] {
        &ALL
    }

    /// The key of the label whose value names a node's pool, if this manager sets one.
    pub fn pool_label(&self) -> Option<&str> {
        match &self.recognised_by {
            Sign::PoolLabel(key) => Some(key),
            _ => None,
        }
    }

    /// The name of the pool that `node` is in.
    pub fn pool_of<'a>(&'a self, node: &'a Node) -> &'a str {
        let named = match &self.recognised_by {
            Sign::PoolLabel(key) => node.labels.get(key),
            Sign::MachineOwner => node.machine_owner.as_deref(),
            _ => self.pool_name.as_deref(),
        };
        named.unwrap_or(if node.is_control_plane() { "control-plane" } else { "workers" })
    }

    /// No platform shows, so a person or a script is taken to run `kubectl drain`.
    pub fn is_unknown(&self) -> bool {
        matches!(self.recognised_by, Sign::Anything)
    }

    /// Whether, when it replaces `node`, the new node joins before the drain.
    pub fn surges_for(&self, node: &Node) -> bool {
        let Some(cloud) = &self.surges_only_for_workers_on else { return true };
        !node.is_control_plane() && node.labels.iter().any(|(key, _)| key.contains(cloud))
    }

    pub fn exception_for(&self, node: &Node) -> Option<&PoolSettings> {
        let is_meant = |exception: &&Exception| {
            exception.any_label.iter().any(|label| label.holds(&node.labels))
        };
        self.exceptions.iter().find(is_meant).map(|exception| &exception.settings)
    }

    /// Whether the nodes of one pool come from one definition, so that they should be alike.
    pub fn has_like_nodes_in_a_pool(&self) -> bool {
        matches!(self.recognised_by, Sign::PoolLabel(_) | Sign::MachineOwner) && !self.adds_nodes
    }
}

impl fmt::Display for PoolManager {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

// Pools are keys of maps. Two rows of one name differ only in how they are recognised, so the name
// stands for the whole row.

impl PartialEq for PoolManager {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for PoolManager {}

impl PartialOrd for PoolManager {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for PoolManager {
    fn cmp(&self, other: &Self) -> Ordering {
        self.name.cmp(&other.name)
    }
}

impl Hash for PoolManager {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::k8s::{identity::Kind, object::Object};

    /// As `MANAGER: POOL`.
    fn recognised(labels: Value, kubelet: &str) -> String {
        let node = json!({
            "metadata": {"name": "a", "labels": labels},
            "status": {"nodeInfo": {"kubeletVersion": kubelet}},
        });
        let object = Object::from_json(&Kind::NODE, &node.to_string()).unwrap();
        let node = object.body::<Node>().unwrap();
        let manager = PoolManager::of(node);
        format!("{manager}: {}", manager.pool_of(node))
    }

    #[test]
    fn a_node_belongs_to_the_first_row_that_matches() {
        let on_eks = |labels| recognised(labels, "v1.33.1-eks-113cf36");
        let group = "eks.amazonaws.com/nodegroup";
        assert_eq!(on_eks(json!({group: "a"})), "EKS: a");
        assert_eq!(on_eks(json!({group: "a", "karpenter.sh/nodepool": "b"})), "Karpenter: b");
        assert_eq!(on_eks(json!({})), "EKS: self-managed");
        let pool = json!({"doks.digitalocean.com/node-pool": "a"});
        assert_eq!(recognised(pool, "v1.33.1"), "DigitalOcean: a");
        let hybrid = json!({"eks.amazonaws.com/compute-type": "hybrid"});
        assert_eq!(on_eks(hybrid), "EKS: hybrid");
        assert_eq!(recognised(json!({}), "v1.25.0-vk-azure-aci-1.6.2"), "Virtual Kubelet: virtual");
        assert_eq!(recognised(json!({}), "v1.33.1+k3s1"), "k3s or RKE2: workers");
        assert_eq!(recognised(json!({}), "v1.33.1+k0s"), "k0s: workers");
        assert_eq!(recognised(json!({}), "v1.33.1"), "no known platform: workers");
    }

    #[test]
    fn only_the_last_row_takes_every_node() {
        assert_eq!(ALL.iter().position(PoolManager::is_unknown), Some(ALL.len() - 1));
    }
}
