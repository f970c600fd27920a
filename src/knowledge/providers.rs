//! Who runs a cluster's control plane: the rows of `providers.yaml`.

use std::{collections::BTreeMap, sync::LazyLock};

use jiff::civil::Date;
use serde::Deserialize;

use super::table;
use crate::k8s::{
    labels::{LabelTest, Labels},
    version::KubeVersion,
    webhook::Webhook,
};

static ALL: LazyLock<Vec<Provider>> = LazyLock::new(|| table::read(include_str!("providers.yaml")));

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Provider {
    pub name: String,
    #[serde(rename = "source")]
    _source: table::SourceUrl,
    recognised_by: Sign,
    /// Its row in `procedures.yaml`, if it upgrades the control plane for its users.
    pub procedure: Option<String>,
    /// The ends of the names of the webhooks that it runs beside the control plane.
    #[serde(default)]
    webhook_domains: Vec<String>,
    /// The last day of standard support for each release.
    #[serde(default)]
    pub support_ends: BTreeMap<KubeVersion, Date>,
    /// The same for the longer support that a cluster can be signed up for.
    #[serde(default)]
    pub extended_support_ends: BTreeMap<KubeVersion, Date>,
    /// By how many minor releases a node may lag, where that is fewer than Kubernetes allows.
    pub most_node_lag: Option<u32>,
    /// It refuses an upgrade for so many hours after a write to an API that the target removes.
    pub refuses_hours_after_removed_api_write: Option<u32>,
    /// The command that writes a kubeconfig entry by which upgate can ask this provider.
    pub writes_kubeconfig: Option<String>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Sign {
    ServerVersionHas(String),
    /// On the pods of a DaemonSet in `kube-system`.
    SystemDaemonSetLabel(LabelTest),
    Nothing,
    Anything,
}

impl Provider {
    pub fn all() -> &'static [Self] {
        &ALL
    }

    /// `daemon_sets` has the pod labels of each DaemonSet in `kube-system`.
    pub fn of(server_version: &str, daemon_sets: &[&Labels]) -> &'static Self {
        table::first_match(&ALL, |provider| match &provider.recognised_by {
            Sign::ServerVersionHas(part) => server_version.contains(part),
            Sign::SystemDaemonSetLabel(label) => daemon_sets.iter().any(|pods| label.holds(pods)),
            Sign::Nothing => false,
            Sign::Anything => true,
        })
    }
}

/// Those of every provider.
pub fn webhook_domains() -> impl Iterator<Item = &'static str> {
    Provider::all().iter().flat_map(|provider| &provider.webhook_domains).map(String::as_str)
}

/// A provider runs such a webhook outside the pod network, and tests its upgrades with it.
pub fn is_run_by_a_provider(webhook: &Webhook) -> bool {
    webhook.backend.service.is_none()
        && webhook_domains().any(|domain| webhook.name.ends_with(domain))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_provider_shows_in_the_servers_version_or_in_kube_system() {
        let managed = Labels::default().with("kubernetes.azure.com/managedby", "aks");
        assert_eq!(Provider::of("v1.33.1-eks-113cf36", &[]).name, "EKS");
        assert_eq!(Provider::of("v1.33.1-gke.100", &[]).name, "GKE");
        assert_eq!(Provider::of("v1.33.1", &[&managed]).name, "AKS");
        assert_eq!(Provider::of("v1.33.1", &[]).name, "Kubernetes");
    }
}
