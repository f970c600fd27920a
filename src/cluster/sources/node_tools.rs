//! The settings of the tools that add and upgrade a cluster's nodes.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::ConfigMap;

use super::{cluster_api, cluster_autoscaler, kubeadm, upgrade_plans};
use crate::{
    cluster::{api::ApiError, reader::Reader, typed::Typed},
    snapshot::node_tools::NodeTools,
};

pub async fn read(reader: &mut Reader<'_>) -> Result<(), ApiError> {
    let config_maps = Typed::<ConfigMap>::within(reader.api, "kube-system");
    let (autoscaler_status, kubeadm) = futures::join!(
        config_maps.get(cluster_autoscaler::STATUS_CONFIG_MAP),
        kubeadm::settings(reader),
    );
    let autoscaler_status = reader.if_dumped(autoscaler_status)?;
    let kubeadm = reader.if_dumped(kubeadm)?;
    let has_autoscaler = autoscaler_status.is_some();
    let autoscaler_seen_at = autoscaler_status.as_ref().and_then(cluster_autoscaler::written_at);
    let autoscaler_groups = autoscaler_status
        .and_then(|config_map| cluster_autoscaler::groups_in(config_map.data?.get("status")?));
    let plans = upgrade_plans::plans(reader).await.unwrap_or_default();
    let mut machine_pools = BTreeMap::new();
    let mut paused_machine_pools = BTreeMap::new();
    for (owner, pool) in cluster_api::pools(reader).await {
        paused_machine_pools.extend(pool.paused.map(|paused| (owner.clone(), paused)));
        machine_pools.insert(owner, pool.settings);
    }
    reader.found.observe(NodeTools {
        has_autoscaler,
        autoscaler_groups,
        autoscaler_seen_at,
        plans,
        machine_pools,
        paused_machine_pools,
        kubeadm,
    });
    Ok(())
}
