//! The cluster generator: the clusters that Argo CD knows, each of which has a Secret.
//!
//! <https://github.com/argoproj/argo-cd/blob/master/applicationset/generators/cluster.go>

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::json;

use super::templater::{Parameters, normalized};
use crate::{
    k8s::labels::Selector,
    manifest::repository::{
        deployer::NamedObject,
        scope::{self, DeployerScope},
        spec::{self, Reason, ScalarText},
    },
};

const TYPE_LABEL: &str = "argocd.argoproj.io/secret-type";
/// It has a copy of the Secret's data, and so the cluster's credentials.
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
/// Of the cluster that Argo CD runs in, which needs no Secret.
const LOCAL_SERVER: &str = "https://kubernetes.default.svc";
const LOCAL_NAME: &str = "in-cluster";

#[derive(Default, Deserialize)]
#[serde(default)]
struct SecretMetadata {
    labels: BTreeMap<String, ScalarText>,
    annotations: BTreeMap<String, ScalarText>,
}

/// What a generator may know of a cluster. Its credentials are never kept.
#[derive(Default)]
struct ArgoCluster {
    server: String,
    project: String,
    metadata: SecretMetadata,
}

/// By name.
pub struct ArgoClusters(BTreeMap<String, ArgoCluster>);

impl ArgoClusters {
    /// Those of the running Argo CD, if it was asked for, and those of the repository.
    pub fn known_in(scope: DeployerScope<'_>) -> Result<Self, Reason> {
        let live = match &scope.options.cluster_secrets {
            Some(list) => {
                list().map_err(|cause| format!("cannot list Argo CD's clusters: {cause}"))?
            }
            None => Vec::new(),
        };
        let live: Vec<_> =
            live.iter().filter_map(|json| NamedObject::new("Secret", json)).collect();
        let mut clusters = BTreeMap::new();
        for secret in live.iter().chain(scope.objects_of_kind("Secret")) {
            if secret.text().contains(TYPE_LABEL)
                && let Some((name, cluster)) = ArgoCluster::of(secret)
            {
                clusters.entry(name).or_insert(cluster);
            }
        }
        Ok(Self(clusters))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn matching(&self, selector: &Selector) -> Vec<Parameters> {
        let is_selected = |cluster: &ArgoCluster| {
            let labels = cluster.metadata.labels.iter().map(|(key, value)| (&**key, &**value));
            selector.matches(&BTreeMap::from_iter(labels).into())
        };
        let selected = self.0.iter().filter(|(_, cluster)| is_selected(cluster));
        let mut all: Vec<_> = selected.map(|(name, cluster)| cluster.parameters(name)).collect();
        let has_local = self.0.values().any(|cluster| cluster.server == LOCAL_SERVER);
        if *selector == Selector::default() && !has_local {
            let local = ArgoCluster { server: LOCAL_SERVER.into(), ..ArgoCluster::default() };
            all.push(local.parameters(LOCAL_NAME));
        }
        all
    }
}

impl ArgoCluster {
    fn of(secret: &NamedObject) -> Option<(String, Self)> {
        let mut metadata: SecretMetadata = spec::read(&secret.json()["metadata"]).ok()?;
        if metadata.labels.get(TYPE_LABEL).is_none_or(|value| &**value != "cluster") {
            return None;
        }
        metadata.annotations.remove(LAST_APPLIED);
        let mut data = scope::data_of(secret).ok()?;
        // SOPS leaves only the metadata readable. The Secret's name then stands in for the rest.
        let mut field = |key: &str| match data.remove(key) {
            Some(value) => value.unwrap_or(secret.name.clone()),
            None => String::new(),
        };
        Some((field("name"), Self { server: field("server"), project: field("project"), metadata }))
    }

    fn parameters(&self, name: &str) -> Parameters {
        let SecretMetadata { labels, annotations } = &self.metadata;
        json!({
            "name": name,
            "nameNormalized": normalized(name),
            "server": self.server,
            "project": self.project,
            "metadata": {"labels": labels, "annotations": annotations},
        })
    }
}
