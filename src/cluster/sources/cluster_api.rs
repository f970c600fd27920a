//! How Cluster API rolls this cluster's nodes. Its objects are here only if the cluster manages
//! itself. Those of the other clusters that it manages are passed by.
//!
//! The fields of `v1beta1` and `v1beta2` are in
//! <https://github.com/kubernetes-sigs/cluster-api/tree/main/api>.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use serde_json::Value;

use super::custom_kinds::installed;
use crate::{
    cluster::{list::Paging, path, reader::Reader},
    duration::parse_duration,
    k8s::{metered, wire::Wire},
    knowledge::pool_settings::{AtDrainLimit, DrainLimit, NodeCount, PoolSettings},
    snapshot::view::View,
};

const GROUP: &str = "cluster.x-k8s.io";
const CONTROL_PLANE_GROUP: &str = "controlplane.cluster.x-k8s.io";

/// By the name of a node's MachineSet or control plane.
pub async fn pools(reader: &mut Reader<'_>) -> BTreeMap<String, PoolSettings> {
    let mut owners = BTreeSet::new();
    let mut namespace = None;
    for (_, node) in View::new(reader.known).nodes() {
        owners.extend(node.machine_owner.as_deref().map(String::from));
        namespace = namespace.or_else(|| node.machine_namespace.clone());
    }
    let Some(namespace) = namespace else { return BTreeMap::new() };

    let mut pools =
        settings_of_all(reader, CONTROL_PLANE_GROUP, "KubeadmControlPlane", &namespace).await;
    let deployments = settings_of_all(reader, GROUP, "MachineDeployment", &namespace).await;
    if !deployments.is_empty() {
        for (set, deployment) in deployments_of_sets(reader, &namespace).await {
            pools.extend(deployments.get(&deployment).map(|settings| (set, settings.clone())));
        }
    }
    pools.retain(|owner, _| owners.contains(owner));
    pools
}

/// By the name of each object of one kind.
async fn settings_of_all(
    reader: &mut Reader<'_>,
    group: &str,
    kind_name: &'static str,
    namespace: &str,
) -> BTreeMap<String, PoolSettings> {
    let Some(kind) = installed(reader, group, kind_name) else { return BTreeMap::new() };
    let collection = path::collection(kind.api_version(), &kind.resource(), namespace);
    let namespace: Arc<str> = namespace.into();
    let add = move |found: &mut BTreeMap<String, PoolSettings>, json: &str| {
        let object: Wire<Option<Value>> = metered::from_str(json, metered::NAMESPACED)?;
        let name = object.metadata.name.unwrap_or_default();
        let settings = PoolSettings {
            source: format!("{kind_name} {name}"),
            pool: Some(name.to_string()),
            autoscaler_groups: vec![format!("{kind_name}/{namespace}/{name}")],
            ..settings_in(&object.spec.unwrap_or_default())
        };
        found.insert(name.to_string(), settings);
        Ok(())
    };
    reader.fold(&kind, (&collection, Paging::WHOLE), add).await.unwrap_or_default()
}

/// By the name of each MachineSet, that of its MachineDeployment.
async fn deployments_of_sets(reader: &mut Reader<'_>, namespace: &str) -> BTreeMap<String, String> {
    let Some(kind) = installed(reader, GROUP, "MachineSet") else { return BTreeMap::new() };
    let collection = path::collection(kind.api_version(), &kind.resource(), namespace);
    let add = |found: &mut BTreeMap<String, String>, json: &str| {
        let set: Wire<Option<serde::de::IgnoredAny>> =
            metered::from_str(json, metered::NAMESPACED)?;
        if let (Some(name), Some(owner)) = (&set.metadata.name, set.metadata.controller()) {
            found.insert(name.to_string(), owner.name.clone());
        }
        Ok(())
    };
    reader.fold(&kind, (&collection, Paging::METADATA), add).await.unwrap_or_default()
}

/// Of a MachineDeployment or a control plane, in either API version.
fn settings_in(spec: &Value) -> PoolSettings {
    let first_of = |paths: &[&str]| paths.iter().find_map(|path| spec.pointer(path));
    let rolling_update = first_of(&[
        "/rollout/strategy/rollingUpdate",
        "/strategy/rollingUpdate",
        "/rolloutStrategy/rollingUpdate",
    ]);
    let count = |field: &str| match &rolling_update?[field] {
        Value::String(text) => NodeCount::parse(text),
        number => NodeCount::parse(&number.to_string()),
    };
    let drain_seconds = match first_of(&[
        "/template/spec/deletion/nodeDrainTimeoutSeconds",
        "/template/spec/nodeDrainTimeout",
        "/machineTemplate/spec/deletion/nodeDrainTimeoutSeconds",
        "/machineTemplate/nodeDrainTimeout",
    ]) {
        Some(Value::String(text)) => parse_duration(text).unwrap_or_default().as_secs(),
        other => other.and_then(Value::as_u64).unwrap_or(0),
    };
    PoolSettings {
        surge: count("maxSurge").or(Some(NodeCount::Nodes(1))),
        unavailable: count("maxUnavailable").map(NodeCount::rounded_down),
        drain_limit: Some(match drain_seconds {
            0 => DrainLimit::Never,
            seconds => DrainLimit::After { seconds, then: AtDrainLimit::DeletesPods },
        }),
        ..PoolSettings::default()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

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
