//! The node groups that the Cluster Autoscaler lists in its status.

use jiff::Timestamp;
use k8s_openapi::api::core::v1::ConfigMap;
use serde::Deserialize;

use crate::{input::small_yaml, snapshot::node_tools::AutoscalerGroup};

/// The ConfigMap in `kube-system` that it writes its status to.
pub const STATUS_CONFIG_MAP: &str = "cluster-autoscaler-status";

/// See `clusterstate/api/types.go` in
/// <https://github.com/kubernetes/autoscaler/tree/cluster-autoscaler-1.30.0/cluster-autoscaler>.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct AutoscalerStatus {
    node_groups: Vec<GroupStatus>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct GroupStatus {
    name: String,
    health: GroupHealth,
    #[serde(default)]
    scale_up: ScaleUp,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ScaleUp {
    status: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct GroupHealth {
    #[serde(default)]
    cloud_provider_target: u32,
    max_size: u32,
}

/// `None` unless the status lists the groups, which it does not while the autoscaler starts.
pub fn groups_in(status: &str) -> Option<Vec<AutoscalerGroup>> {
    let AutoscalerStatus { node_groups } = small_yaml(status)?;
    let group = |GroupStatus { name, health, scale_up }| AutoscalerGroup {
        name,
        size: health.cloud_provider_target,
        max_size: health.max_size,
        is_backed_off: scale_up.status == "Backoff",
    };
    (!node_groups.is_empty()).then(|| node_groups.into_iter().map(group).collect())
}

/// When the autoscaler last wrote its status, which it does every ten seconds.
pub fn written_at(status: &ConfigMap) -> Option<Timestamp> {
    let annotations = status.metadata.annotations.as_ref()?;
    // As Go prints a time: `2027-01-01 12:00:00.5 +0000 UTC`.
    let text = annotations.get("cluster-autoscaler.kubernetes.io/last-updated")?;
    let (with_offset, _zone) = text.rsplit_once(' ')?;
    Timestamp::strptime("%Y-%m-%d %H:%M:%S%.f %z", with_offset).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_time_of_a_status_is_read_as_go_prints_it() {
        for text in ["2027-01-01 12:00:00 +0000 UTC", "2027-01-01 13:00:00.25 +0100 CET"] {
            let annotations =
                serde_json::json!({"cluster-autoscaler.kubernetes.io/last-updated": text});
            let status = serde_json::json!({"metadata": {"annotations": annotations}});
            let written = written_at(&serde_json::from_value(status).unwrap()).unwrap();
            assert!(written.to_string().starts_with("2027-01-01T12:00:00"), "{written}");
        }
    }

    #[test]
    fn the_autoscalers_groups_are_known_only_from_a_status_that_lists_them() {
        let listed = "autoscalerStatus: Running\nnodeGroups:\n- name: workers\n  \
                      health: {status: Healthy, cloudProviderTarget: 2, minSize: 1, maxSize: 3}\n";
        let group =
            AutoscalerGroup { name: "workers".into(), size: 2, max_size: 3, is_backed_off: false };
        assert_eq!(groups_in(listed), Some(vec![group]));
        let failing = format!("{listed}  scaleUp: {{status: Backoff}}\n");
        assert!(groups_in(&failing).unwrap()[0].is_backed_off);
        let plain_text = "Cluster-autoscaler status at 2024-01-01 00:00:00:\nCluster-wide:\n  \
                          Health:      Healthy (ready=2 unready=0)\n";
        for unlisted in [plain_text, "autoscalerStatus: Initializing\nnodeGroups: []", ""] {
            assert_eq!(groups_in(unlisted), None, "{unlisted}");
        }
    }
}
