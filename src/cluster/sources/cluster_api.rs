//! How Cluster API rolls this cluster's nodes. Its objects are here only if the cluster manages
//! itself. Those of the other clusters that it manages are passed by.
//!
//! The fields of `v1beta1` and `v1beta2` are in
//! <https://github.com/kubernetes-sigs/cluster-api/tree/main/api>.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, de::IgnoredAny};

use super::custom_kinds::installed;
use crate::{
    cluster::{list::Paging, path, reader::Reader},
    duration::parse_duration,
    k8s::{identity::ObjectRef, metered, pdb::Amount, wire::Wire},
    knowledge::pool_settings::{AtDrainLimit, DrainLimit, NodeCount, PoolSettings},
    snapshot::{node_tools::PausedPool, view::View},
};

const GROUP: &str = "cluster.x-k8s.io";
const CONTROL_PLANE_GROUP: &str = "controlplane.cluster.x-k8s.io";

#[derive(Clone)]
pub struct MachinePool {
    pub settings: PoolSettings,
    pub paused: Option<PausedPool>,
}

/// By the name of a node's MachineSet or control plane.
pub async fn pools(reader: &mut Reader<'_>) -> BTreeMap<String, MachinePool> {
    let mut owners = BTreeSet::new();
    let mut namespace = None;
    for (_, node) in View::new(reader.known).nodes() {
        owners.extend(node.machine_owner.as_deref().map(String::from));
        namespace = namespace.or_else(|| node.machine_namespace.clone());
    }
    let Some(namespace) = namespace else { return BTreeMap::new() };

    let mut pools =
        pools_of_kind(reader, CONTROL_PLANE_GROUP, "KubeadmControlPlane", &namespace).await;
    let deployments = pools_of_kind(reader, GROUP, "MachineDeployment", &namespace).await;
    if !deployments.is_empty() {
        for (set, deployment) in deployments_of_sets(reader, &namespace).await {
            pools.extend(deployments.get(&deployment).map(|pool| (set, pool.clone())));
        }
    }
    pools.retain(|owner, _| owners.contains(owner));
    pools
}

/// By the name of each object of one kind.
async fn pools_of_kind(
    reader: &mut Reader<'_>,
    group: &str,
    kind_name: &'static str,
    namespace: &str,
) -> BTreeMap<String, MachinePool> {
    let Some(kind) = installed(reader, group, kind_name) else { return BTreeMap::new() };
    let collection = path::collection(kind.api_version(), &kind.resource(), namespace);
    let listed_kind = kind.clone();
    let namespace = namespace.to_owned();
    let add = move |found: &mut BTreeMap<String, MachinePool>, json: &str| {
        let PoolObject { metadata, spec } = metered::from_str(json, metered::NAMESPACED)?;
        let name = metadata.name.as_str();
        let settings = PoolSettings {
            source: format!("{kind_name} {name}"),
            pool: Some(name.into()),
            autoscaler_groups: vec![format!("{kind_name}/{namespace}/{name}")],
            ..spec.settings()
        };
        let pause = PausedPool {
            id: ObjectRef::namespaced(listed_kind.clone(), &namespace, name),
            by_field: spec.paused,
            by_annotation: metadata.annotations.paused.is_some(),
        };
        let paused = (pause.by_field || pause.by_annotation).then_some(pause);
        found.insert(name.into(), MachinePool { settings, paused });
        Ok(())
    };
    reader.fold(&kind, (&collection, Paging::WHOLE), add).await.unwrap_or_default()
}

/// By the name of each MachineSet, that of its MachineDeployment.
async fn deployments_of_sets(reader: &mut Reader<'_>, namespace: &str) -> BTreeMap<String, String> {
    let Some(kind) = installed(reader, GROUP, "MachineSet") else { return BTreeMap::new() };
    let collection = path::collection(kind.api_version(), &kind.resource(), namespace);
    let add = |found: &mut BTreeMap<String, String>, json: &str| {
        let set: Wire<Option<IgnoredAny>> = metered::from_str(json, metered::NAMESPACED)?;
        if let (Some(name), Some(owner)) = (&set.metadata.name, set.metadata.controller()) {
            found.insert(name.to_string(), owner.name.clone());
        }
        Ok(())
    };
    reader.fold(&kind, (&collection, Paging::METADATA), add).await.unwrap_or_default()
}

