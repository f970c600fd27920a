//! The Cluster Autoscaler's status, and the system-upgrade-controller's Plans.

use k8s_openapi::api::core::v1::ConfigMap;
use serde::{Deserialize, de::IgnoredAny};

use super::operators::installed;
use crate::{
    cluster::{api::ApiError, list::Paging, path, reader::Reader, typed::Typed},
    k8s::{labels::Selector, metered, wire::Wire},
    snapshot::node_tools::{NodeTools, UpgradePlan},
};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PlanSpec {
    node_selector: Option<Selector>,
    drain: Option<IgnoredAny>,
}

pub async fn read(reader: &mut Reader<'_>) -> Result<(), ApiError> {
    let config_maps = Typed::<ConfigMap>::within(reader.api, "kube-system");
    let has_autoscaler = config_maps.get("cluster-autoscaler-status").await?.is_some();
    let add = |plans: &mut Vec<UpgradePlan>, json: &str| {
        let spec = metered::from_str::<Wire<Option<PlanSpec>>>(json, metered::NAMESPACED)?.spec;
        plans.extend(spec.and_then(|PlanSpec { node_selector, drain }| {
            Some(UpgradePlan { nodes: node_selector?, drains: drain.is_some() })
        }));
        Ok(())
    };
    let plans = match installed(reader, "upgrade.cattle.io", "Plan") {
        Some(kind) => reader.fold(&kind, (&path::all(&kind), Paging::WHOLE), add).await,
        None => None,
    };
    reader.found.observe(NodeTools { has_autoscaler, plans: plans.unwrap_or_default() });
    Ok(())
}