/// A MachineDeployment or a control plane, in either API version.
#[derive(Default, Deserialize)]
#[serde(default)]
struct PoolObject {
    metadata: PoolMetadata,
    spec: PoolSpec,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct PoolMetadata {
    name: String,
    annotations: PoolAnnotations,
}

#[derive(Default, Deserialize)]
struct PoolAnnotations {
    #[serde(rename = "cluster.x-k8s.io/paused")]
    paused: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct PoolSpec {
    paused: bool,
    rollout: Rollout,
    /// In `v1beta1`.
    #[serde(alias = "rolloutStrategy")]
    strategy: RolloutStrategy,
    #[serde(alias = "machineTemplate")]
    template: MachineTemplate,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Rollout {
    strategy: RolloutStrategy,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct RolloutStrategy {
    rolling_update: Option<RollingUpdate>,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct RollingUpdate {
    max_surge: Option<Amount>,
    max_unavailable: Option<Amount>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct MachineTemplate {
    spec: MachineSpec,
    /// Of a control plane in `v1beta1`.
    node_drain_timeout: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct MachineSpec {
    deletion: Deletion,
    /// In `v1beta1`.
    node_drain_timeout: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Deletion {
    node_drain_timeout_seconds: u64,
}

impl PoolSpec {
    fn settings(&self) -> PoolSettings {
        let pace = self.rollout.strategy.rolling_update.or(self.strategy.rolling_update);
        let RollingUpdate { max_surge, max_unavailable } = pace.unwrap_or_default();
        let count = |amount| match amount {
            Amount::Pods(nodes) => NodeCount::Nodes(nodes),
            Amount::Percent(percent) => NodeCount::Percent(percent),
        };
        let MachineTemplate { spec, node_drain_timeout } = &self.template;
        let drain_seconds = match spec.node_drain_timeout.as_ref().or(node_drain_timeout.as_ref()) {
            Some(text) => parse_duration(text).unwrap_or_default().as_secs(),
            None => spec.deletion.node_drain_timeout_seconds,
        };
        PoolSettings {
            surge: Some(max_surge.map_or(NodeCount::Nodes(1), count)),
            unavailable: max_unavailable.map(count).map(NodeCount::rounded_down),
            drain_limit: Some(match drain_seconds {
                0 => DrainLimit::Never,
                seconds => DrainLimit::After { seconds, then: AtDrainLimit::DeletesPods },
            }),
            ..PoolSettings::default()
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn settings_in(spec: &serde_json::Value) -> PoolSettings {
        PoolSpec::deserialize(spec).unwrap().settings()
    }

    #[test]
    fn both_api_versions_give_the_same_settings() {
        let pace = json!({"rollingUpdate": {"maxSurge": 0, "maxUnavailable": "25%"}});
        let older = json!({"strategy": pace, "template": {"spec": {"nodeDrainTimeout": "10m0s"}}});
        let newer = json!({
            "rollout": {"strategy": pace},
            "template": {"spec": {"deletion": {"nodeDrainTimeoutSeconds": 600}}},
        });
        let expected = PoolSettings {
            surge: Some(NodeCount::Nodes(0)),
            unavailable: Some(NodeCount::PercentRoundedDown(25)),
            drain_limit: Some(DrainLimit::After { seconds: 600, then: AtDrainLimit::DeletesPods }),
            ..PoolSettings::default()
        };
        assert_eq!(settings_in(&older), expected);
        assert_eq!(settings_in(&newer), expected);

        let unset = settings_in(&json!({"machineTemplate": {"nodeDrainTimeout": "0s"}}));
        assert_eq!(unset.surge, Some(NodeCount::Nodes(1)));
        assert_eq!(unset.drain_limit, Some(DrainLimit::Never));
    }
}
